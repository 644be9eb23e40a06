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

static cudaError_t plan_and_upload(struct cuda_stream *stream, weir_batch *batch)
{
    cuda_stream_begin(stream, batch, UNIT_KERNEL, NULL, "metadata copy");
    RETURN_IF_CUDA_FAILS(gpu_copy_small(stream->frames.memory, stream->host_frames.memory,
                                        stream->batch.count * sizeof(struct gpu_frame),
                                        stream->stream));
    cuda_stream_begin(stream, batch, UNIT_KERNEL, NULL, "sort");
    RETURN_IF_CUDA_FAILS(gpu_rabin_sort(stream->rabin, &stream->batch, stream->stream));
    return cuda_stream_upload(stream, batch);
}

/* The count comes first, since a download longer than the hits would slow the uploads. */
static cudaError_t scan_and_count(struct cuda_stream *stream, weir_batch *batch)
{
    struct gpu_totals *totals = stream->host_totals.memory;
    cuda_stream_begin(stream, batch, UNIT_KERNEL, "fingerprint", "kernel");
    RETURN_IF_CUDA_FAILS(
        cuda_timing_end(&stream->timing, gpu_rabin_scan(stream->rabin, &stream->batch,
                                                        stream->next_hit, stream->stream)));
    RETURN_IF_CUDA_FAILS(
        gpu_copy_small(totals, stream->totals.memory, sizeof *totals, stream->stream));
    RETURN_IF_CUDA_FAILS(cuda_stream_wait(stream));
    uint64_t left = totals->hits - stream->next_hit;
    batch->has_more = left > batch->hit_capacity;
    batch->hit_count = batch->has_more ? batch->hit_capacity : left;
    batch->payload_bytes = totals->payload_bytes;
    return cudaSuccess;
}

static cudaError_t take_steps(struct cuda_stream *stream, weir_batch *batch)
{
    /* A later part finds its packets and their plan still on the device. */
    if (!batch->resumes)
        RETURN_IF_CUDA_FAILS(plan_and_upload(stream, batch));
    RETURN_IF_CUDA_FAILS(scan_and_count(stream, batch));
    cuda_stream_begin(stream, batch, UNIT_DOWNLOAD, NULL, "result copy");
    RETURN_IF_CUDA_FAILS(cudaMemcpyAsync(batch->hits, stream->hits.memory,
                                         batch->hit_count * sizeof(weir_hit),
                                         cudaMemcpyDeviceToHost, stream->stream));
    return cuda_stream_wait(stream);
}

/* For the benchmark, whose trips take all the steps or the last two. */
static void add_step_seconds(const struct cuda_stream *stream)
{
    const struct trip *trip = &stream->timing.trip;
    for (uint32_t i = 0; stream->step_seconds && i < trip->step_count; i++)
        stream->step_seconds[CUDA_STEPS - trip->step_count + i] +=
            (double)(trip->steps[i].end - trip->steps[i].begin) / 1e9;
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
    if (!batch->resumes)
        RETURN_IF_CUDA_FAILS(describe(stream, batch));
    cuda_timing_start(&stream->timing, batch->track, batch->sequence);
    if (stream->step_seconds)
        cuda_timing_insist(&stream->timing);
    RETURN_IF_CUDA_FAILS(cuda_timing_collect(&stream->timing, take_steps(stream, batch)));
    add_step_seconds(stream);
    stream->next_hit += (uint32_t)batch->hit_count;
    apply_quota(stream, batch);
    return cudaSuccess;
}
