#include "dpdk/af_packet.h"

#include <rte_cycles.h>
#include <rte_ethdev.h>

#include "io/live/packet_socket.h"

_Static_assert(sizeof(struct tpacket2_hdr) % TPACKET_ALIGNMENT == 0, "the address follows at once");

/* It ends with the socket. */
static bool make_promiscuous(int socket, const char *interface)
{
    const struct packet_mreq request = {.mr_ifindex = (int)if_nametoindex(interface),
                                        .mr_type = PACKET_MR_PROMISC};
    return setsockopt(socket, SOL_PACKET, PACKET_ADD_MEMBERSHIP, &request, sizeof request) == 0;
}

weir_status af_packet_open(struct af_packet_queue *self, const struct port *port, uint16_t queue,
                           const weir_live_options *options, weir_error *error)
{
    if (af_packet_find_ring(&self->ring, port, FOR_INPUT, queue, error))
        return error->status;
    const int socket = self->ring.driver->socket;
    self->forwards = options->forwards;
    packet_socket_count(socket); /* earlier drops are not of this run */
    if (!packet_socket_admit(socket, options->forwards ? ADMIT_INCOMING : ADMIT_BOTH_WAYS) ||
        (options->promiscuous && !make_promiscuous(socket, port->device.reads)))
        return weir_fail_errno(error, "cannot set up dpdk:%s", port->device.name);
    return WEIR_OK;
}

void af_packet_close(struct af_packet_queue *self, const struct port *port)
{
    if (self->ring.driver)
        af_packet_rest(port, self->ring.driver->socket);
}

/* Gives false if the kernel has not filled that frame. */
static bool peek(const struct af_packet_queue *self, uint32_t ahead, struct frame_facts *facts)
{
    const struct tpacket2_hdr *header = ring_frame(self->ring, ahead);
    const struct sockaddr_ll *from = (const void *)(header + 1);
    const uint32_t status = status_of(header);
    if (ahead == self->ring.driver->frame_count || !(status & TP_STATUS_USER))
        return false;
    *facts = (struct frame_facts){
        .time = header->tp_sec * (int64_t)NS_PER_S + header->tp_nsec,
        .bytes_cut = header->tp_len - header->tp_snaplen,
        .tag_type = status & TP_STATUS_VLAN_TPID_VALID ? rte_cpu_to_be_16(header->tp_vlan_tpid) : 0,
        .direction = from->sll_pkttype == PACKET_OUTGOING ? WEIR_OUTBOUND : WEIR_INBOUND,
        .needs_finishing = self->forwards && status & TP_STATUS_CSUMNOTREADY,
    };
    return true;
}

uint16_t af_packet_receive(struct af_packet_queue *self, uint16_t port, uint16_t queue,
                           struct rte_mbuf **mbufs, struct frame_facts *facts, uint16_t most)
{
    uint16_t ready = 0;
    while (ready < most && peek(self, ready, &facts[ready]))
        ready++;
    if (ready > 0)
        return rte_eth_rx_burst(port, queue, mbufs, ready);
    /* A link that went down leaves an error, which would wake every poll. */
    getsockopt(self->ring.driver->socket, SOL_SOCKET, SO_ERROR, &(int){0},
               &(socklen_t){sizeof(int)});
    return 0;
}

void af_packet_shut(struct af_packet_queue *self)
{
    packet_socket_admit(self->ring.driver->socket, ADMIT_NONE);
}

uint64_t af_packet_count_drops(struct af_packet_queue *self)
{
    return self->drops += packet_socket_count(self->ring.driver->socket).tp_drops;
}

static bool is_last_unsent(struct packet_ring ring)
{
    return status_of(ring_frame(ring, ring.driver->frame_count - 1)) == TP_STATUS_SEND_REQUEST;
}

/* The kernel sends in order, and goes on from the first that it could not send. */
uint16_t af_packet_take_back_unsent(struct packet_ring ring, uint16_t count)
{
    struct driver_queue *driver = ring.driver;
    /* After a link has been down, the first try only learns of that. */
    if (count > 0 && is_last_unsent(ring))
        send(driver->socket, NULL, 0, MSG_DONTWAIT);
    for (; count > 0 && is_last_unsent(ring); count--) {
        driver->next = (driver->next + driver->frame_count - 1) % driver->frame_count;
        ring_frame(ring, 0)->tp_status = TP_STATUS_AVAILABLE;
    }
    return count;
}
