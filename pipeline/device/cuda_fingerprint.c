/* A batch's five steps to its hits: metadata copy, sort, payload copy, kernel and result copy. */
#include "kernels/copy/gpu_copy.h"
#include "kernels/rabin/parts.h"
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
    const bool only_counts = batch->may_only_count && stream->rabin->settings.max_per_packet == 0;
    stream->batch = (struct gpu_batch){
        .data = stream->data.memory,
        .frames = stream->frames.memory,
        .count = packets->count,
        .frame_bytes = frame_bytes,
        .workspace = stream->workspace.memory,
        .totals = stream->totals.memory,
        .hits = stream->hits.memory,
        .hit_capacity = only_counts ? 0 : batch->hit_capacity,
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

static cudaError_t take_steps(struct cuda_stream *stream, weir_batch *batch)
{
    /* A later part finds its packets and their plan still on the device. */
    if (!batch->resumes)
        RETURN_IF_CUDA_FAILS(plan_and_upload(stream, batch));
    cuda_stream_begin(stream, batch, UNIT_KERNEL, "fingerprint", "kernel");
    RETURN_IF_CUDA_FAILS(
        gpu_rabin_scan(stream->rabin, &stream->batch, stream->next_hit, stream->stream));
    cuda_stream_begin(stream, batch, UNIT_DOWNLOAD, NULL, "result copy");
    RETURN_IF_CUDA_FAILS(gpu_rabin_send(&stream->batch, stream->next_hit, batch->hits,
                                        stream->host_totals.memory, stream->stream));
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

static void take_totals(struct cuda_stream *stream, weir_batch *batch)
{
    const struct gpu_totals *totals = stream->host_totals.memory;
    batch->payload_bytes = totals->payload_bytes;
    if (stream->batch.hit_capacity == 0) {
        batch->counted = (struct hit_sum){totals->hits, totals->fingerprints_xor};
        batch->has_more = false;
        batch->hit_count = 0;
        return;
    }
    const uint64_t left = totals->hits - stream->next_hit;
    const uint32_t sent = (uint32_t)MIN(left, batch->hit_capacity);
    stream->next_hit += sent;
    batch->has_more = left > sent;
    /* The GPU limits each piece of a packet. This limits the packet. */
    batch->hit_count = rabin_quota_apply(&stream->quota, batch->hits, sent,
                                         stream->rabin->settings.max_per_packet);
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
    take_totals(stream, batch);
    return cudaSuccess;
}
