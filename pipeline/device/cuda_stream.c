#include "pipeline/device/cuda_stream.h"

enum {
    COPY_ALIGNMENT = 256,
    MIN_RECORD = 16,
    MAX_ADVANCE = 16 << 20, /* allocated before a batch shows that it is needed */
};

void cuda_release(struct cuda_buffer *buffer, enum place place)
{
    if (buffer->memory && place == ON_HOST)
        cudaFreeHost(buffer->memory);
    else if (buffer->memory)
        cudaFree(buffer->memory);
    *buffer = (struct cuda_buffer){0};
}

/* Freeing stalls every stream, so a buffer gets room to spare and never shrinks. */
cudaError_t cuda_reserve(struct cuda_buffer *buffer, enum place place, size_t size)
{
    if (size <= buffer->size)
        return cudaSuccess;
    cuda_release(buffer, place);
    size += size / 4;
    RETURN_IF_CUDA_FAILS(place == ON_HOST ? cudaMallocHost(&buffer->memory, size)
                                          : cudaMalloc(&buffer->memory, size));
    buffer->size = size;
    return cudaSuccess;
}

cudaError_t cuda_stream_reserve_frames(struct cuda_stream *stream, size_t count)
{
    RETURN_IF_CUDA_FAILS(
        cuda_reserve(&stream->host_frames, ON_HOST, count * sizeof(struct gpu_frame)));
    return cuda_reserve(&stream->frames, ON_DEVICE, count * sizeof(struct gpu_frame));
}

static cudaError_t reserve_data(struct cuda_stream *stream, size_t size)
{
    size_t size_before = stream->data.size;
    RETURN_IF_CUDA_FAILS(cuda_reserve(&stream->data, ON_DEVICE, size + RABIN_PADDING));
    /* Kernels load past the last packet and ignore what they get, but checkers cannot know that. */
    if (stream->data.size == size_before)
        return cudaSuccess;
    return cudaMemsetAsync(stream->data.memory, 0, stream->data.size, stream->stream);
}

cudaError_t cuda_stream_start(struct cuda_stream *stream, size_t data_size)
{
    RETURN_IF_CUDA_FAILS(cudaStreamCreateWithFlags(&stream->stream, cudaStreamNonBlocking));
    /* Sleeping until the event, instead of spinning, leaves the cores to the ingest threads. */
    RETURN_IF_CUDA_FAILS(
        cudaEventCreateWithFlags(&stream->done, cudaEventBlockingSync | cudaEventDisableTiming));
    return reserve_data(stream, data_size);
}

cudaError_t cuda_stream_open(struct cuda_stream *stream, size_t batch_size)
{
    batch_size = MIN(batch_size, MAX_ADVANCE);
    RETURN_IF_CUDA_FAILS(cuda_stream_start(stream, batch_size));
    /* Room for the most packets that a capture can put in a batch, cut ones included. */
    uint32_t count = (uint32_t)(batch_size / MIN_RECORD + 2);
    RETURN_IF_CUDA_FAILS(cuda_reserve(&stream->host_totals, ON_HOST, sizeof(struct gpu_totals)));
    RETURN_IF_CUDA_FAILS(cuda_reserve(&stream->totals, ON_DEVICE, sizeof(struct gpu_totals)));
    RETURN_IF_CUDA_FAILS(cuda_stream_reserve_frames(stream, count));
    return cuda_reserve(&stream->workspace, ON_DEVICE, gpu_rabin_workspace_size(count, batch_size));
}

void cuda_stream_close(struct cuda_stream *stream)
{
    cuda_release(&stream->host_frames, ON_HOST);
    cuda_release(&stream->host_totals, ON_HOST);
    cuda_release(&stream->host_sightings, ON_HOST);
    cuda_release(&stream->host_matches, ON_HOST);
    cuda_release(&stream->frames, ON_DEVICE);
    cuda_release(&stream->data, ON_DEVICE);
    cuda_release(&stream->workspace, ON_DEVICE);
    cuda_release(&stream->totals, ON_DEVICE);
    cuda_release(&stream->hits, ON_DEVICE);
    cuda_release(&stream->secret, ON_DEVICE);
    for (size_t i = 0; i < SHELVES; i++) {
        cuda_release(&stream->host_shelves[i], ON_HOST);
        cuda_release(&stream->shelves[i], ON_DEVICE);
    }
    cuda_timing_close(&stream->timing);
    if (stream->done)
        cudaEventDestroy(stream->done);
    if (stream->stream)
        cudaStreamDestroy(stream->stream);
}

uint32_t cuda_upload_begin(const struct block *block)
{
    return block->data_begin / COPY_ALIGNMENT * COPY_ALIGNMENT;
}

cudaError_t cuda_stream_reserve_data(struct cuda_stream *stream, const struct block *block)
{
    return reserve_data(stream, block->data_end - cuda_upload_begin(block));
}

void cuda_stream_begin(struct cuda_stream *stream, const weir_batch *batch, enum gpu_unit unit,
                       const char *name, const char *action)
{
    cuda_timing_start(&stream->timing, batch->track, batch->sequence);
    cuda_timing_begin(&stream->timing, stream->stream, unit, name, action);
}

static cudaError_t copy_extents(struct cuda_stream *stream, const struct block *block)
{
    const struct data_range whole = {cuda_upload_begin(block), block->data_end};
    const struct data_range *extents = block->extents ? block->extents : &whole;
    uint8_t *to = stream->data.memory;
    for (uint32_t i = 0; i < (block->extents ? block->extent_count : 1); i++) {
        const size_t size = extents[i].end - extents[i].begin;
        RETURN_IF_CUDA_FAILS(cudaMemcpyAsync(to, block->packets.data + extents[i].begin, size,
                                             cudaMemcpyHostToDevice, stream->stream));
        to += size;
    }
    return cudaSuccess;
}

cudaError_t cuda_stream_upload(struct cuda_stream *stream, weir_batch *batch)
{
    if (batch->is_uploaded)
        return cudaSuccess;
    batch->is_uploaded = true;
    cuda_stream_begin(stream, batch, UNIT_UPLOAD, NULL, "payload copy");
    return cuda_timing_end(&stream->timing, copy_extents(stream, batch->block));
}

weir_packets cuda_uploaded_view(const struct block *block)
{
    weir_packets packets = block->packets;
    packets.offset = block_uploaded_offsets(block);
    return packets;
}

cudaError_t cuda_stream_wait(struct cuda_stream *stream)
{
    cuda_timing_end(&stream->timing, cudaSuccess);
    RETURN_IF_CUDA_FAILS(cudaEventRecord(stream->done, stream->stream));
    return cudaEventSynchronize(stream->done);
}
