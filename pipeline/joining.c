#include "pipeline/joining.h"

#include <sys/param.h>

#include "pipeline/run.h"
#include "pipeline/stages/dedup.h"
#include "pipeline/stages/fingerprint.h"

/* Times are in nanoseconds, and so rates are in GB/s. They were measured on PCIe 5. */
enum {
    SHORTEST_STRETCH = 30000000,
    TRIP_COST = 60000,     /* of a core's time, to send a batch to a GPU and wait for it */
    TRIP_INTERVAL = 40000, /* between batches, as the driver takes one call at a time */
    PINNING_RATE = 10,
};

/* The first stretches are slow from touching new memory, and any may be from a busy machine. */
enum { DOUBTS_IF_LIKELY = 1, DOUBTS = 4 };

#define LEAST_GAIN 0.05
#define SLOW_CORE_RATE 1.0 /* far under that of reading the input */
#define SIGHTING_RATE 8.0
#define UNKNOWN_STAGE_RATE 0.3

/* What the stretch would have taken with a GPU's help. */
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
    if (run->bytes == 0)
        return false;
    const double elapsed = (double)run->elapsed;
    const double left = elapsed * (double)run->bytes_left / (double)run->bytes;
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

static double cost_of_a_byte(const struct job *job, const weir_stage *stage, double unknown_cost)
{
    if (is_fingerprint_stage(stage))
        return 1 / job->fleet->fingerprint_rate;
    return is_dedup_stage(stage) ? 1 / SIGHTING_RATE : unknown_cost;
}

/* Whether, by its size, the work that a GPU could take will last for that many starts. */
static bool looks_long(const struct job *job, double starts, double unknown_cost)
{
    if (!joining_is_possible(job) || job->source->is_sequential)
        return false;
    double cost = 0;
    for (uint32_t i = 0; i < job->stage_count; i++)
        cost += job->stages[i].cuda ? cost_of_a_byte(job, &job->stages[i], unknown_cost) : 0;
    const double size =
        job->source->size || !job->source->memory ? (double)job->source->size : (double)UINT64_MAX;
    return size * cost / job->threads > starts * (double)GPU_START_NANOSECONDS &&
           (job->fleet->gpu_count > 0 || job->fleet->has_driver());
}

bool joining_is_likely(const struct job *job)
{
    return looks_long(job, 2, 1 / UNKNOWN_STAGE_RATE);
}

bool joining_is_certain(const struct job *job)
{
    /* Lent memory must be pinned, which may take longer than the work. */
    return !job->source->memory && job->batch_size >= GPU_BATCH_SIZE &&
           job->fleet->fingerprint_rate < SLOW_CORE_RATE && job->gives_hits &&
           looks_long(job, 4, 0);
}

void joining_start(struct joining *joining, const struct job *job, uint32_t threads,
                   size_t pool_size)
{
    const uint64_t pinning = (pool_size + job->source->memory_size) / PINNING_RATE;
    const uint32_t doubts = joining_is_likely(job) ? DOUBTS_IF_LIKELY : DOUBTS;
    const uint64_t now = nanoseconds_now();
    *joining = (struct joining){
        .is_watching = joining_is_possible(job),
        .doubts = doubts,
        .first_doubts = doubts,
        .run_start = now,
        .stretch_start = now,
        .progress = {.threads = threads,
                     .start_cost = pinning + (job->fleet->gpu_count ? 0 : GPU_START_NANOSECONDS)},
    };
}

bool joining_note(struct joining *joining, const weir_batch *batch)
{
    if (!joining->is_watching)
        return false;
    struct progress *run = &joining->progress;
    run->batches++;
    run->bytes += batch->block->input_bytes;
    run->movable += batch->effort.movable;
    run->reading += batch->job->source->is_sequential ? batch->effort.reading : 0;
    run->delivering += batch->effort.delivering;

    const uint64_t now = nanoseconds_now();
    run->elapsed = now - joining->stretch_start;
    if (run->elapsed < MAX(SHORTEST_STRETCH, (now - joining->run_start) / 8))
        return false;
    /* An input of unknown size is taken to be half read. */
    const uint64_t size = batch->job->source->size;
    joining->bytes_read += run->bytes;
    run->bytes_left = size ? size - MIN(size, joining->bytes_read) : joining->bytes_read;
    joining->doubts = gpu_will_pay(run) ? joining->doubts - 1 : joining->first_doubts;
    joining->is_watching = joining->doubts > 0;
    joining->stretch_start = now;
    *run = (struct progress){.threads = run->threads, .start_cost = run->start_cost};
    return !joining->is_watching;
}
