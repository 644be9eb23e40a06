/* Helpers for stages and tasks that launch CUDA kernels. weir.h leaves this header out, since it
 * needs the CUDA toolkit. They are inline because libweir has its own copy of the CUDA runtime, and
 * only the program's copy knows the program's kernels and their launch errors. */
#ifndef WEIR_CUDA_H
#define WEIR_CUDA_H

#include <cuda_runtime.h>

#include <weir/tasks.h>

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

/* A block gets more than 48 KiB, with its static memory, only if its kernel has asked. It asks for
 * all that there is, since other threads may be launching it with other sizes. */
static inline void weir_cuda_allow_shared_memory(const void *function, size_t size)
{
    struct cudaFuncAttributes attributes;
    int gpu;
    int most;
    if (cudaFuncGetAttributes(&attributes, function) == cudaSuccess &&
        size > (size_t)attributes.maxDynamicSharedSizeBytes && cudaGetDevice(&gpu) == cudaSuccess &&
        cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, gpu) == cudaSuccess)
        cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             most - (int)attributes.sharedSizeBytes);
}

/* Launches the __global__ function that is the call's context. */
static inline weir_status weir_cuda_launch(const weir_call *call, weir_error *error)
{
    const weir_dimensions *given[2] = {&call->launch.grid, &call->launch.block};
    dim3 sizes[2];
    for (int i = 0; i < 2; i++) {
        sizes[i].x = given[i]->x ? given[i]->x : 1;
        sizes[i].y = given[i]->y ? given[i]->y : 1;
        sizes[i].z = given[i]->z ? given[i]->z : 1;
    }
    if (call->launch.shared_memory > 0)
        weir_cuda_allow_shared_memory(call->context, call->launch.shared_memory);
    const cudaError_t failure = cudaLaunchKernel(call->context, sizes[0], sizes[1], call->arguments,
                                                 call->launch.shared_memory, call->stream);
    cudaGetLastError(); /* or the thread's next launch would report it again */
    return weir_cuda_status(failure, error);
}

#ifdef __cplusplus
#include <type_traits>

/* The same, if the arguments suit those parameters. */
template <typename... Parameters>
weir_status weir_cuda_check_and_launch(const weir_call *call, weir_error *error)
{
    const size_t sizes[] = {sizeof(Parameters)..., 0};
    const bool are_pointers[] = {std::is_pointer<Parameters>::value..., false};
    if (call->argument_count != sizeof...(Parameters))
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "the kernel takes %zu arguments, not %zu",
                         sizeof...(Parameters), call->argument_count);
    for (size_t i = 0; i < call->argument_count; i++) {
        if (call->accesses[i] == WEIR_SCALAR && call->sizes[i] != sizes[i])
            return weir_fail(error, WEIR_ERROR_ARGUMENT,
                             "argument %zu has %zu bytes, and the kernel takes %zu", i,
                             call->sizes[i], sizes[i]);
        if (call->accesses[i] != WEIR_SCALAR && !are_pointers[i])
            return weir_fail(error, WEIR_ERROR_ARGUMENT,
                             "argument %zu is a buffer, and the kernel takes no pointer there", i);
    }
    return weir_cuda_launch(call, error);
}

/* A task's kernel, from a __global__ function and perhaps a version for the CPU. */
template <typename... Parameters>
weir_kernel weir_cuda_kernel(const char *name, void (*function)(Parameters...),
                             weir_status (*cpu)(const weir_call *, weir_error *) = nullptr)
{
    return {name, cpu, weir_cuda_check_and_launch<Parameters...>,
            reinterpret_cast<const void *>(function)};
}
#endif

#endif
