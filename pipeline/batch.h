/* A block of packets on its way through the pipeline, with room for its results. */
#ifndef PIPELINE_BATCH_H
#define PIPELINE_BATCH_H

#include <stdlib.h>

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
    size_t stage_capacity;  /* in packets */
    void *stage_memory;     /* from malloc, and freed with the pool */

    struct tally tally;
    uint64_t fill_time;
};

/* Makes `stage_memory`, which starts zeroed, hold a head and a part for each packet. False, with
 * errno, on failure. */
static inline bool batch_reserve(struct batch *batch, size_t head, size_t for_each_packet)
{
    const size_t count = batch->block->packets.count;
    if (batch->stage_memory && count <= batch->stage_capacity)
        return true;
    free(batch->stage_memory);
    batch->stage_capacity = count + count / 4;
    batch->stage_memory = calloc(1, head + batch->stage_capacity * for_each_packet);
    return batch->stage_memory != NULL;
}

static inline weir_results batch_results(const struct batch *batch)
{
    return (weir_results){&batch->block->packets, batch->hits, batch->hit_count, batch->part,
                          batch->verdicts};
}

#endif
