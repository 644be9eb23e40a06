/* What a user's stage asks to see on the GPU. What it queues after the last of those copies is
 * timed as its kernel. */
#include "pipeline/device/cuda_stream.h"
#include "pipeline/job.h"

static cudaError_t upload(struct cuda_stream *stream, weir_batch *batch, weir_view *view)
{
    if (!batch->is_uploaded)
        cuda_timing_withdraw(&stream->timing);
    RETURN_IF_CUDA_FAILS(cuda_stream_reserve_data(stream, batch->block));
    view->packets.data = (const uint8_t *)stream->data.memory - cuda_upload_begin(batch->block);
    view->stream = stream->stream;
    return cuda_stream_upload(stream, batch);
}

weir_status cuda_upload(struct device *device, weir_batch *batch, weir_view *view,
                        weir_error *error)
{
    struct cuda_stream *stream = cuda_stream_of(device, batch);
    return cuda_end_trip(stream, upload(stream, batch, view), error);
}

weir_status cuda_reserve_shelf(struct device *device, weir_batch *batch, enum shelf shelf,
                               size_t size, void **host, void **remote, weir_error *error)
{
    struct cuda_stream *stream = cuda_stream_of(device, batch);
    cudaError_t failure = cuda_reserve(&stream->host_shelves[shelf], ON_HOST, size);
    if (failure == cudaSuccess)
        failure = cuda_reserve(&stream->shelves[shelf], ON_DEVICE, size);
    *host = stream->host_shelves[shelf].memory;
    *remote = stream->shelves[shelf].memory;
    return cuda_end_trip(stream, failure, error);
}

static void begin_copy(struct cuda_stream *stream, const weir_batch *batch, enum shelf shelf,
                       enum copy_way way)
{
    static const char *const names[] = {
        [SHELF_COLUMNS] = "metadata copy",
        [SHELF_MARKS] = "mask copy",
        [SHELF_PAYLOADS] = "bounds copy",
        [SHELF_ATTACHMENTS] = "attachment copy",
    };
    if (way == TO_HOST) {
        cuda_stream_begin(stream, batch, UNIT_DOWNLOAD, NULL, "result copy");
        return;
    }
    cuda_timing_withdraw(&stream->timing);
    cuda_stream_begin(stream, batch, UNIT_UPLOAD, NULL, names[MIN(shelf, SHELF_ATTACHMENTS)]);
}

weir_status cuda_copy_shelf(struct device *device, weir_batch *batch, enum shelf shelf, size_t size,
                            enum copy_way way, weir_error *error)
{
    struct cuda_stream *stream = cuda_stream_of(device, batch);
    void *host = stream->host_shelves[shelf].memory;
    void *remote = stream->shelves[shelf].memory;
    begin_copy(stream, batch, shelf, way);
    const cudaError_t failure =
        way == TO_HOST
            ? cudaMemcpyAsync(host, remote, size, cudaMemcpyDeviceToHost, stream->stream)
            : cudaMemcpyAsync(remote, host, size, cudaMemcpyHostToDevice, stream->stream);
    if (failure == cudaSuccess && way == TO_DEVICE) {
        cuda_stream_begin(stream, batch, UNIT_KERNEL, batch->job->stages[batch->stage].name,
                          "kernel");
        cuda_timing_allow_waits(&stream->timing);
    }
    return cuda_end_trip(stream, failure, error);
}

weir_status cuda_wait(struct device *device, weir_batch *batch, weir_error *error)
{
    struct cuda_stream *stream = cuda_stream_of(device, batch);
    /* A stage that shares our copy of the runtime may have left a refused launch unreported. */
    cudaError_t failure = cudaGetLastError();
    if (failure == cudaSuccess)
        failure = cuda_stream_wait(stream);
    return cuda_end_trip(stream, cuda_timing_collect(&stream->timing, failure), error);
}
