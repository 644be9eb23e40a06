/* The work that a run does on each batch. */
#ifndef PIPELINE_STAGE_H
#define PIPELINE_STAGE_H

#include "pipeline/batch.h"

enum { MAX_SHARDS = 32 };

struct job;

/* A batch takes these steps in turn. All but `run` are optional, and none is taken for an empty
 * batch.
 */
struct stage {
    enum block_kind takes;
    /* Once, before the first batch. No more than `batch_count` are ever in flight. */
    weir_status (*start)(const struct job *job, size_t batch_size, uint32_t batch_count,
                         weir_error *error);

    /* In order. */
    weir_status (*admit)(const struct job *job, struct batch *batch, weir_error *error);
    /* In parallel: gets batch->part of the results from the device. */
    weir_status (*run)(const struct job *job, uint32_t stream, struct batch *batch,
                       weir_error *error);
    /* For each of the job's shards of state: in order, but in parallel with the other shards. */
    weir_status (*settle)(const struct job *job, uint32_t shard, struct batch *batch,
                          weir_error *error);
    /* In parallel, once every shard has settled this batch and all before it. */
    void (*finish)(const struct job *job, struct batch *batch);
    /* In order, in place of the job's sink. */
    weir_status (*deliver)(const struct job *job, const struct batch *batch, weir_error *error);
    /* In order, once the batch is delivered. */
    void (*retire)(const struct job *job, const struct batch *batch);

    /* Otherwise it gives verdicts, and the sink gets empty batches too. */
    bool gives_hits;
};

extern const struct stage fingerprint_stage, dedup_stage, forward_stage;

#endif
