#include "kernels/rabin/gpu.h"

enum { THREADS = 256, BLOCKS = 32 };

static __global__ void send(const struct gpu_batch batch, uint32_t first_hit, uint4 *hits,
                            struct gpu_totals *totals)
{
    static_assert(sizeof(weir_hit) == sizeof *hits, "a thread moves a hit in one store");
    const uint32_t first = blockIdx.x * THREADS + threadIdx.x;
    const size_t count =
        min(batch.totals->hits - first_hit, (unsigned long long)batch.hit_capacity);
    if (first == 0)
        *totals = *batch.totals;
    for (size_t i = first; i < count; i += (size_t)BLOCKS * THREADS)
        hits[i] = ((const uint4 *)batch.hits)[i];
}

cudaError_t gpu_rabin_send(const struct gpu_batch *batch, uint32_t first_hit, weir_hit *hits,
                           struct gpu_totals *totals, cudaStream_t stream)
{
    void *mapped_hits;
    RETURN_IF_CUDA_FAILS(cudaHostGetDevicePointer(&mapped_hits, hits, 0));
    send<<<BLOCKS, THREADS, 0, stream>>>(*batch, first_hit, (uint4 *)mapped_hits, totals);
    return cudaGetLastError();
}
