/* A stable radix sort of unsigned keys and their values. */
#ifndef KERNELS_SORT_SORT_H
#define KERNELS_SORT_SORT_H

#include <stddef.h>
#include <stdint.h>

struct sort_shape {
    uint32_t count;
    uint32_t key_size;   /* 4 or 8 */
    uint32_t value_size; /* 0, 4 or 8 */
};

struct sort_rows {
    void *keys, *values;
};

/* For the GPU. CUB tells its need only once CUDA has started, so this is a bound: it takes 1 KiB
 * for each tile, of 2,048 rows or more, and as much for each byte of the key in each 2^28 rows. */
static inline size_t sort_workspace_size(uint32_t count)
{
    return (size_t)count + (64 << 10);
}

/* `spare` is as large as `rows`, and is overwritten. */
void cpu_sort_rows(struct sort_shape shape, struct sort_rows rows, struct sort_rows spare);

#endif
