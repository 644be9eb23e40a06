/* Learns the size of the segments into which a sender on this host wanted a frame split.
 *
 * The kernel tells that only to a packet socket with PACKET_VNET_HDR, which libpcap does not set.
 * So a second socket takes the starts of the frames that may hold several segments: those over the
 * MTU, and UDP that looks unfinished. */
#ifndef IO_LIVE_SEGMENT_SIZES_H
#define IO_LIVE_SEGMENT_SIZES_H

#include <pcap/pcap.h>

#include "io/live/offload.h"

/* Frames from several cores can reach the two sockets in slightly different orders. */
enum { SIZES_KEPT = 32 };

struct segment_sizes {
    int socket;
    uint32_t mtu;
    struct size_note {
        uint64_t digest;
        uint32_t size;
    } passed_over[SIZES_KEPT];
    uint32_t next;
};

/* Listens beside `capture`. Gives false and sets errno on failure. Close the socket unless it is
 * -1.
 */
bool segment_sizes_open(struct segment_sizes *sizes, pcap_t *capture, uint32_t mtu);

/* For each unfinished frame of the capture, in turn. Gives 0 if it is one segment, or unknown. */
uint32_t segment_size_of(struct segment_sizes *sizes, const uint8_t *frame,
                         const struct nest *nest);

#endif
