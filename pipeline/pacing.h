/* Keeps a very slow device from holding up the others.
 *
 * Batches are committed in order, so while one is out the rest can go round the pool only once. A
 * device that takes longer than that for each batch costs more than it gives. It rests, for twice
 * as long each time that it is tried again and is still slow. */
#ifndef PIPELINE_PACING_H
#define PIPELINE_PACING_H

#include <weir/engine.h>

struct pace {
    uint32_t hands;                 /* its threads or streams; 0 if it takes no batches */
    double nanoseconds;             /* for a batch, at its best lately; 0 until known */
    uint32_t slow_trips;            /* in a row */
    uint64_t rest_length, rest_end; /* in batches */
    bool is_resting;
};

enum { PACE_OF_CPU, PACE_OF_GPUS, PACES = PACE_OF_GPUS + WEIR_MAX_GPUS };

/* Start with `pool_size` and the devices' `hands` set. */
struct pacing {
    uint32_t pool_size;
    uint32_t count; /* of the devices */
    uint64_t batches;
    struct pace paces[PACES];
};

/* For each batch in turn. True if a device began or ended a rest. One is always at work. */
bool pacing_note(struct pacing *pacing, uint32_t device, uint64_t nanoseconds);

#endif
