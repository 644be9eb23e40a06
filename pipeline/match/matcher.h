/* What the match stage asks of a device: an index and a cache, which last for one run. */
#ifndef PIPELINE_MATCH_MATCHER_H
#define PIPELINE_MATCH_MATCHER_H

#include <sys/param.h>

#include "io/weir_format.h"
#include "kernels/match/cover.h"
#include "kernels/match/index.h"
#include "pipeline/batch.h"

enum { MAX_MATCH_BATCH = 16 << 20 }; /* a GPU's stream takes ten times as much */

_Static_assert((int)BYTE_UNIT == (int)MAX_FRAME_SIZE, "a unit is encoded as one frame");

struct match_plan {
    struct rabin rabin;
    struct index_shape shape;
    uint64_t reach;
    uint64_t ring_size;  /* also holds the batches in flight, so that none overwrites a source */
    uint64_t input_size; /* 0 if unknown */
    /* All of the input, where it stays in memory and so serves as the ring; or NULL. */
    const uint8_t *input;
    uint32_t batch_size;
    uint32_t shard_bits;
};

/* A batch's matches. They are in order and disjoint, and none crosses a multiple of BYTE_UNIT. */
struct match_list {
    const struct block *block;
    struct match *matches;
    uint32_t count;
    uint64_t *checks; /* for each unit's content check, or NULL if they are not wanted */
    void *scratch;    /* the matcher's own for this batch */
};

struct matcher;

/* The steps are those of a weir_stage, and the last two are optional. Between them they fill the
 * list, which starts empty. */
struct matcher_ops {
    weir_status (*run)(struct matcher *matcher, const weir_batch *batch, struct match_list *list,
                       weir_error *error);
    void (*settle)(struct matcher *matcher, uint32_t shard, struct match_list *list);
    void (*finish)(struct matcher *matcher, struct match_list *list);
    void (*close)(struct matcher *matcher);
};

/* The start of each matcher's own structure. */
struct matcher {
    const struct matcher_ops *ops;
    size_t scratch_size;
};

static inline uint32_t segments_in(uint64_t size)
{
    return (uint32_t)((size + SEGMENT_SIZE - 1) / SEGMENT_SIZE);
}

/* The index's bits once the stream has that many bytes. */
static inline uint32_t plan_index_bits(const struct match_plan *plan, uint64_t bytes)
{
    const uint32_t bits = index_bits_for(bytes, plan->rabin.settings.select_bits);
    if (plan->input_size > 0 || bits > plan->shape.max_bits)
        return plan->shape.max_bits;
    return MAX(bits, plan->shape.min_bits);
}

static inline struct cover plan_cover(const struct match_plan *plan, const struct block *block,
                                      const uint8_t *bytes, uint8_t *const *segments)
{
    return (struct cover){
        .bytes = bytes,
        .size = block_size(block),
        .position = block->position,
        .place = block->position % plan->ring_size,
        .history = block->position,
        .segments = segments,
        .ring_size = plan->ring_size,
        .reach = plan->reach,
    };
}

static inline void match_list_check_unit(struct match_list *list, uint32_t unit)
{
    const uint32_t begin = unit * BYTE_UNIT;
    if (list->checks && begin < block_size(list->block))
        list->checks[unit] = content_check(block_bytes(list->block) + begin,
                                           MIN(BYTE_UNIT, block_size(list->block) - begin));
}

/* Adds a slice's matches, which may already lie at the list's end, and mends one that was cut. */
static inline void match_list_add(struct match_list *list, const struct match *matches,
                                  uint32_t count)
{
    struct match *end = list->matches + list->count;
    if (count > 0 && list->count > 0 && matches->begin % BYTE_UNIT != 0 &&
        end[-1].begin + end[-1].length == matches->begin && end[-1].distance == matches->distance) {
        end[-1].length += matches->length;
        matches++;
        count--;
    }
    memmove(end, matches, count * sizeof *matches);
    list->count += count;
}

#endif
