#include "pipeline/dedup/index.h"

#include <stdlib.h>
#include <string.h>

#include "io/memory.h"

/* Loads are in entries for each ten buckets. */
enum { MIN_BUCKETS = PAGE / sizeof(struct bucket), LOW_LOAD = 16, NEW_LOAD = 20, HIGH_LOAD = 35 };

/* Each return of memory interrupts every thread. */
enum { RETURN_SIZE = 16 << 20, RETURN_BUCKETS = RETURN_SIZE / sizeof(struct bucket) };

#define MAX_OFFSET (UINT32_C(1) << 31)

/* Small tables are rebuilt often at first, and a mapping for each would stall every thread. */
static bool is_small(uint32_t bucket_count)
{
    return bucket_count * sizeof(struct bucket) < HUGE_PAGE;
}

static struct bucket *allocate_buckets(uint32_t count)
{
    const size_t size = count * sizeof(struct bucket);
    if (!is_small(count))
        return (struct bucket *)memory_map_huge(size);
    struct bucket *buckets = aligned_alloc(sizeof *buckets, size);
    return buckets ? memset(buckets, 0, size) : NULL;
}

void index_release(struct index *index)
{
    if (is_small(index->bucket_count))
        free(index->buckets);
    else
        memory_unmap(index->buckets, index->bucket_count * sizeof(struct bucket));
    *index = (struct index){0};
}

/* Homes are in the order of the tags, so this goes through both tables from end to end. The
 * old one is given back on the way, so that the two are never both in memory. */
static void move_entries(struct index *to, const struct index *from)
{
    for (uint32_t i = 0; i < from->bucket_count; i++) {
        struct bucket *bucket = &from->buckets[i];
        if (i > 0 && i % RETURN_BUCKETS == 0)
            madvise(bucket - RETURN_BUCKETS, RETURN_SIZE, MADV_DONTNEED);
        for (uint32_t slot = 0; slot < BUCKET_SLOTS; slot++)
            if (bucket->offset[slot] >= from->floor)
                index_insert(to, bucket->tag[slot], bucket->offset[slot] - from->floor + to->floor);
    }
}

bool index_prepare(struct index *index, uint64_t floor, uint64_t end, uint64_t entries,
                   uint32_t arrivals, float growth)
{
    const uint64_t buckets = index->bucket_count;
    const uint64_t most = entries + arrivals;
    /* Arrivals that turn out to be copies must not make it shrink and grow by turns. */
    const bool has_forgotten = index->floor != floor - index->base;
    const bool is_sparse = has_forgotten && buckets > MIN_BUCKETS && 10 * most < LOW_LOAD * buckets;
    index->floor = (uint32_t)(floor - index->base);
    if (10 * most < HIGH_LOAD * buckets && !is_sparse && end - index->base < MAX_OFFSET)
        return true;

    const uint64_t wanted = (uint64_t)(10 * (double)most * growth / NEW_LOAD);
    struct index rebuilt = {
        .bucket_count = (uint32_t)(wanted > MIN_BUCKETS ? wanted : MIN_BUCKETS),
        .floor = 1,
        .base = floor - 1,
    };
    rebuilt.buckets = allocate_buckets(rebuilt.bucket_count);
    if (!rebuilt.buckets)
        return false;
    move_entries(&rebuilt, index);
    index_release(index);
    *index = rebuilt;
    return true;
}
