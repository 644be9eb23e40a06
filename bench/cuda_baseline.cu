#include "bench/cuda_baseline.h"

#include <cub/device/device_radix_sort.cuh>

enum { THREADS = 128, WINDOW = 32, LENGTH_BITS = 11 };
enum { LENGTHS, PACKETS, SORTED_LENGTHS, SORTED_PACKETS, ARRAYS };

/* With no storage, this only sets the size that it needs. */
static cudaError_t sort_by_length(void *storage, size_t *size, uint32_t *const arrays[ARRAYS],
                                  uint32_t count, cudaStream_t stream)
{
    return cub::DeviceRadixSort::SortPairsDescending(
        storage, *size, arrays[LENGTHS], arrays[SORTED_LENGTHS], arrays[PACKETS],
        arrays[SORTED_PACKETS], count, 0, LENGTH_BITS, stream);
}

size_t baseline_workspace_size(uint32_t count)
{
    size_t size = 0;
    uint32_t *const arrays[ARRAYS] = {};
    sort_by_length(NULL, &size, arrays, count, NULL);
    return ARRAYS * count * sizeof(uint32_t) + size;
}

static __global__ void list_lengths(struct gpu_batch batch, uint32_t *lengths, uint32_t *packets)
{
    uint32_t packet = blockIdx.x * THREADS + threadIdx.x;
    if (packet >= batch.count)
        return;
    lengths[packet] = batch.frames[packet].length;
    packets[packet] = packet;
}

static __device__ uint32_t byte_of(uint4 words, uint32_t byte)
{
    const uint32_t word[4] = {words.x, words.y, words.z, words.w};
    return word[byte / 4] >> 8 * (byte % 4) & 0xff;
}

static __global__ void roll_packets(const struct rabin_tables *global_tables,
                                    struct gpu_batch batch, const uint32_t *order,
                                    struct baseline_result *results)
{
    __shared__ struct rabin_tables tables;
    for (uint32_t i = threadIdx.x; i < 256; i += THREADS) {
        tables.reduce[i] = global_tables->reduce[i];
        tables.expire[i] = global_tables->expire[i];
    }
    __syncthreads();
    if (blockIdx.x * THREADS + threadIdx.x >= batch.count)
        return;

    const uint32_t packet = order[blockIdx.x * THREADS + threadIdx.x];
    const struct gpu_frame frame = batch.frames[packet];
    struct baseline_result *result = &results[packet];
    uint32_t count = 0;
    uint64_t fingerprint = 0;
    uint4 oldest = {};
    uint4 older = {};
    for (uint32_t at = frame.offset / 16 * 16; at < frame.offset + frame.length; at += 16) {
        uint4 newest = *(const uint4 *)(batch.data + at);
#pragma unroll
        for (uint32_t byte = 0; byte < 16; byte++) {
            fingerprint = (fingerprint << 8 | byte_of(newest, byte)) ^
                          tables.reduce[fingerprint >> 55] ^ tables.expire[byte_of(oldest, byte)];
            uint32_t offset = at + byte + 1 - WINDOW - frame.offset;
            if ((uint8_t)fingerprint == 0 && offset <= frame.length - WINDOW &&
                count < BASELINE_SLOTS) {
                result->fingerprint[count] = fingerprint;
                result->offset[count++] = (uint16_t)offset;
            }
        }
        oldest = older;
        older = newest;
    }
    result->count = (uint8_t)count;
}

cudaError_t baseline_sort_and_scan(const struct gpu_rabin *rabin, const struct gpu_batch *batch,
                                   struct baseline_result *results, cudaStream_t stream)
{
    const uint32_t blocks = (batch->count + THREADS - 1) / THREADS;
    uint32_t *arrays[ARRAYS];
    for (uint32_t i = 0; i < ARRAYS; i++)
        arrays[i] = (uint32_t *)batch->workspace + i * batch->count;
    size_t size = baseline_workspace_size(batch->count) - ARRAYS * batch->count * sizeof(uint32_t);
    list_lengths<<<blocks, THREADS, 0, stream>>>(*batch, arrays[LENGTHS], arrays[PACKETS]);
    RETURN_IF_CUDA_FAILS(
        sort_by_length(arrays[ARRAYS - 1] + batch->count, &size, arrays, batch->count, stream));
    roll_packets<<<blocks, THREADS, 0, stream>>>(rabin->tables, *batch, arrays[SORTED_PACKETS],
                                                 results);
    return cudaGetLastError();
}
