#include "dpdk/af_packet.h"

#include <linux/if_packet.h>
#include <sys/socket.h>

#include <rte_ethdev.h>

#include "dpdk/af_packet_socket.h"

_Static_assert(sizeof(struct tpacket2_hdr) % TPACKET_ALIGNMENT == 0, "the address follows at once");

/* It ends with the socket. */
static bool make_promiscuous(int socket, const char *interface)
{
    const struct packet_mreq request = {.mr_ifindex = (int)if_nametoindex(interface),
                                        .mr_type = PACKET_MR_PROMISC};
    return setsockopt(socket, SOL_PACKET, PACKET_ADD_MEMBERSHIP, &request, sizeof request) == 0;
}

weir_status af_packet_open(struct af_packet_queue *self, struct port *port, uint16_t queue,
                           const weir_live_options *options, weir_error *error)
{
    *self = (struct af_packet_queue){
        .socket = af_packet_socket(port, queue, error),
        .ring = &port->rings[queue],
        .frame_size = port->device.frame_size,
        .frame_count = port->device.frame_count,
    };
    if (self->socket < 0)
        return error->status;
    af_packet_count_drops(self);
    self->drops = 0;
    if (!af_packet_admit(self->socket, true, !options->forwards) ||
        (options->promiscuous && !make_promiscuous(self->socket, port->device.reads)))
        return weir_fail_errno(error, "cannot set up dpdk:%s", port->device.name);
    return WEIR_OK;
}

/* The program's own port goes back to taking everything. */
void af_packet_close(struct af_packet_queue *self)
{
    if (self->socket >= 0)
        af_packet_admit(self->socket, !self->ring->frames, !self->ring->frames);
}

/* Gives false if the kernel has not filled that frame. */
static bool peek(const struct af_packet_queue *self, uint32_t ahead, struct frame_facts *facts)
{
    const size_t index = (self->ring->next + ahead) % self->frame_count;
    const struct tpacket2_hdr *header =
        (const void *)(self->ring->frames + index * self->frame_size);
    const struct sockaddr_ll *from = (const void *)(header + 1);
    const uint32_t status = __atomic_load_n(&header->tp_status, __ATOMIC_ACQUIRE);
    if (ahead == self->frame_count || !(status & TP_STATUS_USER))
        return false;
    *facts = (struct frame_facts){
        .bytes_cut = header->tp_len - header->tp_snaplen,
        .tag_type = status & TP_STATUS_VLAN_TPID_VALID ? rte_cpu_to_be_16(header->tp_vlan_tpid) : 0,
        .direction = from->sll_pkttype == PACKET_OUTGOING ? WEIR_OUTBOUND : WEIR_INBOUND,
    };
    return true;
}

uint16_t af_packet_receive(struct af_packet_queue *self, uint16_t port, uint16_t queue,
                           struct rte_mbuf **mbufs, struct frame_facts *facts, uint16_t most)
{
    uint16_t ready = 0;
    while (self->ring->frames && ready < most && peek(self, ready, &facts[ready]))
        ready++;
    const uint16_t count = rte_eth_rx_burst(port, queue, mbufs, self->ring->frames ? ready : most);
    self->ring->next = (self->ring->next + count) % self->frame_count;
    /* A link that went down leaves an error, which would wake every poll. */
    if (count == 0)
        getsockopt(self->socket, SOL_SOCKET, SO_ERROR, &(int){0}, &(socklen_t){sizeof(int)});
    return count;
}

void af_packet_shut(struct af_packet_queue *self)
{
    af_packet_admit(self->socket, false, false);
}

uint64_t af_packet_count_drops(struct af_packet_queue *self)
{
    struct tpacket_stats since = {0};
    getsockopt(self->socket, SOL_PACKET, PACKET_STATISTICS, &since, &(socklen_t){sizeof since});
    return self->drops += since.tp_drops;
}
