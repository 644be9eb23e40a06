#include "pipeline/run.h"

#include "io/memory.h"
#include "pipeline/dedup/dedup.h"
#include "pipeline/pool.h"
#include "pipeline/scheduler.h"

enum {
    /* Spare batches let a thread work on while a slower one holds up the order. */
    BATCHES_IN_PLACE = 4,
    BATCHES_FILLING = 2,
    BATCHES_SETTLING = 4, /* more, since a shard pauses whenever its table grows */
    FEW_THREADS = 4,
};

/* Spare batches stop here. Each thread, and each stream, gets one however large they are. */
#define SPARE_BUDGET_IN_PLACE ((size_t)384 << 20)
#define SPARE_BUDGET_WITH_STREAMS ((size_t)896 << 20)

static uint64_t at_most(uint64_t value, uint64_t limit)
{
    return value < limit ? value : limit;
}

static uint64_t divide_up(uint64_t value, uint64_t divisor)
{
    return (value + divisor - 1) / divisor;
}

static uint32_t batches_for_each(const struct job *job, uint32_t threads, size_t footprint)
{
    bool in_place = job->device->runs_in_place;
    uint64_t for_streams = in_place ? 0 : divide_up(job->device->streams, threads);
    uint64_t wanted = in_place ? BATCHES_IN_PLACE : BATCHES_FILLING + for_streams;
    wanted += job->shards > 0 ? BATCHES_SETTLING : 0;
    uint64_t needed = in_place ? 1 : divide_up(job->device->streams + threads, threads);
    uint64_t affordable =
        (in_place ? SPARE_BUDGET_IN_PLACE : SPARE_BUDGET_WITH_STREAMS) / footprint / threads;
    return (uint32_t)(affordable < needed ? needed : at_most(wanted, affordable));
}

weir_status run_job(const struct job *job, weir_error *error)
{
    if (source_check_unused(job->source, job->stage->takes, error))
        return error->status;
    job->source->has_run = true;

    /* A small file should not pay for memory and threads that it cannot use. An encoded one may be
     * long once decoded. */
    const uint64_t size = job->source->gives == BLOCKS_OF_FRAMES ? 0 : job->source->size;
    const bool renders = job->stage->gives_hits && job->sink && job->sink->render;
    const struct pool_plan plan = {
        .source = job->source,
        .device = job->device,
        .batch_size = size ? at_most(job->batch_size, whole_pages(size + 1)) : job->batch_size,
        .holds_hits = job->stage->gives_hits,
        .rendered_per_hit = renders ? job->sink->bytes_per_hit : 0,
    };
    job->source->batch_size = plan.batch_size;
    uint64_t blocks = size ? size / plan.batch_size + 1 : UINT32_MAX;
    bool one_reader_is_enough = job->source->is_sequential && !job->device->runs_in_place;
    uint32_t threads = one_reader_is_enough ? 1 : (uint32_t)at_most(job->threads, blocks);
    uint32_t batches_each = (uint32_t)at_most(
        batches_for_each(job, threads, pool_batch_footprint(&plan)), divide_up(blocks, threads));

    uint64_t start = nanoseconds_now();
    struct pool pool;
    weir_status status = pool_create(&pool, &plan, threads * batches_each, error);
    if (status == WEIR_OK && job->stage->start)
        status = job->stage->start(job, plan.batch_size, pool.count, error);
    uint64_t ready = nanoseconds_now();
    if (status == WEIR_OK)
        status = scheduler_run(job, pool.batches, threads, batches_each, error);
    counter_add(job->counters, WEIR_STARTUP_NANOSECONDS, ready - start);
    counter_add(job->counters, WEIR_RUN_NANOSECONDS, nanoseconds_now() - ready);
    pool_destroy(&pool);
    return status;
}

weir_status run_dedup(struct job job, weir_error *error)
{
    job.stage = &dedup_stage;
    /* Settling is under half of the work, and each shard costs something for every batch. */
    const uint32_t shards = job.threads <= FEW_THREADS ? job.threads : job.threads / 2 + 2;
    job.shards = (uint32_t)at_most(shards, MAX_SHARDS);
    weir_status status = dedup_start(job.dedup, job.shards, error);
    if (status == WEIR_OK && job.device->ops->load_secret)
        status = job.device->ops->load_secret(job.device, job.dedup, error);
    if (status == WEIR_OK)
        status = run_job(&job, error);
    dedup_stop(job.dedup);
    return status;
}
