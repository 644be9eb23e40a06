#include "bench/dpdk/cuda_gather.h"

enum { THREADS = 256 };

static __global__ void gather(uint4 *to, const uint4 *from, const struct gathered_frame *frames,
                              uint32_t count, uint32_t team)
{
    const uint32_t thread = blockIdx.x * THREADS + threadIdx.x;
    if (thread / team >= count)
        return;
    const struct gathered_frame frame = frames[thread / team];
    for (uint32_t word = thread % team; word * GATHER_WORD < frame.length; word += team)
        to[frame.to / GATHER_WORD + word] = from[frame.from / GATHER_WORD + word];
}

cudaError_t gather_frames(void *to, const void *from, const struct gathered_frame *frames,
                          uint32_t count, uint32_t team, cudaStream_t stream)
{
    gather<<<(count * team + THREADS - 1) / THREADS, THREADS, 0, stream>>>(
        (uint4 *)to, (const uint4 *)from, frames, count, team);
    return cudaGetLastError();
}
