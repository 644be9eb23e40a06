/* A whole run: sizes the pool for the job, starts its stages, and schedules it. */
#ifndef PIPELINE_RUN_H
#define PIPELINE_RUN_H

#include "pipeline/job.h"

enum {
    /* A CPU batch is read and scanned within a core's own cache. A GPU batch is long enough for the
     * link to near its full rate. */
    CPU_BATCH_SIZE = 256 << 10,
    GPU_BATCH_SIZE = 4 << 20,
    GPU_DEFAULT_STREAMS = 8,
};

/* With a reader on every core, the streams' threads wake late and the link idles. */
static inline uint32_t readers_for_gpus(uint32_t cores)
{
    return cores - cores / 4;
}

/* Adds to the job's counters, the times included. */
weir_status run_job(struct job job, weir_error *error);

#endif
