/* Lists a block's anchors in order, as anchor_lister does slice by slice, and sorts them by key. */
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "kernels/match/gpu.h"
#include "kernels/rabin/gpu_roll.cuh"

enum { THREADS = 256, TABLE_COPIES = 8, ALIGNMENT = 256 };

static_assert((int)CHUNK == ANCHOR_GROUP && (int)CHUNK == ANCHOR_WINDOW, "a chunk serves as both");

static __device__ struct roller share_tables(struct gpu_rabin rabin)
{
    __shared__ uint64_t rows[2 * 256 * TABLE_COPIES];
    rabin.table_copies = TABLE_COPIES;
    const struct roller roller = load_tables(rabin, rows);
    __syncthreads();
    return roller;
}

static __device__ struct chunk load_chunk(const uint8_t *aligned)
{
    const uint4 a = load_16(aligned);
    const uint4 b = load_16(aligned + 16);
    return {{a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w}};
}

static __global__ void select_anchors(struct gpu_anchors anchors, struct gpu_rabin rabin,
                                      const uint8_t *bytes, uint32_t size)
{
    const struct roller roller = share_tables(rabin);
    const uint32_t run = blockIdx.x * THREADS + threadIdx.x;
    if (run == runs_in(size))
        anchors.run_counts[run] = 0;
    if (run >= runs_in(size))
        return;

    const uint32_t begin = run * RUN_SIZE;
    const uint32_t slice_end = smaller(size, (begin / SLICE_SIZE + 1) * SLICE_SIZE);
    struct chunk oldest = load_chunk(bytes + begin);
    uint64_t fingerprint = begin_window(roller, oldest, ANCHOR_WINDOW);
    uint32_t count = 0;
    for (uint32_t at = begin; at < begin + RUN_SIZE; at += CHUNK) {
        const struct chunk newest = load_chunk(bytes + at + CHUNK);
        const uint32_t selected = roll_chunk(roller, &fingerprint, oldest, newest);
        const uint32_t group = anchors_of_group(selected & windows_of_group(at, slice_end));
        anchors.groups[at / CHUNK] = group;
        count += __popc(group);
        oldest = newest;
    }
    anchors.run_counts[run] = count;
}

static __global__ void list_keys(struct gpu_anchors anchors, struct gpu_rabin rabin,
                                 struct index_shape shape, const uint8_t *bytes, uint32_t size,
                                 uint32_t *count)
{
    const struct roller roller = share_tables(rabin);
    const uint32_t run = blockIdx.x * THREADS + threadIdx.x;
    if (run == runs_in(size))
        *count = anchors.run_starts[run];
    if (run >= runs_in(size))
        return;

    uint32_t rank = anchors.run_starts[run];
    for (uint32_t at = run * RUN_SIZE; at < (run + 1) * RUN_SIZE; at += CHUNK) {
        for (uint32_t left = anchors.groups[at / CHUNK]; left != 0; left &= left - 1, rank++) {
            const uint32_t offset = at + __ffs((int)left) - 1;
            anchors.leads[rank] = {0, offset, rank};
            anchors.keys[rank] =
                index_key(shape, fingerprint_at(roller, bytes, offset, ANCHOR_WINDOW));
            anchors.ranks[rank] = rank;
        }
    }
}

/* CUB's two calls only set `spare_size` if `spare` is NULL. */
static cudaError_t add_up_runs(struct gpu_anchors *anchors, uint32_t size, cudaStream_t stream)
{
    return cub::DeviceScan::ExclusiveSum(anchors->spare, anchors->spare_size, anchors->run_counts,
                                         anchors->run_starts, runs_in(size) + 1, stream);
}

static cudaError_t sort_keys(struct gpu_anchors *anchors, struct index_shape shape, uint32_t count,
                             cudaStream_t stream)
{
    return cub::DeviceRadixSort::SortPairs(
        anchors->spare, anchors->spare_size, anchors->keys, anchors->sorted_keys, anchors->ranks,
        anchors->sorted_ranks, count, 0, (int)index_key_bits(shape), stream);
}

static void *take(void *workspace, size_t *used, size_t size)
{
    void *part = workspace ? (uint8_t *)workspace + *used : NULL;
    *used += (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    return part;
}

cudaError_t gpu_anchors_lay_out(struct gpu_anchors *anchors, void *workspace, uint32_t batch_size,
                                struct index_shape shape)
{
    const uint32_t most = MAX_ANCHORS(batch_size);
    struct gpu_anchors for_sum = {};
    struct gpu_anchors for_sort = {};
    RETURN_IF_CUDA_FAILS(add_up_runs(&for_sum, batch_size, NULL));
    RETURN_IF_CUDA_FAILS(sort_keys(&for_sort, shape, most, NULL));

    const size_t runs = runs_in(batch_size) + 1;
    const size_t slices = slices_in(batch_size);
    size_t used = 0;
    anchors->groups = (uint32_t *)take(workspace, &used, runs * RUN_GROUPS * sizeof(uint32_t));
    anchors->run_counts = (uint32_t *)take(workspace, &used, runs * sizeof(uint32_t));
    anchors->run_starts = (uint32_t *)take(workspace, &used, runs * sizeof(uint32_t));
    anchors->leads = (struct lead *)take(workspace, &used, most * sizeof(struct lead));
    anchors->keys = (uint64_t *)take(workspace, &used, most * sizeof(uint64_t));
    anchors->sorted_keys = (uint64_t *)take(workspace, &used, most * sizeof(uint64_t));
    anchors->ranks = (uint32_t *)take(workspace, &used, most * sizeof(uint32_t));
    anchors->sorted_ranks = (uint32_t *)take(workspace, &used, most * sizeof(uint32_t));
    anchors->matches = (struct match *)take(workspace, &used,
                                            slices * MAX_MATCHES_IN_SLICE * sizeof(struct match));
    anchors->match_counts = (uint32_t *)take(workspace, &used, slices * sizeof(uint32_t));
    anchors->spare_size = for_sum.spare_size + for_sort.spare_size;
    anchors->spare = take(workspace, &used, anchors->spare_size);
    anchors->size = used;
    return cudaSuccess;
}

cudaError_t gpu_anchors_list(const struct gpu_anchors *anchors, const struct gpu_rabin *rabin,
                             struct index_shape shape, const uint8_t *bytes, uint32_t size,
                             uint32_t *count, cudaStream_t stream)
{
    const uint32_t blocks = runs_in(size) / THREADS + 1;
    select_anchors<<<blocks, THREADS, 0, stream>>>(*anchors, *rabin, bytes, size);
    RETURN_IF_CUDA_FAILS(cudaGetLastError());
    struct gpu_anchors copy = *anchors;
    RETURN_IF_CUDA_FAILS(add_up_runs(&copy, size, stream));
    list_keys<<<blocks, THREADS, 0, stream>>>(*anchors, *rabin, shape, bytes, size, count);
    return cudaGetLastError();
}

cudaError_t gpu_anchors_sort(const struct gpu_anchors *anchors, struct index_shape shape,
                             uint32_t count, cudaStream_t stream)
{
    struct gpu_anchors copy = *anchors;
    return sort_keys(&copy, shape, count, stream);
}
