#include "dpdk/port_start.h"

#include <rte_errno.h>
#include <rte_ethdev.h>

#include "dpdk/af_packet_socket.h"
#include "dpdk/messages.h"
#include "io/live/lane.h"

enum {
    RECEIVE_DESCRIPTORS = 4096,
    SEND_DESCRIPTORS = 1024,
    SEND_MBUFS = 4095,
    JUMBO_MTU = 9216,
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

static uint32_t mbufs_for(uint32_t bytes, uint32_t mbuf_size)
{
    return bytes / RTE_MAX(mbuf_size, 1U) + 2;
}

/* Each burst is freed before the next, so this many never run out. net_pcap would lose a packet. */
static uint32_t receive_mbufs(const struct port *port, uint32_t wanted)
{
    uint32_t longest = port->device.kind == DEVICE_PCAP ? UINT16_MAX : JUMBO_MTU;
    if (port->device.looped_packets > 0)
        longest = port->device.looped_length;
    const uint32_t least = port->device.looped_packets + port->descriptors + 2U * POOL_CACHE +
                           MAX_BURST * mbufs_for(longest, port->mbuf_size);
    return RTE_MAX(wanted, least);
}

static uint32_t choose_mbuf_size(const struct port *port, const struct rte_eth_dev_info *info,
                                 uint32_t wanted)
{
    if (port->device.kind == DEVICE_AF_PACKET)
        return RTE_MAX(wanted, port->device.frame_size);
    if (port->device.looped_packets > 0)
        return RTE_MAX(wanted, port->device.looped_length);
    const bool can_chain =
        port->device.kind == DEVICE_PCAP || (info->rx_offload_capa & RTE_ETH_RX_OFFLOAD_SCATTER);
    const bool is_jumbo = !can_chain && info->max_rx_pktlen > JUMBO_MTU;
    if (!wanted)
        wanted = is_jumbo ? JUMBO_MTU + 1024 : RTE_MBUF_DEFAULT_DATAROOM;
    return RTE_MAX(wanted, info->min_rx_bufsize);
}

/* The largest, up to a jumbo frame's, or 0 for the default. A virtual device's would change nothing
 * or change its interface. */
static uint32_t choose_mtu(const struct port *port, const struct rte_eth_dev_info *info)
{
    if (port->is_virtual)
        return 0;
    const bool states_mtu = info->max_mtu != UINT16_MAX && info->max_rx_pktlen > info->max_mtu;
    const uint32_t overhead =
        states_mtu ? info->max_rx_pktlen - info->max_mtu : RTE_ETHER_HDR_LEN + RTE_ETHER_CRC_LEN;
    uint32_t frame = info->max_rx_pktlen;
    if (!(info->rx_offload_capa & RTE_ETH_RX_OFFLOAD_SCATTER))
        frame = RTE_MIN(frame, port->mbuf_size);
    const uint32_t mtu = RTE_MIN(frame - overhead, (uint32_t)info->max_mtu);
    return RTE_MIN(mtu, (uint32_t)JUMBO_MTU);
}

/* Gives 0 or a negative errno value. */
static int configure(struct port *port, const struct rte_eth_dev_info *info)
{
    /* Every setting is off unless named: so VLAN tags stay, and frames are not merged. */
    struct rte_eth_conf settings = {
        .rxmode.mtu = choose_mtu(port, info),
        .rxmode.offloads = info->rx_offload_capa & RTE_ETH_RX_OFFLOAD_SCATTER,
        .txmode.offloads = info->tx_offload_capa & RTE_ETH_TX_OFFLOAD_MULTI_SEGS,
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
    const struct pool_shape shape = {
        .mbufs = receive_mbufs(port, mbufs), .mbuf_size = port->mbuf_size, .cache = POOL_CACHE};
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
    if (port->was_probed && port->device.kind == DEVICE_AF_PACKET)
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

    const bool takes_any_length = port->is_virtual && info.max_rx_pktlen >= UINT16_MAX;
    port->max_sent = (uint32_t)mtu + RTE_ETHER_HDR_LEN;
    if (takes_any_length || port->device.kind == DEVICE_AF_PACKET)
        port->max_sent = UINT16_MAX;
    /* The program may have started a NIC without that offload. */
    port->sends_chains = port->device.kind == DEVICE_PCAP ||
                         ((port->was_started || port->is_virtual) &&
                          (info.tx_offload_capa & RTE_ETH_TX_OFFLOAD_MULTI_SEGS));

    /* No cache, as any of the engine's threads may send. */
    struct pool_shape shape = {.mbuf_size = request.options->mbuf_size};
    if (!shape.mbuf_size)
        shape.mbuf_size = port->sends_chains ? RTE_MBUF_DEFAULT_DATAROOM : JUMBO_MTU + 1024;
    shape.mbufs = RTE_MAX(request.options->mbufs ? request.options->mbufs : (uint32_t)SEND_MBUFS,
                          SEND_DESCRIPTORS + mbufs_for(UINT16_MAX, shape.mbuf_size));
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
