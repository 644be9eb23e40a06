#ifndef IO_CORES_H
#define IO_CORES_H

#include <sched.h>
#include <stdint.h>

/* How many cores the calling thread may run on, up to `limit`. */
static inline uint32_t usable_cores(uint32_t limit)
{
    /* This fails only where there are more cores than a cpu_set_t holds. */
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) != 0)
        return limit;
    return (uint32_t)CPU_COUNT(&cores) < limit ? (uint32_t)CPU_COUNT(&cores) : limit;
}

#endif
