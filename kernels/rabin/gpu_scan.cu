/* Finds the selected windows of a planned batch, and stores them in packet order, in one pass. */
#include <cub/block/block_scan.cuh>

#include "kernels/rabin/gpu_roll.cuh"

enum { LOCATE_THREADS = 128, THREADS_PER_SM = 1024 };

static __device__ uint32_t warp_sum(uint32_t value)
{
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        value += __shfl_xor_sync(ALL_LANES, value, distance);
    return value;
}

static __global__ void __launch_bounds__(LOCATE_THREADS)
    locate_payloads(struct gpu_batch batch, struct span *payloads)
{
    uint32_t packet = blockIdx.x * LOCATE_THREADS + threadIdx.x;
    struct span payload = {0, 0};
    if (packet < batch.count) {
        struct gpu_frame frame = batch.frames[packet];
        payload = packet_payload(batch.data + frame.offset, frame.length, (link_kind)frame.link);
        payloads[packet] = payload;
    }
    uint32_t bytes = warp_sum(payload.end - payload.begin);
    if (threadIdx.x % WARP == 0)
        atomicAdd(&batch.totals->payload_bytes, bytes);
}

/* What a block has found in its tile. Each array is indexed by a piece's rank. */
struct tile {
    uint32_t selected[PIECE_CHUNKS][TILE_PIECES]; /* a bit for each window */
    uint32_t hits_through[TILE_PIECES];
    uint32_t packet[TILE_PIECES];
    uint32_t first_window[TILE_PIECES]; /* where bit 0 of selected[0] starts, in the batch's data */
    uint32_t frame_offset[TILE_PIECES];
    uint32_t number;
    uint32_t hits_before;
};

static __device__ uint32_t bits_within(struct span starts, uint32_t chunk)
{
    uint32_t first = chunk * CHUNK;
    uint32_t from_begin = ~0u << (max(starts.begin, first) - first);
    uint32_t to_end = ~0u >> (first + CHUNK - min(starts.end, first + CHUNK));
    return from_begin & to_end;
}

/* Fills in a piece's entries of `tile`, and returns its count of hits. When the window is a chunk,
 * the bytes that enter it in one step are those that leave in the next, and are loaded once. */
template <bool window_is_chunk>
static __device__ uint32_t scan_piece(const struct gpu_rabin &rabin, const struct gpu_batch &batch,
                                      const struct plan &plan, const struct roller &roller,
                                      struct piece piece, struct tile *tile)
{
    const uint32_t window = window_is_chunk ? CHUNK : rabin.settings.window;
    struct gpu_frame frame = batch.frames[piece.packet];
    struct span scope = {0, frame.length};
    if (!rabin.settings.whole_frame)
        scope = plan.payloads[piece.packet];
    struct span starts = window_starts(frame, scope, window);
    struct span planned = piece_chunks(frame, piece.index, window);
    uint32_t first = max(planned.begin, chunks_of(starts).begin);
    uint32_t end = min(planned.end, chunks_of(starts).end);
    if (first >= end)
        return 0;

    tile->packet[piece.rank] = piece.packet;
    tile->first_window[piece.rank] = first * CHUNK;
    tile->frame_offset[piece.rank] = frame.offset;

    struct chunk oldest = load_chunk(batch.data + first * CHUNK);
    struct chunk ahead = load_chunk(batch.data + (first + 1) * CHUNK);
    uint64_t fingerprint = window_is_chunk
                               ? begin_window(roller, oldest, CHUNK)
                               : fingerprint_at(roller, batch.data, first * CHUNK, window);
    uint32_t hits = 0;
#pragma unroll 1
    for (uint32_t chunk = first; chunk < end; chunk++) {
        struct chunk next = ahead;
        if (chunk + 1 < end)
            ahead = load_chunk(batch.data + (chunk + 2) * CHUNK);
        struct chunk newest =
            window_is_chunk ? next : load_unaligned_chunk(batch.data, chunk * CHUNK + window);
        uint32_t selected =
            roll_chunk(roller, &fingerprint, oldest, newest) & bits_within(starts, chunk);
        tile->selected[chunk - first][piece.rank] = selected;
        hits += __popc(selected);
        oldest = next;
    }
    return rabin.settings.max_per_packet == 0 ? hits : min(hits, rabin.settings.max_per_packet);
}

/* A tile's state is one of these in its high word, and a count of hits in its low word. */
enum { TILE_PENDING, TILE_COUNTED, TILE_TOTALLED };

static __device__ void publish(const struct plan &plan, uint32_t tile, uint32_t state,
                               uint32_t hits)
{
    *(volatile unsigned long long *)tile_state(plan.progress, tile) = (uint64_t)state << 32 | hits;
}

/* One warp adds up earlier tiles' counts, back to the nearest that knows its running total. Tiles
 * are handed out in order, so each one that it waits for is running. */
static __device__ uint32_t hits_before_tile(const struct plan &plan, uint32_t tile)
{
    const uint32_t lane = threadIdx.x;
    uint32_t sum = 0;
    for (uint32_t end = tile;; end -= WARP) {
        uint64_t state = (uint64_t)TILE_TOTALLED << 32;
        if (lane < end)
            do
                state = *(volatile unsigned long long *)tile_state(plan.progress, end - 1 - lane);
            while (state >> 32 == TILE_PENDING);
        uint32_t totalled = __ballot_sync(ALL_LANES, state >> 32 == TILE_TOTALLED);
        bool is_past_a_total = (totalled & ((1u << lane) - 1)) != 0;
        sum += warp_sum(is_past_a_total ? 0 : (uint32_t)state);
        if (totalled != 0)
            return sum;
    }
}

static __device__ weir_hit find_hit(const struct tile *tile, uint32_t index,
                                    const struct roller &roller, const uint8_t *data,
                                    uint32_t window)
{
    uint32_t rank = first_above(tile->hits_through, TILE_PIECES, index);
    uint32_t skip = index - total_before(tile->hits_through, rank);
    uint32_t chunk = 0;
    uint32_t selected = tile->selected[0][rank];
    while (skip >= (uint32_t)__popc(selected)) {
        skip -= __popc(selected);
        selected = tile->selected[++chunk][rank];
    }
    for (; skip > 0; skip--)
        selected &= selected - 1;

    uint32_t at = tile->first_window[rank] + chunk * CHUNK + __ffs((int)selected) - 1;
    return {fingerprint_at(roller, data, at, window), tile->packet[rank],
            at - tile->frame_offset[rank]};
}

/* Blocks stay and take tile after tile, so that each loads the tables once. */
template <bool window_is_chunk>
static __global__ void __launch_bounds__(TILE_PIECES, THREADS_PER_SM / TILE_PIECES)
    scan_tiles(struct gpu_rabin rabin, struct gpu_batch batch, struct plan plan, uint32_t first_hit)
{
    typedef cub::BlockScan<uint32_t, TILE_PIECES, cub::BLOCK_SCAN_WARP_SCANS> block_scan;
    __shared__ typename block_scan::TempStorage scan_storage;
    __shared__ struct tile tile;

    const uint32_t tiles = (plan.pieces_through[batch.count - 1] + TILE_PIECES - 1) / TILE_PIECES;
    if (blockIdx.x >= tiles)
        return;
    const struct roller roller = load_tables(rabin);
    const uint32_t window = window_is_chunk ? CHUNK : rabin.settings.window;
    for (;;) {
        if (threadIdx.x == 0)
            tile.number = (uint32_t)atomicAdd(next_tile(plan.progress), 1);
        __syncthreads();
        const uint32_t number = tile.number;
        if (number >= tiles)
            return;

        struct piece piece = plan.pieces[number * TILE_PIECES + threadIdx.x];
        tile.hits_through[piece.rank] =
            piece.packet == NO_PACKET
                ? 0
                : scan_piece<window_is_chunk>(rabin, batch, plan, roller, piece, &tile);
        __syncthreads();

        uint32_t hits;
        uint32_t through = tile.hits_through[threadIdx.x];
        block_scan(scan_storage).InclusiveSum(through, through, hits);
        tile.hits_through[threadIdx.x] = through;
        if (threadIdx.x == 0)
            publish(plan, number, TILE_COUNTED, hits);
#ifndef LATE
        if (threadIdx.x < WARP) {
            uint32_t before = hits_before_tile(plan, number);
            if (threadIdx.x == 0) {
                publish(plan, number, TILE_TOTALLED, before + hits);
                tile.hits_before = before;
                if (number == tiles - 1)
                    batch.totals->hits = before + hits;
            }
        }
#else
        if (threadIdx.x == 0) {
            tile.hits_before = (uint32_t)atomicAdd(&batch.totals->hits, hits);
        }
#endif
        __syncthreads();

        const uint32_t before = tile.hits_before;
        const uint32_t end = min(before + hits, first_hit + batch.hit_capacity);
#ifndef NO_EMIT
        for (uint32_t hit = max(before, first_hit) + threadIdx.x; hit < end; hit += TILE_PIECES) {
            weir_hit found = find_hit(&tile, hit - before, roller, batch.data, window);
            ((uint4 *)batch.hits)[hit - first_hit] = {(uint32_t)found.fingerprint,
                                                      (uint32_t)(found.fingerprint >> 32),
                                                      found.packet, found.offset};
        }
#endif
    }
}

typedef void scan_kernel(struct gpu_rabin, struct gpu_batch, struct plan, uint32_t);

static scan_kernel *kernel_for(const struct gpu_rabin *rabin)
{
    return rabin->settings.window == CHUNK ? scan_tiles<true> : scan_tiles<false>;
}

static cudaError_t fit_to_device(struct gpu_rabin *rabin, size_t shared_memory)
{
    int device, multiprocessors, shared_limit, blocks;
    struct cudaFuncAttributes kernel;
    RETURN_IF_CUDA_FAILS(cudaGetDevice(&device));
    RETURN_IF_CUDA_FAILS(
        cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device));
    RETURN_IF_CUDA_FAILS(
        cudaDeviceGetAttribute(&shared_limit, cudaDevAttrMaxSharedMemoryPerBlockOptin, device));
    RETURN_IF_CUDA_FAILS(cudaFuncGetAttributes(&kernel, kernel_for(rabin)));

    /* Turing has room for only half the copies, and puts up with some bank conflicts. */
    auto copies_within = [&](size_t limit) {
        return kernel.sharedSizeBytes + tables_size(16) <= limit ? 16u : 8u;
    };
    RETURN_IF_CUDA_FAILS(cudaFuncSetAttribute(kernel_for(rabin),
                                              cudaFuncAttributeMaxDynamicSharedMemorySize,
                                              (int)tables_size(copies_within(shared_limit))));
    rabin->table_copies = copies_within(shared_memory ? shared_memory : shared_limit);
    RETURN_IF_CUDA_FAILS(cudaOccupancyMaxActiveBlocksPerMultiprocessor(
        &blocks, kernel_for(rabin), TILE_PIECES, tables_size(rabin->table_copies)));
    rabin->blocks = (uint32_t)(blocks * multiprocessors);
    return cudaSuccess;
}

cudaError_t gpu_rabin_init(struct gpu_rabin *gpu, const struct rabin *rabin, void *tables,
                           size_t shared_memory)
{
    *gpu = {};
    gpu->tables = (const struct rabin_tables *)tables;
    gpu->settings = rabin->settings;
    gpu->degree = rabin->degree;
    gpu->select_mask = rabin->select_mask;
    gpu->sorted = true;
    /* A copy from pageable memory can return before it has reached the device. */
    RETURN_IF_CUDA_FAILS(
        cudaMemcpy(tables, &rabin->tables, sizeof rabin->tables, cudaMemcpyHostToDevice));
    RETURN_IF_CUDA_FAILS(cudaStreamSynchronize(NULL));
    return fit_to_device(gpu, shared_memory);
}

cudaError_t gpu_rabin_scan(const struct gpu_rabin *rabin, const struct gpu_batch *batch,
                           uint32_t first_hit, cudaStream_t stream)
{
    struct plan plan = plan_of(batch->workspace, batch->count, batch->frame_bytes);
    if (first_hit > 0) {
        RETURN_IF_CUDA_FAILS(
            cudaMemsetAsync(plan.progress, 0, progress_size(plan.max_tiles), stream));
    } else if (!rabin->settings.whole_frame) {
        uint32_t blocks = (batch->count + LOCATE_THREADS - 1) / LOCATE_THREADS;
        locate_payloads<<<blocks, LOCATE_THREADS, 0, stream>>>(*batch, plan.payloads);
    }
    kernel_for(rabin)<<<min(rabin->blocks, plan.max_tiles), TILE_PIECES,
                        tables_size(rabin->table_copies), stream>>>(*rabin, *batch, plan,
                                                                    first_hit);
    return cudaGetLastError();
}
