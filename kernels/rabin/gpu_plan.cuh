/* The plan that the sort makes and the scan follows. */
#ifndef KERNELS_RABIN_GPU_PLAN_CUH
#define KERNELS_RABIN_GPU_PLAN_CUH

#include "kernels/rabin/gpu.h"

#ifndef TILE
#define TILE 512
#endif
#ifndef PCH
#define PCH 8
#endif
#define ALL_LANES 0xffffffffu
#define NO_PACKET UINT32_MAX

enum {
    WARP = 32,
    CHUNK = 32, /* window starts: an aligned sector of data, and a word of hit bits */
    PIECE_CHUNKS = PCH,
    TILE_PIECES = TILE,
};

struct __align__(8) piece
{
    uint32_t packet;     /* NO_PACKET fills the last tile */
    uint32_t index : 22; /* among its packet's pieces */
    uint32_t rank : 10;  /* in its tile, in packet order */
};

struct plan {
    uint32_t max_tiles;
    uint32_t *pieces_through; /* for each packet, the pieces up to and including its own */
    struct piece *pieces;
    struct span *payloads;
    unsigned long long *progress; /* what the scan's blocks tell each other; zero at its start */
    void *cub_storage;
    size_t cub_size;
    size_t size; /* of the whole workspace */
};

struct plan plan_of(void *workspace, uint32_t count, uint64_t frame_bytes);

static inline size_t progress_size(uint32_t tiles)
{
    return (1 + tiles) * sizeof(unsigned long long);
}

static inline __device__ unsigned long long *next_tile(unsigned long long *progress)
{
    return progress;
}

static inline __device__ unsigned long long *tile_state(unsigned long long *progress, uint32_t tile)
{
    return progress + 1 + tile;
}

/* The offsets in the batch's data at which a window can start within `span` of a frame. */
static inline __device__ struct span window_starts(struct gpu_frame frame, struct span span,
                                                   uint32_t window)
{
    if (span.end - span.begin < window)
        return {0, 0};
    return {frame.offset + span.begin, frame.offset + span.end - window + 1};
}

static inline __device__ struct span chunks_of(struct span starts)
{
    return {starts.begin / CHUNK, (starts.end + CHUNK - 1) / CHUNK};
}

/* Pieces are cut from whole frames, since headers have not arrived when the sort runs. */
static inline __device__ struct span frame_chunks(struct gpu_frame frame, uint32_t window)
{
    return chunks_of(window_starts(frame, {0, frame.length}, window));
}

static inline __device__ struct span piece_chunks(struct gpu_frame frame, uint32_t index,
                                                  uint32_t window)
{
    struct span chunks = frame_chunks(frame, window);
    uint32_t begin = chunks.begin + index * PIECE_CHUNKS;
    return {begin, min(begin + PIECE_CHUNKS, chunks.end)};
}

/* The first index whose running total is above `target`. The last one's must be. */
static inline __device__ uint32_t first_above(const uint32_t *totals, uint32_t count,
                                              uint32_t target)
{
    uint32_t low = 0;
    for (uint32_t high = count - 1; low < high;) {
        uint32_t middle = (low + high) / 2;
        if (totals[middle] > target)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static inline __device__ uint32_t total_before(const uint32_t *totals, uint32_t index)
{
    return index == 0 ? 0 : totals[index - 1];
}

#endif
