/* One CUDA stream, with the buffers for the batch that it has in flight. */
#ifndef PIPELINE_DEVICE_CUDA_STREAM_H
#define PIPELINE_DEVICE_CUDA_STREAM_H

#include "kernels/dedup/digest.h"
#include "kernels/rabin/gpu.h"
#include "pipeline/device/cuda.h"
#include "pipeline/device/cuda_timing.h"
#include "pipeline/device/gpu_choice.h"

enum place { ON_DEVICE, ON_HOST };

struct cuda_buffer {
    void *memory;
    size_t size;
};

/* A buffer that grows loses its contents. */
cudaError_t cuda_reserve(struct cuda_buffer *buffer, enum place place, size_t size);
void cuda_release(struct cuda_buffer *buffer, enum place place);

/* Start from {0}, with `rabin` and optionally `step_seconds` set. */
struct cuda_stream {
    const struct gpu_rabin *rabin;
    double *step_seconds;

    cudaStream_t stream;
    cudaEvent_t done;
    struct cuda_timing timing;
    struct cuda_buffer host_frames, host_totals, host_sightings, host_matches;
    struct cuda_buffer frames, data, workspace, totals, hits;
    struct cuda_buffer secret;
    uint64_t secret_mark;
    struct cuda_buffer host_shelves[SHELVES], shelves[SHELVES];

    struct gpu_batch batch;
    uint32_t next_hit;
    struct rabin_quota quota;
};

/* With room for that much data, and no other buffer. */
cudaError_t cuda_stream_start(struct cuda_stream *stream, size_t data_size);
/* The same, with the buffers for a batch of packets. */
cudaError_t cuda_stream_open(struct cuda_stream *stream, size_t batch_size);
/* Also for a stream that is partly open. */
void cuda_stream_close(struct cuda_stream *stream);

/* A block's data goes to stream->data, from this offset on. */
uint32_t cuda_upload_begin(const struct block *block);
/* With the offsets that hold there, before that one is taken off. */
weir_packets cuda_uploaded_view(const struct block *block);
cudaError_t cuda_stream_reserve_data(struct cuda_stream *stream, const struct block *block);
cudaError_t cuda_stream_reserve_frames(struct cuda_stream *stream, size_t count);
/* Does nothing for a batch that is uploaded. */
cudaError_t cuda_stream_upload(struct cuda_stream *stream, weir_batch *batch);

/* Begins a step of the batch's trip, as cuda_timing_begin does. */
void cuda_stream_begin(struct cuda_stream *stream, const weir_batch *batch, enum gpu_unit unit,
                       const char *name, const char *action);

/* Ends the step that is open, and sleeps until all that is queued has ended. */
cudaError_t cuda_stream_wait(struct cuda_stream *stream);

/* For a call on a thread that is not one of the GPU's own. Pass the result to gpu_restore_context.
 * A failure shows in the next call. */
struct gpu_context *enter_gpu(int ordinal);

/* As cuda_check, for the outcome of a batch's trip. */
weir_status cuda_end_trip(struct cuda_stream *stream, cudaError_t failure, weir_error *error);

struct cuda_stream *cuda_stream_of(struct device *device, const weir_batch *batch);

/* As in struct device_ops. */
cudaError_t cuda_stream_fingerprint(struct cuda_stream *stream, weir_batch *batch);
cudaError_t cuda_stream_sight(struct cuda_stream *stream, weir_batch *batch,
                              const weir_dedup *dedup);
weir_status cuda_upload(struct device *device, weir_batch *batch, weir_view *view,
                        weir_error *error);
weir_status cuda_reserve_shelf(struct device *device, weir_batch *batch, enum shelf shelf,
                               size_t size, void **host, void **remote, weir_error *error);
weir_status cuda_copy_shelf(struct device *device, weir_batch *batch, enum shelf shelf, size_t size,
                            enum copy_way way, weir_error *error);
weir_status cuda_wait(struct device *device, weir_batch *batch, weir_error *error);
weir_status cuda_matcher_open(struct matcher **matcher, const struct match_plan *plan, int ordinal,
                              uint32_t streams, weir_error *error);

#endif
