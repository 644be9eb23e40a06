/* index_exchange for a whole block at once, a thread to each anchor in the order of their keys. An
 * anchor that follows an equal key has its answer there, so only the first of a kind asks the
 * index, and only the last is recorded. */
#include "kernels/match/gpu.h"

enum {
    THREADS = 256,
    MAX_TRIES = 2 * INDEX_SLOTS, /* a bucket with more rivals would not have kept the anchor */
};

static __device__ struct index_bucket *bucket_for(const struct gpu_index &index, uint64_t key)
{
    return &index.buckets[index_bucket_of(index.shape, index.bits, key)];
}

static __global__ void look_up_anchors(struct gpu_index index, struct gpu_anchors anchors,
                                       uint32_t count, uint64_t block_position)
{
    const uint32_t i = blockIdx.x * THREADS + threadIdx.x;
    if (i >= count)
        return;
    const uint64_t key = anchors.sorted_keys[i];
    struct lead *lead = &anchors.leads[anchors.sorted_ranks[i]];
    if (i > 0 && anchors.sorted_keys[i - 1] == key) {
        lead->distance = lead->offset - anchors.leads[anchors.sorted_ranks[i - 1]].offset;
        return;
    }
    const struct index_bucket *bucket = bucket_for(index, key);
    const uint64_t position = block_position + lead->offset;
    const uint64_t entry = index_entry(key, position);
    lead->distance = index_distance(entry, bucket->entry[index_slot_for(bucket, entry, position)]);
}

static __global__ void record_anchors(struct gpu_index index, struct gpu_anchors anchors,
                                      uint32_t count, struct cover cover)
{
    const uint32_t i = blockIdx.x * THREADS + threadIdx.x;
    if (i >= count || (i + 1 < count && anchors.sorted_keys[i + 1] == anchors.sorted_keys[i]))
        return;
    const uint32_t offset = anchors.leads[anchors.sorted_ranks[i]].offset;
    /* Threads come in any order, so one that no later block can reach might push a newer one out.
     */
    if (cover.size - offset > cover.reach)
        return;

    const uint64_t entry = index_entry(anchors.sorted_keys[i], cover.position + offset);
    struct index_bucket *bucket = bucket_for(index, anchors.sorted_keys[i]);
    for (uint32_t tries = 0; tries < MAX_TRIES; tries++) {
        struct index_bucket seen;
        for (uint32_t slot = 0; slot < INDEX_SLOTS; slot++)
            seen.entry[slot] = ((const volatile uint64_t *)bucket->entry)[slot];
        const uint32_t slot = index_slot_for(&seen, entry, cover.position + cover.size);
        if (atomicCAS((unsigned long long *)&bucket->entry[slot], seen.entry[slot], entry) ==
            seen.entry[slot])
            return;
    }
}

static __global__ void split_buckets(struct gpu_index index, struct index_bucket *buckets)
{
    const uint64_t i = (uint64_t)blockIdx.x * THREADS + threadIdx.x;
    if (i >> index.bits == 0)
        index_split(index.shape, index.bits + 1, &index.buckets[i], &buckets[2 * i]);
}

cudaError_t gpu_index_double(const struct gpu_index *index, struct index_bucket *buckets,
                             cudaStream_t stream)
{
    const uint32_t blocks = (uint32_t)((UINT64_C(1) << index->bits) / THREADS) + 1;
    split_buckets<<<blocks, THREADS, 0, stream>>>(*index, buckets);
    return cudaGetLastError();
}

cudaError_t gpu_index_exchange(const struct gpu_index *index, const struct gpu_anchors *anchors,
                               uint32_t count, const struct cover *cover, cudaStream_t stream)
{
    const uint32_t blocks = count / THREADS + 1;
    look_up_anchors<<<blocks, THREADS, 0, stream>>>(*index, *anchors, count, cover->position);
    RETURN_IF_CUDA_FAILS(cudaGetLastError());
    record_anchors<<<blocks, THREADS, 0, stream>>>(*index, *anchors, count, *cover);
    return cudaGetLastError();
}
