/* What a run does to each batch. The scheduler decides when, and on which thread. */
#ifndef PIPELINE_JOB_H
#define PIPELINE_JOB_H

#include "pipeline/counters.h"
#include "pipeline/device/device.h"
#include "pipeline/stage.h"

struct job {
    weir_source *source;
    struct device *device;
    const weir_sink *sink; /* or NULL */
    struct counters *counters;
    uint32_t threads; /* that read; no more than the streams of a device that runs in place */
    size_t batch_size;
    const struct stage *stage;
    uint32_t shards;   /* 0 unless the stage settles */
    weir_dedup *dedup; /* for dedup_stage */
    void *state;       /* of any other stage */
};

/* In parallel. */
void job_fill(const struct job *job, struct batch *batch, uint64_t sequence);

/* In order, once the source has sealed the batch. */
weir_status job_admit(const struct job *job, struct batch *batch, weir_error *error);

/* In parallel: gets batch->part of the results from the device. */
weir_status job_run_part(const struct job *job, uint32_t stream, struct batch *batch,
                         weir_error *error);

/* In order within the shard, after the last part. */
weir_status job_settle(const struct job *job, uint32_t shard, struct batch *batch,
                       weir_error *error);

/* In parallel, after every shard. Only for a stage that finishes. */
void job_finish(const struct job *job, struct batch *batch);

/* In order: gives a part to the sink. */
weir_status job_deliver_part(const struct job *job, const struct batch *batch, weir_error *error);

/* In order: delivers the last part, counts the batch, and leaves it ready to be filled again. */
weir_status job_commit(const struct job *job, struct batch *batch, weir_error *error);

#endif
