/* Loads a chunk of packet data into a thread's registers. */
#ifndef KERNELS_RABIN_GPU_LOAD_CUH
#define KERNELS_RABIN_GPU_LOAD_CUH

#include "kernels/rabin/gpu_plan.cuh"

struct chunk {
    uint32_t word[CHUNK / 4];
};

static inline __device__ uint4 load_16(const uint8_t *aligned)
{
    return __ldg((const uint4 *)aligned);
}

/* Scattered loads take the cache a cycle for each sector, and compete there with the table
 * look-ups. So two lanes load one's chunk together, then the other's, and exchange halves when they
 * need them. Every lane of the warp must make both calls. */
struct requested_chunk {
    uint4 of_even_lane, of_odd_lane;
};

static inline __device__ struct requested_chunk request_chunk(const uint8_t *data, uint32_t chunk,
                                                              bool is_wanted)
{
    /* Lanes that want nothing share one sector, which costs less than a condition on the loads. */
    const bool is_odd = threadIdx.x % 2;
    uint32_t own_first_half = is_wanted ? chunk * CHUNK : 0;
    uint32_t others_second_half = __shfl_xor_sync(ALL_LANES, own_first_half, 1) + 16;
    return {load_16(data + (is_odd ? others_second_half : own_first_half)),
            load_16(data + (is_odd ? own_first_half : others_second_half))};
}

static inline __device__ struct chunk receive_chunk(const struct requested_chunk &request)
{
    const bool is_odd = threadIdx.x % 2;
    uint4 own = is_odd ? request.of_odd_lane : request.of_even_lane;
    uint4 others = is_odd ? request.of_even_lane : request.of_odd_lane;
    return {{own.x, own.y, own.z, own.w, __shfl_xor_sync(ALL_LANES, others.x, 1),
             __shfl_xor_sync(ALL_LANES, others.y, 1), __shfl_xor_sync(ALL_LANES, others.z, 1),
             __shfl_xor_sync(ALL_LANES, others.w, 1)}};
}

static inline __device__ struct chunk load_unaligned_chunk(const uint8_t *data, uint32_t offset)
{
    const uint8_t *aligned = data + (offset & ~15u);
    uint4 a = load_16(aligned);
    uint4 b = load_16(aligned + 16);
    uint4 c = load_16(aligned + 32);
    uint32_t word[12] = {a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w, c.x, c.y, c.z, c.w};

    /* Selects, since an index known only at run time would move the words out of registers. */
#pragma unroll
    for (uint32_t i = 0; i < 10; i++)
        word[i] = offset & 8 ? word[i + 2] : word[i];
#pragma unroll
    for (uint32_t i = 0; i < 9; i++)
        word[i] = offset & 4 ? word[i + 1] : word[i];
    struct chunk chunk;
#pragma unroll
    for (uint32_t i = 0; i < CHUNK / 4; i++)
        chunk.word[i] = __funnelshift_r(word[i], word[i + 1], 8 * offset);
    return chunk;
}

#endif
