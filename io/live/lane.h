/* One receive queue's packets, from their arrival until they are delivered. The queue's thread adds
 * to three rings, which the engine reads in place. All of this is inline, for the DPDK module. */
#ifndef IO_LIVE_LANE_H
#define IO_LIVE_LANE_H

#include <stdbool.h>
#include <stdint.h>

#include <weir/packets.h>

enum { MAX_BURST = 64, MAX_ALIGNMENT = 64 };

struct lane_entry {
    uint32_t offset; /* of the frame, in the lane's bytes */
    uint32_t length, wire_length;
    uint8_t direction;
    bool keep;
};

/* Packets of one burst that have one time. Its ends count from the lane's start, and never wrap. */
struct lane_run {
    int64_t time;
    uint64_t arrival; /* on the monotonic clock */
    uint64_t entry_end, byte_end;
};

struct lane_place {
    uint64_t run, entry, byte;
};

/* The adding end. */
struct lane {
    uint8_t *bytes;
    struct lane_entry *entries;
    struct lane_run *runs;
    uint32_t size;       /* of `bytes` */
    uint32_t entry_mask; /* for runs too */

    struct lane_place end;
    uint32_t offset;    /* of the next frame */
    uint64_t first_run; /* of this burst */
};

/* The next frame will start at a multiple of `alignment`, a power of two up to MAX_ALIGNMENT. Until
 * another is added, the bytes up to the next such multiple after it may be written too. */
static inline void lane_align(struct lane *lane, uint32_t alignment)
{
    const uint32_t gap = -lane->offset & (alignment - 1);
    lane->offset += gap;
    lane->end.byte += gap;
}

/* Gives the place for a frame's `length` bytes, which the driver then copies there. */
static inline uint8_t *lane_add(struct lane *lane, int64_t time, uint32_t length,
                                uint32_t wire_length, weir_direction direction)
{
    if (length >= lane->size - lane->offset) {
        lane->end.byte += lane->size - lane->offset;
        lane->offset = 0;
    }
    const uint32_t offset = lane->offset;
    lane->offset += length;
    lane->end.byte += length;
    lane->entries[lane->end.entry++ & lane->entry_mask] =
        (struct lane_entry){offset, length, wire_length, (uint8_t)direction, true};

    if (lane->end.run == lane->first_run ||
        lane->runs[(lane->end.run - 1) & lane->entry_mask].time != time)
        lane->end.run++;
    lane->runs[(lane->end.run - 1) & lane->entry_mask] =
        (struct lane_run){time, 0, lane->end.entry, lane->end.byte};
    return lane->bytes + offset;
}

#endif
