#include "pipeline/joining.h"

#include <sys/param.h>

#include "pipeline/stages/dedup.h"
#include "pipeline/stages/fingerprint.h"

/* Times are in nanoseconds, and so rates are in GB/s. They were measured on PCIe 5. */
enum {
    TRIAL = 30000000,      /* before which the pace is mostly that of first touching memory */
    TRIP_COST = 60000,     /* of a core's time, to send a batch to a GPU and wait for it */
    TRIP_INTERVAL = 40000, /* between batches, as the driver takes one call at a time */
    PINNING_RATE = 10,
};

#define LEAST_GAIN 0.05
#define SIGHTING_RATE 8.0
#define UNKNOWN_STAGE_RATE 0.3

/* What the part so far would have taken with a GPU's help. */
static double time_with_gpu(const struct progress *run)
{
    const double elapsed = (double)run->elapsed;
    const double freed = ((double)run->movable - (double)run->batches * TRIP_COST) / run->threads;
    const double on_gpu =
        MAX((double)run->bytes / GPU_LINK_RATE, (double)run->batches * TRIP_INTERVAL);
    const double side_by_side = 1 / (1 / elapsed + 1 / on_gpu);
    return MAX(MAX(elapsed - freed, side_by_side), (double)MAX(run->reading, run->delivering));
}

bool gpu_will_pay(const struct progress *run)
{
    if (run->elapsed < TRIAL || run->bytes == 0)
        return false;
    /* An input of unknown size is taken to be half read. */
    const double elapsed = (double)run->elapsed;
    const double left =
        run->size ? elapsed * ((double)run->size / (double)run->bytes - 1) : elapsed;
    const double start = (double)run->start_cost;
    const double saved = (left - start) * (1 - time_with_gpu(run) / elapsed);
    /* The CPU works on during the start, but more slowly, and the end of CUDA delays the exit. */
    return left > start && saved > start / 2 + LEAST_GAIN * left;
}

bool joining_is_possible(const struct job *job)
{
    /* Starting CUDA stalls a process, and a live source would lose packets meanwhile. */
    return job->backend == WEIR_BACKEND_AUTO && fleet_may_have_gpus(job->fleet) &&
           !job->source->live_inputs && !job->source->keeps_to_cpu;
}

static double cost_of_a_byte(const struct job *job, const weir_stage *stage)
{
    if (is_fingerprint_stage(stage))
        return 1 / job->fleet->fingerprint_rate;
    return 1 / (is_dedup_stage(stage) ? SIGHTING_RATE : UNKNOWN_STAGE_RATE);
}

bool joining_is_likely(const struct job *job)
{
    if (!joining_is_possible(job) || job->source->is_sequential)
        return false;
    double cost = 0;
    for (uint32_t i = 0; i < job->stage_count; i++)
        cost += job->stages[i].cuda ? cost_of_a_byte(job, &job->stages[i]) : 0;
    const double size =
        job->source->size || !job->source->memory ? (double)job->source->size : (double)UINT64_MAX;
    return size * cost / job->threads > 2 * GPU_START_NANOSECONDS &&
           (job->fleet->gpu_count > 0 || job->fleet->has_driver());
}

void joining_start(struct joining *joining, const struct job *job, uint32_t threads,
                   size_t pool_size)
{
    const uint64_t pinning = (pool_size + job->source->memory_size) / PINNING_RATE;
    *joining = (struct joining){
        .is_watching = joining_is_possible(job),
        .start = nanoseconds_now(),
        .progress = {.size = job->source->size,
                     .threads = threads,
                     .start_cost = pinning + (job->fleet->gpu_count ? 0 : GPU_START_NANOSECONDS)},
    };
}

bool joining_note(struct joining *joining, const weir_batch *batch)
{
    if (!joining->is_watching)
        return false;
    struct progress *run = &joining->progress;
    run->elapsed = nanoseconds_now() - joining->start;
    run->batches++;
    run->bytes += batch->block->input_bytes;
    run->movable += batch->effort.movable;
    run->reading += batch->job->source->is_sequential ? batch->effort.reading : 0;
    run->delivering += batch->effort.delivering;
    joining->is_watching = !gpu_will_pay(run);
    return !joining->is_watching;
}
