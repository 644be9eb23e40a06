#include "pipeline/device/cuda_runner.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "io/memory.h"
#include "pipeline/device/cuda_runner_staging.h"

enum {
    POOLED_PERCENT = 80, /* the rest is for kernels' own needs, and for other processes */
    TIMED_COPIES = 16,   /* one errand in this many, since each event idles the link */
    MIN_POLL_MICROSECONDS = 60,
    MAX_POLL_MICROSECONDS = 5000,
    WAIT_OVER_PAUSE = 32,
};

struct cuda_runner {
    struct runner runner;
    int ordinal;
    /* By way, for all lanes. An event waits on the copy engine that its stream used last, so a
     * stream that copied both ways would hold uploads up behind downloads. */
    struct link {
        cudaStream_t stream;
        pthread_mutex_t lock; /* keeps a copy and its event together */
    } links[2];
    atomic_uint errands; /* under way */
    uint8_t *rings;      /* the lanes' staging memory, or NULL */
    uint32_t lane_count;
    struct lane {
        struct cuda_stream stream; /* for kernels */
        cudaStream_t latest;       /* that its errand has used, or NULL */
        cudaEvent_t handover;
        bool polls; /* for the end of its errand, which `handover` then marks */
        struct staging staging;
        uint32_t copies[2];
    } lanes[];
};

static void *allocate(struct runner *runner, size_t size)
{
    void *memory = NULL;
    const bool is_current = cuda_worked(cudaSetDevice(((struct cuda_runner *)runner)->ordinal));
    return is_current && cuda_worked(cudaMalloc(&memory, size)) ? memory : NULL;
}

static void release(struct runner *runner, void *memory)
{
    struct gpu_context *before = enter_gpu(((struct cuda_runner *)runner)->ordinal);
    cudaFree(memory);
    gpu_restore_context(before);
}

/* What is queued from now on comes after the errand's earlier steps. */
static cudaError_t begin_step(struct lane *lane, const struct errand *errand, cudaStream_t stream,
                              enum gpu_unit unit, bool is_timed)
{
    static const char *const actions[] = {"upload", "kernel", "download"};
    struct cuda_timing *timing = &lane->stream.timing;
    if (lane->latest && lane->latest != stream)
        RETURN_IF_CUDA_FAILS(cudaStreamWaitEvent(stream, lane->handover, 0));
    lane->latest = stream;
    timing->is_timing = is_timed || timing->trip.is_sampled;
    cuda_timing_begin(timing, stream, unit, errand->name, actions[unit]);
    cuda_timing_allow_waits(timing);
    return cudaSuccess;
}

/* Only the last step's event can wake a thread, since that costs more. */
static cudaError_t end_step(struct lane *lane, bool is_last)
{
    cuda_timing_end(&lane->stream.timing, cudaSuccess);
    return cudaEventRecord(is_last && !lane->polls ? lane->stream.done : lane->handover,
                           lane->latest);
}

static cudaError_t queue_copies_on(cudaStream_t stream, struct lane *lane,
                                   const struct errand *errand, enum copy_way way)
{
    const struct transfers *copies = &errand->copies[way];
    const bool is_timed = (lane->copies[way]++ + errand->stream) % TIMED_COPIES == 0;
    RETURN_IF_CUDA_FAILS(begin_step(lane, errand, stream, unit_of(way), is_timed));
    for (size_t i = 0; i < copies->count; i++)
        RETURN_IF_CUDA_FAILS(staging_copy(&lane->staging, stream, way, &copies->items[i]));
    return end_step(lane, way == TO_HOST || !errand->kernel);
}

/* Staging keeps a thread busy, so it stays on the lane's own stream. */
static cudaError_t queue_copies(struct cuda_runner *cuda, struct lane *lane,
                                const struct errand *errand, enum copy_way way)
{
    if (errand->copies[way].count == 0)
        return cudaSuccess;
    for (size_t i = 0; i < errand->copies[way].count; i++)
        if (!errand->copies[way].items[i].is_pinned)
            return queue_copies_on(lane->stream.stream, lane, errand, way);
    struct link *link = &cuda->links[way];
    /* An event that wakes a thread holds up the next download for several microseconds. */
    lane->polls = way == TO_HOST && cuda->errands > 1;
    pthread_mutex_lock(&link->lock);
    const cudaError_t failure = queue_copies_on(link->stream, lane, errand, way);
    pthread_mutex_unlock(&link->lock);
    return failure;
}

static weir_status queue_kernel(const struct errand *errand, cudaStream_t stream, weir_error *error)
{
    errand->call->stream = stream;
    const weir_status status = errand->kernel->cuda(errand->call, error);
    /* In a program that shares our copy of the runtime, it may have left an error behind. */
    const cudaError_t failure = cudaGetLastError();
    return status != WEIR_OK ? status : cuda_check(failure, "the launch failed", error);
}

/* `status` is that of the kernel's function. */
static cudaError_t queue_steps(struct cuda_runner *cuda, struct lane *lane,
                               const struct errand *errand, weir_status *status, weir_error *error)
{
    RETURN_IF_CUDA_FAILS(queue_copies(cuda, lane, errand, TO_DEVICE));
    if (errand->kernel) {
        RETURN_IF_CUDA_FAILS(begin_step(lane, errand, lane->stream.stream, UNIT_KERNEL, true));
        *status = queue_kernel(errand, lane->latest, error);
        RETURN_IF_CUDA_FAILS(
            end_step(lane, *status != WEIR_OK || errand->copies[TO_HOST].count == 0));
    }
    return *status == WEIR_OK ? queue_copies(cuda, lane, errand, TO_HOST) : cudaSuccess;
}

/* The pauses grow, so that a long wait costs little. */
static cudaError_t poll_event(cudaEvent_t event)
{
    for (uint64_t slept = 0;;) {
        const cudaError_t outcome = cudaEventQuery(event);
        if (cuda_worked(outcome) || outcome != cudaErrorNotReady)
            return outcome;
        const uint64_t pause =
            MIN(MAX(slept / WAIT_OVER_PAUSE, MIN_POLL_MICROSECONDS), MAX_POLL_MICROSECONDS);
        usleep((useconds_t)pause);
        slept += pause;
    }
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
    lane->latest = NULL;
    lane->polls = false;
    cuda->errands++;
    if (failure == cudaSuccess)
        failure = queue_steps(cuda, lane, errand, &status, error);
    failure = staging_drain(&lane->staging, failure);
    if (failure == cudaSuccess)
        failure =
            lane->polls ? poll_event(lane->handover) : cudaEventSynchronize(lane->stream.done);
    cuda->errands--;

    errand->is_lost = cuda_timing_collect(timing, failure) != cudaSuccess;
    for (size_t i = 0; i < timing->trip.step_count; i++) {
        const struct gpu_step *step = &timing->trip.steps[i];
        errand->periods[step->unit] = (struct period){step->begin, step->end};
    }
    if (!errand->is_lost)
        return status;
    /* Copies already queued must end before their buffers are used again. */
    cudaStreamSynchronize(cuda->links[TO_DEVICE].stream);
    cudaStreamSynchronize(cuda->links[TO_HOST].stream);
    return cuda_end_trip(&lane->stream, failure, error);
}

static size_t rings_size(const struct cuda_runner *cuda)
{
    return (size_t)cuda->lane_count * STAGING_SIZE;
}

/* At the start and in one call. Calls to pin take turns and some milliseconds each, which would
 * stall the first tasks long after the CPU could have ended them. */
static uint8_t *pin_rings(const struct cuda_runner *cuda)
{
    uint8_t *rings = memory_map_huge(rings_size(cuda));
    if (rings && cuda_worked(cudaHostRegister(rings, rings_size(cuda), cudaHostRegisterDefault)))
        return rings;
    memory_unmap(rings, rings_size(cuda));
    return NULL;
}

static void close_runner(struct runner *runner)
{
    struct cuda_runner *cuda = (struct cuda_runner *)runner;
    struct gpu_context *before = enter_gpu(cuda->ordinal);
    for (uint32_t i = 0; i < cuda->lane_count; i++) {
        staging_close(&cuda->lanes[i].staging);
        cuda_stream_close(&cuda->lanes[i].stream);
        if (cuda->lanes[i].handover)
            cudaEventDestroy(cuda->lanes[i].handover);
    }
    for (size_t way = 0; way < 2; way++)
        if (cuda->links[way].stream)
            cudaStreamDestroy(cuda->links[way].stream);
    if (cuda->rings)
        cuda_worked(cudaHostUnregister(cuda->rings));
    gpu_restore_context(before);
    memory_unmap(cuda->rings, rings_size(cuda));
    free(cuda);
}

static cudaError_t start(struct cuda_runner *cuda)
{
    size_t free_size;
    size_t total_size;
    RETURN_IF_CUDA_FAILS(cudaSetDevice(cuda->ordinal));
    RETURN_IF_CUDA_FAILS(cudaMemGetInfo(&free_size, &total_size));
    cuda->runner.capacity = free_size / 100 * POOLED_PERCENT;
    cuda->rings = pin_rings(cuda);
    for (size_t i = 0; i < cuda->lane_count; i++) {
        struct lane *lane = &cuda->lanes[i];
        RETURN_IF_CUDA_FAILS(
            staging_open(&lane->staging, cuda->rings ? cuda->rings + i * STAGING_SIZE : NULL));
        RETURN_IF_CUDA_FAILS(cuda_stream_start(&lane->stream, 0));
        RETURN_IF_CUDA_FAILS(cudaEventCreateWithFlags(&lane->handover, cudaEventDisableTiming));
    }
    for (size_t way = 0; way < 2; way++)
        RETURN_IF_CUDA_FAILS(
            cudaStreamCreateWithFlags(&cuda->links[way].stream, cudaStreamNonBlocking));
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
    for (size_t way = 0; way < 2; way++)
        pthread_mutex_init(&cuda->links[way].lock, NULL);
    cuda->lane_count = streams + 1;

    const weir_status status = cuda_check(start(cuda), "cannot use CUDA for tasks", error);
    if (status == WEIR_OK)
        *runner = &cuda->runner;
    else
        close_runner(&cuda->runner);
    return status;
}
