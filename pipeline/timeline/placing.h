/* Puts a trip's events on the host's clock, with no extra wait for the GPU.
 *
 * No event happens before the host records it, and one on an idle stream happens a few microseconds
 * after. So the earliest placing that is true to that is close. An earlier trip's may be closer,
 * and is carried forward with an allowance for the two clocks' rates, so no error builds up. */
#ifndef PIPELINE_TIMELINE_PLACING_H
#define PIPELINE_TIMELINE_PLACING_H

#include <stddef.h>
#include <stdint.h>
#include <sys/param.h>

/* Clocks' rates differ by less than one part in this. */
enum { CLOCK_TOLERANCE = 2000 };

struct stamp {
    uint64_t recorded; /* on the host's clock */
    uint64_t offset;   /* from the trip's first event, on the GPU's */
};

/* The earliest that an event can be, that long after one that was placed at `time`. */
static inline uint64_t carry_forward(uint64_t time, uint64_t elapsed)
{
    return time + elapsed - elapsed / CLOCK_TOLERANCE;
}

/* The time of the first event. It is no earlier than `carried`, which may be 0, unless the last
 * would then be after `now`. */
static inline uint64_t place_trip(const struct stamp *stamps, size_t count, uint64_t carried,
                                  uint64_t now)
{
    uint64_t earliest = carried;
    uint64_t length = 0;
    for (const struct stamp *stamp = stamps; stamp < stamps + count; stamp++) {
        if (stamp->recorded > earliest + stamp->offset)
            earliest = stamp->recorded - stamp->offset;
        length = MAX(length, stamp->offset);
    }
    return length < now ? MIN(earliest, now - length) : 0;
}

#endif
