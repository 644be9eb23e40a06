/* What becomes of a CUDA call's failure. */
#ifndef PIPELINE_DEVICE_CUDA_FAILURE_H
#define PIPELINE_DEVICE_CUDA_FAILURE_H

#include <stdbool.h>

#include <cuda_runtime_api.h>

#include <weir/error.h>

/* Gives whether a call worked. The runtime keeps a failure for cudaGetLastError, where the thread's
 * next launch, or the program, would take it for its own. */
static inline bool cuda_worked(cudaError_t outcome)
{
    if (outcome != cudaSuccess)
        cudaGetLastError();
    return outcome == cudaSuccess;
}

const char *cuda_reason(cudaError_t failure);

/* As cuda_worked, and turns a failure into a message that begins with `action`. */
weir_status cuda_check(cudaError_t failure, const char *action, weir_error *error);

#endif
