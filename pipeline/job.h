/* What a run does to each batch. The flow decides when, and on which worker. */
#ifndef PIPELINE_JOB_H
#define PIPELINE_JOB_H

#include "pipeline/counters.h"
#include "pipeline/fleet.h"

struct job {
    weir_source *source;
    struct fleet *fleet;
    const weir_sink *sink; /* or NULL */
    struct counters *counters;
    weir_backend backend;
    uint32_t threads; /* on the host */
    size_t batch_size;
    bool chooses_threads, chooses_batch_size; /* the user gave none */

    enum block_kind takes;
    const weir_stage *stages;
    uint32_t stage_count;
    bool is_chain;      /* the stages may drop packets, and the sink gets their attachments */
    bool needs_one_gpu; /* for state that lives there */

    /* Set by run_job. */
    bool gives_hits;
    bool awaits_gpu; /* it is called at once, and the CPU works only until it has come */
    uint32_t shards[WEIR_MAX_STAGES];
    _Atomic size_t *gathered_hits; /* the room for them, in all the batches */
};

static inline bool job_starts_on_gpus(const struct job *job)
{
    return backend_starts_on_gpus(job->backend);
}

static inline bool job_runs_on_cpu(const struct job *job)
{
    for (uint32_t i = 0; i < job->stage_count; i++)
        if (!job->stages[i].cpu)
            return false;
    return true;
}

/* Why a batch went no further. */
enum halt {
    HALT_FOR_SHARDS, /* of the stage that it has reached */
    HALT_FOR_TURN,   /* it has too many hits to hold, and must be the oldest to pass them on */
    HALT_FOR_HOST,   /* a stream has done all that a GPU can */
    HALT_COMPLETE,
    HALT_GPU_FAILED, /* it can take the same step again elsewhere */
    HALT_FAILED,
};

/* In parallel. */
void job_fill(weir_batch *batch, uint64_t sequence, struct track *track);

/* In order. `damage` is the source's failure, after which the batch is the last but goes on. */
weir_status job_seal(weir_batch *batch, struct track *track, weir_error *damage, weir_error *error);

/* Whether a step that the batch has yet to take can run on a GPU. */
bool job_wants_gpu(const weir_batch *batch);

/* Forgets what a stream holds of the batch. */
void job_leave_stream(weir_batch *batch);

/* In parallel: takes the batch's steps in the hands that it is in, as far as they go. */
enum halt job_advance(weir_batch *batch, bool is_oldest, weir_error *error);

/* In order within the shard. */
weir_status job_settle(weir_batch *batch, uint32_t shard, struct track *track, weir_error *error);

/* Once every shard has settled it: whether it has more steps before the commit. */
bool job_goes_on(const weir_batch *batch);

/* In order: delivers the batch, counts it, and leaves it ready to be filled again. */
weir_status job_commit(weir_batch *batch, struct track *track, weir_error *error);

#endif
