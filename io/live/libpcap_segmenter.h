/* A sender on this host also leaves TCP in frames of up to 64 KiB, for a NIC to split. No output
 * would take them, so they are split here. The sender's segment size is not passed on, and the MTU
 * stands in for it. */
#ifndef IO_LIVE_LIBPCAP_SEGMENTER_H
#define IO_LIVE_LIBPCAP_SEGMENTER_H

#include "io/live/lane.h"
#include "io/live/libpcap_checksum.h"

/* It starts zeroed, and holds one frame until the lane has taken all its segments. */
struct segmenter {
    int64_t time;
    struct transport transport;
    uint32_t payload, next; /* in the frame */
    uint32_t step;          /* the payload of a full segment */
    uint8_t frame[65 << 10];
};

/* For a frame whose checksum the kernel calls unfinished. Takes only TCP that is over the MTU. */
bool segmenter_take(struct segmenter *segmenter, int64_t time, const uint8_t *frame,
                    uint32_t length, uint32_t mtu);

/* Adds up to `most` segments, and gives false if none was left. */
bool segmenter_give(struct segmenter *segmenter, struct lane *lane, uint32_t most);

#endif
