#include "dpdk/port_sizes.h"

#include "io/live/lane.h"

enum { SEND_MBUFS = 4095, JUMBO_MTU = 9216, JUMBO_MBUF_SIZE = JUMBO_MTU + 1024 };

static uint32_t mbufs_for(uint32_t bytes, uint32_t mbuf_size)
{
    return bytes / RTE_MAX(mbuf_size, 1U) + 2;
}

/* Each burst is freed before the next, so this many never run out. net_pcap would lose a packet. */
uint32_t choose_receive_mbufs(const struct port *port, uint32_t wanted)
{
    uint32_t longest = port->device.kind == DEVICE_PCAP ? UINT16_MAX : JUMBO_MTU;
    if (port->device.looped_packets > 0)
        longest = port->device.looped_length;
    const uint32_t least = port->device.looped_packets + port->descriptors + 2U * POOL_CACHE +
                           MAX_BURST * mbufs_for(longest, port->mbuf_size);
    return RTE_MAX(wanted, least);
}

uint32_t choose_mbuf_size(const struct port *port, const struct rte_eth_dev_info *info,
                          uint32_t wanted)
{
    if (port->device.kind == DEVICE_AF_PACKET)
        return RTE_MAX(wanted, port->device.frame_size);
    if (port->device.looped_packets > 0)
        return RTE_MAX(wanted, port->device.looped_length);
    const bool can_chain =
        port->device.kind == DEVICE_PCAP || (info->rx_offload_capa & RTE_ETH_RX_OFFLOAD_SCATTER);
    const bool is_jumbo = !can_chain && info->max_rx_pktlen > RTE_MBUF_DEFAULT_DATAROOM;
    if (!wanted)
        wanted = is_jumbo ? JUMBO_MBUF_SIZE : RTE_MBUF_DEFAULT_DATAROOM;
    return RTE_MAX(wanted, info->min_rx_bufsize);
}

/* A virtual device's would change nothing, or change its interface. */
uint32_t choose_mtu(const struct port *port, const struct rte_eth_dev_info *info)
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

/* A NIC takes only so many parts, and more can halt its queue. It is also faster with none. */
bool can_send_chains(const struct port *port, const struct rte_eth_dev_info *info)
{
    return port->device.kind == DEVICE_PCAP ||
           (port->is_virtual && (info->tx_offload_capa & RTE_ETH_TX_OFFLOAD_MULTI_SEGS));
}

struct sendable choose_sendable(const struct port *port, const struct rte_eth_dev_info *info,
                                uint16_t mtu)
{
    struct sendable sendable = {.chains = can_send_chains(port, info)};
    /* net_memif can spread a frame over buffers, but then joins later frames to one another. */
    if (port->device.kind == DEVICE_MEMIF) {
        sendable.untagged = sendable.tagged = port->device.frame_size;
    } else if (port->device.kind == DEVICE_AF_PACKET ||
               (port->is_virtual && info->max_rx_pktlen >= UINT16_MAX)) {
        sendable.untagged = sendable.tagged = UINT16_MAX;
    } else {
        sendable.untagged = (uint32_t)mtu + RTE_ETHER_HDR_LEN;
        sendable.tagged = sendable.untagged + RTE_VLAN_HLEN;
    }
    /* Most NICs pad by themselves, but some halt their queue at a very short frame. */
    if (!port->is_virtual)
        sendable.padded = RTE_ETHER_MIN_LEN - RTE_ETHER_CRC_LEN;
    return sendable;
}

/* It has no cache, as any of the engine's threads may send. A driver may keep an mbuf until its
 * descriptor comes round again. */
struct pool_shape choose_send_pool(const struct port *port, uint16_t descriptors,
                                   const weir_dpdk_options *options)
{
    uint32_t size = options->mbuf_size;
    if (!port->is_virtual)
        size = RTE_MIN(RTE_MAX(size, port->sendable.tagged), (uint32_t)MAX_MBUF_SIZE);
    else if (!size)
        size = port->sendable.chains ? RTE_MBUF_DEFAULT_DATAROOM : JUMBO_MBUF_SIZE;
    const uint32_t least = (uint32_t)descriptors + MAX_BURST + mbufs_for(UINT16_MAX, size);
    const uint32_t wanted = options->mbufs ? options->mbufs : SEND_MBUFS;
    return (struct pool_shape){.mbufs = RTE_MAX(wanted, least), .mbuf_size = size};
}
