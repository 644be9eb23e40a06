/* Where each batch of a run is. The scheduler's lock guards it. */
#ifndef PIPELINE_FLOW_STATE_H
#define PIPELINE_FLOW_STATE_H

#include "pipeline/joining.h"
#include "pipeline/pacing.h"
#include "pipeline/pool.h"
#include "pipeline/scheduler.h"
#include "pipeline/shards.h"

enum slot_state {
    FREE,
    FILLING,
    FILLED,
    FOR_OWNER, /* ready to advance, while it is in that thread's cache */
    FOR_HOLDER,
    QUEUED,
    ADVANCING,
    AT_GATE,
    AWAITING_TURN,
    COMPLETE,
};

struct slot {
    weir_batch *batch;
    enum slot_state state;
    uint64_t sequence;
    struct worker *owner;  /* the host worker that fills it; its `own` is its first slot */
    struct worker *holder; /* the stream that has its data, or NULL; its `own` is this slot */
    struct slot *next;     /* in a queue */
};

struct gate {
    uint32_t stage;
    struct shards shards;
    uint64_t passed;
};

struct flow {
    struct scheduler scheduler;
    const struct job *job;
    struct pool *pool;

    struct slot *slots;
    struct slot **in_flight; /* by sequence, modulo the count of slots */
    uint32_t slot_count, slots_each;
    struct slot *for_hosts, *for_gpus; /* oldest first */
    uint32_t gpu_load;                 /* the slots that are queued for the GPUs, or held */
    uint32_t streams_at_work;          /* not lost, and not resting */
    struct pacing pacing;
    bool reader_hands_off; /* and reads on, while other threads do the work */
    bool cpu_works;        /* on steps that a GPU could take */

    /* The next sequence for each step, and one past the last once that is known. */
    uint64_t to_fill, to_seal, to_commit, end;
    uint32_t backlog; /* the batches that make it worth taking a shard while there is other work */
    bool is_sealing, is_committing, is_aborted;
    struct joining joining;
    weir_error error;
    uint32_t gate_count;
    struct gate gates[WEIR_MAX_STAGES];
};

#endif
