#include "dpdk/af_packet.h"

#include <linux/filter.h>
#include <linux/if_packet.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <rte_ethdev.h>

_Static_assert(sizeof(struct tpacket2_hdr) % TPACKET_ALIGNMENT == 0, "the address follows at once");

/* The driver has no call for this, but its queue starts with the descriptor. */
int af_packet_socket(const struct port *port, uint16_t queue, weir_error *error)
{
    const int *private = rte_eth_fp_ops[port->id].rxq.data[queue];
    struct sockaddr_ll address = {0};
    if (private &&
        getsockname(*private, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0 &&
        address.sll_family == AF_PACKET)
        return *private;
    weir_fail(error, WEIR_ERROR_SYSTEM,
              "cannot find the socket of dpdk:%s in this DPDK; name the interface %s in its place",
              port->device.name, port->device.reads);
    return -1;
}

static int set_filter(int socket, bool takes_incoming, bool takes_outgoing)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_B | BPF_ABS, (uint32_t)(SKF_AD_OFF + SKF_AD_PKTTYPE)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PACKET_OUTGOING, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, takes_outgoing ? UINT32_MAX : 0),
        BPF_STMT(BPF_RET | BPF_K, takes_incoming ? UINT32_MAX : 0),
    };
    const struct sock_fprog program = {RTE_DIM(steps), steps};
    return setsockopt(socket, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program);
}

/* It ends with the socket. */
static int make_promiscuous(const struct af_packet_queue *self)
{
    const struct packet_mreq request = {.mr_ifindex = (int)self->interface,
                                        .mr_type = PACKET_MR_PROMISC};
    return setsockopt(self->socket, SOL_PACKET, PACKET_ADD_MEMBERSHIP, &request, sizeof request);
}

/* The transmit ring follows the receive ring, and the kernel maps only both. */
static size_t mapping_size(const struct af_packet_queue *self)
{
    return 2 * (size_t)self->frame_size * self->frame_count;
}

weir_status af_packet_open(struct af_packet_queue *self, struct port *port, uint16_t queue,
                           const weir_live_options *options, weir_error *error)
{
    *self = (struct af_packet_queue){
        .socket = af_packet_socket(port, queue, error),
        .interface = if_nametoindex(port->device.reads),
        .skips_outgoing = options->forwards,
        .frame_size = port->device.frame_size,
        .frame_count = port->device.frame_count,
        .next_frame = &port->next_frames[queue],
    };
    if (self->socket < 0)
        return error->status;
    /* PACKET_IGNORE_OUTGOING has no effect in the driver's fan-out group. */
    if (set_filter(self->socket, true, !self->skips_outgoing) != 0 ||
        (options->promiscuous && make_promiscuous(self) != 0))
        return weir_fail_errno(error, "cannot set up dpdk:%s", port->device.name);
    if (!port->was_probed)
        return WEIR_OK;
    void *ring = mmap(NULL, mapping_size(self), PROT_READ, MAP_SHARED, self->socket, 0);
    if (ring == MAP_FAILED) // NOLINT(performance-no-int-to-ptr): libc's macro
        return weir_fail_errno(error, "cannot map the ring of dpdk:%s", port->device.name);
    self->ring = ring;
    return WEIR_OK;
}

void af_packet_close(struct af_packet_queue *self)
{
    if (self->ring)
        munmap((void *)self->ring, mapping_size(self));
    if (self->socket >= 0)
        set_filter(self->socket, true, true);
}

/* Gives false if the kernel has not filled that frame. */
static bool peek(const struct af_packet_queue *self, uint32_t ahead, struct frame_facts *facts)
{
    const uint8_t *frame =
        self->ring + (size_t)((*self->next_frame + ahead) % self->frame_count) * self->frame_size;
    const struct tpacket2_hdr *header = (const void *)frame;
    const struct sockaddr_ll *from = (const void *)(header + 1);
    const uint32_t status = __atomic_load_n(&header->tp_status, __ATOMIC_ACQUIRE);
    if (ahead == self->frame_count || !(status & TP_STATUS_USER))
        return false;
    const bool is_outgoing = from->sll_pkttype == PACKET_OUTGOING;
    *facts = (struct frame_facts){
        .bytes_cut = header->tp_len - header->tp_snaplen,
        .tag_type = status & TP_STATUS_VLAN_TPID_VALID ? rte_cpu_to_be_16(header->tp_vlan_tpid) : 0,
        .direction = is_outgoing ? WEIR_OUTBOUND : WEIR_INBOUND,
        /* The ring starts to fill, from every interface, before it is bound and filtered. */
        .is_unwanted =
            (unsigned)from->sll_ifindex != self->interface || (is_outgoing && self->skips_outgoing),
    };
    return true;
}

uint16_t af_packet_receive(struct af_packet_queue *self, uint16_t port, uint16_t queue,
                           struct rte_mbuf **mbufs, struct frame_facts *facts, uint16_t most)
{
    uint16_t ready = 0;
    while (self->ring && ready < most && peek(self, ready, &facts[ready]))
        ready++;
    const uint16_t count = rte_eth_rx_burst(port, queue, mbufs, self->ring ? ready : most);
    *self->next_frame = (*self->next_frame + count) % self->frame_count;
    /* A link that went down leaves an error, which would wake every poll. */
    if (count == 0)
        getsockopt(self->socket, SOL_SOCKET, SO_ERROR, &(int){0}, &(socklen_t){sizeof(int)});
    return count;
}

void af_packet_shut(struct af_packet_queue *self)
{
    set_filter(self->socket, false, false);
}

uint64_t af_packet_count_drops(struct af_packet_queue *self)
{
    struct tpacket_stats since = {0};
    getsockopt(self->socket, SOL_PACKET, PACKET_STATISTICS, &since, &(socklen_t){sizeof since});
    return self->drops += since.tp_drops;
}
