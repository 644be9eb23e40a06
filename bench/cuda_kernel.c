/* The sort and the kernel, on packets that are already on the device. */
#include <stdio.h>

#include "bench/cuda_lane.h"

struct kernel_run {
    struct pinned_workload *workload;
    struct lane lane;
    bool is_baseline;
    struct answer expected;
    cudaEvent_t start, end;
    struct gpu_totals *totals;
    weir_hit *hits;
};

static void add_answer(struct kernel_run *run, struct answer *answer)
{
    struct lane *lane = &run->lane;
    if (run->is_baseline) {
        lane_download_baseline(lane);
        require_cuda(cudaStreamSynchronize(lane->stream));
        lane_add_baseline_answer(lane, answer);
        return;
    }
    require_cuda(
        cudaMemcpy(run->totals, lane->batch.totals, sizeof *run->totals, cudaMemcpyDeviceToHost));
    require_cuda(cudaMemcpy(run->hits, lane->batch.hits, run->totals->hits * sizeof(weir_hit),
                            cudaMemcpyDeviceToHost));
    answer->fingerprints += run->totals->hits;
    for (size_t i = 0; i < run->totals->hits; i++)
        answer->fingerprints_xor ^= run->hits[i].fingerprint;
}

/* Each batch is timed alone, from an idle GPU, and its data is not in the cache. */
static double run_batches(void *context)
{
    struct kernel_run *run = context;
    struct lane *lane = &run->lane;
    const struct gpu_rabin *rabin = &run->workload->rabin;
    struct answer answer = {0};
    double seconds = 0;
    for (uint32_t first = 0; first < WORKLOAD_PACKETS; first += lane->batch.count) {
        lane_upload_frames(lane, run->workload, first);
        require_cuda(cudaStreamSynchronize(lane->stream));
        require_cuda(cudaEventRecord(run->start, lane->stream));
        if (run->is_baseline) {
            require_cuda(baseline_sort_and_scan(rabin, &lane->batch, lane->results, lane->stream));
        } else {
            require_cuda(gpu_rabin_sort(rabin, &lane->batch, lane->stream));
            require_cuda(gpu_rabin_scan(rabin, &lane->batch, 0, lane->stream));
        }
        require_cuda(cudaEventRecord(run->end, lane->stream));
        require_cuda(cudaEventSynchronize(run->end));
        float milliseconds = 0;
        require_cuda(cudaEventElapsedTime(&milliseconds, run->start, run->end));
        seconds += milliseconds / 1e3;
        add_answer(run, &answer);
    }
    require_answer(answer, run->expected);
    return seconds;
}

static double rate_of(struct kernel_run *run)
{
    return gigabytes_a_second(run->workload->packets.bytes, median_seconds(run_batches, run, 5));
}

static void bench_batch_size(struct pinned_workload *workload, uint32_t count,
                             struct answer first_twelve)
{
    struct kernel_run run = {workload, .is_baseline = true, .expected = first_twelve};
    lane_open(&run.lane, workload, count);
    require_cuda(cudaEventCreate(&run.start));
    require_cuda(cudaEventCreate(&run.end));
    run.totals = pinned_memory(sizeof *run.totals);
    run.hits = pinned_memory(run.lane.batch.hit_capacity * sizeof(weir_hit));

    double baseline = rate_of(&run);
    run.is_baseline = false;
    run.expected = workload->packets.answer;
    for (int sorted = 1; sorted >= 0; sorted--) {
        char what[64];
        snprintf(what, sizeof what, "%u packets, %s", count, sorted ? "sorted" : "unsorted");
        workload->rabin.sorted = sorted;
        print_figure(what, rate_of(&run), "GB/s", "rabinGPU's method", baseline);
    }

    cudaFreeHost(run.hits);
    cudaFreeHost(run.totals);
    cudaEventDestroy(run.end);
    cudaEventDestroy(run.start);
    lane_close(&run.lane);
}

void bench_cuda_kernel(void)
{
    struct pinned_workload workload;
    pinned_workload_open(&workload, workload_of_payloads);
    require_cuda(cudaMemcpy(workload.device_data, workload.packets.data, workload.packets.end,
                            cudaMemcpyHostToDevice));
    struct answer first_twelve = workload_answer(&workload.packets, BASELINE_SLOTS);

    print_heading("GPU, sort and kernel on bare payloads in device memory");
    bench_batch_size(&workload, SMALL_BATCH, first_twelve);
    bench_batch_size(&workload, LARGE_BATCH, first_twelve);
    pinned_workload_close(&workload);
}
