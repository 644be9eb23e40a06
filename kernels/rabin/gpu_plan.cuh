/* The plan that the sort makes and the scan follows. */
#ifndef KERNELS_RABIN_GPU_PLAN_CUH
#define KERNELS_RABIN_GPU_PLAN_CUH

#include "kernels/rabin/gpu.h"

#define ALL_LANES 0xffffffffu
#define NO_PACKET UINT32_MAX

enum {
    WARP = 32,
    CHUNK = 32, /* window starts: an aligned sector of data, and a word of hit bits */
    /* Odd, so that lanes on successive pieces load from different banks of the cache. */
    PIECE_CHUNKS = 9,
    TILE_PIECES = 512,
};

struct __attribute__((aligned(8))) piece {
    uint32_t packet;     /* NO_PACKET fills the last tile */
    uint32_t index : 22; /* among its packet's pieces */
    uint32_t rank : 10;  /* in its tile, in packet order */
};

/* What the scan's teams tell each other, as indices of plan.progress. It is zero at the start. */
enum { NEXT_TILE, FIRST_TILE_STATE };

struct plan {
    uint32_t max_tiles;
    uint32_t groups, group_packets;
    uint32_t *group_pieces;
    uint32_t *tiles;
    struct piece *pieces;
    struct span *payloads;
    uint32_t *progress;
    size_t progress_size;
    size_t size; /* of the whole workspace */
};

struct plan plan_of(void *workspace, uint32_t count, uint64_t frame_bytes);

/* One load, where the compiler would make one for each field. */
template <typename pair> static inline __device__ pair load_pair(const pair *from)
{
    static_assert(sizeof(pair) == sizeof(uint2), "two words");
    uint2 words = __ldg((const uint2 *)from);
    pair value;
    memcpy(&value, &words, sizeof value);
    return value;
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

#endif
