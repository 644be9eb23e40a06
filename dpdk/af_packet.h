/* What net_af_packet leaves out, got from its rings and sockets: the kernel's drops, the facts of
 * each frame received, and which frames have really been sent. */
#ifndef DPDK_AF_PACKET_H
#define DPDK_AF_PACKET_H

#include <weir/packets.h>

#include "dpdk/af_packet_socket.h"

struct af_packet_queue {
    struct packet_ring ring;
    bool forwards;
    uint64_t drops;
};

struct frame_facts {
    int64_t time; /* or 0 */
    uint32_t bytes_cut;
    rte_be16_t tag_type; /* or 0 */
    uint8_t direction;
    bool needs_finishing; /* it is to be sent on, and its sender left a checksum to the NIC */
};

/* It starts zeroed. Close it even if this fails. */
weir_status af_packet_open(struct af_packet_queue *self, const struct port *port, uint16_t queue,
                           const weir_live_options *options, weir_error *error);
void af_packet_close(struct af_packet_queue *self, const struct port *port);

/* As rte_eth_rx_burst, with the facts of each frame. */
uint16_t af_packet_receive(struct af_packet_queue *self, uint16_t port, uint16_t queue,
                           struct rte_mbuf **mbufs, struct frame_facts *facts, uint16_t most);

/* The ring keeps what it has, and takes no more. */
void af_packet_shut(struct af_packet_queue *self);
uint64_t af_packet_count_drops(struct af_packet_queue *self);

/* The driver calls a frame sent once it is in the ring, where it stays if the interface is busy or
 * down. This takes back those of the last burst, of `count`, and gives how many have left. */
uint16_t af_packet_take_back_unsent(struct packet_ring ring, uint16_t count);

#endif
