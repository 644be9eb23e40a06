/* What a GPU tells the timeline. A trip is the steps that are queued for one batch or task, and
 * then waited for. */
#ifndef PIPELINE_TIMELINE_TRIP_H
#define PIPELINE_TIMELINE_TRIP_H

#include <stdbool.h>
#include <stdint.h>

#include "pipeline/timeline/label.h"

/* The parts of a GPU that work at once. Streams queue for each. */
enum gpu_unit { UNIT_UPLOAD, UNIT_KERNEL, UNIT_DOWNLOAD, GPU_UNITS };

enum { MAX_TRIP_STEPS = 16 };

/* On the host's clock, from when its stream was ready for it: so with its time in the queue. */
struct gpu_step {
    struct label label;
    enum gpu_unit unit;
    uint64_t begin, end;
    /* When the host had queued all of it, or 0 if the host may wait for the GPU meanwhile. Until
     * then the GPU may have been idle, while that thread was descheduled. */
    uint64_t queued;
};

struct track;

struct trip {
    struct track *track;
    uint64_t item;
    uint64_t number; /* among its GPU's trips */
    uint64_t begin;
    bool is_sampled; /* the timeline wants its steps */
    uint32_t step_count;
    struct gpu_step steps[MAX_TRIP_STEPS];
};

/* On the thread of `track`, which may be NULL. A trip that fails need not be ended. */
void trip_start(struct trip *trip, struct track *track, uint64_t item);
void trip_end(const struct trip *trip);

#endif
