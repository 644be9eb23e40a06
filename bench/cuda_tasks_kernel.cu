#include "bench/cuda_tasks_kernel.h"

#include "kernels/rabin/gpu.h"

/* `total` starts as zero. */
static __device__ uint32_t sum_over_block(uint32_t value, uint32_t *total)
{
    for (uint32_t distance = 16; distance > 0; distance /= 2)
        value += __shfl_xor_sync(0xffffffffu, value, (int)distance);
    if (threadIdx.x % 32 == 0)
        atomicAdd(total, value);
    __syncthreads();
    return *total;
}

static __device__ uint32_t weigh_slice(const uint4 *slice, uint32_t vectors)
{
    uint32_t sum = 0;
    for (uint32_t i = threadIdx.x; i < vectors; i += STIR_THREADS) {
        const uint4 words = slice[i];
        const uint32_t weight = 2 * STIR_VECTOR_WORDS * i + 1;
        sum += words.x * weight + words.y * (weight + 2) + words.z * (weight + 4) +
               words.w * (weight + 6);
    }
    return sum;
}

static __device__ uint32_t run_chains(uint32_t seed, const struct stir_shape &shape)
{
    uint32_t chains[STIR_CHAINS];
    for (uint32_t i = 0; i < STIR_CHAINS; i++)
        chains[i] = seed + threadIdx.x * STIR_CHAINS + i;
#pragma unroll 8
    for (uint32_t round = 0; round < shape.rounds; round++)
        for (uint32_t &chain : chains)
            chain = chain * shape.step.multiplier + shape.step.increment;
    uint32_t sum = 0;
    for (const uint32_t chain : chains)
        sum += chain;
    return sum;
}

static __global__ void __launch_bounds__(STIR_THREADS)
    stir(struct stir_shape shape, const uint4 *in, uint4 *out)
{
    __shared__ uint32_t totals[2];
    if (threadIdx.x < 2)
        totals[threadIdx.x] = 0;
    __syncthreads();

    const uint32_t weight =
        weigh_slice(in + (size_t)blockIdx.x * shape.in_vectors, shape.in_vectors);
    const uint32_t seed = in->x + sum_over_block(weight, &totals[0]);
    const uint32_t digest = seed + sum_over_block(run_chains(seed, shape), &totals[1]);

    out += (size_t)blockIdx.x * shape.out_vectors;
    for (uint32_t i = threadIdx.x; i < shape.out_vectors; i += STIR_THREADS) {
        const uint32_t first = digest + STIR_VECTOR_WORDS * i;
        out[i] = {first, first + 1, first + 2, first + 3};
    }
}

cudaError_t stir_count_blocks(uint32_t *blocks)
{
    int device;
    int multiprocessors;
    int each;
    RETURN_IF_CUDA_FAILS(cudaGetDevice(&device));
    RETURN_IF_CUDA_FAILS(
        cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device));
    RETURN_IF_CUDA_FAILS(
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, stir, STIR_THREADS, 0));
    *blocks = (uint32_t)(multiprocessors * each);
    return cudaSuccess;
}

cudaError_t stir_launch(struct stir_shape shape, const void *in, void *out, cudaStream_t stream)
{
    stir<<<shape.blocks, STIR_THREADS, 0, stream>>>(shape, (const uint4 *)in, (uint4 *)out);
    return cudaGetLastError();
}
