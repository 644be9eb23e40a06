/* A block of packets on its way through a chain of stages, with room for its results. */
#ifndef PIPELINE_BATCH_H
#define PIPELINE_BATCH_H

#include <stdlib.h>

#include <weir/extension.h>

#include "io/source.h"
#include "kernels/rabin/cursor.h"

/* What the host counts of a batch. */
struct hit_sum {
    uint64_t count, fingerprints_xor;
};
struct tally {
    uint64_t bytes, filtered, dropped;
    struct hit_sum hits;
};

/* The nanoseconds that it took, where they show which devices help. */
struct effort {
    uint64_t reading, delivering;
    uint64_t movable; /* in `cpu` steps that have a `cuda` twin */
    uint64_t on_gpu;  /* in `cuda` steps */
};

/* Where it is, in the stage that it has reached. */
enum phase { PHASE_ADMIT, PHASE_RUN, PHASE_SETTLE, PHASE_FINISH, PHASE_COMMIT };

/* Memory from malloc that stays with a batch, and is freed with the pool. */
struct room {
    void *memory;
    size_t capacity; /* in packets, or hits */
};

enum { ROOM_KEEP = WEIR_MAX_STAGES, ROOM_PAYLOADS, ROOM_BLANK_VERDICTS, ROOMS };

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the fields are grouped by their use
struct weir_batch {
    /* These last for the run. */
    const struct job *job;
    struct block *block;
    weir_hit *hits;
    uint32_t hit_capacity;
    void *rendered;
    struct room rooms[ROOMS]; /* one for each stage, and those above */
    struct room gathered;     /* for more hits than it holds */
    weir_attachment attachments[WEIR_MAX_STAGES];
    struct rabin_cursor cursor; /* where the CPU's scan resumes */

    /* The rest is cleared for each fill. */
    uint64_t sequence, fill_time;
    uint32_t stage;
    enum phase phase;

    struct device *device; /* with the stream and the track, whose hands it is in */
    uint32_t stream;
    struct track *track;
    struct device *gpu; /* that has worked on it, or NULL */
    bool is_in_cuda_step;
    /* What that stream holds of it. */
    bool is_uploaded, resumes, has_queued_work;
    uint32_t shelved; /* a bit for each enum shelf */

    /* Hits come a part at a time, and the device sets the first four. */
    size_t hit_count;
    bool has_more;
    uint64_t payload_bytes; /* of the whole batch, by its last part */
    struct hit_sum counted; /* the same, of hits that it has not stored */
    bool may_only_count;
    uint32_t part;
    uint64_t earlier_hits; /* in the parts before */
    bool is_gathered;      /* all its hits are in `gathered` */
    size_t rendered_size;

    const uint8_t *filter_keep; /* in a chain, the source's own mask */
    weir_verdict *verdicts;     /* in a room, or the block's */
    bool has_payloads;
    struct tally tally;
    struct effort effort;
};

/* Makes a room, which starts zeroed, hold a head and a part for each packet. NULL, with errno, on
 * failure. */
static inline void *batch_reserve(weir_batch *batch, uint32_t number, size_t head,
                                  size_t for_each_packet)
{
    struct room *room = &batch->rooms[number];
    const size_t count = batch->block->packets.count;
    if (room->memory && count <= room->capacity)
        return room->memory;
    free(room->memory);
    room->capacity = count + count / 4 + 1;
    return room->memory = calloc(1, head + room->capacity * for_each_packet);
}

/* The same for the stage's room, of one size for the run. It is not zeroed, which could touch it
 * all. */
static inline void *batch_reserve_fixed(weir_batch *batch, size_t size)
{
    struct room *room = &batch->rooms[batch->stage];
    return room->memory ? room->memory : (room->memory = malloc(size));
}

/* The room of the stage that is taking a step. */
static inline void *batch_stage_memory(const weir_batch *batch)
{
    return batch->rooms[batch->stage].memory;
}

static inline bool batch_is_empty(const weir_batch *batch, enum block_kind kind)
{
    return kind == BLOCKS_OF_PACKETS ? batch->block->packets.count == 0
                                     : block_size(batch->block) == 0;
}

#endif
