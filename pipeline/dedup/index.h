/* Finds the position of a kept packet from 32 bits of its digest, its tag.
 *
 * Nothing is deleted when the history forgets: a slot whose position is below the floor is free.
 * Tags depend on the run's secret, so no input can aim at a bucket. */
#ifndef PIPELINE_DEDUP_INDEX_H
#define PIPELINE_DEDUP_INDEX_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { BUCKET_SLOTS = 7 };

/* One cache line. Positions are held as offsets from the index's base, so 0 is always free. */
struct bucket {
    uint32_t tag[BUCKET_SLOTS];
    uint32_t oldest; /* the slot that is likeliest to be free */
    uint32_t offset[BUCKET_SLOTS];
    uint32_t overflow; /* the latest offset that found this bucket full, and went on to the next */
};

/* Start from {0}. */
struct index {
    struct bucket *buckets, *spare;
    uint32_t bucket_count;
    uint32_t floor; /* as an offset */
    uint64_t base;
};

/* Forgets positions before `floor`, which leaves `entries`, and makes room for `arrivals` more at
 * positions before `end`. If it must grow for that, it plans for `growth` times as many. False,
 * with errno, if memory runs out. */
bool index_prepare(struct index *index, uint64_t floor, uint64_t end, uint64_t entries,
                   uint32_t arrivals, float growth);
void index_release(struct index *index);

static inline struct bucket *index_home(const struct index *index, uint32_t tag)
{
    return &index->buckets[(uint64_t)tag * index->bucket_count >> 32];
}

static inline struct bucket *index_next(const struct index *index, struct bucket *bucket)
{
    return bucket + 1 == index->buckets + index->bucket_count ? index->buckets : bucket + 1;
}

/* A bit for each slot that has the tag, free or not. */
static inline uint32_t bucket_matches(const struct bucket *bucket, uint32_t tag)
{
    typedef uint32_t lanes __attribute__((vector_size(16), may_alias));
    typedef uint64_t halves __attribute__((vector_size(16)));
    const lanes *tags = (const lanes *)bucket;
    const halves bits = (halves)(((lanes)(tags[0] == tag) & (lanes){1, 2, 4, 8}) |
                                 ((lanes)(tags[1] == tag) & (lanes){16, 32, 64, 0}));
    const uint64_t folded = bits[0] | bits[1];
    return (uint32_t)(folded | folded >> 32);
}

static inline void index_insert(struct index *index, uint32_t tag, uint32_t offset)
{
    for (struct bucket *bucket = index_home(index, tag);; bucket = index_next(index, bucket)) {
        for (uint32_t tries = 0; tries < BUCKET_SLOTS; tries++) {
            const uint32_t slot = bucket->oldest;
            bucket->oldest = slot + 1 == BUCKET_SLOTS ? 0 : slot + 1;
            if (bucket->offset[slot] < index->floor) {
                bucket->tag[slot] = tag;
                bucket->offset[slot] = offset;
                return;
            }
        }
        if (bucket->overflow < offset)
            bucket->overflow = offset;
    }
}

#endif
