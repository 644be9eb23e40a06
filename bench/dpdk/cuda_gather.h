/* Packs frames that lie in pinned host memory into device memory. */
#ifndef BENCH_DPDK_CUDA_GATHER_H
#define BENCH_DPDK_CUDA_GATHER_H

#include <stdint.h>

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Both places are multiples of this, and whole words are copied. */
enum { GATHER_WORD = 16 };

struct gathered_frame {
    uint32_t from, to, length;
};

/* `team` threads, a power of two, copy each frame. */
cudaError_t gather_frames(void *to, const void *from, const struct gathered_frame *frames,
                          uint32_t count, uint32_t team, cudaStream_t stream);

#ifdef __cplusplus
}
#endif
#endif
