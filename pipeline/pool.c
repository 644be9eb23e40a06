#include "pipeline/pool.h"

#include <stdlib.h>

#include "io/memory.h"
#include "kernels/rabin/scan.h"

/* Eight times what random data gives at the default selection. Denser results come in parts. */
static uint32_t hit_capacity(const struct pool_plan *plan)
{
    if (!plan->job->gives_hits)
        return 0;
    size_t capacity = plan->batch_size / 32;
    return (uint32_t)(capacity < RABIN_MIN_CAPACITY ? RABIN_MIN_CAPACITY : capacity);
}

static size_t hits_size(const struct pool_plan *plan)
{
    return whole_pages(hit_capacity(plan) * sizeof(weir_hit));
}

static size_t pinned_size(const struct pool_plan *plan)
{
    return hits_size(plan) + whole_pages(plan->job->source->ops->buffer_size(plan->batch_size));
}

size_t pool_batch_footprint(const struct pool_plan *plan)
{
    /* A block of the shortest records has nearly twice as much metadata as data. */
    return pinned_size(plan) + 2 * plan->batch_size + hit_capacity(plan) * plan->rendered_per_hit;
}

static bool create_batch(weir_batch *batch, const struct pool_plan *plan, uint8_t *memory)
{
    batch->job = plan->job;
    batch->hits = plan->job->gives_hits ? (weir_hit *)memory : NULL;
    batch->hit_capacity = hit_capacity(plan);
    batch->block = plan->job->source->ops->create_block(memory + hits_size(plan), plan->batch_size);
    if (!batch->block)
        return false;
    return plan->rendered_per_hit == 0 ||
           (batch->rendered = reallocarray(NULL, batch->hit_capacity, plan->rendered_per_hit));
}

weir_status pool_create(struct pool *pool, const struct pool_plan *plan, uint32_t count,
                        weir_error *error)
{
    *pool = (struct pool){.plan = *plan,
                          .memory_size = PAGE + count * pinned_size(plan)}; /* never empty */
    pool->memory = memory_map(pool->memory_size);
    pool->batches = calloc(count, sizeof *pool->batches);
    bool has_memory = pool->memory && pool->batches;
    for (; has_memory && pool->count < count; pool->count++)
        has_memory = create_batch(&pool->batches[pool->count], plan,
                                  pool->memory + pool->count * pinned_size(plan));
    if (!has_memory)
        return weir_fail_errno(error, "cannot allocate %u batches of %zu bytes", count,
                               plan->batch_size);

    /* Huge pages are faster to fault in and to pin. This is only advice, so it may fail. */
    madvise(pool->memory, pool->memory_size, MADV_HUGEPAGE);
    return WEIR_OK;
}

static weir_status pin(struct pool *pool, void **pinned, void *memory, size_t size,
                       weir_error *error)
{
    return *pinned || !memory ? WEIR_OK : device_pin(pool->pinner, memory, size, pinned, error);
}

weir_status pool_pin(struct pool *pool, struct device *gpu, weir_error *error)
{
    const weir_source *source = pool->plan.job->source;
    if (!pool->pinned[0])
        pool->pinner = gpu;
    if (pin(pool, &pool->pinned[0], pool->memory, pool->memory_size, error))
        return error->status;
    return pin(pool, &pool->pinned[1], source->memory, source->memory_size, error);
}

void pool_destroy(struct pool *pool)
{
    for (uint32_t i = 0; i < pool->count; i++) {
        if (pool->batches[i].block)
            pool->plan.job->source->ops->destroy_block(pool->batches[i].block);
        free(pool->batches[i].rendered);
        free(pool->batches[i].gathered.memory);
        for (size_t room = 0; room < ROOMS; room++)
            free(pool->batches[i].rooms[room].memory);
    }
    free(pool->batches);
    for (size_t i = 0; i < sizeof pool->pinned / sizeof *pool->pinned; i++)
        if (pool->pinned[i])
            pool->pinner->ops->unpin(pool->pinner, pool->pinned[i]);
    memory_unmap(pool->memory, pool->memory_size);
}
