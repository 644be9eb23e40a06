/* The CUDA side of the ready-made tasks. */
#include <stdlib.h>

#include "kernels/rabin/gpu_parts.h"
#include "kernels/sort/gpu.h"
#include "pipeline/algorithms/fingerprint.h"
#include "pipeline/algorithms/sort.h"
#include "pipeline/device/cuda_stream.h"

weir_status cuda_sort_task(const weir_call *call, weir_error *error)
{
    const struct sort_call sort = sort_call_of(call);
    return cuda_check(gpu_sort_rows(sort.shape, sort.rows, sort.spare,
                                    call_buffer(call, SORT_WORKSPACE), call->stream),
                      "cannot sort", error);
}

struct scan {
    struct fingerprint_call task;
    struct gpu_rabin rabin;
    struct gpu_batch batch;
    cudaStream_t stream;
};

/* The workspace has the scan's own, whose size keeps the rest aligned, then totals and frames. */
static size_t totals_offset(struct parts_shape shape)
{
    return shape.count > 0 ? gpu_rabin_workspace_size(shape.count, shape.bytes) : 0;
}

size_t cuda_fingerprint_workspace_size(struct parts_shape shape)
{
    return totals_offset(shape) + sizeof(struct gpu_totals) +
           shape.count * sizeof(struct gpu_frame);
}

/* Queues all up to the first scan. */
static cudaError_t start_scan(struct scan *scan, char *workspace)
{
    const struct fingerprint_call *task = &scan->task;
    struct gpu_totals *totals = (struct gpu_totals *)(workspace + totals_offset(task->shape));
    struct gpu_frame *frames = (struct gpu_frame *)(totals + 1);
    scan->batch = (struct gpu_batch){
        .data = task->padded,
        .frames = frames,
        .count = task->shape.count,
        .frame_bytes = task->shape.bytes,
        .workspace = workspace,
        .totals = totals,
        .hits = task->raw_hits,
        .hit_capacity = (uint32_t)task->raw_capacity,
    };
    if (task->shape.bytes == 0)
        return cudaMemsetAsync(totals, 0, sizeof *totals, scan->stream);

    RETURN_IF_CUDA_FAILS(gpu_rabin_fit(&scan->rabin, &task->rabin, task->parts.tables, 0));
    RETURN_IF_CUDA_FAILS(cudaMemcpyAsync(task->padded, task->data, task->size,
                                         cudaMemcpyDeviceToDevice, scan->stream));
    RETURN_IF_CUDA_FAILS(
        cudaMemsetAsync(task->padded + task->size, 0, RABIN_PADDING, scan->stream));
    RETURN_IF_CUDA_FAILS(gpu_parts_pack(&task->parts, task->shape.count, frames, scan->stream));
    RETURN_IF_CUDA_FAILS(gpu_rabin_sort(&scan->rabin, &scan->batch, scan->stream));
    return gpu_rabin_scan(&scan->rabin, &scan->batch, 0, scan->stream);
}

static cudaError_t copy_and_wait(const struct scan *scan, void *to, const void *from, size_t size,
                                 enum cudaMemcpyKind kind)
{
    if (size > 0)
        RETURN_IF_CUDA_FAILS(cudaMemcpyAsync(to, from, size, kind, scan->stream));
    return cudaStreamSynchronize(scan->stream);
}

/* Passes the hits of the scan from `first_hit` through `on_host`. `raw` counts them as they were.
 */
static cudaError_t admit_scanned(struct scan *scan, uint32_t first_hit, weir_hit *on_host,
                                 weir_hit_count *raw)
{
    struct fingerprint_call *task = &scan->task;
    RETURN_IF_CUDA_FAILS(gpu_parts_deliver(&task->parts, &scan->batch, first_hit, task->raw_hits,
                                           task->raw_capacity, task->hit_count, scan->stream));
    RETURN_IF_CUDA_FAILS(
        copy_and_wait(scan, raw, task->hit_count, sizeof *raw, cudaMemcpyDeviceToHost));
    RETURN_IF_CUDA_FAILS(copy_and_wait(scan, on_host, task->raw_hits, raw->stored * sizeof *on_host,
                                       cudaMemcpyDeviceToHost));
    const size_t stored = task->so_far.stored;
    const size_t fitting = fingerprint_admit(task, on_host, raw->stored);
    if (fitting == 0)
        return cudaSuccess;
    return copy_and_wait(scan, task->hits + stored, on_host, fitting * sizeof *on_host,
                         cudaMemcpyHostToDevice);
}

/* As in the engine, it is the host that applies max_per_packet across a packet's pieces. */
static cudaError_t deliver_within_quota(struct scan *scan, weir_hit *on_host)
{
    struct fingerprint_call *task = &scan->task;
    if (task->capacity > 0)
        RETURN_IF_CUDA_FAILS(
            cudaMemsetAsync(task->hits, 0, task->capacity * sizeof(weir_hit), scan->stream));
    weir_hit_count raw = {0};
    RETURN_IF_CUDA_FAILS(admit_scanned(scan, 0, on_host, &raw));
    for (uint32_t next_hit = 0; raw.found > raw.stored;) {
        next_hit += (uint32_t)raw.stored;
        RETURN_IF_CUDA_FAILS(gpu_rabin_scan(&scan->rabin, &scan->batch, next_hit, scan->stream));
        RETURN_IF_CUDA_FAILS(admit_scanned(scan, next_hit, on_host, &raw));
    }
    return copy_and_wait(scan, task->hit_count, &task->so_far, sizeof task->so_far,
                         cudaMemcpyHostToDevice);
}

/* `on_host` is NULL if there is no quota. */
static cudaError_t fingerprint(struct scan *scan, void *workspace, weir_hit *on_host)
{
    const struct fingerprint_call *task = &scan->task;
    RETURN_IF_CUDA_FAILS(start_scan(scan, workspace));
    if (on_host)
        return deliver_within_quota(scan, on_host);
    return gpu_parts_deliver(&task->parts, &scan->batch, 0, task->hits, task->capacity,
                             task->hit_count, scan->stream);
}

weir_status cuda_fingerprint_task(const weir_call *call, weir_error *error)
{
    struct scan scan = {.stream = call->stream};
    fingerprint_call_init(&scan.task, call);
    weir_hit *on_host = NULL;
    if (scan.task.rabin.settings.max_per_packet > 0) {
        on_host = malloc(scan.task.raw_capacity * sizeof *on_host);
        if (!on_host)
            return weir_fail_errno(error, "cannot fingerprint");
    }
    const cudaError_t failure =
        fingerprint(&scan, call_buffer(call, FINGERPRINT_WORKSPACE), on_host);
    free(on_host);
    return cuda_check(failure, "cannot fingerprint", error);
}
