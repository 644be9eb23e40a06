/* One CUDA stream, with the buffers for the batch that it has in flight. */
#ifndef PIPELINE_DEVICE_CUDA_STREAM_H
#define PIPELINE_DEVICE_CUDA_STREAM_H

#include "kernels/rabin/gpu.h"
#include "pipeline/device/cuda.h"

struct cuda_buffer {
    void *memory;
    size_t size;
};

/* Start from {0}, with `rabin` and optionally `step_seconds` set. */
struct cuda_stream {
    const struct gpu_rabin *rabin;
    double *step_seconds;

    cudaStream_t stream;
    cudaEvent_t done;
    cudaEvent_t step_events[CUDA_STEPS][2];
    struct cuda_buffer host_frames, host_totals;
    struct cuda_buffer frames, data, workspace, totals, hits;

    struct gpu_batch batch;
    uint32_t next_hit;
    struct rabin_quota quota;
};

cudaError_t cuda_stream_open(struct cuda_stream *stream, size_t batch_size);
/* Also for a stream that is partly open. */
void cuda_stream_close(struct cuda_stream *stream);

/* As `run` in struct device_ops. */
cudaError_t cuda_stream_run(struct cuda_stream *stream, struct batch *batch);

#endif
