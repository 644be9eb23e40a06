#include "pipeline/device/cuda_failure.h"

/* The runtime's own words for the first two are about versions, even when there is no driver. */
const char *cuda_reason(cudaError_t failure)
{
    int driver_version = 0;
    if (cudaDriverGetVersion(&driver_version) != cudaSuccess || driver_version == 0)
        return "no NVIDIA driver is installed";
    if (failure == cudaErrorInsufficientDriver)
        return "the NVIDIA driver is older than the CUDA toolkit that built weir";
    if (failure == cudaErrorNoDevice)
        return "no GPU was found; check nvidia-smi and CUDA_VISIBLE_DEVICES";
    if (failure == cudaErrorNoKernelImageForDevice)
        return "weir was built with no code for this GPU, and needs compute capability 7.5 or more";
    if (failure == cudaErrorInitializationError)
        return "CUDA could not start; it never can in the child of a fork once the parent has used "
               "it";
    return cudaGetErrorString(failure);
}

weir_status cuda_check(cudaError_t failure, const char *action, weir_error *error)
{
    if (cuda_worked(failure))
        return WEIR_OK;
    return weir_fail(error, WEIR_ERROR_DEVICE, "%s: %s", action, cuda_reason(failure));
}
