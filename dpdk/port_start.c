#include "dpdk/port_start.h"

#include <rte_errno.h>
#include <rte_ethdev.h>

#include "dpdk/af_packet_socket.h"
#include "dpdk/messages.h"
#include "dpdk/port_sizes.h"

enum {
    RECEIVE_DESCRIPTORS = 4096,
    SEND_DESCRIPTORS = 1024,
    MAX_RSS_KEY = 128,
};

static weir_status failed(const struct port *port, const char *action, int code, weir_error *error)
{
    return weir_fail(error, WEIR_ERROR_SYSTEM, "cannot %s dpdk:%s: %s", action, port->device.name,
                     messages_cause(code));
}

static weir_status make_pool(const struct port *port, struct rte_mempool **pool,
                             struct pool_shape shape, weir_error *error)
{
    shape.socket = rte_eth_dev_socket_id(port->id);
    shape.is_for_dma = !port->is_virtual;
    *pool = pool_create(shape);
    if (*pool)
        return WEIR_OK;
    return weir_fail(error, WEIR_ERROR_SYSTEM,
                     "cannot make %u mbufs of %u bytes for dpdk:%s: %s. Ask for fewer, or give "
                     "DPDK more memory",
                     shape.mbufs, shape.mbuf_size, port->device.name, rte_strerror(rte_errno));
}

/* Gives 0 or a negative errno value. */
static int configure(struct port *port, const struct rte_eth_dev_info *info)
{
    /* Every setting is off unless named: so VLAN tags stay, and frames are not merged. */
    struct rte_eth_conf settings = {
        .rxmode.mtu = choose_mtu(port, info),
        .rxmode.offloads = info->rx_offload_capa & RTE_ETH_RX_OFFLOAD_SCATTER,
        .txmode.offloads =
            can_send_chains(port, info) ? info->tx_offload_capa & RTE_ETH_TX_OFFLOAD_MULTI_SEGS : 0,
    };
    const uint16_t send_queues = info->max_tx_queues > 0;
    const uint64_t hashes =
        info->flow_type_rss_offloads & (RTE_ETH_RSS_IP | RTE_ETH_RSS_TCP | RTE_ETH_RSS_UDP);
    if (port->queues > 1 && hashes) {
        /* A key that repeats every 16 bits gives both directions of a flow one hash. */
        static uint8_t key[MAX_RSS_KEY];
        for (size_t i = 0; i < sizeof key; i++)
            key[i] = i % 2 ? 0x5a : 0x6d;
        settings.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
        settings.rx_adv_conf.rss_conf.rss_hf = hashes;
        if (info->hash_key_size > 0 && info->hash_key_size <= sizeof key) {
            struct rte_eth_conf symmetric = settings;
            symmetric.rx_adv_conf.rss_conf.rss_key = key;
            symmetric.rx_adv_conf.rss_conf.rss_key_len = info->hash_key_size;
            if (rte_eth_dev_configure(port->id, port->queues, send_queues, &symmetric) == 0)
                return 0;
            messages_forget();
        }
    }
    return rte_eth_dev_configure(port->id, port->queues, send_queues, &settings);
}

static weir_status set_up_queues(struct port *port, const struct rte_eth_dev_info *info,
                                 uint32_t mbufs, weir_error *error)
{
    uint16_t send_descriptors = SEND_DESCRIPTORS;
    int code = rte_eth_dev_adjust_nb_rx_tx_desc(port->id, &port->descriptors, &send_descriptors);
    const unsigned socket = (unsigned)rte_eth_dev_socket_id(port->id);
    const struct pool_shape shape = {.mbufs = choose_receive_mbufs(port, mbufs),
                                     .mbuf_size = port->mbuf_size,
                                     .cache = POOL_CACHE};
    for (uint16_t queue = 0; code == 0 && queue < port->queues; queue++) {
        if (make_pool(port, &port->receive_pools[queue], shape, error))
            return error->status;
        code = rte_eth_rx_queue_setup(port->id, queue, port->descriptors, socket, NULL,
                                      port->receive_pools[queue]);
    }
    if (code == 0 && info->max_tx_queues > 0)
        code = rte_eth_tx_queue_setup(port->id, 0, send_descriptors, socket, NULL);
    return code ? failed(port, "set up the queues of", code, error) : WEIR_OK;
}

static weir_status too_many_queues(const struct port *port, uint32_t most, uint32_t wanted,
                                   weir_error *error)
{
    return weir_fail(error, WEIR_ERROR_ARGUMENT, "dpdk:%s has %u receive queue%s, not %u%s",
                     port->device.name, most, most == 1 ? "" : "s", wanted,
                     port->device.kind == DEVICE_PCAP ? ": one for each rx_pcap or rx_iface" : "");
}

weir_status port_start(struct port *port, struct port_request request, weir_error *error)
{
    struct rte_eth_dev_info info;
    int code = rte_eth_dev_info_get(port->id, &info);
    if (code)
        return failed(port, "query", code, error);
    const uint32_t most = RTE_MIN((uint32_t)info.max_rx_queues, (uint32_t)MAX_PORT_QUEUES);
    if (request.queues > most)
        return too_many_queues(port, most, request.queues, error);
    /* net_pcap closes only the files of the queues that are configured. */
    const uint32_t fed = RTE_MIN(port->device.queues, most);
    port->queues = (uint16_t)RTE_MAX(request.queues, fed);
    port->descriptors = RECEIVE_DESCRIPTORS;
    port->mbuf_size = choose_mbuf_size(port, &info, request.options->mbuf_size);

    /* There is no other way to ask whether a port is started. */
    code = configure(port, &info);
    if (code == -EBUSY && !port->was_probed) {
        port->queues = info.nb_rx_queues;
        return WEIR_OK;
    }
    if (code)
        return failed(port, "configure", code, error);
    if (set_up_queues(port, &info, request.options->mbufs, error))
        return error->status;
    code = rte_eth_dev_start(port->id);
    port->was_started = code == 0;
    if (code)
        return failed(port, "start", code, error);
    if (port->device.kind == DEVICE_AF_PACKET)
        return af_packet_replace_sockets(port, error);
    return WEIR_OK;
}

static weir_status equip_input(struct port *port, struct port_request request, weir_error *error)
{
    if (request.queues > port->queues)
        return too_many_queues(port, port->queues, request.queues, error);
    /* The program may read the other queues of a port of its own. */
    const uint32_t fed = port->device.queues ? port->device.queues : port->queues;
    if (port->was_started && request.queues != fed)
        return weir_fail(error, WEIR_ERROR_ARGUMENT,
                         "dpdk:%s spreads its packets over %u queues, so ask for that many",
                         port->device.name, fed);
    /* net_af_packet's own switch is the interface's, and would outlast the program. */
    if (!request.promiscuous || !port->was_started || port->device.kind == DEVICE_AF_PACKET)
        return WEIR_OK;
    const bool was_on = rte_eth_promiscuous_get(port->id) == 1;
    const int code = rte_eth_promiscuous_enable(port->id);
    port->was_made_promiscuous |= code == 0 && !was_on;
    return code && code != -ENOTSUP ? failed(port, "make promiscuous", code, error) : WEIR_OK;
}

static weir_status equip_output(struct port *port, struct port_request request, weir_error *error)
{
    struct rte_eth_dev_info info;
    uint16_t mtu = 0;
    if (rte_eth_dev_info_get(port->id, &info) || rte_eth_dev_get_mtu(port->id, &mtu) ||
        info.nb_tx_queues == 0)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "dpdk:%s has no transmit queue",
                         port->device.name);
    if (port->send_pool)
        return WEIR_OK;

    /* The program's own queue may be longer than weir's. */
    struct rte_eth_txq_info queue;
    const uint16_t descriptors =
        rte_eth_tx_queue_info_get(port->id, 0, &queue) == 0 ? queue.nb_desc : SEND_DESCRIPTORS;
    port->sendable = choose_sendable(port, &info, mtu);
    const struct pool_shape shape = choose_send_pool(port, descriptors, request.options);
    return make_pool(port, &port->send_pool, shape, error);
}

weir_status port_equip(struct port *port, struct port_request request, weir_error *error)
{
    return request.use == FOR_INPUT ? equip_input(port, request, error)
                                    : equip_output(port, request, error);
}

void port_stop(struct port *port)
{
    if (port->was_made_promiscuous)
        rte_eth_promiscuous_disable(port->id);
    if (port->was_started)
        rte_eth_dev_stop(port->id);
}
