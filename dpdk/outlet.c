/* A DPDK port as an output. */
#include <stdlib.h>
#include <unistd.h>

#include <rte_ethdev.h>

#include "dpdk/af_packet.h"
#include "dpdk/dump_file.h"
#include "dpdk/module.h"
#include "io/clock.h"
#include "io/live/netdev.h"
#include "io/live/packet_socket.h"

enum {
    MAX_PCAP_CHAIN = RTE_ETHER_MAX_JUMBO_FRAME_LEN, /* net_pcap cuts or drops longer ones */
    SEND_BUFFER = 64 << 20,
    /* In nanoseconds. */
    LINK_NEWS_LIFE = 10000000,
    LAST_WAIT = 100000000,
};

struct dpdk_outlet {
    struct outlet outlet;
    struct port *port;
    uint32_t mbuf_size, max_length;
    uint64_t refreshed_at;
    bool is_up;
    int netlink; /* for a device on one of the kernel's interfaces, and otherwise -1 */
    struct netdev interface, peer;
    struct packet_ring af_packet;
    struct dump_file dump;
};

/* Gives false if the device is gone. The drivers for the kernel's interfaces call their link up for
 * ever and their losses sent, so that is looked at before each burst. */
static bool refresh_link(struct dpdk_outlet *self, weir_error *error)
{
    if (self->netlink >= 0) {
        if (!netdev_refresh(self->netlink, &self->interface) && errno == ENODEV)
            return !netdev_fail_gone(error, self->interface.name);
        self->is_up = self->interface.has_carrier;
        return true;
    }
    const uint64_t now = nanoseconds_now();
    if (now - self->refreshed_at < LINK_NEWS_LIFE)
        return true;
    self->refreshed_at = now;
    struct rte_eth_link link;
    self->is_up = rte_eth_link_get_nowait(self->port->id, &link) != 0 || link.link_status;
    return !rte_eth_dev_is_removed(self->port->id) || !port_fail_unplugged(self->port, error);
}

static bool fits(const struct dpdk_outlet *self, const weir_packet *packet)
{
    if (packet->length < RTE_ETHER_HDR_LEN || packet->length > self->max_length)
        return false;
    if (packet->length <= RTE_ETHER_MIN_LEN)
        return true;
    const unsigned type = (unsigned)packet->data[12] << 8 | packet->data[13];
    const struct sendable *sendable = &self->port->sendable;
    if (self->netlink < 0)
        return packet->length <= (type == RTE_ETHER_TYPE_VLAN || type == RTE_ETHER_TYPE_QINQ
                                      ? sendable->tagged
                                      : sendable->untagged);
    const uint32_t tag = type == RTE_ETHER_TYPE_VLAN ? RTE_VLAN_HLEN : 0;
    return packet->length <= self->interface.mtu + RTE_ETHER_HDR_LEN + tag &&
           (!self->peer.index ||
            packet->length <= self->peer.mtu + RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN);
}

/* Gives false if mbufs have run out. */
static bool fill(const struct dpdk_outlet *self, struct rte_mbuf *head, const weir_packet *packet)
{
    head->pkt_len = packet->length;
    uint32_t done = 0;
    for (struct rte_mbuf *part = head; part; part = part->next) {
        part->data_len = (uint16_t)RTE_MIN(packet->length - done, self->mbuf_size);
        memcpy(rte_pktmbuf_mtod(part, void *), packet->data + done, part->data_len);
        done += part->data_len;
        if (done == packet->length)
            return true;
        part->next = rte_pktmbuf_alloc(head->pool);
        if (part->next)
            head->nb_segs++;
    }
    return false;
}

static void pad(struct rte_mbuf *mbuf, uint32_t length)
{
    memset(rte_pktmbuf_mtod(mbuf, uint8_t *) + mbuf->data_len, 0, length - mbuf->data_len);
    mbuf->pkt_len = mbuf->data_len = (uint16_t)length;
}

static uint32_t send_fitting(struct dpdk_outlet *self, const weir_packet *packets, uint32_t count)
{
    struct rte_mbuf *mbufs[MAX_BURST];
    while (count > 0 && rte_mempool_get_bulk(self->port->send_pool, (void **)mbufs, count) != 0)
        count /= 2;
    /* rte_pktmbuf_alloc_bulk would wait in turn for each one that another core has freed. */
    for (uint32_t i = 0; i < count; i++) {
        __builtin_prefetch(mbufs[i], 1);
        __builtin_prefetch(&mbufs[i]->next, 1);
        __builtin_prefetch((char *)(mbufs[i] + 1) + RTE_PKTMBUF_HEADROOM, 1);
    }
    for (uint32_t i = 0; i < count; i++)
        rte_pktmbuf_reset(mbufs[i]);
    uint16_t filled = 0;
    for (; filled < count && fill(self, mbufs[filled], &packets[filled]); filled++)
        if (packets[filled].length < self->port->sendable.padded)
            pad(mbufs[filled], self->port->sendable.padded);
    /* Most drivers give back the mbufs that they have sent only when they need the room. */
    if (filled == 0)
        rte_eth_tx_done_cleanup(self->port->id, 0, 0);
    const uint16_t sent = rte_eth_tx_burst(self->port->id, 0, mbufs, filled);
    rte_pktmbuf_free_bulk(mbufs + sent, count - sent);
    return self->af_packet.driver ? af_packet_take_back_unsent(self->af_packet, sent) : sent;
}

static uint32_t send_frames(struct outlet *outlet, const weir_packet *packets, uint32_t count,
                            enum refusal *refusal, weir_error *error)
{
    struct dpdk_outlet *self = (struct dpdk_outlet *)outlet;
    const bool is_there = refresh_link(self, error);
    if (!is_there || !self->is_up) {
        *refusal = is_there ? REFUSED_DOWN : REFUSED_FOR_GOOD;
        return 0;
    }
    uint32_t fitting = 0;
    while (fitting < count && fits(self, &packets[fitting]))
        fitting++;
    const uint32_t sent = fitting ? send_fitting(self, packets, fitting) : 0;
    uint32_t written = sent;
    if (self->dump.descriptor >= 0 && dump_file_check(&self->dump, packets, &written, error)) {
        *refusal = REFUSED_FOR_GOOD;
        return written;
    }
    if (sent < count)
        *refusal = sent == fitting ? REFUSED_UNFIT : REFUSED_FULL;
    return sent;
}

/* Drivers do not tell when a NIC has sent the last frames, or a peer has taken them. */
static void wait_for_last_frames(const struct dpdk_outlet *self)
{
    const enum device_kind kind = self->port->device.kind;
    if (kind == DEVICE_OTHER || kind == DEVICE_MEMIF)
        nanosleep(&(struct timespec){.tv_nsec = LAST_WAIT}, NULL);
}

static void release(struct dpdk_outlet *self)
{
    if (self->netlink >= 0)
        close(self->netlink);
    dump_file_close(&self->dump);
    if (self->port)
        port_return(self->port, FOR_OUTPUT);
    free(self);
}

static void close_outlet(struct outlet *outlet)
{
    wait_for_last_frames((struct dpdk_outlet *)outlet);
    release((struct dpdk_outlet *)outlet);
}

/* net_pcap reads what others send on its interface, unless it is opened with rx_iface_in. */
static weir_status refuse_dpdk_loops(const struct port *output, struct inlets inlets,
                                     weir_error *error)
{
    for (size_t i = 0; i < inlets.count; i++) {
        const struct port *input = dpdk_inlet_port(inlets.each[i]);
        if (input == output ? output->device.reads_own_output
                            : input && input->device.reads_outgoing &&
                                  strcmp(input->device.reads, output->device.sends_on) == 0)
            return weir_fail(error, WEIR_ERROR_ARGUMENT,
                             "what is sent on dpdk:%s would be read back from dpdk:%s: choose "
                             "another output",
                             output->device.name, input->device.name);
    }
    return WEIR_OK;
}

static weir_status set_up_af_packet(struct dpdk_outlet *self, weir_error *error)
{
    if (af_packet_find_ring(&self->af_packet, self->port, FOR_OUTPUT, 0, error))
        return error->status;
    const uint32_t room = self->port->device.frame_size - (uint32_t)sizeof(struct tpacket2_hdr);
    self->max_length = RTE_MIN(self->max_length, room);
    /* Frames count against this until they have left. */
    packet_socket_enlarge(self->af_packet.driver->socket, SO_SNDBUF, SEND_BUFFER);
    return WEIR_OK;
}

static weir_status set_up(struct dpdk_outlet *self, struct inlets inlets, weir_error *error)
{
    const struct port *port = self->port;
    self->mbuf_size = rte_pktmbuf_data_room_size(port->send_pool) - (uint32_t)RTE_PKTMBUF_HEADROOM;
    self->max_length = port->sendable.chains ? UINT16_MAX : self->mbuf_size;
    if (port->device.kind == DEVICE_PCAP)
        self->max_length = RTE_MAX(self->mbuf_size, (uint32_t)MAX_PCAP_CHAIN);
    if (refuse_dpdk_loops(port, inlets, error))
        return error->status;
    dump_file_open(&self->dump, &port->device);
    if (!*port->device.sends_on)
        return WEIR_OK;
    if (netdev_open(&self->netlink, &self->interface, port->device.sends_on, error) ||
        netdev_refuse_loops(&self->interface, inlets, error))
        return error->status;
    netdev_find_peer(self->netlink, &self->interface, &self->peer);
    return port->device.kind == DEVICE_AF_PACKET ? set_up_af_packet(self, error) : WEIR_OK;
}

weir_status dpdk_open_outlet(struct outlet **outlet, const char *name, struct inlets inlets,
                             const weir_dpdk_options *dpdk, weir_error *error)
{
    static const struct outlet_ops ops = {send_frames, close_outlet};
    struct dpdk_outlet *self = malloc(sizeof *self);
    if (!self)
        return weir_fail_errno(error, "cannot open dpdk:%s", name);
    *self =
        (struct dpdk_outlet){.outlet = {&ops, DLT_EN10MB}, .netlink = -1, .dump.descriptor = -1};
    const struct port_request request = {.use = FOR_OUTPUT, .queues = 1, .options = dpdk};
    if (port_take(&self->port, name, request, error) || set_up(self, inlets, error)) {
        release(self);
        return error->status;
    }
    *outlet = &self->outlet;
    return WEIR_OK;
}
