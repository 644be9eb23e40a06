/* The fixed set of batches for a run. */
#ifndef PIPELINE_POOL_H
#define PIPELINE_POOL_H

#include "pipeline/job.h"

struct pool_plan {
    const struct job *job;
    size_t batch_size;
    size_t rendered_per_hit;
};

struct pool {
    struct pool_plan plan;
    weir_batch *batches;
    uint32_t count;
    uint8_t *memory; /* what the device copies from and to */
    size_t memory_size;
    void *pinned[2]; /* that memory and the source's, once they are */
    struct device *pinner;
};

/* The memory that one batch can come to use. */
size_t pool_batch_footprint(const struct pool_plan *plan);

/* Destroy the pool even if this fails. */
weir_status pool_create(struct pool *pool, const struct pool_plan *plan, uint32_t count,
                        weir_error *error);
/* Once it has worked, it holds for every GPU. */
weir_status pool_pin(struct pool *pool, struct device *gpu, weir_error *error);
void pool_destroy(struct pool *pool);

#endif
