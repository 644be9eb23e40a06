#include "tests/tasks/kernels.h"

#include <weir/cuda.h>

#include "tests/tasks/stir.h"

static __global__ void stir_alone(struct recipe recipe, uint8_t *a, uint8_t *b, uint8_t *c,
                                  uint64_t *digest, uint64_t *scratch)
{
    uint8_t *const buffers[] = {a, b, c};
    stir(&recipe, buffers, digest, scratch);
}

weir_status stir_on_gpu(const weir_call *call, weir_error *error)
{
    const weir_kernel kernel = weir_cuda_kernel("stir", stir_alone);
    weir_call own = *call;
    own.context = kernel.context;
    if (kernel.cuda(&own, error))
        return error->status;
    const bool fails = ((const struct recipe *)call->arguments[0])->fails;
    return fails ? weir_fail(error, WEIR_ERROR_FORMAT, "as planned") : WEIR_OK;
}

static __global__ void increment(const uint8_t *from, uint8_t *to, uint64_t size)
{
    const uint64_t threads = (uint64_t)gridDim.x * blockDim.x;
    for (uint64_t i = (uint64_t)blockIdx.x * blockDim.x + threadIdx.x; i < size; i += threads)
        to[i] = from[i] + 1;
}

weir_kernel increment_kernel(void)
{
    return weir_cuda_kernel("increment", increment);
}

static __global__ void trap()
{
    __trap();
}

weir_kernel trap_kernel(void)
{
    return weir_cuda_kernel("trap", trap);
}

bool pin_range(void *memory, size_t size)
{
    return cudaHostRegister(memory, size, cudaHostRegisterDefault) == cudaSuccess;
}

void unpin_range(void *memory)
{
    cudaHostUnregister(memory);
}
