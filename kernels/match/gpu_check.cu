/* The steps of unit_check.h, a block of threads to each unit. */
#include "kernels/match/gpu.h"

enum { THREADS = 512, SUMS = CHECK_ROWS * CHECK_LANES };

static __global__ void check_units(const __grid_constant__ struct check_secret secret,
                                   const uint8_t *bytes, uint64_t *checks)
{
    __shared__ uint64_t sums[SUMS];
    __shared__ uint64_t lanes[CHECK_LANES];
    const uint64_t *unit = (const uint64_t *)(bytes + (size_t)blockIdx.x * CHECK_UNIT);
    for (uint32_t i = threadIdx.x; i < SUMS; i += THREADS)
        sums[i] = check_row_sum(&secret, unit, i / CHECK_LANES, i % CHECK_LANES);
    __syncthreads();
    if (threadIdx.x < CHECK_LANES)
        lanes[threadIdx.x] = check_lane(&secret, sums, threadIdx.x);
    __syncthreads();
    if (threadIdx.x == 0)
        checks[blockIdx.x] = check_of_lanes(&secret, lanes);
}

cudaError_t gpu_check_units(const struct check_secret *secret, const uint8_t *bytes, uint32_t units,
                            uint64_t *checks, cudaStream_t stream)
{
    if (units > 0)
        check_units<<<units, THREADS, 0, stream>>>(*secret, bytes, checks);
    return cudaGetLastError();
}
