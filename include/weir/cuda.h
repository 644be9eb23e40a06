/* Helpers for stages and tasks that launch CUDA kernels. weir.h leaves this header out, since it
 * needs the CUDA toolkit. They are inline because libweir has its own copy of the CUDA runtime, and
 * only the program's copy knows the program's kernels and their launch errors. */
#ifndef WEIR_CUDA_H
#define WEIR_CUDA_H

#include <cuda_runtime.h>

#include <weir/error.h>

/* A launch that cannot be right gives WEIR_ERROR_ARGUMENT, and any other failure WEIR_ERROR_DEVICE.
 */
static inline weir_status weir_cuda_status(cudaError_t failure, weir_error *error)
{
    if (failure == cudaSuccess)
        return WEIR_OK;
    if (failure == cudaErrorInvalidConfiguration || failure == cudaErrorInvalidValue ||
        failure == cudaErrorLaunchOutOfResources)
        return weir_fail(error, WEIR_ERROR_ARGUMENT,
                         "CUDA refused the launch: %s; check its grid, block and shared memory",
                         cudaGetErrorString(failure));
    return weir_fail(error, WEIR_ERROR_DEVICE, "CUDA failed: %s", cudaGetErrorString(failure));
}

/* What to return after launching kernels. */
static inline weir_status weir_cuda_launched(weir_error *error)
{
    return weir_cuda_status(cudaGetLastError(), error);
}

#endif
