#include "pipeline/link/growing_index.h"

#include "io/memory.h"

bool growing_index_open(struct growing_index *index, uint64_t reach, uint32_t select_bits)
{
    const struct index_shape shape = index_shape_for(reach, select_bits);
    *index =
        (struct growing_index){.shape = shape, .bits = shape.min_bits, .select_bits = select_bits};
    index->buckets = (struct index_bucket *)memory_map_huge(index_size(index->shape.max_bits));
    return index->buckets != NULL;
}

void growing_index_close(struct growing_index *index)
{
    memory_unmap(index->buckets, index_size(index->shape.max_bits));
}

void growing_index_grow(struct growing_index *index, uint64_t bytes)
{
    index->bytes += bytes;
    /* At this pace a doubling ends before the load has risen by an eighth. */
    for (uint64_t left = (2 * bytes >> index->select_bits) + 1; left > 0; left--) {
        if (index->unsplit == 0) {
            if (index->bits == index->shape.max_bits ||
                index_bits_for(index->bytes, index->select_bits) <= index->bits)
                return;
            index->unsplit = UINT64_C(1) << index->bits++;
        }
        /* From the top down, the halves never land on a bucket that still waits. */
        const uint64_t number = --index->unsplit;
        index_split(index->shape, index->bits, &index->buckets[number],
                    &index->buckets[2 * number]);
    }
}
