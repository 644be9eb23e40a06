/* Which batches each shard of a stage's state has yet to settle. The scheduler's lock guards it. */
#ifndef PIPELINE_SHARDS_H
#define PIPELINE_SHARDS_H

#include "pipeline/batch.h"

/* Start with only `count` set. */
struct shards {
    uint32_t count;
    uint64_t ready; /* every batch before this one has run */
    uint64_t next[WEIR_MAX_SHARDS];
    bool is_taken[WEIR_MAX_SHARDS];
};

/* The free shard that is furthest behind, if that is by `backlog` batches or more; or `count`. */
static inline uint32_t shards_pick(const struct shards *shards, uint64_t backlog)
{
    uint32_t picked = shards->count;
    for (uint32_t i = 0; i < shards->count; i++)
        if (!shards->is_taken[i] && shards->ready - shards->next[i] >= backlog) {
            picked = i;
            backlog = shards->ready - shards->next[i] + 1;
        }
    return picked;
}

/* Every shard has settled the batches before this one. */
static inline uint64_t shards_settled(const struct shards *shards)
{
    uint64_t settled = shards->ready;
    for (uint32_t i = 0; i < shards->count; i++)
        settled = shards->next[i] < settled ? shards->next[i] : settled;
    return settled;
}

#endif
