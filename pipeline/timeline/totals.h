/* What the tracks of a run add up to, and the step that limited it. */
#ifndef PIPELINE_TIMELINE_TOTALS_H
#define PIPELINE_TIMELINE_TOTALS_H

#include <weir/timeline.h>

#include "pipeline/timeline/gpu_load.h"

/* Shared by every crew of that GPU. */
struct gpu_trips {
    _Atomic uint64_t started;
    uint64_t nanoseconds;
    struct gpu_load load;
};

/* One scheduler's workers on one device. It is kept from run to run, and so are its rows. */
struct crew {
    struct crew *next;
    uint32_t number; /* from 1 */
    uint32_t job;    /* from 0, among the schedulers that run at once */
    struct label device;
    struct gpu_trips *gpu; /* NULL on the host */
    bool owns_gpu;

    const void *owner; /* while it has tracks open */
    uint32_t open_tracks, workers;
    struct sums sums;
};

struct totals {
    struct crew *crews;
    uint64_t begin, end; /* of the first step and of the last */
    uint64_t idle;       /* within steps, as in io/idle.h */
    bool awaits_input;
};

weir_limit totals_limit(const struct totals *totals, uint32_t cores);

#endif
