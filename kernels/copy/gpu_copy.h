/* Small copies between pinned host memory and the device. */
#ifndef KERNELS_COPY_GPU_COPY_H
#define KERNELS_COPY_GPU_COPY_H

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Copies with a kernel. A copy engine leaves the link idle for some microseconds at each job, which
 * would cost the payloads 3 to 7% of it. Host memory is from cudaMallocHost, and `size` is a
 * multiple of 8. */
cudaError_t gpu_copy_small(void *to, const void *from, size_t size, cudaStream_t stream);

#ifdef __cplusplus
}
#endif
#endif
