#include <weir/cuda.h>

#include "bench/cuda_hybrid.h"

enum { WARP = 32, BLOCK = 256, TEXT_SIZE = sizeof SEARCHED_TEXT - 1 };

/* A warp to each packet. */
static __global__ void search(weir_view view, const weir_span *payloads)
{
    const uint32_t i = blockIdx.x * (BLOCK / WARP) + threadIdx.x / WARP;
    if (i >= view.packets.count || !view.keep[i])
        return;
    const uint8_t *frame = view.packets.data + view.packets.offset[i];
    const weir_span span = payloads[i];
    for (uint32_t at = span.begin + threadIdx.x % WARP; at + TEXT_SIZE <= span.end; at += WARP) {
        uint32_t same = 0;
        while (same < TEXT_SIZE && frame[at + same] == (uint8_t)SEARCHED_TEXT[same])
            same++;
        if (same == TEXT_SIZE)
            atomicAdd((uint32_t *)view.results + i, 1);
    }
}

weir_status search_on_gpu(void *context, weir_batch *batch, weir_error *error)
{
    (void)context;
    weir_view view;
    const weir_span *payloads;
    if (weir_batch_view(batch, &view, error) || weir_batch_payloads(batch, &payloads, error))
        return error->status;
    const uint32_t blocks = (view.packets.count - 1) / (BLOCK / WARP) + 1;
    search<<<blocks, BLOCK, 0, view.stream>>>(view, payloads);
    return weir_cuda_launched(error);
}
