#include "pipeline/device/cuda_runner.h"

#include <stdlib.h>

#include "pipeline/device/cuda_runner_staging.h"

/* The rest of the free memory is for kernels' own needs, and for other processes. */
enum { POOLED_PERCENT = 80 };

struct cuda_runner {
    struct runner runner;
    int ordinal;
    uint32_t lane_count;
    struct lane {
        struct cuda_stream stream;
        struct staging staging;
    } lanes[];
};

static void *allocate(struct runner *runner, size_t size)
{
    void *memory = NULL;
    if (cudaSetDevice(((struct cuda_runner *)runner)->ordinal) == cudaSuccess &&
        cudaMalloc(&memory, size) == cudaSuccess)
        return memory;
    cudaGetLastError(); /* or the thread's next launch would report it */
    return NULL;
}

static void release(struct runner *runner, void *memory)
{
    (void)runner;
    cudaFree(memory);
}

static cudaError_t queue_copies(struct lane *lane, const struct errand *errand, enum copy_way way)
{
    const struct transfers *copies = &errand->copies[way];
    if (copies->count > 0)
        cuda_timing_begin(&lane->stream.timing, lane->stream.stream, unit_of(way), errand->name,
                          way == TO_DEVICE ? "upload" : "download");
    for (size_t i = 0; i < copies->count; i++)
        RETURN_IF_CUDA_FAILS(
            staging_copy(&lane->staging, lane->stream.stream, way, &copies->items[i]));
    return cudaSuccess;
}

static weir_status queue_kernel(struct lane *lane, const struct errand *errand, weir_error *error)
{
    cuda_timing_begin(&lane->stream.timing, lane->stream.stream, UNIT_KERNEL, errand->name,
                      "kernel");
    errand->call->stream = lane->stream.stream;
    const weir_status status = errand->kernel->cuda(errand->call, error);
    /* In a program that shares our copy of the runtime, it may have left an error behind. */
    const cudaError_t failure = cudaGetLastError();
    return status != WEIR_OK ? status : cuda_check(failure, "the launch failed", error);
}

/* A kernel's function that fails is no fault of the GPU, unless the stream then fails too. */
static weir_status run(struct runner *runner, struct errand *errand, weir_error *error)
{
    struct cuda_runner *cuda = (struct cuda_runner *)runner;
    struct lane *lane = &cuda->lanes[errand->stream];
    struct cuda_timing *timing = &lane->stream.timing;
    weir_status status = WEIR_OK;
    cudaError_t failure = cudaSetDevice(cuda->ordinal);
    cuda_timing_start(timing, errand->track, errand->item);
    cuda_timing_insist(timing);

    if (failure == cudaSuccess)
        failure = queue_copies(lane, errand, TO_DEVICE);
    if (failure == cudaSuccess && errand->kernel)
        status = queue_kernel(lane, errand, error);
    if (failure == cudaSuccess && status == WEIR_OK)
        failure = queue_copies(lane, errand, TO_HOST);
    failure = staging_drain(&lane->staging, failure);
    if (failure == cudaSuccess)
        failure = cuda_stream_wait(&lane->stream);

    errand->is_lost = cuda_timing_collect(timing, failure) != cudaSuccess;
    for (size_t i = 0; i < timing->trip.step_count; i++) {
        const struct gpu_step *step = &timing->trip.steps[i];
        errand->periods[step->unit] = (struct period){step->begin, step->end};
    }
    return errand->is_lost ? cuda_end_trip(&lane->stream, failure, error) : status;
}

static void close_runner(struct runner *runner)
{
    struct cuda_runner *cuda = (struct cuda_runner *)runner;
    for (uint32_t i = 0; i < cuda->lane_count; i++) {
        staging_close(&cuda->lanes[i].staging);
        cuda_stream_close(&cuda->lanes[i].stream);
    }
    free(cuda);
}

static cudaError_t start(struct cuda_runner *cuda)
{
    size_t free_size;
    size_t total_size;
    RETURN_IF_CUDA_FAILS(cudaSetDevice(cuda->ordinal));
    RETURN_IF_CUDA_FAILS(cudaMemGetInfo(&free_size, &total_size));
    cuda->runner.capacity = free_size / 100 * POOLED_PERCENT;
    for (uint32_t i = 0; i < cuda->lane_count; i++)
        RETURN_IF_CUDA_FAILS(cuda_stream_start(&cuda->lanes[i].stream, 0));
    return cudaSuccess;
}

weir_status cuda_runner_open(struct runner **runner, int ordinal, uint32_t streams,
                             weir_error *error)
{
    static const struct runner_ops ops = {
        .allocate = allocate, .release = release, .run = run, .close = close_runner};
    struct cuda_runner *cuda = calloc(1, sizeof *cuda + (streams + 1) * sizeof *cuda->lanes);
    if (!cuda)
        return weir_fail_errno(error, "cannot use CUDA for tasks");
    cuda->runner.ops = &ops;
    cuda->ordinal = ordinal;
    cuda->lane_count = streams + 1;

    const weir_status status = cuda_check(start(cuda), "cannot use CUDA for tasks", error);
    if (status == WEIR_OK)
        *runner = &cuda->runner;
    else
        close_runner(&cuda->runner);
    return status;
}
