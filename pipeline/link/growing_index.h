/* The index of kernels/match/index.h for one thread. It doubles a few buckets at a time, so that
 * no packet waits for the whole table to move. */
#ifndef PIPELINE_LINK_GROWING_INDEX_H
#define PIPELINE_LINK_GROWING_INDEX_H

#include "kernels/match/index.h"

struct growing_index {
    struct index_bucket *buckets;
    struct index_shape shape;
    uint32_t bits, select_bits;
    uint64_t unsplit; /* so many buckets at the start still stand for two each */
    uint64_t bytes;   /* that it has been grown for */
};

/* False, with errno, on failure. */
bool growing_index_open(struct growing_index *index, uint64_t reach, uint32_t select_bits);
/* Accepts {0}. */
void growing_index_close(struct growing_index *index);

/* Makes room for the anchors of so many more bytes, in time that follows them. */
void growing_index_grow(struct growing_index *index, uint64_t bytes);

static inline struct index_bucket *growing_index_bucket(const struct growing_index *index,
                                                        uint64_t key)
{
    const uint64_t number = index_bucket_of(index->shape, index->bits, key);
    return &index->buckets[number >> (number / 2 < index->unsplit)];
}

#endif
