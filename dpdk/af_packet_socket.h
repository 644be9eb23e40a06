/* The sockets and rings behind a started net_af_packet port. */
#ifndef DPDK_AF_PACKET_SOCKET_H
#define DPDK_AF_PACKET_SOCKET_H

#include <linux/if_packet.h>
#include <sys/uio.h>

#include "dpdk/port.h"

/* How the driver's own structures for a receive queue and for a transmit queue begin. It has no
 * call that gives these. */
struct driver_queue {
    int socket;
    const struct iovec *slots;
    uint8_t *frames;
    unsigned frame_count, next;
};

struct packet_ring {
    struct driver_queue *driver; /* NULL for another kind of port */
    uint32_t frame_size;
};

/* Fails if this DPDK lays its queues out otherwise. */
weir_status af_packet_find_ring(struct packet_ring *ring, const struct port *port,
                                enum port_use use, uint16_t queue, weir_error *error);

/* Counted from the one that the driver takes next. */
static inline struct tpacket2_hdr *ring_frame(struct packet_ring ring, uint32_t ahead)
{
    const size_t index = (ring.driver->next + ahead) % ring.driver->frame_count;
    return (struct tpacket2_hdr *)(ring.driver->frames + index * ring.frame_size);
}

static inline uint32_t status_of(const struct tpacket2_hdr *frame)
{
    return __atomic_load_n(&frame->tp_status, __ATOMIC_ACQUIRE);
}

/* While no inlet reads it, a port that weir made takes nothing, and another's takes everything. */
bool af_packet_rest(const struct port *port, int socket);

/* The driver's sockets are in a fan-out group that joins IPv4 fragments and loses stray ones, and a
 * socket cannot leave its group. This puts others in their place, unless the port has been used. */
weir_status af_packet_replace_sockets(const struct port *port, weir_error *error);

#endif
