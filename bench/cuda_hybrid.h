/* The GPU's part in the benchmark of the hybrid back end. */
#ifndef BENCH_CUDA_HYBRID_H
#define BENCH_CUDA_HYBRID_H

#include <weir/extension.h>

#define SEARCHED_TEXT "GET"

#ifdef __cplusplus
extern "C" {
#endif

/* Attaches a uint32_t: how often the text is in the payload. */
weir_step search_on_gpu;

/* A thread keeps the link full of the pinned memory, until the second call gives its GB/s. */
void start_uploading(const uint8_t *memory, size_t size);
double stop_uploading(void);

#ifdef __cplusplus
}
#endif
#endif
