/* rabinGPU's method, as the baseline for the GPU figures: sort the packets by length, roll each in
 * one thread with one copy of the tables, and keep its first 12 hits in fixed slots. */
#ifndef BENCH_CUDA_BASELINE_H
#define BENCH_CUDA_BASELINE_H

#include "kernels/rabin/gpu.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { BASELINE_SLOTS = 12 };

struct baseline_result {
    uint64_t fingerprint[BASELINE_SLOTS];
    uint16_t offset[BASELINE_SLOTS];
    uint8_t count;
};

size_t baseline_workspace_size(uint32_t count);

/* For the default settings only. It uses the batch's data, frames, count and workspace. */
cudaError_t baseline_sort_and_scan(const struct gpu_rabin *rabin, const struct gpu_batch *batch,
                                   struct baseline_result *results, cudaStream_t stream);

#ifdef __cplusplus
}
#endif
#endif
