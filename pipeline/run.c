#include "pipeline/run.h"

#include <sys/param.h>

#include "io/memory.h"
#include "io/silent_failure.h"
#include "pipeline/flow.h"
#include "pipeline/joining.h"
#include "pipeline/stages/fingerprint.h"

enum {
    IN_PLACE_BATCH_SIZE = 1 << 20,
    IN_PLACE_PACKETS = 4096,
    IN_PLACE_HYBRID_BATCH_SIZE = 8 << 20, /* so that the streams' threads wake less often */

    /* Spare batches let a thread work on while a slower one holds up the order. */
    BATCHES_ON_CPU = 4,
    BATCHES_FILLING = 2,
    BATCHES_SETTLING = 4, /* more, since a shard pauses whenever its table grows */
};

/* Spare batches stop here. Each thread, and each stream, gets one however large they are. */
#define SPARE_BUDGET_ON_CPU ((size_t)384 << 20)
#define SPARE_BUDGET_WITH_STREAMS ((size_t)896 << 20)
#define SPARE_BUDGET_HYBRID ((size_t)2560 << 20)

/* Narrows the back end to what the stages can use. */
static weir_status choose_backend(struct job *job, weir_error *error)
{
    bool has_gpu_step = false;
    for (uint32_t i = 0; i < job->stage_count; i++) {
        const weir_stage *stage = &job->stages[i];
        has_gpu_step |= stage->cuda != NULL;
        if (stage->cpu)
            continue;
        if (job->backend == WEIR_BACKEND_CPU)
            return weir_fail(error, WEIR_ERROR_ARGUMENT,
                             "the stage %s has no CPU function, and the back end is the CPU",
                             stage->name);
        job->backend = WEIR_BACKEND_CUDA;
    }
    if (!has_gpu_step)
        job->backend = WEIR_BACKEND_CPU;
    return job_starts_on_gpus(job) ? fleet_open_gpus(job->fleet, error) : WEIR_OK;
}

static uint32_t streams_of(const struct job *job)
{
    uint32_t streams = 0;
    for (uint32_t i = 0; i < MIN(job->fleet->gpu_count, job->needs_one_gpu ? 1U : WEIR_MAX_GPUS);
         i++)
        streams += job->fleet->gpus[i]->streams;
    return streams ? streams : GPU_DEFAULT_STREAMS;
}

static uint32_t batches_for_each(const struct job *job, uint32_t threads, uint32_t streams,
                                 size_t footprint)
{
    const bool is_hybrid = streams > 0 && job->backend != WEIR_BACKEND_CUDA && !job->awaits_gpu;
    uint64_t wanted = howmany(is_hybrid ? HYBRID_STREAM_DEPTH * streams : streams, threads);
    wanted += streams > 0 && !is_hybrid ? BATCHES_FILLING : BATCHES_ON_CPU;
    bool settles = false;
    for (uint32_t i = 0; i < job->stage_count; i++)
        settles |= job->stages[i].settle != NULL;
    wanted += settles ? BATCHES_SETTLING : 0;
    const uint64_t needed = howmany(streams + threads, threads);
    size_t budget = streams ? SPARE_BUDGET_WITH_STREAMS : SPARE_BUDGET_ON_CPU;
    if (job->backend == WEIR_BACKEND_HYBRID && !job->source->live_inputs)
        budget = SPARE_BUDGET_HYBRID;
    const uint64_t affordable = budget / footprint / threads;
    return (uint32_t)MAX(needed, MIN(wanted, affordable));
}

/* It reads, and the GPUs' streams do the rest. */
static bool needs_one_thread(const struct job *job)
{
    for (uint32_t i = 0; i < job->stage_count; i++)
        if (!job->stages[i].cuda)
            return false;
    return job->source->is_sequential && job->backend == WEIR_BACKEND_CUDA;
}

static size_t choose_batch_size(const struct job *job, bool expects_gpus)
{
    const weir_source *source = job->source;
    /* Packets that are read once where they lie need not fit in a cache. */
    const bool is_in_place = source->memory && !source->live_inputs && !source->is_sequential;
    if (is_in_place && job->backend == WEIR_BACKEND_HYBRID)
        return IN_PLACE_HYBRID_BATCH_SIZE;
    if (expects_gpus)
        return GPU_BATCH_SIZE;
    if (!is_in_place)
        return job->batch_size;
    /* What the stages keep for each packet should still fit. */
    const size_t by_count = whole_pages(source->mean_record * IN_PLACE_PACKETS);
    return MAX(job->batch_size,
               by_count ? MIN(by_count, IN_PLACE_BATCH_SIZE) : IN_PLACE_BATCH_SIZE);
}

static weir_status start_stage(struct job *job, uint32_t number, weir_stage_plan plan,
                               weir_error *error)
{
    const weir_stage *stage = &job->stages[number];
    silence_error(error);
    const weir_status status = stage->start ? stage->start(stage->context, &plan, error) : WEIR_OK;
    if (has_failed_silently(status, error))
        weir_fail(error, status, "the stage %s failed to start", stage->name);
    job->shards[number] = stage->settle ? plan.shards : 0;
    return status;
}

static weir_status run_stages(struct job *job, struct pool *pool, uint32_t threads,
                              uint64_t *first_read, weir_error *error)
{
    const weir_stage_plan plan = {job->threads, pool->count, pool->plan.batch_size, 1};
    weir_error failure = {0};
    uint32_t started = 0;
    while (started < job->stage_count && !failure.status &&
           !start_stage(job, started, plan, &failure))
        if (job->shards[started++] > WEIR_MAX_SHARDS)
            weir_fail(&failure, WEIR_ERROR_ARGUMENT, "the stage %s asks for more than %d shards",
                      job->stages[started - 1].name, WEIR_MAX_SHARDS);
    const weir_status status = failure.status ? (*error = failure).status
                                              : flow_run(job, pool, threads, first_read, error);
    const uint64_t end = nanoseconds_now();
    counter_add(job->counters, WEIR_RUN_NANOSECONDS, *first_read ? end - *first_read : 0);
    while (started-- > 0)
        if (job->stages[started].stop)
            job->stages[started].stop(job->stages[started].context);
    return status;
}

weir_status run_job(struct job job, weir_error *error)
{
    const uint64_t start = nanoseconds_now();
    if (source_check_unused(job.source, job.takes, error) || choose_backend(&job, error))
        return error->status;
    job.source->has_run = true;
    for (uint32_t i = 0; i < job.stage_count; i++)
        job.gives_hits |= is_fingerprint_stage(&job.stages[i]);
    const bool expects_gpus = job_starts_on_gpus(&job) || joining_is_likely(&job);
    if (job.chooses_batch_size)
        job.batch_size = choose_batch_size(&job, expects_gpus);
    job.awaits_gpu = joining_is_certain(&job);
    if (job.awaits_gpu && job.chooses_threads)
        job.threads = readers_for_gpus(job.threads);
    job.counters->threads = job.threads;
    job.counters->batch_size = job.batch_size;

    /* A small file should not pay for memory and threads that it cannot use. An encoded one may be
     * long once decoded. */
    const uint64_t size = job.source->gives == BLOCKS_OF_FRAMES ? 0 : job.source->size;
    const bool renders = job.gives_hits && job.sink && job.sink->render;
    const struct pool_plan plan = {
        .job = &job,
        .batch_size = size ? MIN(job.batch_size, whole_pages(size + 1)) : job.batch_size,
        .rendered_per_hit = renders ? job.sink->bytes_per_hit : 0,
    };
    job.source->batch_size = plan.batch_size;
    const uint64_t blocks = size ? size / plan.batch_size + 1 : UINT32_MAX;
    const uint32_t threads = needs_one_thread(&job) ? 1 : (uint32_t)MIN(job.threads, blocks);
    const uint32_t batches_each = batches_for_each(
        &job, threads, expects_gpus ? streams_of(&job) : 0, pool_batch_footprint(&plan));

    _Atomic size_t gathered_hits = 0;
    job.gathered_hits = &gathered_hits;
    struct pool pool;
    uint64_t first_read = 0;
    weir_status status = pool_create(
        &pool, &plan, threads * (uint32_t)MIN(batches_each, howmany(blocks, threads)), error);
    if (status == WEIR_OK)
        status = run_stages(&job, &pool, threads, &first_read, error);
    counter_add(job.counters, WEIR_STARTUP_NANOSECONDS, first_read ? first_read - start : 0);
    pool_destroy(&pool);
    return status;
}
