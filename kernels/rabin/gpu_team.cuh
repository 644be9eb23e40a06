/* Sums and barriers for a team: the threads with one threadIdx.y, which scan a tile together.
 * CUB's would wait for the whole block. */
#ifndef KERNELS_RABIN_GPU_TEAM_CUH
#define KERNELS_RABIN_GPU_TEAM_CUH

#include "kernels/rabin/gpu_plan.cuh"

enum { TEAM_WARPS = TILE_PIECES / WARP };

static inline __device__ void team_sync(void)
{
    /* Barrier 0 is the block's. */
    asm volatile("barrier.sync %0, %1;" : : "r"(1 + threadIdx.y), "n"((int)TILE_PIECES) : "memory");
}

/* Tells the compiler that every lane has the same value, so a branch on it keeps them together. */
static inline __device__ uint32_t warp_uniform(uint32_t value)
{
    return __shfl_sync(ALL_LANES, value, 0);
}

static inline __device__ uint32_t warp_inclusive_sum(uint32_t value)
{
#pragma unroll
    for (uint32_t distance = 1; distance < WARP; distance *= 2) {
        uint32_t earlier = __shfl_up_sync(ALL_LANES, value, distance);
        value += threadIdx.x % WARP >= distance ? earlier : 0;
    }
    return value;
}

/* The last lane adds the warp's values to `sum`. */
template <typename total> static inline __device__ void warp_add(total *sum, uint32_t value)
{
    value = warp_inclusive_sum(value);
    if (threadIdx.x % WARP == WARP - 1 && value != 0)
        atomicAdd(sum, (total)value);
}

static inline __device__ void warp_xor(unsigned long long *sum, unsigned long long value)
{
#pragma unroll
    for (uint32_t distance = 1; distance < WARP; distance *= 2)
        value ^= __shfl_xor_sync(ALL_LANES, value, (int)distance);
    if (threadIdx.x % WARP == 0 && value != 0)
        atomicXor(sum, value);
}

/* Replaces each of the team's values by the sum of those before it, and gives the sum of all. */
static inline __device__ uint32_t team_exclusive_sum(uint32_t values[TILE_PIECES],
                                                     uint32_t warp_totals[TEAM_WARPS])
{
    const uint32_t warp = threadIdx.x / WARP;
    const uint32_t own = values[threadIdx.x];
    uint32_t through = warp_inclusive_sum(own);
    if (threadIdx.x % WARP == WARP - 1)
        warp_totals[warp] = through;
    team_sync();

    uint32_t all = 0;
#pragma unroll
    for (uint32_t other = 0; other < TEAM_WARPS; other++) {
        through += other < warp ? warp_totals[other] : 0;
        all += warp_totals[other];
    }
    values[threadIdx.x] = through - own;
    team_sync();
    return all;
}

/* A tile's state is 0 until it is scanned, and then its count of hits plus 1. */
static inline __device__ volatile uint32_t *tile_state(const struct plan &plan, uint32_t tile)
{
    return &plan.progress[FIRST_TILE_STATE + tile];
}

static inline __device__ void publish_hits(const struct plan &plan, uint32_t tile, uint32_t hits)
{
    *tile_state(plan, tile) = hits + 1;
}

/* Adds the hits in a range of tiles to the team's `sum`, and gives that. Tiles are handed out in
 * order to teams that are running, so each wait ends. */
static inline __device__ uint32_t add_hits_in(const struct plan &plan, uint32_t first, uint32_t end,
                                              uint32_t *sum)
{
    uint32_t hits = 0;
    for (uint32_t tile = first + threadIdx.x; tile < end; tile += TILE_PIECES) {
        uint32_t state;
        while ((state = *tile_state(plan, tile)) == 0)
            __nanosleep(200);
        hits += state - 1;
    }
    warp_add(sum, hits);
    team_sync();
    return *sum;
}

#endif
