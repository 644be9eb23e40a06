/* How busy each unit of a GPU was, from a sample of its trips.
 *
 * A step's time includes its wait behind other streams, so steps cannot be added up. A unit is busy
 * while any step is on it, and each instant is the work of the step that ends first. That needs the
 * trips of all streams together, so the sample is made of runs of consecutive trips. */
#ifndef PIPELINE_TIMELINE_GPU_LOAD_H
#define PIPELINE_TIMELINE_GPU_LOAD_H

#include "pipeline/timeline/sums.h"
#include "pipeline/timeline/trip.h"

enum { MAX_SPANS = 1024 };

struct span {
    uint64_t begin, end;
    struct sum *sum;
};

struct unit_load {
    struct sums work;
    uint64_t presence; /* its steps' times added up, queueing and all */
    uint64_t counted_until;
    uint32_t span_count;
    struct span spans[MAX_SPANS]; /* not yet in `work` */
};

struct gpu_sample {
    uint64_t trips, nanoseconds;
    struct unit_load units[GPU_UNITS];
};

/* The first trips also load the kernels, so they stand for a run only if it has few others. */
struct gpu_load {
    struct gpu_sample early, later;
};

/* Call it first. */
void gpu_load_clear(struct gpu_load *load);

/* Whether that trip is in the sample, unless all are. */
bool gpu_load_wants(uint64_t trip);

void gpu_load_add(struct gpu_load *load, const struct trip *trip, uint64_t end, bool samples_all);

/* For the whole run, in nanoseconds. */
struct gpu_bottleneck {
    const char *step; /* a label, or NULL if no step was timed */
    double busy;      /* of its unit */
    double presence;  /* of all units */
};

/* `all_trips` is the time of every trip, sampled or not. */
struct gpu_bottleneck gpu_load_bottleneck(struct gpu_load *load, uint64_t all_trips);

#endif
