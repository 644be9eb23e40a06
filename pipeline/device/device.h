/* What the scheduler asks of a device. */
#ifndef PIPELINE_DEVICE_DEVICE_H
#define PIPELINE_DEVICE_DEVICE_H

#include <weir/dedup.h>

#include "kernels/rabin/rabin.h"
#include "pipeline/batch.h"

struct device;
struct match_plan;
struct matcher;

struct device_ops {
    /* Optional. Prepares host memory for the device to copy from and to. */
    weir_status (*pin)(struct device *device, void *memory, size_t size, weir_error *error);
    void (*unpin)(struct device *device, void *memory);
    bool (*is_pinned)(struct device *device, const void *memory);

    /* Gives one part of a batch's results, and returns when it is in the batch. A stream is used by
     * one thread, and runs every part of a batch before the next batch. */
    weir_status (*fingerprint)(struct device *device, uint32_t stream, struct batch *batch,
                               weir_error *error);

    /* Optional. Comes before a run's first `sight`. */
    weir_status (*load_secret)(struct device *device, const weir_dedup *dedup, weir_error *error);
    /* Puts the sightings of a block that has been admitted into the history. */
    weir_status (*sight)(struct device *device, uint32_t stream, const struct block *block,
                         const weir_dedup *dedup, weir_error *error);

    /* The matcher has as many streams as the device, and shares none with it. `plan` must outlive
     * it. */
    weir_status (*open_matcher)(struct device *device, const struct match_plan *plan,
                                struct matcher **matcher, weir_error *error);

    void (*close)(struct device *device);
};

/* The start of each device's own structure. */
struct device {
    const struct device_ops *ops;
    uint32_t streams;
    /* Each ingest thread is a stream, and runs what it filled while that is in its cache.
     * Otherwise each stream has a thread of its own, which mostly sleeps. */
    bool runs_in_place;
};

#endif
