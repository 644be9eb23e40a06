/* A stream with buffers for one batch, for the benchmarks that drive kernels themselves. */
#ifndef BENCH_CUDA_LANE_H
#define BENCH_CUDA_LANE_H

#include "bench/cuda_baseline.h"
#include "bench/workload.h"

/* A workload in pinned memory, with its metadata packed. */
struct pinned_workload {
    struct workload packets;
    struct gpu_frame *frames;
    uint8_t *device_data; /* room for all of it, so that offsets hold */
    struct gpu_rabin rabin;
};

struct lane {
    cudaStream_t stream;
    struct gpu_batch batch;
    struct baseline_result *results, *host_results;
};

void require_cuda(cudaError_t failure);
void *device_memory(size_t size);
void *pinned_memory(size_t size);

void pinned_workload_open(struct pinned_workload *workload, void (*make)(struct workload *));
void pinned_workload_close(struct pinned_workload *workload);

/* For batches of `count` packets. */
void lane_open(struct lane *lane, const struct pinned_workload *workload, uint32_t count);
void lane_close(struct lane *lane);

/* These enqueue a copy. `first` is the batch's first packet. */
void lane_upload_frames(struct lane *lane, const struct pinned_workload *workload, uint32_t first);
void lane_upload_data(struct lane *lane, const struct pinned_workload *workload, uint32_t first);
void lane_download_baseline(struct lane *lane);

void lane_add_baseline_answer(const struct lane *lane, struct answer *answer);

#endif
