/* A block of packets on its way through the pipeline, with room for its results. */
#ifndef PIPELINE_BATCH_H
#define PIPELINE_BATCH_H

#include "io/source.h"

/* What the host counts of a batch. */
struct tally {
    uint64_t bytes, filtered, fingerprints, fingerprints_xor;
};

struct batch {
    struct block *block;
    weir_hit *hits;
    uint32_t hit_capacity;
    void *rendered;
    size_t rendered_size;

    /* The scheduler asks for results a part at a time, and the device sets the next three. */
    uint32_t part;
    size_t hit_count;
    bool has_more;
    uint64_t payload_bytes; /* of the whole batch, by its last part */

    weir_verdict *verdicts; /* in `stage_memory`, or the block's */
    void *stage_memory;     /* from malloc, and freed with the pool */

    struct tally tally;
};

static inline weir_results batch_results(const struct batch *batch)
{
    return (weir_results){&batch->block->packets, batch->hits, batch->hit_count, batch->part,
                          batch->verdicts};
}

#endif
