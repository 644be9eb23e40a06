#include "kernels/rabin/gpu_parts.h"

enum { THREADS = 256 };

static uint32_t blocks_for(size_t count)
{
    return (uint32_t)(count / THREADS + 1);
}

static __global__ void pack_frames(struct parts parts, uint32_t count, struct gpu_frame *frames)
{
    const uint32_t i = blockIdx.x * THREADS + threadIdx.x;
    if (i >= count)
        return;
    const uint32_t link = parts.link_type ? (uint32_t)link_kind_of(parts.link_type[i]) : 0;
    frames[i] = {parts.offset[i], parts.length[i], link};
}

cudaError_t gpu_parts_pack(const struct parts *parts, uint32_t count, struct gpu_frame *frames,
                           cudaStream_t stream)
{
    pack_frames<<<blocks_for(count), THREADS, 0, stream>>>(*parts, count, frames);
    return cudaGetLastError();
}

static __global__ void deliver_hits(struct parts parts, struct gpu_batch batch, uint32_t first_hit,
                                    weir_hit *hits, size_t capacity, weir_hit_count *count)
{
    const size_t i = (size_t)blockIdx.x * THREADS + threadIdx.x;
    const size_t found = batch.totals->hits - first_hit;
    const size_t stored = min(found, min(capacity, (size_t)batch.hit_capacity));
    if (i < capacity)
        hits[i] = i < stored ? hit_in_range(&parts, batch.hits[i]) : weir_hit{};
    if (i == 0)
        *count = {found, stored};
}

cudaError_t gpu_parts_deliver(const struct parts *parts, const struct gpu_batch *batch,
                              uint32_t first_hit, weir_hit *hits, size_t capacity,
                              weir_hit_count *count, cudaStream_t stream)
{
    deliver_hits<<<blocks_for(capacity), THREADS, 0, stream>>>(*parts, *batch, first_hit, hits,
                                                               capacity, count);
    return cudaGetLastError();
}
