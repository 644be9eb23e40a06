#include "kernels/copy/gpu_copy.h"

enum { THREADS = 256, MAX_BLOCKS = 64 };

static __global__ void copy_words(uint2 *to, const uint2 *from, size_t count)
{
    for (size_t i = blockIdx.x * THREADS + threadIdx.x; i < count; i += gridDim.x * THREADS)
        to[i] = from[i];
}

cudaError_t gpu_copy_small(void *to, const void *from, size_t size, cudaStream_t stream)
{
    const size_t count = size / sizeof(uint2);
    const size_t blocks = count / THREADS < MAX_BLOCKS ? count / THREADS + 1 : (size_t)MAX_BLOCKS;
    copy_words<<<blocks, THREADS, 0, stream>>>((uint2 *)to, (const uint2 *)from, count);
    return cudaGetLastError();
}
