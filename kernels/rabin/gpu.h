/* The GPU kernels' launchers. Pointers in these structures are to device memory.
 *
 * The sort cuts packets into pieces of up to 288 windows, groups consecutive pieces into tiles, and
 * orders each tile by length so that a warp's lanes finish together. The scan gives a team of warps
 * a tile and a thread a piece, and stores the hits in packet order. */
#ifndef KERNELS_RABIN_GPU_H
#define KERNELS_RABIN_GPU_H

#include <cuda_runtime_api.h>
#include <stddef.h>

#include <weir/packets.h>

#include "kernels/packet/payload.h"
#include "kernels/rabin/rabin.h"

#define RETURN_IF_CUDA_FAILS(call)                                                                 \
    do {                                                                                           \
        cudaError_t failure_ = (call);                                                             \
        if (failure_ != cudaSuccess)                                                               \
            return failure_;                                                                       \
    } while (0)

#ifdef __cplusplus
extern "C" {
#endif

/* All that the GPU is told of a packet. It is 8 bytes because it shares the link with payloads. */
struct __attribute__((aligned(8))) gpu_frame {
    uint32_t offset;
    uint32_t length : 26; /* 0 for a packet to pass over */
    uint32_t link : 6;    /* an enum link_kind */
};

struct gpu_totals {
    unsigned long long hits, payload_bytes;
    unsigned long long fingerprints_xor; /* only from a scan with no room for hits */
};

/* The same for every batch. */
struct gpu_rabin {
    const struct rabin_tables *tables;
    struct rabin_settings settings;
    uint32_t degree, select_mask;
    uint32_t table_copies, teams, blocks;
    bool sorted; /* false only to measure what the order is worth */
};

struct gpu_batch {
    const uint8_t *data; /* aligned to 32 bytes, with RABIN_PADDING after the last packet */
    const struct gpu_frame *frames;
    uint32_t count;       /* at least 1 */
    uint64_t frame_bytes; /* the sum of the lengths */
    void *workspace;      /* of gpu_rabin_workspace_size() */
    struct gpu_totals *totals;
    weir_hit *hits;
    uint32_t hit_capacity;
};

/* Uploads the tables to `tables`, and sizes the scan for the current device. It gives a block at
 * most `shared_memory` bytes, unless that is 0. */
cudaError_t gpu_rabin_init(struct gpu_rabin *gpu, const struct rabin *rabin, void *tables,
                           size_t shared_memory);

/* The same for tables that the caller uploads. It waits for nothing. */
cudaError_t gpu_rabin_fit(struct gpu_rabin *gpu, const struct rabin *rabin, const void *tables,
                          size_t shared_memory);

/* On the host: describes packets whose data is uploaded from `begin` on. Gives frame_bytes. */
static inline uint64_t gpu_frames_pack(struct gpu_frame *frames, const weir_packets *view,
                                       uint32_t begin)
{
    const weir_packets packets = *view;
    uint64_t frame_bytes = 0;
    for (uint32_t i = 0; i < packets.count; i++) {
        uint32_t length = packets.keep[i] ? packets.length[i] : 0;
        struct gpu_frame frame = {packets.offset[i] - begin, length & 0x3ffffff,
                                  (uint32_t)link_kind_of(packets.link_type[i]) & 0x3f};
        frames[i] = frame;
        frame_bytes += length;
    }
    return frame_bytes;
}

/* For a count of at least 1. */
size_t gpu_rabin_workspace_size(uint32_t count, uint64_t frame_bytes);

/* Reads the frames but not their data, so it can run before that has arrived. */
cudaError_t gpu_rabin_sort(const struct gpu_rabin *rabin, const struct gpu_batch *batch,
                           cudaStream_t stream);

/* After the sort, counts all hits and stores as many as fit from `first_hit` on, which is 0 at
 * first and later to resume. A piece stops at max_per_packet; the caller applies it across a
 * packet's pieces. With no room for hits, it sums them all and ignores that limit. */
cudaError_t gpu_rabin_scan(const struct gpu_rabin *rabin, const struct gpu_batch *batch,
                           uint32_t first_hit, cudaStream_t stream);

/* After the scan, copies its totals and the hits that it stored to pinned host memory, aligned to
 * 16 bytes. A copy engine would need their count first, and so a second wait for the GPU. */
cudaError_t gpu_rabin_send(const struct gpu_batch *batch, uint32_t first_hit, weir_hit *hits,
                           struct gpu_totals *totals, cudaStream_t stream);

#ifdef __cplusplus
}
#endif
#endif
