/* Plans the scan from the metadata alone.
 *
 * The first kernel counts the pieces in each group of packets. In the second, a block finds from
 * those counts the group in which its tile starts, cuts packets from there on, and sorts the tile.
 */
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

#include "kernels/rabin/gpu_plan.cuh"

/* A block takes as many packets, or groups, at a time as a tile has pieces. */
enum { SORT_THREADS = 128, EACH = TILE_PIECES / SORT_THREADS };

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
    plan.progress_size = (FIRST_TILE_STATE + plan.max_tiles) * sizeof(uint32_t);
    /* No more groups than a block can add up at once. */
    plan.group_packets = ((count - 1) / (TILE_PIECES * TILE_PIECES) + 1) * TILE_PIECES;
    plan.groups = (count + plan.group_packets - 1) / plan.group_packets;
    plan.group_pieces = (uint32_t *)reserve(&plan, workspace, TILE_PIECES * sizeof(uint32_t));
    plan.tiles = (uint32_t *)reserve(&plan, workspace, sizeof(uint32_t));
    plan.payloads = (struct span *)reserve(&plan, workspace, count * sizeof(struct span));
    plan.pieces = (struct piece *)reserve(&plan, workspace,
                                          plan.max_tiles * sizeof(struct piece[TILE_PIECES]));
    plan.progress = (uint32_t *)reserve(&plan, workspace, plan.progress_size);
    return plan;
}

size_t gpu_rabin_workspace_size(uint32_t count, uint64_t frame_bytes)
{
    return plan_of(NULL, count, frame_bytes).size;
}

static __device__ uint32_t chunks_in(const struct gpu_batch &batch, uint32_t packet,
                                     uint32_t window)
{
    /* With no branch around the load, a thread has several in flight. */
    struct span chunks =
        frame_chunks(load_pair(&batch.frames[min(packet, batch.count - 1)]), window);
    return packet < batch.count ? chunks.end - chunks.begin : 0;
}

static __device__ uint32_t pieces_for(uint32_t chunks)
{
    return (chunks + PIECE_CHUNKS - 1) / PIECE_CHUNKS;
}

static __global__ void __launch_bounds__(SORT_THREADS)
    count_pieces(struct gpu_batch batch, struct plan plan, uint32_t window)
{
    typedef cub::BlockReduce<uint32_t, SORT_THREADS> block_reduce;
    __shared__ block_reduce::TempStorage storage;
    uint32_t pieces = 0;
    for (uint32_t at = 0; at < plan.group_packets; at += TILE_PIECES) {
        const uint32_t packet = blockIdx.x * plan.group_packets + at + threadIdx.x;
#pragma unroll
        for (uint32_t i = 0; i < EACH; i++)
            pieces += pieces_for(chunks_in(batch, packet + i * SORT_THREADS, window));
    }
    pieces = block_reduce(storage).Sum(pieces);
    if (threadIdx.x == 0)
        plan.group_pieces[blockIdx.x] = pieces;
}

typedef cub::BlockScan<uint32_t, SORT_THREADS, cub::BLOCK_SCAN_WARP_SCANS> block_scan;

/* A block's pieces, in packet order. */
struct cut_pieces {
    block_scan::TempStorage scan_storage;
    uint32_t first_group, pieces_before_group;
    struct piece pieces[TILE_PIECES];
    uint8_t length[TILE_PIECES];
};

/* Finds the group that holds piece `first`, if there is one. Gives the count of all pieces. */
static __device__ uint32_t find_group(const struct plan &plan, uint32_t first,
                                      struct cut_pieces *cut)
{
    const uint32_t group = threadIdx.x * EACH;
    uint32_t own[EACH];
    uint32_t before[EACH];
    uint32_t all;
#pragma unroll
    for (uint32_t i = 0; i < EACH; i++)
        own[i] = group + i < plan.groups ? plan.group_pieces[group + i] : 0;
    block_scan(cut->scan_storage).ExclusiveSum(own, before, all);
#pragma unroll
    for (uint32_t i = 0; i < EACH; i++) {
        if (first - before[i] < own[i]) {
            cut->first_group = group + i;
            cut->pieces_before_group = before[i];
        }
    }
    __syncthreads();
    return all;
}

/* Lists the pieces from `first` to `end`. */
static __device__ void cut_packets(const struct gpu_batch &batch, const struct plan &plan,
                                   uint32_t window, uint32_t first, uint32_t end,
                                   struct cut_pieces *cut)
{
    uint32_t packet = cut->first_group * plan.group_packets + threadIdx.x * EACH;
    for (uint32_t passed = cut->pieces_before_group; passed < end; packet += TILE_PIECES) {
        uint32_t chunks[EACH];
        uint32_t own[EACH];
        uint32_t before[EACH];
        uint32_t all;
#pragma unroll
        for (uint32_t i = 0; i < EACH; i++) {
            chunks[i] = chunks_in(batch, packet + i, window);
            own[i] = pieces_for(chunks[i]);
        }
        block_scan(cut->scan_storage).ExclusiveSum(own, before, all);
#pragma unroll
        for (uint32_t i = 0; i < EACH; i++) {
            const uint32_t begin = passed + before[i];
#pragma unroll 1
            for (uint32_t at = max(begin, first); at < min(begin + own[i], end); at++) {
                cut->pieces[at - first] = {packet + i, at - begin, at - first};
                cut->length[at - first] =
                    min(chunks[i] - (at - begin) * PIECE_CHUNKS, PIECE_CHUNKS);
            }
        }
        passed += all;
        __syncthreads();
    }
}

/* Counts a piece among those of its length, and gives how many were counted before it. */
static __device__ uint32_t count_in(uint32_t *with_length, uint32_t length)
{
    /* Most pieces are full, so one lane counts for all its equals. */
    uint32_t equals = __match_any_sync(ALL_LANES, length);
    uint32_t earlier_equals = __popc(equals & ((1u << threadIdx.x % WARP) - 1));
    uint32_t before = earlier_equals == 0 ? atomicAdd(&with_length[length], __popc(equals)) : 0;
    return __shfl_sync(ALL_LANES, before, __ffs((int)equals) - 1) + earlier_equals;
}

/* A counting sort by descending length. */
static __device__ void store_by_length(const struct cut_pieces *cut, struct piece *sorted)
{
    __shared__ uint32_t with_length[PIECE_CHUNKS + 1];
    if (threadIdx.x <= PIECE_CHUNKS)
        with_length[threadIdx.x] = 0;
    __syncthreads();
    uint32_t among_equals[EACH];
#pragma unroll
    for (uint32_t i = 0; i < EACH; i++)
        among_equals[i] = count_in(with_length, cut->length[i * SORT_THREADS + threadIdx.x]);
    __syncthreads();

    /* Each lane works out where the length of its own number starts. */
    uint32_t start = 0;
#pragma unroll
    for (uint32_t length = 1; length <= PIECE_CHUNKS; length++)
        start += length > threadIdx.x % WARP ? with_length[length] : 0;
#pragma unroll
    for (uint32_t i = 0; i < EACH; i++) {
        const uint32_t rank = i * SORT_THREADS + threadIdx.x;
        sorted[__shfl_sync(ALL_LANES, start, cut->length[rank]) + among_equals[i]] =
            cut->pieces[rank];
    }
}

static __global__ void __launch_bounds__(SORT_THREADS)
    sort_tiles(struct gpu_rabin rabin, struct gpu_batch batch, struct plan plan)
{
    __shared__ struct cut_pieces cut;
    const uint32_t first = blockIdx.x * TILE_PIECES;
    const uint32_t pieces = find_group(plan, first, &cut);
    if (threadIdx.x == 0)
        plan.progress[FIRST_TILE_STATE + blockIdx.x] = 0;
    if (threadIdx.x == 0 && blockIdx.x == 0) {
        plan.progress[NEXT_TILE] = 0;
        *plan.tiles = (pieces + TILE_PIECES - 1) / TILE_PIECES;
        *batch.totals = {0, rabin.settings.whole_frame ? batch.frame_bytes : 0, 0};
    }
    if (first >= pieces)
        return;

    const uint32_t count = min(pieces - first, TILE_PIECES);
    for (uint32_t at = count + threadIdx.x; at < TILE_PIECES; at += SORT_THREADS) {
        cut.pieces[at] = {NO_PACKET, 0, at};
        cut.length[at] = 0;
    }
    cut_packets(batch, plan, rabin.settings.window, first, first + count, &cut);
    if (rabin.sorted)
        store_by_length(&cut, plan.pieces + first);
    else
        for (uint32_t at = threadIdx.x; at < TILE_PIECES; at += SORT_THREADS)
            plan.pieces[first + at] = cut.pieces[at];
}

cudaError_t gpu_rabin_sort(const struct gpu_rabin *rabin, const struct gpu_batch *batch,
                           cudaStream_t stream)
{
    struct plan plan = plan_of(batch->workspace, batch->count, batch->frame_bytes);
    count_pieces<<<plan.groups, SORT_THREADS, 0, stream>>>(*batch, plan, rabin->settings.window);
    sort_tiles<<<plan.max_tiles, SORT_THREADS, 0, stream>>>(*rabin, *batch, plan);
    return cudaGetLastError();
}
