#include "bench/cuda_lane.h"

void require_cuda(cudaError_t failure)
{
    if (failure != cudaSuccess)
        die("CUDA: %s", cudaGetErrorString(failure));
}

void *device_memory(size_t size)
{
    void *memory = NULL;
    require_cuda(cudaMalloc(&memory, size));
    return memory;
}

void *pinned_memory(size_t size)
{
    void *memory = NULL;
    require_cuda(cudaMallocHost(&memory, size));
    return memory;
}

void pinned_workload_open(struct pinned_workload *workload, void (*make)(struct workload *))
{
    struct workload *packets = &workload->packets;
    make(packets);
    require_cuda(cudaHostRegister(packets->data, packets->end, cudaHostRegisterDefault));
    workload->frames = pinned_memory(WORKLOAD_PACKETS * sizeof(struct gpu_frame));
    struct block all = workload_block(packets, 0, WORKLOAD_PACKETS);
    gpu_frames_pack(workload->frames, &all.packets, 0);
    workload->device_data = device_memory(packets->end + RABIN_PADDING);
    require_cuda(gpu_rabin_init(&workload->rabin, &packets->rabin,
                                device_memory(sizeof(struct rabin_tables)), 0));
}

void pinned_workload_close(struct pinned_workload *workload)
{
    cudaFree((void *)workload->rabin.tables);
    cudaFree(workload->device_data);
    cudaFreeHost(workload->frames);
    cudaHostUnregister(workload->packets.data);
    workload_free(&workload->packets);
}

void lane_open(struct lane *lane, const struct pinned_workload *workload, uint32_t count)
{
    require_cuda(cudaStreamCreateWithFlags(&lane->stream, cudaStreamNonBlocking));
    lane->batch = (struct gpu_batch){
        .data = workload->device_data,
        .frames = device_memory(count * sizeof(struct gpu_frame)),
        .count = count,
        .workspace = device_memory(gpu_rabin_workspace_size(count, (uint64_t)count * MAX_FRAME) +
                                   baseline_workspace_size(count)),
        .totals = device_memory(sizeof(struct gpu_totals)),
        .hits = device_memory((size_t)count * BASELINE_SLOTS * sizeof(weir_hit)),
        .hit_capacity = count * BASELINE_SLOTS,
    };
    lane->results = device_memory(count * sizeof(struct baseline_result));
    lane->host_results = pinned_memory(count * sizeof(struct baseline_result));
}

void lane_close(struct lane *lane)
{
    cudaFree((void *)lane->batch.frames);
    cudaFree(lane->batch.workspace);
    cudaFree(lane->batch.totals);
    cudaFree(lane->batch.hits);
    cudaFree(lane->results);
    cudaFreeHost(lane->host_results);
    cudaStreamDestroy(lane->stream);
}

void lane_upload_frames(struct lane *lane, const struct pinned_workload *workload, uint32_t first)
{
    struct block block = workload_block(&workload->packets, first, lane->batch.count);
    lane->batch.frame_bytes = block.data_end - block.data_begin;
    require_cuda(cudaMemcpyAsync((void *)lane->batch.frames, workload->frames + first,
                                 lane->batch.count * sizeof(struct gpu_frame),
                                 cudaMemcpyHostToDevice, lane->stream));
}

void lane_upload_data(struct lane *lane, const struct pinned_workload *workload, uint32_t first)
{
    struct block block = workload_block(&workload->packets, first, lane->batch.count);
    uint32_t begin = block.data_begin / 256 * 256;
    require_cuda(cudaMemcpyAsync(workload->device_data + begin, block.packets.data + begin,
                                 block.data_end - begin, cudaMemcpyHostToDevice, lane->stream));
}

void lane_download_baseline(struct lane *lane)
{
    require_cuda(cudaMemcpyAsync(lane->host_results, lane->results,
                                 lane->batch.count * sizeof(struct baseline_result),
                                 cudaMemcpyDeviceToHost, lane->stream));
}

void lane_add_baseline_answer(const struct lane *lane, struct answer *answer)
{
    for (uint32_t packet = 0; packet < lane->batch.count; packet++) {
        const struct baseline_result *result = &lane->host_results[packet];
        answer->fingerprints += result->count;
        for (uint8_t i = 0; i < result->count; i++)
            answer->fingerprints_xor ^= result->fingerprint[i];
    }
}
