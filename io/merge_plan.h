/* What one block of a merge will hold. Plans are made in order, and carried out in parallel. */
#ifndef IO_MERGE_PLAN_H
#define IO_MERGE_PLAN_H

#include "io/merge_pcapng.h"
#include "io/merge_reading.h"

/* Packets whose records follow each other in a chunk. A weave is a few strands, in the order of
 * their inputs, that are to be merged by time. */
struct strand {
    const weir_packets *packets;
    const struct capture *capture;
    uint32_t first, end;
    struct recast recast;
    uint32_t made_end; /* of the plan's own bytes that come before the weave */
    uint32_t width;    /* of the weave */
};

enum { MAX_WEAVE = FEW_FILES };

struct merge_plan {
    size_t batch_size;
    struct byte_buffer strands;
    struct byte_buffer made; /* records that depend on all before them, such as interfaces */
    size_t strand_bytes;     /* at most this many come of the strands */
    struct chunk_list spent; /* no later plan needs these */
    struct chunk *whole;     /* or NULL: instead of all that, a chunk that is the block as it is */
    uint64_t input_bytes;
    uint32_t notes_left_out;
    bool is_last;
};

static inline size_t plan_size(const struct merge_plan *plan)
{
    return plan->made.size + plan->strand_bytes;
}

/* Adds the records to `out`, and lists their packets. Gives how many there are. */
uint32_t merge_plan_carry_out(const struct merge_plan *plan, struct byte_buffer *out,
                              const struct columns *columns);

#endif
