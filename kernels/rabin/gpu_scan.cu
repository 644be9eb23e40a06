/* Finds the selected windows of a planned batch, and stores them in packet order, in one pass.
 *
 * The tables fill much of a multiprocessor's shared memory, so one block runs on each, and stays.
 * Its warps form teams that take tiles independently: while one team waits, the other rolls. */
#include "kernels/rabin/gpu_piece.cuh"
#include "kernels/rabin/gpu_team.cuh"

enum { LOCATE_THREADS = 128, MAX_TEAMS = 1024 / TILE_PIECES };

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
    warp_add(&batch.totals->payload_bytes, payload.end - payload.begin);
}

/* What a team has found in its tile. */
struct __attribute__((aligned(16))) tile {
    /* By the thread that scanned a piece. */
    uint32_t selected[PIECE_CHUNKS][TILE_PIECES]; /* a bit for each window */
    uint32_t first_window[TILE_PIECES]; /* where bit 0 of selected[0] starts, in the batch's data */
    uint32_t frame_offset[TILE_PIECES];
    uint32_t packet[TILE_PIECES];
    /* By a piece's rank. */
    uint32_t hits[TILE_PIECES]; /* its own, and then those before it */
    uint16_t thread[TILE_PIECES];

    uint32_t warp_totals[TEAM_WARPS];
    uint32_t next_number;
    uint32_t hits_in_earlier_tiles;
};

/* Notes where a piece is, and gives the starts of its windows that are in scope. */
static __device__ struct span open_piece(const struct gpu_rabin &rabin,
                                         const struct gpu_batch &batch, const struct plan &plan,
                                         struct piece piece, struct tile *tile)
{
    tile->thread[piece.rank] = threadIdx.x;
    if (piece.packet == NO_PACKET)
        return {0, 0};
    struct gpu_frame frame = load_pair(&batch.frames[piece.packet]);
    struct span starts = piece_starts(rabin, plan, piece, frame);
    tile->first_window[threadIdx.x] = starts.begin / CHUNK * CHUNK;
    tile->frame_offset[threadIdx.x] = frame.offset;
    tile->packet[threadIdx.x] = piece.packet;
    return starts;
}

/* The tile's hit number `index`. Its fingerprint is worked out again, since keeping each one would
 * cost every step of the scan. */
static __device__ weir_hit find_hit(const struct tile *tile, uint32_t index,
                                    const struct roller &roller, const uint8_t *data,
                                    uint32_t window)
{
    uint32_t rank = 0;
#pragma unroll
    for (uint32_t step = TILE_PIECES / 2; step > 0; step /= 2)
        rank += tile->hits[rank + step] <= index ? step : 0;
    const uint32_t thread = tile->thread[rank];

    uint32_t skip = index - tile->hits[rank];
    uint32_t chunk = 0;
    uint32_t selected = tile->selected[0][thread];
    while (skip >= (uint32_t)__popc(selected)) {
        skip -= __popc(selected);
        selected = tile->selected[++chunk][thread];
    }
    for (; skip > 0; skip--)
        selected &= selected - 1;

    uint32_t at = tile->first_window[thread] + chunk * CHUNK + __ffs((int)selected) - 1;
    return {fingerprint_at(roller, data, at, window), tile->packet[thread],
            at - tile->frame_offset[thread]};
}

static __device__ void store_hit(weir_hit *to, weir_hit hit)
{
    *(uint4 *)to = {(uint32_t)hit.fingerprint, (uint32_t)(hit.fingerprint >> 32), hit.packet,
                    hit.offset};
}

/* The hits after each thread's first, whose place is `place`. */
static __device__ void store_further_hits(const struct tile *tile, uint32_t hits, uint32_t place,
                                          const struct roller &roller,
                                          const struct gpu_batch &batch, uint32_t window)
{
    for (uint32_t index = threadIdx.x + TILE_PIECES; index < hits; index += TILE_PIECES) {
        place += TILE_PIECES;
        if (place < batch.hit_capacity)
            store_hit(&batch.hits[place], find_hit(tile, index, roller, batch.data, window));
    }
    team_sync();
}

/* The tables, then a tile for each team. */
extern __shared__ uint4 block_memory[];

static __host__ __device__ size_t shared_size(uint32_t table_copies, uint32_t teams)
{
    return table_copies * sizeof(struct rabin_tables) + teams * sizeof(struct tile);
}

template <bool window_is_chunk>
static __global__ void __launch_bounds__(MAX_TEAMS *TILE_PIECES, 1)
    scan_tiles(struct gpu_rabin rabin, struct gpu_batch batch, struct plan plan, uint32_t first_hit)
{
    struct tile *tile =
        (struct tile *)((char *)block_memory + shared_size(rabin.table_copies, threadIdx.y));
    const uint32_t window = window_is_chunk ? CHUNK : rabin.settings.window;
    const uint32_t limit = rabin.settings.max_per_packet ? rabin.settings.max_per_packet : ~0u;
    const bool takes_tiles = threadIdx.x == TILE_PIECES - 1;
    const uint32_t tiles = *plan.tiles;
    if (takes_tiles) {
        /* A small batch should spread over the multiprocessors before it fills any. */
        bool is_needed = threadIdx.y * gridDim.x + blockIdx.x < tiles;
        tile->next_number = is_needed ? atomicAdd(&plan.progress[NEXT_TILE], 1) : tiles;
        tile->hits_in_earlier_tiles = 0;
    }
    const struct roller roller = load_tables(rabin, (uint64_t *)block_memory);
    __syncthreads();

    uint32_t summed = 0;
    for (uint32_t number; (number = warp_uniform(tile->next_number)) < tiles; summed = number) {
        struct piece piece = load_pair(&plan.pieces[number * TILE_PIECES + threadIdx.x]);
        struct span starts = open_piece(rabin, batch, plan, piece, tile);
        tile->hits[piece.rank] = min(
            scan_piece<window_is_chunk>(roller, batch.data, starts, window, tile->selected, NULL),
            limit);
        team_sync();
        const uint32_t next_number = takes_tiles ? atomicAdd(&plan.progress[NEXT_TILE], 1) : 0;
        const uint32_t hits = team_exclusive_sum(tile->hits, tile->warp_totals);
        if (threadIdx.x == 0) {
            publish_hits(plan, number, hits);
            atomicAdd(&batch.totals->hits, first_hit == 0 ? hits : 0);
        }

        /* Most tiles have fewer hits than threads. Finding them lets earlier tiles end. */
        weir_hit hit = {};
        if (threadIdx.x < hits)
            hit = find_hit(tile, threadIdx.x, roller, batch.data, window);
        if (takes_tiles)
            tile->next_number = next_number;
        /* A hit before `first_hit` wraps round to a place past the capacity. */
        const uint32_t place = add_hits_in(plan, summed, number, &tile->hits_in_earlier_tiles) +
                               threadIdx.x - first_hit;

        if (threadIdx.x < hits && place < batch.hit_capacity)
            store_hit(&batch.hits[place], hit);
        if (hits > TILE_PIECES)
            store_further_hits(tile, hits, place, roller, batch, window);
    }
}

/* With no order to keep, each thread takes its pieces alone. */
template <bool window_is_chunk>
static __global__ void __launch_bounds__(MAX_TEAMS *TILE_PIECES, 1)
    count_tiles(struct gpu_rabin rabin, struct gpu_batch batch, struct plan plan,
                uint32_t /* first_hit */)
{
    const uint32_t window = window_is_chunk ? CHUNK : rabin.settings.window;
    const struct roller roller = load_tables(rabin, (uint64_t *)block_memory);
    __syncthreads();

    uint32_t hits = 0;
    uint64_t sum = 0;
    for (uint32_t number = threadIdx.y * gridDim.x + blockIdx.x; number < *plan.tiles;
         number += blockDim.y * gridDim.x) {
        const struct piece piece = load_pair(&plan.pieces[number * TILE_PIECES + threadIdx.x]);
        struct span starts = {0, 0};
        if (piece.packet != NO_PACKET)
            starts = piece_starts(rabin, plan, piece, load_pair(&batch.frames[piece.packet]));
        hits += scan_piece<window_is_chunk>(roller, batch.data, starts, window, NULL, &sum);
    }
    warp_add(&batch.totals->hits, hits);
    warp_xor(&batch.totals->fingerprints_xor, sum);
}

typedef void scan_kernel(struct gpu_rabin, struct gpu_batch, struct plan, uint32_t);

static scan_kernel *kernel_for(const struct gpu_rabin *rabin, bool only_counts)
{
    if (only_counts)
        return rabin->settings.window == CHUNK ? count_tiles<true> : count_tiles<false>;
    return rabin->settings.window == CHUNK ? scan_tiles<true> : scan_tiles<false>;
}

static cudaError_t fit_to_device(struct gpu_rabin *rabin, size_t room)
{
    int device;
    int multiprocessors;
    int device_room;
    RETURN_IF_CUDA_FAILS(cudaGetDevice(&device));
    RETURN_IF_CUDA_FAILS(
        cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device));
    RETURN_IF_CUDA_FAILS(
        cudaDeviceGetAttribute(&device_room, cudaDevAttrMaxSharedMemoryPerBlockOptin, device));
    if (room == 0)
        room = (size_t)device_room;

    /* Turing has room for only half the copies, and puts up with some bank conflicts. */
    rabin->table_copies = shared_size(16, 1) <= room ? 16 : 8;
    for (rabin->teams = MAX_TEAMS; rabin->teams > 1; rabin->teams--)
        if (shared_size(rabin->table_copies, rabin->teams) <= room)
            break;
    rabin->blocks = (uint32_t)multiprocessors;
    const cudaFuncAttribute limit = cudaFuncAttributeMaxDynamicSharedMemorySize;
    RETURN_IF_CUDA_FAILS(cudaFuncSetAttribute(kernel_for(rabin, true), limit, device_room));
    return cudaFuncSetAttribute(kernel_for(rabin, false), limit, device_room);
}

cudaError_t gpu_rabin_fit(struct gpu_rabin *gpu, const struct rabin *rabin, const void *tables,
                          size_t shared_memory)
{
    *gpu = {};
    gpu->tables = (const struct rabin_tables *)tables;
    gpu->settings = rabin->settings;
    gpu->degree = rabin->degree;
    gpu->select_mask = rabin->select_mask;
    gpu->sorted = true;
    return fit_to_device(gpu, shared_memory);
}

cudaError_t gpu_rabin_init(struct gpu_rabin *gpu, const struct rabin *rabin, void *tables,
                           size_t shared_memory)
{
    /* A copy from pageable memory can return before it has reached the device. */
    RETURN_IF_CUDA_FAILS(
        cudaMemcpy(tables, &rabin->tables, sizeof rabin->tables, cudaMemcpyHostToDevice));
    RETURN_IF_CUDA_FAILS(cudaStreamSynchronize(NULL));
    return gpu_rabin_fit(gpu, rabin, tables, shared_memory);
}

cudaError_t gpu_rabin_scan(const struct gpu_rabin *rabin, const struct gpu_batch *batch,
                           uint32_t first_hit, cudaStream_t stream)
{
    struct plan plan = plan_of(batch->workspace, batch->count, batch->frame_bytes);
    if (first_hit > 0) {
        RETURN_IF_CUDA_FAILS(cudaMemsetAsync(plan.progress, 0, plan.progress_size, stream));
    } else if (!rabin->settings.whole_frame) {
        locate_payloads<<<(batch->count - 1) / LOCATE_THREADS + 1, LOCATE_THREADS, 0, stream>>>(
            *batch, plan.payloads);
    }
    const uint32_t blocks = plan.max_tiles < rabin->blocks ? plan.max_tiles : rabin->blocks;
    kernel_for(rabin, batch->hit_capacity ==
                          0)<<<blocks, dim3(TILE_PIECES, rabin->teams),
                               shared_size(rabin->table_copies, rabin->teams), stream>>>(
        *rabin, *batch, plan, first_hit);
    return cudaGetLastError();
}
