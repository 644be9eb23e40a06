/* The kernel of the tasks' benchmark. Each block sums a slice of the input, stirs the sum for some
 * rounds in every thread, and fills a slice of the output from the result. */
#ifndef BENCH_CUDA_TASKS_KERNEL_H
#define BENCH_CUDA_TASKS_KERNEL_H

#include <cuda_runtime_api.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { STIR_THREADS = 256, STIR_CHAINS = 4, STIR_VECTOR_WORDS = 4 };

/* A round is x = x * multiplier + increment, so the host can check many in a few steps. */
struct stir_step {
    uint32_t multiplier, increment;
};

struct stir_shape {
    uint32_t blocks;
    uint32_t in_vectors, out_vectors; /* in a block's slice */
    uint32_t rounds;
    struct stir_step step;
};

/* As many blocks as the GPU holds at once, so that no other kernel gains by running beside it. */
cudaError_t stir_count_blocks(uint32_t *blocks);

/* A block's seed is the input's first word, plus word i of its slice times 2i + 1. Its chains start
 * from the seed plus their numbers. Word i of its output is the sum of the seed, their ends and i.
 */
cudaError_t stir_launch(struct stir_shape shape, const void *in, void *out, cudaStream_t stream);

#ifdef __cplusplus
}
#endif
#endif
