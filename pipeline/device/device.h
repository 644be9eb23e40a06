/* What the scheduler and the stages ask of a device. */
#ifndef PIPELINE_DEVICE_DEVICE_H
#define PIPELINE_DEVICE_DEVICE_H

#include <weir/dedup.h>

#include "kernels/rabin/rabin.h"
#include "pipeline/batch.h"

struct device;
struct match_plan;
struct matcher;
struct runner;

/* A stream's buffers for what a stage asks to see. */
enum shelf {
    SHELF_COLUMNS,
    SHELF_MARKS, /* the results, and then the keep mask */
    SHELF_PAYLOADS,
    SHELF_ATTACHMENTS, /* one for each stage */
    SHELVES = SHELF_ATTACHMENTS + WEIR_MAX_STAGES,
};

enum { DEVICE_NAME_SIZE = 16 };

enum copy_way { TO_DEVICE, TO_HOST };

/* A step on a batch is taken on batch->stream, which one thread uses. */
struct device_ops {
    /* Optional. A stream's thread calls it once, before any work. A failure gives the GPU up. */
    weir_status (*adopt_thread)(struct device *device, weir_error *error);

    /* Only a GPU has these three. They prepare host memory for every GPU to copy from and to. */
    weir_status (*pin)(struct device *device, void *memory, size_t size, weir_error *error);
    void (*unpin)(struct device *device, void *memory);
    bool (*is_pinned)(struct device *device, const void *memory);

    /* Gives the first of a batch's hits, or the next if it `resumes`, and returns when they are in
     * the batch. */
    weir_status (*fingerprint)(struct device *device, weir_batch *batch, weir_error *error);

    /* Puts the sightings of a batch that has been admitted into the history. */
    weir_status (*sight)(struct device *device, weir_batch *batch, const weir_dedup *dedup,
                         weir_error *error);

    /* The matcher has as many streams as the device, and shares none with it. `plan` must outlive
     * it. */
    weir_status (*open_matcher)(struct device *device, const struct match_plan *plan,
                                struct matcher **matcher, weir_error *error);

    /* The same for tasks. Only a GPU has this, and the four after it. */
    weir_status (*open_runner)(struct device *device, uint32_t streams, struct runner **runner,
                               weir_error *error);

    /* Queues the upload of the packets, unless the batch `is_uploaded`. Sets the view's stream, and
     * the `data` that goes with block_uploaded_offsets. */
    weir_status (*upload)(struct device *device, weir_batch *batch, weir_view *view,
                          weir_error *error);
    /* Gives pinned memory, and as much on the device. What the shelf held may be lost. */
    weir_status (*reserve)(struct device *device, weir_batch *batch, enum shelf shelf, size_t size,
                           void **host, void **remote, weir_error *error);
    /* Queues a copy between the two. */
    weir_status (*copy)(struct device *device, weir_batch *batch, enum shelf shelf, size_t size,
                        enum copy_way way, weir_error *error);
    /* Sleeps until all that is queued has ended. */
    weir_status (*wait)(struct device *device, weir_batch *batch, weir_error *error);

    void (*close)(struct device *device);
};

/* The start of each device's own structure. */
struct device {
    const struct device_ops *ops;
    char name[DEVICE_NAME_SIZE];
    uint32_t streams; /* of a GPU. Each has a thread of its own, which mostly sleeps */

    /* As in weir_device_use. */
    _Atomic uint64_t taken, redone;
    atomic_bool has_fault;
    atomic_flag is_noting_fault;
    weir_error fault;
};

static inline uint32_t device_pinned_ends(struct device *gpu, const void *memory, size_t size)
{
    return (uint32_t)gpu->ops->is_pinned(gpu, memory) +
           gpu->ops->is_pinned(gpu, (const uint8_t *)memory + size - 1);
}

/* Unless the program has pinned it. Otherwise it sets `pinned`, for the caller to unpin. */
static inline weir_status device_pin(struct device *gpu, void *memory, size_t size, void **pinned,
                                     weir_error *error)
{
    const uint32_t ends = device_pinned_ends(gpu, memory, size);
    /* The rest cannot be pinned with it, and a copy across the border would fail in mid-run. */
    if (ends == 1)
        return weir_fail(error, WEIR_ERROR_DEVICE,
                         "the memory is pinned for CUDA only in part; pin all of it or none");
    if (ends == 2)
        return WEIR_OK;
    if (gpu->ops->pin(gpu, memory, size, error))
        return error->status;
    *pinned = memory;
    return WEIR_OK;
}

/* Keeps the first. Two schedulers may share a device. */
static inline void device_note_fault(struct device *device, const weir_error *fault)
{
    if (atomic_flag_test_and_set(&device->is_noting_fault))
        return;
    device->fault = *fault;
    device->has_fault = true;
}

static inline void device_clear_use(struct device *device)
{
    device->taken = device->redone = 0;
    device->has_fault = false;
    atomic_flag_clear(&device->is_noting_fault);
}

#endif
