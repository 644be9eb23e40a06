/* A batch's five steps to its hits: metadata copy, sort, payload copy, kernel and result copy. */
#include "kernels/copy/gpu_copy.h"
#include "pipeline/device/cuda_stream.h"

/* Packs the metadata, and makes room on the device. */
static cudaError_t describe(struct cuda_stream *stream, const weir_batch *batch)
{
    const weir_packets uploaded = cuda_uploaded_view(batch->block);
    const weir_packets *packets = &uploaded;
    const uint32_t begin = cuda_upload_begin(batch->block);
    RETURN_IF_CUDA_FAILS(cuda_stream_reserve_frames(stream, packets->count));
    uint64_t frame_bytes = gpu_frames_pack(stream->host_frames.memory, packets, begin);

    RETURN_IF_CUDA_FAILS(cuda_stream_reserve_data(stream, batch->block));
    RETURN_IF_CUDA_FAILS(
        cuda_reserve(&stream->hits, ON_DEVICE, batch->hit_capacity * sizeof(weir_hit)));
    RETURN_IF_CUDA_FAILS(cuda_reserve(&stream->workspace, ON_DEVICE,
                                      gpu_rabin_workspace_size(packets->count, frame_bytes)));
    stream->batch = (struct gpu_batch){
        .data = stream->data.memory,
        .frames = stream->frames.memory,
        .count = packets->count,
        .frame_bytes = frame_bytes,
        .workspace = stream->workspace.memory,
        .totals = stream->totals.memory,
        .hits = stream->hits.memory,
        .hit_capacity = batch->hit_capacity,
    };
    stream->next_hit = 0;
    stream->quota = (struct rabin_quota){0};
    return cudaSuccess;
}

static cudaError_t enqueue(struct cuda_stream *stream, weir_batch *batch, enum cuda_step step)
{
    const struct block *block = batch->block;
    switch (step) {
    case STEP_METADATA_COPY:
        return gpu_copy_small(stream->frames.memory, stream->host_frames.memory,
                              block->packets.count * sizeof(struct gpu_frame), stream->stream);
    case STEP_SORT:
        return gpu_rabin_sort(stream->rabin, &stream->batch, stream->stream);
    case STEP_PAYLOAD_COPY:
        return cuda_stream_upload(stream, batch);
    case STEP_KERNEL:
        return gpu_rabin_scan(stream->rabin, &stream->batch, stream->next_hit, stream->stream);
    default:
        return cudaMemcpyAsync(batch->hits, stream->hits.memory,
                               batch->hit_count * sizeof(weir_hit), cudaMemcpyDeviceToHost,
                               stream->stream);
    }
}

static cudaError_t enqueue_timed(struct cuda_stream *stream, weir_batch *batch, enum cuda_step step)
{
    if (!stream->step_seconds)
        return enqueue(stream, batch, step);
    RETURN_IF_CUDA_FAILS(cudaEventRecord(stream->step_events[step][0], stream->stream));
    RETURN_IF_CUDA_FAILS(enqueue(stream, batch, step));
    return cudaEventRecord(stream->step_events[step][1], stream->stream);
}

static cudaError_t add_step_times(struct cuda_stream *stream, enum cuda_step first)
{
    for (enum cuda_step step = first; stream->step_seconds && step < CUDA_STEPS; step++) {
        float milliseconds = 0;
        RETURN_IF_CUDA_FAILS(cudaEventElapsedTime(&milliseconds, stream->step_events[step][0],
                                                  stream->step_events[step][1]));
        stream->step_seconds[step] += milliseconds / 1e3;
    }
    return cudaSuccess;
}

/* The GPU limits each piece of a packet. This limits the packet. */
static void apply_quota(struct cuda_stream *stream, weir_batch *batch)
{
    const uint32_t max_per_packet = stream->rabin->settings.max_per_packet;
    if (max_per_packet == 0)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < batch->hit_count; i++) {
        if (rabin_quota_is_spent(&stream->quota, batch->hits[i].packet, max_per_packet))
            continue;
        rabin_quota_take(&stream->quota, batch->hits[i].packet);
        batch->hits[kept++] = batch->hits[i];
    }
    batch->hit_count = kept;
}

cudaError_t cuda_stream_fingerprint(struct cuda_stream *stream, weir_batch *batch)
{
    /* A later part finds its packets and their plan still on the device. */
    const enum cuda_step first = batch->resumes ? STEP_KERNEL : STEP_METADATA_COPY;
    if (!batch->resumes)
        RETURN_IF_CUDA_FAILS(describe(stream, batch));
    for (enum cuda_step step = first; step <= STEP_KERNEL; step++)
        RETURN_IF_CUDA_FAILS(enqueue_timed(stream, batch, step));

    /* The count comes first, since a download longer than the hits would slow the uploads. */
    struct gpu_totals *totals = stream->host_totals.memory;
    RETURN_IF_CUDA_FAILS(
        gpu_copy_small(totals, stream->totals.memory, sizeof *totals, stream->stream));
    RETURN_IF_CUDA_FAILS(cuda_stream_wait(stream));
    uint64_t left = totals->hits - stream->next_hit;
    batch->has_more = left > batch->hit_capacity;
    batch->hit_count = batch->has_more ? batch->hit_capacity : left;
    batch->payload_bytes = totals->payload_bytes;

    RETURN_IF_CUDA_FAILS(enqueue_timed(stream, batch, STEP_RESULT_COPY));
    RETURN_IF_CUDA_FAILS(cuda_stream_wait(stream));
    stream->next_hit += (uint32_t)batch->hit_count;
    apply_quota(stream, batch);
    return add_step_times(stream, first);
}
