/* Finds the repeated ranges in blocks of bytes, with a matcher that the device provides. Beside a
 * GPU's, the CPU's stands by with an empty cache, which takes no memory until it is used. */
#include "pipeline/match/run_matches.h"

#include <sys/param.h>

#include "io/byte_source.h"
#include "io/memory_available.h"
#include "pipeline/match/options.h"
#include "pipeline/match/placing.h"
#include "pipeline/run.h"

struct match_run {
    const struct match_sink *sink;
    weir_match_options options;
    const struct job *job;
    struct match_plan cpu_plan, gpu_plan;
    struct matcher *on_cpu, *on_gpu; /* the second may be NULL */
    bool gpu_has_refused;
};

/* A batch's memory. The sink's part and the matcher's follow the matches. */
struct match_work {
    struct match_list list;
    struct matcher *matcher; /* that has run it */
    void *rendered;
    uint64_t matched_bytes;
    uint64_t checks[MAX_MATCH_BATCH / BYTE_UNIT];
    struct match matches[];
};

uint64_t match_reach(const weir_match_options *chosen, const weir_source *source)
{
    return source->size > 0 && source->size < chosen->cache ? source->size : chosen->cache;
}

/* The index is under half of the work, and each shard costs something for every batch. */
static uint32_t shard_bits_for(uint32_t threads)
{
    uint32_t bits = 0;
    while (3U << bits < 2 * threads && 2U << bits <= WEIR_MAX_SHARDS)
        bits++;
    return bits;
}

static void make_plan(struct match_plan *plan, const struct match_run *run,
                      const weir_stage_plan *batches, uint64_t reach)
{
    rabin_init_for_anchors(&plan->rabin, run->options.select_bits);
    plan->shape = index_shape_for(reach, run->options.select_bits);
    plan->reach = reach;
    plan->ring_size = reach + (uint64_t)batches->batch_size * batches->batch_count;
    plan->input_size = run->job->source->size;
    plan->batch_size = (uint32_t)batches->batch_size;
    plan->shard_bits = shard_bits_for(batches->threads);
}

/* A GPU may have more memory than the host. */
static uint64_t reach_for_standby(const struct match_run *run, uint64_t reach)
{
    const bool needs_ring = !byte_source_memory(run->job->source);
    const uint64_t available = memory_available();
    while (reach > WEIR_MIN_CACHE &&
           (needs_ring ? reach : 0) + index_size(index_bits_for(reach, run->options.select_bits)) >
               available)
        reach /= 2;
    return reach;
}

static void stop(void *context)
{
    struct match_run *run = context;
    if (run->on_gpu)
        run->on_gpu->ops->close(run->on_gpu);
    if (run->on_cpu)
        run->on_cpu->ops->close(run->on_cpu);
    run->on_cpu = run->on_gpu = NULL;
}

static weir_status start(void *context, weir_stage_plan *plan, weir_error *error)
{
    struct match_run *run = context;
    const struct fleet *fleet = run->job->fleet;
    uint64_t reach = match_reach(&run->options, run->job->source);
    if (job_starts_on_gpus(run->job)) {
        make_plan(&run->gpu_plan, run, plan, reach);
        run->gpu_has_refused =
            fleet->gpus[0]->ops->open_matcher(fleet->gpus[0], &run->gpu_plan, &run->on_gpu, error);
        if (run->gpu_has_refused)
            return error->status;
        reach = reach_for_standby(run, reach);
    }
    make_plan(&run->cpu_plan, run, plan, reach);
    run->cpu_plan.input = byte_source_memory(run->job->source);
    if (run->cpu_plan.input)
        run->cpu_plan.ring_size = run->cpu_plan.input_size;
    plan->shards = 1U << run->cpu_plan.shard_bits;
    if (!fleet->cpu->ops->open_matcher(fleet->cpu, &run->cpu_plan, &run->on_cpu, error))
        return WEIR_OK;
    stop(run);
    return error->status;
}

/* Here and not in `run`, since a matcher may count on every block that starts reaching it. */
static weir_status admit(void *context, weir_batch *batch, weir_error *error)
{
    const struct match_run *run = context;
    const uint32_t batch_size = run->cpu_plan.batch_size;
    const size_t list_size = batch_size / MIN_MATCH * sizeof(struct match);
    const size_t rendered_size =
        roundup(units_in(batch_size) * run->sink->rendered_per_unit, sizeof(struct match));
    const size_t scratch_size =
        MAX(run->on_cpu->scratch_size, run->on_gpu ? run->on_gpu->scratch_size : 0);
    struct match_work *work =
        batch_reserve_fixed(batch, sizeof *work + list_size + rendered_size + scratch_size);
    if (!work)
        return weir_fail_errno(error, "cannot hold a batch's matches");

    uint8_t *rendered = (uint8_t *)work->matches + list_size;
    work->rendered = rendered;
    work->list = (struct match_list){
        .block = batch->block,
        .matches = work->matches,
        .checks = run->sink->takes_checks ? work->checks : NULL,
        .scratch = rendered + rendered_size,
    };
    return WEIR_OK;
}

static weir_status run_with(struct matcher *matcher, weir_batch *batch, weir_error *error)
{
    struct match_work *work = batch_stage_memory(batch);
    work->matcher = matcher;
    work->list.count = 0;
    return matcher->ops->run(matcher, batch, &work->list, error);
}

static weir_status run_on_cpu(void *context, weir_batch *batch, weir_error *error)
{
    return run_with(((struct match_run *)context)->on_cpu, batch, error);
}

static weir_status run_on_gpu(void *context, weir_batch *batch, weir_error *error)
{
    return run_with(((struct match_run *)context)->on_gpu, batch, error);
}

static weir_status settle(void *context, weir_batch *batch, uint32_t shard, weir_error *error)
{
    (void)context, (void)error;
    struct match_work *work = batch_stage_memory(batch);
    if (work->matcher->ops->settle)
        work->matcher->ops->settle(work->matcher, shard, &work->list);
    return WEIR_OK;
}

static weir_status finish(void *context, weir_batch *batch, weir_error *error)
{
    (void)error;
    const struct match_sink *sink = ((const struct match_run *)context)->sink;
    struct match_work *work = batch_stage_memory(batch);
    if (work->matcher->ops->finish)
        work->matcher->ops->finish(work->matcher, &work->list);
    work->matched_bytes = 0;
    for (uint32_t i = 0; i < work->list.count; i++)
        work->matched_bytes += work->matches[i].length;
    if (sink->render)
        sink->render(sink->context, &work->list, work->rendered);
    return WEIR_OK;
}

static weir_status deliver(void *context, weir_batch *batch, weir_error *error)
{
    const struct match_sink *sink = ((const struct match_run *)context)->sink;
    const struct match_work *work = batch_stage_memory(batch);
    if (sink->deliver(sink->context, &work->list, work->rendered, error))
        return error->status;
    counter_add(batch->job->counters, WEIR_MATCHES, work->list.count);
    counter_add(batch->job->counters, WEIR_REDUNDANT_BYTES, work->matched_bytes);
    return WEIR_OK;
}

static weir_status run_placed(struct match_run *run, struct job job, weir_error *error)
{
    const weir_stage stage = {
        .name = "match",
        .context = run,
        .cpu = run_on_cpu,
        .cuda = job_starts_on_gpus(&job) ? run_on_gpu : NULL,
        .start = start,
        .admit = admit,
        .settle = settle,
        .finish = finish,
        .commit = deliver,
        .stop = stop,
    };
    job.takes = BLOCKS_OF_BYTES;
    job.stages = &stage;
    job.stage_count = 1;
    job.batch_size = match_batch_size(&job);
    job.chooses_batch_size = false;
    run->job = &job;
    const weir_status status = run_job(job, error);
    run->job = NULL;
    return status;
}

weir_status run_matches(struct job job, const weir_match_options *options,
                        const struct match_sink *sink, weir_error *error)
{
    struct match_run run = {.sink = sink};
    if (match_options_choose(&run.options, options, DEFAULT_SELECT_BITS, error))
        return error->status;
    if (match_gets_gpu(&job, run.options.select_bits, sink->writes)) {
        const weir_status status = run_placed(&run, match_job_on_gpu(job), error);
        if (!run.gpu_has_refused || job.backend == WEIR_BACKEND_CUDA)
            return status;
        device_note_fault(job.fleet->gpus[0], error);
        job.source->has_run = false; /* nothing has been read */
    }
    return run_placed(&run, match_job_on_cpu(job), error);
}
