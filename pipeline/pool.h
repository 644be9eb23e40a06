/* The fixed set of batches for a run. */
#ifndef PIPELINE_POOL_H
#define PIPELINE_POOL_H

#include "pipeline/device/device.h"

struct pool_plan {
    weir_source *source;
    struct device *device;
    size_t batch_size;
    bool holds_hits;
    size_t rendered_per_hit;
};

struct pool {
    struct pool_plan plan;
    struct batch *batches;
    uint32_t count;
    uint8_t *memory; /* what the device copies from and to */
    size_t memory_size;
    void *pinned[2]; /* that memory and the source's, once they are */
};

/* The memory that one batch can come to use. */
size_t pool_batch_footprint(const struct pool_plan *plan);

/* Destroy the pool even if this fails. */
weir_status pool_create(struct pool *pool, const struct pool_plan *plan, uint32_t count,
                        weir_error *error);
void pool_destroy(struct pool *pool);

#endif
