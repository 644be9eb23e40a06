/* A batch's trip through a stream for deduplication: payload copy, then one kernel, which reads the
 * metadata from host memory and writes the sightings there. */
#include "kernels/dedup/gpu.h"
#include "pipeline/dedup/dedup.h"
#include "pipeline/device/cuda_stream.h"

enum { AHEAD = 24 };

static void remember(const struct history *history, const weir_packets *packets,
                     const struct sighting *sightings)
{
    for (uint32_t i = 0; i < packets->count;) {
        const uint64_t position = packets->first_number - 1 + i;
        struct sighting *remembered = history_at(history, position);
        const uint32_t end = i + history_run(history, position, packets->count - i);
        for (; i < end; i++, remembered++) {
            if (i + AHEAD < end) {
                __builtin_prefetch(&sightings[i + AHEAD]);
                __builtin_prefetch(remembered + AHEAD, 1);
            }
            *remembered = sightings[i];
            remembered->time = packets->time[i];
        }
    }
}

/* Each run draws a new one, so a word of it tells them apart. */
static cudaError_t load_secret(struct cuda_stream *stream, const struct secret *secret)
{
    if (stream->secret.memory && stream->secret_mark == secret->head[0])
        return cudaSuccess;
    RETURN_IF_CUDA_FAILS(cuda_reserve(&stream->secret, ON_DEVICE, sizeof *secret));
    stream->secret_mark = secret->head[0];
    return cudaMemcpyAsync(stream->secret.memory, secret, sizeof *secret, cudaMemcpyHostToDevice,
                           stream->stream);
}

cudaError_t cuda_stream_sight(struct cuda_stream *stream, weir_batch *batch,
                              const weir_dedup *dedup)
{
    const struct block *block = batch->block;
    const weir_packets uploaded = cuda_uploaded_view(block);
    const weir_packets *packets = &uploaded;
    RETURN_IF_CUDA_FAILS(cuda_stream_reserve_data(stream, block));
    RETURN_IF_CUDA_FAILS(
        cuda_reserve(&stream->host_frames, ON_HOST, packets->count * sizeof(struct gpu_packet)));
    RETURN_IF_CUDA_FAILS(
        cuda_reserve(&stream->host_sightings, ON_HOST, packets->count * sizeof(struct sighting)));
    RETURN_IF_CUDA_FAILS(load_secret(stream, &dedup->secret));
    RETURN_IF_CUDA_FAILS(cuda_stream_upload(stream, batch));
    gpu_packets_pack(stream->host_frames.memory, packets, cuda_upload_begin(block));

    const struct gpu_sight job = {
        .data = stream->data.memory,
        .packets = stream->host_frames.memory,
        .count = packets->count,
        .rule = dedup->rule.key,
        .secret = stream->secret.memory,
        .sightings = stream->host_sightings.memory,
    };
    cuda_stream_begin(stream, batch, UNIT_KERNEL, "dedup", "kernel");
    const cudaError_t failure = gpu_sight(&job, stream->stream);
    RETURN_IF_CUDA_FAILS(
        cuda_timing_collect(&stream->timing, failure ? failure : cuda_stream_wait(stream)));
    remember(&dedup->history, packets, job.sightings);
    return cudaSuccess;
}
