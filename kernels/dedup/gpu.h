/* Makes sightings on the GPU. */
#ifndef KERNELS_DEDUP_GPU_H
#define KERNELS_DEDUP_GPU_H

#include <cuda_runtime_api.h>

#include "kernels/dedup/digest.h"
#include "kernels/dedup/sighting.h"

#ifdef __cplusplus
extern "C" {
#endif

/* All that the GPU is told of a packet. Its time stays on the host. */
struct __attribute__((aligned(16))) gpu_packet {
    uint32_t offset, wire_length;
    uint32_t length : 29;
    uint32_t direction : 2;
    uint32_t is_wanted : 1;
    uint16_t link_type, interface;
};

struct gpu_sight {
    const uint8_t *data;
    const struct gpu_packet *packets;
    uint32_t count; /* at least 1 */
    struct key_rule rule;
    const struct secret *secret;
    struct sighting *sightings; /* their times are left 0 */
};

/* On the host: describes packets whose data is uploaded from `begin` on. */
static inline void gpu_packets_pack(struct gpu_packet *packets, const weir_packets *view,
                                    uint32_t begin)
{
    const weir_packets batch = *view;
    for (uint32_t i = 0; i < batch.count; i++) {
        const struct gpu_packet packet = {
            batch.offset[i] - begin,
            batch.wire_length[i],
            batch.length[i] & 0x1fffffff,
            batch.direction[i] & 3U,
            batch.keep[i] && batch.time[i] != WEIR_NO_TIME,
            batch.link_type[i],
            batch.interface[i],
        };
        packets[i] = packet;
    }
}

/* The packets and sightings may be in pinned host memory: each is touched once. */
cudaError_t gpu_sight(const struct gpu_sight *job, cudaStream_t stream);

#ifdef __cplusplus
}
#endif
#endif
