/* A sender on this host, behind a veth pair or a tap, leaves its checksums for a NIC to finish.
 * Sent on as they are, such frames would be dropped at their destination, uncounted here.
 *
 * This is only for Ethernet frames that the kernel calls unfinished. The bytes alone cannot tell,
 * since a replayed capture may have such checksums, and must keep them. */
#ifndef IO_LIVE_OFFLOAD_H
#define IO_LIVE_OFFLOAD_H

#include "kernels/packet/payload.h"

enum { MAX_NESTING = 3, UDP_HEADER = 8 };

/* An IP header, and the header that it carries. */
struct envelope {
    uint32_t ip, transport; /* in the frame */
    uint8_t protocol;
    bool is_ipv4;
};

/* Any tunnels, and then the packet whose checksum is unfinished. All have one end. */
struct nest {
    struct envelope each[MAX_NESTING];
    uint32_t count, end;
};

static inline const struct envelope *innermost(const struct nest *nest)
{
    return &nest->each[nest->count - 1];
}

bool offload_find(const uint8_t *frame, uint32_t length, struct nest *nest);

/* Whether a TCP or UDP checksum holds just the sum of its pseudo-header. */
bool offload_is_seeded(const uint8_t *frame, const struct envelope *envelope, uint32_t end);

/* Sets the innermost checksum, and then those of the tunnels. */
void offload_finish(uint8_t *frame, const struct nest *nest);

/* Makes the headers those of a segment that ends at the nest's end, and has that many before it. */
void offload_resize(uint8_t *frame, const struct nest *nest, uint32_t segments_before);

static inline void store_be16(uint8_t *bytes, uint32_t word)
{
    bytes[0] = (uint8_t)(word >> 8);
    bytes[1] = (uint8_t)word;
}

#endif
