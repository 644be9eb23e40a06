/* The state of deduplication, for the burst interface and the engine's stage.
 *
 * Packets are admitted in order, sighted in parallel, judged in order within each shard, and
 * retired in order. A shard has all the packets of its address pairs, so shards never affect each
 * other. */
#ifndef PIPELINE_DEDUP_DEDUP_H
#define PIPELINE_DEDUP_DEDUP_H

#include <weir/dedup.h>

#include "kernels/dedup/digest.h"
#include "pipeline/batch.h"
#include "pipeline/dedup/history.h"
#include "pipeline/dedup/index.h"
#include "pipeline/dedup/rule.h"

enum { DEDUP_SETTINGS = WEIR_DEDUP_UNORDERED + 1 };

enum figure {
    FIGURE_KINDS,
    FIGURE_GAPS = FIGURE_KINDS + WEIR_KIND_LATE + 1,
    FIGURE_NEAR_WINDOW_END = FIGURE_GAPS + WEIR_GAP_CLASSES,
    FIGURE_SAMPLED,
    FIGURE_SAMPLED_LATE,
    FIGURE_LONGEST_GAP,
    FIGURES,
};

enum { SHARD_SAMPLES = 256 };

/* A shard's figures before it judged the batch at `position`. */
struct checkpoint {
    uint64_t position;
    uint64_t figures[FIGURES];
};

struct shard {
    _Alignas(64) struct index index;
    uint64_t floor;          /* epoch */
    uint64_t entries;        /* in the index, from the floor on */
    uint32_t *epoch_entries; /* by epoch, modulo history.max_epochs */
    _Atomic uint64_t figures[FIGURES];
    struct sighting *samples; /* these outlast the history, to show copies that come too late */
    struct checkpoint *checkpoints; /* a ring, with one for each batch that can be in flight */
    uint32_t next_checkpoint;
};

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps threads off one cache line
struct weir_dedup {
    uint64_t setting[DEDUP_SETTINGS];
    uint32_t shard_count; /* 0 until started */
    uint32_t checkpoint_count;
    struct rule rule;
    struct history history;
    struct evidence evidence;
    struct shard shards[WEIR_MAX_SHARDS];
    _Atomic uint64_t evicted;
    uint64_t delivered; /* packets */
    struct secret secret;
};

/* A packet that waits for its verdict. */
struct candidate {
    uint32_t packet; /* in its batch */
    uint32_t tag;
};

static inline uint32_t tag_of(const struct sighting *sighting)
{
    return (uint32_t)(sighting->digest[0] >> 32);
}

static inline uint32_t shard_of(const struct sighting *sighting, uint32_t shard_count)
{
    return group_of(sighting) * shard_count / GROUPS;
}

/* Forgets everything, and draws a new secret. */
weir_status dedup_start(weir_dedup *dedup, uint32_t shard_count, weir_error *error);
/* Frees the memory, and keeps the figures. */
void dedup_stop(weir_dedup *dedup);

/* A shard's packets among those at positions [first, end). */
struct docket {
    uint64_t first, end;
    const struct candidate *candidates;
    uint32_t count;
    weir_verdict *verdicts; /* by packet, and zeroed */
};

/* Every shard gets a docket for every position, so that it can forget. */
weir_status dedup_judge(weir_dedup *dedup, struct shard *shard, struct docket docket,
                        weir_error *error);

/* Every shard has judged the packets before `end`. */
void dedup_retire(weir_dedup *dedup, uint64_t end);

/* Reports errno. */
weir_status dedup_lacks_memory(weir_error *error);

#endif
