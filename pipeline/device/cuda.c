/* Finds, opens and describes GPUs. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "pipeline/dedup/dedup.h"
#include "pipeline/device/cuda_choice.h"
#include "pipeline/device/cuda_runner.h"
#include "pipeline/device/cuda_stream.h"

struct cuda {
    struct device device;
    int ordinal;
    struct gpu_rabin rabin;
    void *tables;
    struct cuda_stream streams[];
};

struct gpu_context *enter_gpu(int ordinal)
{
    struct gpu_context *before = gpu_save_context();
    cudaSetDevice(ordinal);
    return before;
}

static int ordinal_of(const struct device *device)
{
    return ((const struct cuda *)device)->ordinal;
}

static weir_status adopt_thread(struct device *device, weir_error *error)
{
    return cuda_check(cudaSetDevice(ordinal_of(device)), "the GPU failed", error);
}

/* Read-only memory needs a flag of its own, which not every GPU knows. */
static cudaError_t register_memory(void *memory, size_t size)
{
    const unsigned flags = cudaHostRegisterPortable | cudaHostRegisterMapped;
    const cudaError_t failure = cudaHostRegister(memory, size, flags);
    if (cuda_worked(failure) || failure == cudaErrorMemoryAllocation)
        return failure;
    return cuda_worked(cudaHostRegister(memory, size, flags | cudaHostRegisterReadOnly))
               ? cudaSuccess
               : failure;
}

static weir_status pin(struct device *device, void *memory, size_t size, weir_error *error)
{
    struct gpu_context *before = enter_gpu(ordinal_of(device));
    const cudaError_t failure = register_memory(memory, size);
    gpu_restore_context(before);
    return cuda_check(failure, "cannot pin the batches for CUDA", error);
}

static bool is_pinned(struct device *device, const void *memory)
{
    struct cudaPointerAttributes attributes;
    struct gpu_context *before = enter_gpu(ordinal_of(device));
    const cudaError_t failure = cudaPointerGetAttributes(&attributes, memory);
    gpu_restore_context(before);
    return cuda_worked(failure) && attributes.type == cudaMemoryTypeHost;
}

static void unpin(struct device *device, void *memory)
{
    struct gpu_context *before = enter_gpu(ordinal_of(device));
    cuda_worked(cudaHostUnregister(memory));
    gpu_restore_context(before);
}

weir_status cuda_end_trip(struct cuda_stream *stream, cudaError_t failure, weir_error *error)
{
    if (failure != cudaSuccess) /* Copies already queued must end before the batch is freed. */
        cudaStreamSynchronize(stream->stream);
    return cuda_check(failure, "the GPU failed", error);
}

struct cuda_stream *cuda_stream_of(struct device *device, const weir_batch *batch)
{
    return &((struct cuda *)device)->streams[batch->stream];
}

static weir_status fingerprint(struct device *device, weir_batch *batch, weir_error *error)
{
    struct cuda_stream *stream = cuda_stream_of(device, batch);
    return cuda_end_trip(stream, cuda_stream_fingerprint(stream, batch), error);
}

static weir_status sight(struct device *device, weir_batch *batch, const weir_dedup *dedup,
                         weir_error *error)
{
    struct cuda_stream *stream = cuda_stream_of(device, batch);
    return cuda_end_trip(stream, cuda_stream_sight(stream, batch, dedup), error);
}

static weir_status open_matcher(struct device *device, const struct match_plan *plan,
                                struct matcher **matcher, weir_error *error)
{
    const int ordinal = ordinal_of(device);
    struct gpu_context *before = enter_gpu(ordinal);
    const weir_status status = cuda_matcher_open(matcher, plan, ordinal, device->streams, error);
    gpu_restore_context(before);
    return status;
}

static weir_status open_runner(struct device *device, uint32_t streams, struct runner **runner,
                               weir_error *error)
{
    const int ordinal = ordinal_of(device);
    struct gpu_context *before = enter_gpu(ordinal);
    const weir_status status = cuda_runner_open(runner, ordinal, streams, error);
    gpu_restore_context(before);
    return status;
}

static void destroy(struct cuda *cuda)
{
    for (uint32_t i = 0; i < cuda->device.streams; i++)
        cuda_stream_close(&cuda->streams[i]);
    if (cuda->tables)
        cudaFree(cuda->tables);
    free(cuda);
}

static void close_cuda(struct device *device)
{
    struct gpu_context *before = enter_gpu(ordinal_of(device));
    destroy((struct cuda *)device);
    gpu_restore_context(before);
}

static cudaError_t start(struct cuda *cuda, const struct rabin *rabin,
                         const struct cuda_options *options)
{
    RETURN_IF_CUDA_FAILS(cudaSetDevice(cuda->ordinal));
    RETURN_IF_CUDA_FAILS(cudaMalloc(&cuda->tables, sizeof rabin->tables));
    RETURN_IF_CUDA_FAILS(gpu_rabin_init(&cuda->rabin, rabin, cuda->tables, options->shared_memory));
    cuda->rabin.sorted = !options->leaves_unsorted;

    for (size_t i = 0; i < options->streams; i++) {
        cuda->streams[i].rabin = &cuda->rabin;
        if (options->step_seconds)
            cuda->streams[i].step_seconds = options->step_seconds + i * CUDA_STEPS;
        RETURN_IF_CUDA_FAILS(cuda_stream_open(&cuda->streams[i], options->batch_size));
    }
    return cudaSuccess;
}

weir_status cuda_open(struct device **device, const struct rabin *rabin,
                      const struct cuda_options *options, weir_error *error)
{
    static const struct device_ops ops = {
        .adopt_thread = adopt_thread,
        .pin = pin,
        .unpin = unpin,
        .is_pinned = is_pinned,
        .fingerprint = fingerprint,
        .sight = sight,
        .open_matcher = open_matcher,
        .open_runner = open_runner,
        .upload = cuda_upload,
        .reserve = cuda_reserve_shelf,
        .copy = cuda_copy_shelf,
        .wait = cuda_wait,
        .close = close_cuda,
    };
    struct cuda *cuda = calloc(1, sizeof *cuda + options->streams * sizeof *cuda->streams);
    if (!cuda)
        return weir_fail_errno(error, "cannot use CUDA");
    cuda->device = (struct device){.ops = &ops, .streams = options->streams};
    cuda->ordinal = (int)options->number;
    cuda_name(cuda->device.name, options->number);

    struct gpu_context *before = gpu_save_context();
    const cudaError_t failure = start(cuda, rabin, options);
    if (options->is_full)
        *options->is_full =
            failure == cudaErrorMemoryAllocation || failure == cudaErrorDevicesUnavailable;
    const weir_status status = cuda_check(failure, "cannot use CUDA", error);
    if (status == WEIR_OK)
        *device = &cuda->device;
    else
        destroy(cuda);
    gpu_restore_context(before);
    return status;
}

bool cuda_has_driver(void)
{
    /* It stays loaded, as the runtime is about to want it. */
    return dlopen("libcuda.so.1", RTLD_LAZY) != NULL;
}

static void describe_gpu(int ordinal, weir_device_visitor *visit, void *context)
{
    char name[DEVICE_NAME_SIZE];
    char detail[512];
    cuda_name(name, (uint32_t)ordinal);

    struct cudaDeviceProp gpu;
    cudaError_t failure = cudaGetDeviceProperties(&gpu, ordinal);
    if (!cuda_worked(failure)) {
        visit(context, &(weir_device_info){name, false, cuda_reason(failure)});
        return;
    }
    const bool usable = !cuda_is_too_old((uint32_t)ordinal);
    snprintf(detail, sizeof detail, "%s, compute capability %d.%d, %.0f GiB%s", gpu.name, gpu.major,
             gpu.minor, (double)gpu.totalGlobalMem / (1 << 30),
             !usable                                   ? "; weir needs 7.5 or more"
             : cuda_other_users((uint32_t)ordinal) > 0 ? "; in use by another process"
                                                       : "");
    visit(context, &(weir_device_info){name, usable, detail});
}

void cuda_list(weir_device_visitor *visit, void *context)
{
    int count = 0;
    cudaError_t failure = cudaGetDeviceCount(&count);
    if (!cuda_worked(failure)) {
        visit(context, &(weir_device_info){"cuda", false, cuda_reason(failure)});
        return;
    }
    for (int ordinal = 0; ordinal < count; ordinal++)
        describe_gpu(ordinal, visit, context);
}
