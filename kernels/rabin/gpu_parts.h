/* The steps before and after the GPU's scan of parts. Pointers are to device memory. */
#ifndef KERNELS_RABIN_GPU_PARTS_H
#define KERNELS_RABIN_GPU_PARTS_H

#include <weir/algorithms.h>

#include "kernels/rabin/gpu.h"
#include "kernels/rabin/parts.h"

#ifdef __cplusplus
extern "C" {
#endif

cudaError_t gpu_parts_pack(const struct parts *parts, uint32_t count, struct gpu_frame *frames,
                           cudaStream_t stream);

/* After a scan from `first_hit`, fills `hits` with those of the batch, in their ranges, and then
 * with zeros. It may be the batch's own array. */
cudaError_t gpu_parts_deliver(const struct parts *parts, const struct gpu_batch *batch,
                              uint32_t first_hit, weir_hit *hits, size_t capacity,
                              weir_hit_count *count, cudaStream_t stream);

#ifdef __cplusplus
}
#endif
#endif
