/* The same sort on the GPU, by CUB. Pointers are to device memory. */
#ifndef KERNELS_SORT_GPU_H
#define KERNELS_SORT_GPU_H

#include <cuda_runtime_api.h>

#include "kernels/sort/sort.h"

#ifdef __cplusplus
extern "C" {
#endif

/* `workspace` has sort_workspace_size() bytes. */
cudaError_t gpu_sort_rows(struct sort_shape shape, struct sort_rows rows, struct sort_rows spare,
                          void *workspace, cudaStream_t stream);

#ifdef __cplusplus
}
#endif
#endif
