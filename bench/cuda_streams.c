/* Filled, pinned batches through the streams, to results in host memory, on two cores. */
#include <stdio.h>
#include <stdlib.h>

#include "bench/cuda_lane.h"
#include "pipeline/device/cuda.h"
#include "pipeline/run.h"

enum { LOOPS = 5, RUNS = 3, BASELINE_LANES = 4 };

struct baseline_run {
    const struct pinned_workload *workload;
    struct lane lanes[BASELINE_LANES];
    bool only_uploads;
    struct answer expected;
};

static double run_baseline(void *context)
{
    struct baseline_run *run = context;
    const uint32_t count = run->lanes[0].batch.count;
    const uint32_t batches = WORKLOAD_PACKETS / count;
    struct answer answer = {0};
    double start = seconds_now();
    for (uint32_t i = 0; i < LOOPS * batches + BASELINE_LANES; i++) {
        struct lane *lane = &run->lanes[i % BASELINE_LANES];
        require_cuda(cudaStreamSynchronize(lane->stream));
        if (i >= BASELINE_LANES && !run->only_uploads)
            lane_add_baseline_answer(lane, &answer);
        if (i >= LOOPS * batches)
            continue;
        lane_upload_data(lane, run->workload, i % batches * count);
        if (run->only_uploads)
            continue;
        lane_upload_frames(lane, run->workload, i % batches * count);
        require_cuda(baseline_sort_and_scan(&run->workload->rabin, &lane->batch, lane->results,
                                            lane->stream));
        lane_download_baseline(lane);
    }
    double seconds = seconds_now() - start;
    if (!run->only_uploads)
        require_answer(answer, run->expected);
    return seconds;
}

/* With no answer to find, this is the rate of the copies alone. */
static double baseline_rate(const struct pinned_workload *workload, uint32_t count,
                            const struct answer *first_twelve)
{
    struct baseline_run run = {workload, .only_uploads = !first_twelve};
    if (first_twelve)
        run.expected =
            (struct answer){LOOPS * first_twelve->fingerprints, first_twelve->fingerprints_xor};
    for (size_t i = 0; i < BASELINE_LANES; i++)
        lane_open(&run.lanes[i], workload, count);
    double seconds = median_seconds(run_baseline, &run, RUNS);
    for (size_t i = 0; i < BASELINE_LANES; i++)
        lane_close(&run.lanes[i]);
    return gigabytes_a_second(LOOPS * workload->packets.bytes, seconds);
}

static double weir_rate(const struct workload *workload, uint32_t count,
                        struct cuda_options options, int runs)
{
    struct workload_run run = {workload, NULL, 1, count, LOOPS, false};
    weir_error error;
    options.batch_size = workload->bytes / WORKLOAD_PACKETS * count;
    require_ok(cuda_open(&run.device, &workload->rabin, &options, &error), &error);
    double rate = workload_rate(run, runs);
    run.device->ops->close(run.device);
    return rate;
}

static void time_steps(const struct workload *workload)
{
    static const char *const names[CUDA_STEPS] = {"metadata copy", "sort", "payload copy", "kernel",
                                                  "result copy"};
    double seconds[2][CUDA_STEPS] = {{0}};
    for (int unsorted = 0; unsorted < 2; unsorted++)
        weir_rate(workload, SMALL_BATCH,
                  (struct cuda_options){
                      .streams = 1, .leaves_unsorted = unsorted, .step_seconds = seconds[unsorted]},
                  1);

    /* The run that warms up counts too. */
    const double batches = 2.0 * LOOPS * WORKLOAD_PACKETS / SMALL_BATCH;
    print_heading("GPU, each step of a batch of %d bare payloads, on one stream", SMALL_BATCH);
    for (size_t step = 0; step < CUDA_STEPS; step++)
        print_figure(names[step], 1e6 * seconds[0][step] / batches, "us", "unsorted",
                     1e6 * seconds[1][step] / batches);
}

static void bench_payloads(const struct pinned_workload *workload, struct answer first_twelve)
{
    const struct cuda_options defaults = {.streams = GPU_DEFAULT_STREAMS};
    char what[64];
    print_heading("GPU, pinned batches of bare payloads to results in host memory, on 2 cores");
    for (uint32_t count = SMALL_BATCH; count <= LARGE_BATCH; count *= LARGE_BATCH / SMALL_BATCH) {
        snprintf(what, sizeof what, "%u packets a batch", count);
        print_figure(what, weir_rate(&workload->packets, count, defaults, RUNS), "GB/s",
                     "rabinGPU's method", baseline_rate(workload, count, &first_twelve));
    }
    double copy = baseline_rate(workload, SMALL_BATCH, NULL);
    for (uint32_t streams = 1; streams <= 16; streams += streams < 4 ? 1 : streams < 8 ? 2 : 4) {
        snprintf(what, sizeof what, "%u packets a batch, --streams %u", SMALL_BATCH, streams);
        print_figure(what,
                     weir_rate(&workload->packets, SMALL_BATCH,
                               (struct cuda_options){.streams = streams}, RUNS),
                     "GB/s", "the pinned copy alone", copy);
    }
    time_steps(&workload->packets);
}

void bench_cuda_streams(void)
{
    struct pinned_workload payloads;
    struct pinned_workload frames;
    pinned_workload_open(&payloads, workload_of_payloads);
    pinned_workload_open(&frames, workload_of_frames);
    struct answer first_twelve = workload_answer(&payloads.packets, BASELINE_SLOTS);

    cpu_set_t all = keep_to_cores(2);
    bench_payloads(&payloads, first_twelve);
    print_heading("GPU, pinned batches of whole frames, parsed there, on 2 cores");
    print_figure("16384 packets a batch",
                 weir_rate(&frames.packets, SMALL_BATCH,
                           (struct cuda_options){.streams = GPU_DEFAULT_STREAMS}, RUNS),
                 "GB/s", "the pinned copy alone", baseline_rate(&frames, SMALL_BATCH, NULL));
    confine_every_thread(&all);
    pinned_workload_close(&frames);
    pinned_workload_close(&payloads);
}
