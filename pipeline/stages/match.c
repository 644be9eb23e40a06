/* Finds the repeated ranges in blocks of bytes, with a matcher that the device provides. */
#include "pipeline/match/run_matches.h"

#include <sys/param.h>

#include "pipeline/match/options.h"
#include "pipeline/run.h"

struct match_run {
    struct match_plan plan;
    struct matcher *matcher;
    const struct match_sink *sink;
    struct device *device;
    bool is_on_gpu;
};

/* A batch's memory. The sink's part and the matcher's follow the matches. */
struct match_work {
    struct match_list list;
    void *rendered;
    uint64_t matched_bytes;
    struct match matches[];
};

static weir_status start(void *context, weir_stage_plan *plan, weir_error *error)
{
    struct match_run *run = context;
    run->plan.batch_size = (uint32_t)plan->batch_size;
    run->plan.ring_size = run->plan.reach + (uint64_t)plan->batch_size * plan->batch_count;
    /* A GPU keeps its own order. */
    plan->shards = run->is_on_gpu ? 0 : 1U << run->plan.shard_bits;
    return run->device->ops->open_matcher(run->device, &run->plan, &run->matcher, error);
}

static void stop(void *context)
{
    const struct match_run *run = context;
    run->matcher->ops->close(run->matcher);
}

/* Here and not in `run`, since a matcher may count on every block that starts reaching it. */
static weir_status admit(void *context, weir_batch *batch, weir_error *error)
{
    const struct match_run *run = context;
    const size_t list_size = run->plan.batch_size / MIN_MATCH * sizeof(struct match);
    const size_t rendered_size = roundup(
        units_in(run->plan.batch_size) * run->sink->rendered_per_unit, sizeof(struct match));
    const size_t size =
        sizeof(struct match_work) + list_size + rendered_size + run->matcher->scratch_size;
    if (!batch_reserve(batch, batch->stage, size, 0))
        return weir_fail_errno(error, "cannot hold a batch's matches");

    struct match_work *work = batch_stage_memory(batch);
    uint8_t *rendered = (uint8_t *)work->matches + list_size;
    work->rendered = rendered;
    work->list = (struct match_list){batch->block, work->matches, 0, rendered + rendered_size};
    return WEIR_OK;
}

static weir_status run_batch(void *context, weir_batch *batch, weir_error *error)
{
    const struct match_run *run = context;
    struct match_work *work = batch_stage_memory(batch);
    return run->matcher->ops->run(run->matcher, batch->stream, &work->list, error);
}

static weir_status settle(void *context, weir_batch *batch, uint32_t shard, weir_error *error)
{
    (void)error;
    const struct match_run *run = context;
    struct match_work *work = batch_stage_memory(batch);
    run->matcher->ops->settle(run->matcher, shard, &work->list);
    return WEIR_OK;
}

static weir_status finish(void *context, weir_batch *batch, weir_error *error)
{
    (void)error;
    const struct match_run *run = context;
    struct match_work *work = batch_stage_memory(batch);
    if (run->matcher->ops->finish)
        run->matcher->ops->finish(run->matcher, &work->list);
    work->matched_bytes = 0;
    for (uint32_t i = 0; i < work->list.count; i++)
        work->matched_bytes += work->matches[i].length;
    if (run->sink->render)
        run->sink->render(run->sink->context, &work->list, work->rendered);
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

weir_status run_matches(struct job job, const weir_match_options *options,
                        const struct match_sink *sink, weir_error *error)
{
    weir_match_options chosen;
    if (match_options_choose(&chosen, options, DEFAULT_SELECT_BITS, error))
        return error->status;
    struct match_run run = {.sink = sink};
    rabin_init_for_anchors(&run.plan.rabin, chosen.select_bits);
    run.plan.reach = match_reach(&chosen, job.source);
    run.plan.shape = index_shape_for(run.plan.reach, chosen.select_bits);
    run.plan.input_size = job.source->size;
    run.plan.shard_bits = shard_bits_for(job.threads);

    run.is_on_gpu = job_starts_on_gpus(&job);
    run.device = run.is_on_gpu ? job.fleet->gpus[0] : job.fleet->cpu;
    const weir_stage stage = {
        .name = "match",
        .context = &run,
        .cpu = run.is_on_gpu ? NULL : run_batch,
        .cuda = run.is_on_gpu ? run_batch : NULL,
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
    job.needs_one_gpu = true;
    job.batch_size = match_batch_size(&job);
    job.chooses_batch_size = false;
    return run_job(job, error);
}
