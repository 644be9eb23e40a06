#include <weir/cuda.h>

#include "tests/extension/marking.h"

enum { BLOCK = 128 };

static __global__ void mark(const __grid_constant__ struct marking marking, bool traps)
{
    const uint32_t i = blockIdx.x * BLOCK + threadIdx.x;
    if (i >= marking.view.packets.count)
        return;
    mark_packet(&marking, i);
    if (traps) {
        marking.view.keep[i] = 0;
        __trap();
    }
}

weir_status launch_marking(const struct marking *marking, bool traps, weir_error *error)
{
    const uint32_t blocks = (marking->view.packets.count + BLOCK - 1) / BLOCK;
    mark<<<blocks, BLOCK, 0, marking->view.stream>>>(*marking, traps);
    return weir_cuda_launched(error);
}

weir_status run_out_of_gpu_memory(weir_error *error)
{
    void *memory = NULL;
    cudaMalloc(&memory, (size_t)1 << 44);
    return weir_cuda_launched(error);
}
