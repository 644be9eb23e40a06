/* One thread's roll along one piece of a packet. */
#ifndef KERNELS_RABIN_GPU_PIECE_CUH
#define KERNELS_RABIN_GPU_PIECE_CUH

#include "kernels/rabin/gpu_roll.cuh"

/* The starts of its windows that are in scope. */
static inline __device__ struct span piece_starts(const struct gpu_rabin &rabin,
                                                  const struct plan &plan, struct piece piece,
                                                  struct gpu_frame frame)
{
    struct span scope = {0, frame.length};
    if (!rabin.settings.whole_frame)
        scope = load_pair(&plan.payloads[piece.packet]);

    const uint32_t size = PIECE_CHUNKS * CHUNK;
    uint32_t begin = frame_chunks(frame, rabin.settings.window).begin * CHUNK + piece.index * size;
    struct span starts = window_starts(frame, scope, rabin.settings.window);
    starts = {max(starts.begin, begin), min(starts.end, begin + size)};
    return starts.begin < starts.end ? starts : span{0, 0};
}

static inline __device__ uint32_t bits_within(struct span starts, uint32_t chunk)
{
    uint32_t first = chunk * CHUNK;
    uint32_t from_begin = ~0u << (max(starts.begin, first) - first);
    uint32_t to_end = __funnelshift_rc(~0u, 0, first + CHUNK - min(starts.end, first + CHUNK));
    return from_begin & to_end;
}

/* Counts the selected windows. With a `sum` it XORs their fingerprints into that, and without one
 * it `marks` them. The warp stays together to its longest piece's end.
 * When the window is a chunk, the bytes that enter it in one step are those that leave in the next,
 * and are loaded once. */
template <bool window_is_chunk>
static __forceinline__ __device__ uint32_t scan_piece(const struct roller &roller,
                                                      const uint8_t *data, struct span starts,
                                                      uint32_t window,
                                                      uint32_t (*marks)[TILE_PIECES], uint64_t *sum)
{
    const uint32_t first = chunks_of(starts).begin;
    const uint32_t end = chunks_of(starts).end;
    struct requested_chunk opening = request_chunk(data, first, first < end);
    struct requested_chunk ahead = request_chunk(data, first + 1, first < end);
    struct chunk oldest = receive_chunk(opening);
    uint64_t fingerprint = window_is_chunk ? begin_window(roller, oldest, CHUNK)
                                           : fingerprint_at(roller, data, first * CHUNK, window);
    struct chunk next = receive_chunk(ahead);
    ahead = request_chunk(data, first + 2, first + 1 < end);

    uint32_t hits = 0;
#pragma unroll 1
    for (uint32_t chunk = first; __any_sync(ALL_LANES, chunk < end); chunk++) {
        struct chunk newest =
            window_is_chunk ? next : load_unaligned_chunk(data, min(chunk, end) * CHUNK + window);
        uint32_t selected =
            roll_chunk(roller, &fingerprint, oldest, newest, bits_within(starts, chunk), sum);
        if (!sum)
            marks[chunk - first][threadIdx.x] = selected;
        hits += __popc(selected);

        /* Last, because the assembler moves a load at the top down to just before its use. */
        oldest = next;
        next = receive_chunk(ahead);
        ahead = request_chunk(data, chunk + 3, chunk + 2 < end);
    }
    return hits;
}

#endif
