#include "pipeline/dedup/index.h"

#include <string.h>

#include "io/memory.h"

/* Loads are in entries for each ten buckets. */
enum { MIN_BUCKETS = PAGE / sizeof(struct bucket), LOW_LOAD = 16, NEW_LOAD = 20, HIGH_LOAD = 35 };

/* Each return of memory interrupts every thread. */
enum { RETURN_SIZE = 16 << 20, RETURN_BUCKETS = RETURN_SIZE / sizeof(struct bucket) };

#define MAX_OFFSET (UINT32_C(1) << 31)

/* Small tables are rebuilt often, and a new mapping for each would stall every thread. So they take
 * turns in two mappings. On the heap they would fragment it. */
enum { SMALL_SIZE = HUGE_PAGE - PAGE };

static size_t mapped_size(uint32_t bucket_count)
{
    return MAX(bucket_count * sizeof(struct bucket), SMALL_SIZE);
}

static struct bucket *take_buckets(struct index *index, uint32_t count)
{
    if (mapped_size(count) > SMALL_SIZE)
        return (struct bucket *)memory_map_huge(mapped_size(count));
    void *memory = index->spare ? (void *)index->spare : memory_map(SMALL_SIZE);
    index->spare = NULL;
    /* New pages too, since one that is first read and then written faults twice. */
    return memory ? memset(memory, 0, count * sizeof(struct bucket)) : NULL;
}

void index_release(struct index *index)
{
    memory_unmap(index->buckets, mapped_size(index->bucket_count));
    memory_unmap(index->spare, SMALL_SIZE);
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
    rebuilt.buckets = take_buckets(index, rebuilt.bucket_count);
    if (!rebuilt.buckets)
        return false;
    move_entries(&rebuilt, index);
    if (mapped_size(MAX(index->bucket_count, rebuilt.bucket_count)) == SMALL_SIZE)
        rebuilt.spare = index->buckets;
    else
        index_release(index);
    *index = rebuilt;
    return true;
}
