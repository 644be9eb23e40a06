/* A sender on this host also leaves TCP and UDP in frames of up to 64 KiB, for a NIC to split. No
 * output would take them, so they are split here. */
#ifndef IO_LIVE_SEGMENTER_H
#define IO_LIVE_SEGMENTER_H

#include "io/live/lane.h"
#include "io/live/offload.h"

/* It starts zeroed, and holds one frame until the lane has taken all its segments. */
struct segmenter {
    int64_t time;
    struct nest nest;
    uint32_t payload, next; /* in the frame */
    uint32_t step;          /* the payload of a full segment */
    uint8_t frame[65 << 10];
};

/* Takes a frame that has more than one segment of the sender's `segment_size`. Where that is 0, for
 * unknown, TCP is split to the MTU. Only the sender knows where its datagrams end. */
bool segmenter_take(struct segmenter *segmenter, int64_t time, const uint8_t *frame,
                    const struct nest *nest, uint32_t segment_size, uint32_t mtu);

/* Adds up to `most` segments, and gives false if none was left. */
bool segmenter_give(struct segmenter *segmenter, struct lane *lane, uint32_t most);

#endif
