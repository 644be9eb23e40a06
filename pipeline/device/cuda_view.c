/* What a user's stage asks to see on the GPU. */
#include "pipeline/device/cuda_stream.h"

static cudaError_t upload(struct cuda_stream *stream, weir_batch *batch, weir_view *view)
{
    RETURN_IF_CUDA_FAILS(cuda_stream_reserve_data(stream, batch->block));
    view->packets.data = (const uint8_t *)stream->data.memory - cuda_upload_begin(batch->block);
    view->stream = stream->stream;
    return cuda_stream_upload(stream, batch);
}

weir_status cuda_upload(struct device *device, weir_batch *batch, weir_view *view,
                        weir_error *error)
{
    struct cuda_stream *stream;
    const cudaError_t failure = cuda_enter(device, batch, &stream);
    return cuda_end_trip(stream, failure ? failure : upload(stream, batch, view), error);
}

weir_status cuda_reserve_shelf(struct device *device, weir_batch *batch, enum shelf shelf,
                               size_t size, void **host, void **remote, weir_error *error)
{
    struct cuda_stream *stream;
    cudaError_t failure = cuda_enter(device, batch, &stream);
    if (failure == cudaSuccess)
        failure = cuda_reserve(&stream->host_shelves[shelf], ON_HOST, size);
    if (failure == cudaSuccess)
        failure = cuda_reserve(&stream->shelves[shelf], ON_DEVICE, size);
    *host = stream->host_shelves[shelf].memory;
    *remote = stream->shelves[shelf].memory;
    return cuda_end_trip(stream, failure, error);
}

weir_status cuda_copy_shelf(struct device *device, weir_batch *batch, enum shelf shelf, size_t size,
                            enum copy_way way, weir_error *error)
{
    struct cuda_stream *stream;
    cudaError_t failure = cuda_enter(device, batch, &stream);
    void *host = stream->host_shelves[shelf].memory;
    void *remote = stream->shelves[shelf].memory;
    if (failure == cudaSuccess && way == TO_HOST)
        failure = cudaMemcpyAsync(host, remote, size, cudaMemcpyDeviceToHost, stream->stream);
    else if (failure == cudaSuccess)
        failure = cudaMemcpyAsync(remote, host, size, cudaMemcpyHostToDevice, stream->stream);
    return cuda_end_trip(stream, failure, error);
}

weir_status cuda_wait(struct device *device, weir_batch *batch, weir_error *error)
{
    struct cuda_stream *stream;
    const cudaError_t failure = cuda_enter(device, batch, &stream);
    return cuda_end_trip(stream, failure ? failure : cuda_stream_wait(stream), error);
}
