/* What net_af_packet leaves out, got from its sockets: the kernel's drops, a frame's length on the
 * wire, its direction and the type of its tag. */
#ifndef DPDK_AF_PACKET_H
#define DPDK_AF_PACKET_H

#include <weir/packets.h>

#include "dpdk/port.h"

struct af_packet_queue {
    int socket;
    struct packet_ring *ring;
    uint32_t frame_size, frame_count;
    uint64_t drops;
};

struct frame_facts {
    uint32_t bytes_cut;
    rte_be16_t tag_type; /* or 0 */
    uint8_t direction;
};

/* Close it even if this fails. */
weir_status af_packet_open(struct af_packet_queue *self, struct port *port, uint16_t queue,
                           const weir_live_options *options, weir_error *error);
void af_packet_close(struct af_packet_queue *self);

/* As rte_eth_rx_burst, with the facts of each frame. */
uint16_t af_packet_receive(struct af_packet_queue *self, uint16_t port, uint16_t queue,
                           struct rte_mbuf **mbufs, struct frame_facts *facts, uint16_t most);

/* The ring keeps what it has, and takes no more. */
void af_packet_shut(struct af_packet_queue *self);
uint64_t af_packet_count_drops(struct af_packet_queue *self);

#endif
