/* The kernel of the random graphs, for C and for CUDA. Every byte that it writes depends on every
 * byte that it reads. */
#ifndef TESTS_TASKS_STIR_H
#define TESTS_TASKS_STIR_H

#include <weir/tasks.h>

#include "kernels/portable.h"

enum { STIR_BUFFERS = 3 };

/* The first argument. The buffers follow, then one for the digest of the inputs, then scratch. */
struct recipe {
    uint64_t salt;
    uint32_t sizes[STIR_BUFFERS];
    weir_access accesses[STIR_BUFFERS];
    bool fails;
};

PORTABLE void stir(const struct recipe *recipe, uint8_t *const *buffers, uint64_t *digest,
                   volatile uint64_t *scratch)
{
    *scratch = recipe->salt;
    for (size_t i = 0; i < STIR_BUFFERS; i++)
        for (size_t j = 0; recipe->accesses[i] != WEIR_OUT && j < recipe->sizes[i]; j++)
            *scratch = (*scratch ^ buffers[i][j]) * UINT64_C(0x100000001b3);
    uint64_t state = *digest = *scratch;
    for (size_t i = 0; i < STIR_BUFFERS; i++) {
        for (size_t j = 0; recipe->accesses[i] != WEIR_IN && j < recipe->sizes[i]; j++) {
            state = state * UINT64_C(6364136223846793005) + 1;
            buffers[i][j] = (uint8_t)(state >> 56);
        }
    }
}

#endif
