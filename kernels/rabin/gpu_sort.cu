/* Plans the scan from the metadata alone. */
#include <cub/device/device_scan.cuh>
#include <thrust/iterator/transform_iterator.h>

#include "kernels/rabin/gpu_plan.cuh"

struct count_pieces {
    uint32_t window;
    __device__ uint32_t operator()(struct gpu_frame frame) const
    {
        struct span chunks = frame_chunks(frame, window);
        return (chunks.end - chunks.begin + PIECE_CHUNKS - 1) / PIECE_CHUNKS;
    }
};

/* With no storage, this only sets the size that it needs. */
static cudaError_t total_pieces(struct plan *plan, const struct gpu_frame *frames, uint32_t count,
                                uint32_t window, cudaStream_t stream)
{
    return cub::DeviceScan::InclusiveSum(
        plan->cub_storage, plan->cub_size,
        thrust::make_transform_iterator(frames, count_pieces{window}), plan->pieces_through, count,
        stream);
}

static void *reserve(struct plan *plan, void *workspace, size_t size)
{
    size_t at = plan->size;
    plan->size += (size + 255) / 256 * 256;
    return workspace ? (char *)workspace + at : NULL;
}

struct plan plan_of(void *workspace, uint32_t count, uint64_t frame_bytes)
{
    /* A packet's last piece can be short, and its first can start late in a chunk. */
    uint64_t max_pieces = (frame_bytes + (uint64_t)count * CHUNK) / (PIECE_CHUNKS * CHUNK) + count;

    struct plan plan = {};
    plan.max_tiles = (uint32_t)(max_pieces / TILE_PIECES + 1);
    total_pieces(&plan, NULL, count, 0, NULL);
    plan.cub_storage = reserve(&plan, workspace, plan.cub_size);
    plan.pieces_through = (uint32_t *)reserve(&plan, workspace, count * sizeof(uint32_t));
    plan.payloads = (struct span *)reserve(&plan, workspace, count * sizeof(struct span));
    plan.pieces = (struct piece *)reserve(&plan, workspace,
                                          plan.max_tiles * sizeof(struct piece[TILE_PIECES]));
    plan.progress = (unsigned long long *)reserve(&plan, workspace, progress_size(plan.max_tiles));
    return plan;
}

size_t gpu_rabin_workspace_size(uint32_t count, uint64_t frame_bytes)
{
    return plan_of(NULL, count, frame_bytes).size;
}

/* This thread's place in a counting sort of the block by descending length. */
static __device__ uint32_t place_by_length(uint32_t length)
{
    __shared__ uint32_t with_length[PIECE_CHUNKS + 1];
    if (threadIdx.x <= PIECE_CHUNKS)
        with_length[threadIdx.x] = 0;
    __syncthreads();

    /* Most pieces are full, so one lane counts for all its equals. */
    uint32_t equals = __match_any_sync(ALL_LANES, length);
    uint32_t earlier_equals = __popc(equals & ((1u << threadIdx.x % WARP) - 1));
    uint32_t place = earlier_equals == 0 ? atomicAdd(&with_length[length], __popc(equals)) : 0;
    place = __shfl_sync(ALL_LANES, place, __ffs((int)equals) - 1) + earlier_equals;
    __syncthreads();

    for (uint32_t longer = length + 1; longer <= PIECE_CHUNKS; longer++)
        place += with_length[longer];
    return place;
}

static __global__ void __launch_bounds__(TILE_PIECES)
    sort_tile(struct gpu_rabin rabin, struct gpu_batch batch, struct plan plan)
{
    if (threadIdx.x == 0)
        *tile_state(plan.progress, blockIdx.x) = 0;
    if (threadIdx.x == 0 && blockIdx.x == 0) {
        *next_tile(plan.progress) = 0;
        *batch.totals = {0, rabin.settings.whole_frame ? batch.frame_bytes : 0};
    }

    uint32_t pieces = plan.pieces_through[batch.count - 1];
    uint32_t first = blockIdx.x * TILE_PIECES;
    if (first >= pieces)
        return;

    struct piece piece = {NO_PACKET, 0, threadIdx.x};
    uint32_t length = 0;
    if (first + threadIdx.x < pieces) {
        piece.packet = first_above(plan.pieces_through, batch.count, first + threadIdx.x);
        piece.index = first + threadIdx.x - total_before(plan.pieces_through, piece.packet);
        struct span chunks =
            piece_chunks(batch.frames[piece.packet], piece.index, rabin.settings.window);
        length = chunks.end - chunks.begin;
    }
    plan.pieces[first + (rabin.sorted ? place_by_length(length) : threadIdx.x)] = piece;
}

cudaError_t gpu_rabin_sort(const struct gpu_rabin *rabin, const struct gpu_batch *batch,
                           cudaStream_t stream)
{
    struct plan plan = plan_of(batch->workspace, batch->count, batch->frame_bytes);
    RETURN_IF_CUDA_FAILS(
        total_pieces(&plan, batch->frames, batch->count, rabin->settings.window, stream));
    sort_tile<<<plan.max_tiles, TILE_PIECES, 0, stream>>>(*rabin, *batch, plan);
    return cudaGetLastError();
}
