#include "pipeline/match/placing.h"

#include <sys/param.h>

#include "io/cores.h"
#include "pipeline/match/run_matches.h"
#include "pipeline/run.h"

enum {
    /* Each batch takes a turn at the index, so long ones go faster, but they take longer to pin. */
    LEAST_BATCHES = 64,
    GPU_READERS = 12,
    GPU_FEEDERS = 3,        /* of blocks that are in memory already */
    SETTING_UP = 100000000, /* nanoseconds, for the cache and the batches of a GPU that is open */
};

/* Nanoseconds for a byte, measured on Xeons with PCIe 5. The first three are shared among the
 * threads. */
#define MATCHING_COST 0.3 /* on the CPU, beside the filter and the anchors */
#define READING_COST 0.21
#define FRAMING_COST 0.03
#define CPU_SHARED_COST 0.035 /* of what the threads wait for together */
#define GPU_SHARED_COST 0.015
#define LINK_COST 0.025
#define PINNING_COST 0.05
#define WRITING_COST 0.3
#define ANCHOR_COST 19.0 /* for each, on the CPU */

bool gpu_matches_sooner(const struct job *job, uint32_t select_bits, bool writes)
{
    const weir_source *source = job->source;
    const double threads = usable_cores(job->threads);
    const double size = (double)source->size;
    const double least = writes ? WRITING_COST : 0;
    const double reading = source->memory ? 0 : READING_COST;
    const double matching = MATCHING_COST + ANCHOR_COST / (1 << select_bits);
    const double on_cpu =
        (reading + 1 / job->fleet->fingerprint_rate + matching) / threads + CPU_SHARED_COST;
    const double on_gpu = MAX((reading + FRAMING_COST) / threads + GPU_SHARED_COST, LINK_COST);
    const uint64_t setting_up = job->fleet->gpu_count > 0 ? SETTING_UP : GPU_START_NANOSECONDS;
    const double start = (double)setting_up + PINNING_COST * (double)source->memory_size;
    return start + size * MAX(on_gpu, least) < size * MAX(on_cpu, least);
}

bool match_gets_gpu(const struct job *job, uint32_t select_bits, bool writes)
{
    if (job->backend != WEIR_BACKEND_AUTO)
        return job_starts_on_gpus(job);
    if (!fleet_may_have_gpus(job->fleet) || !gpu_matches_sooner(job, select_bits, writes))
        return false;
    weir_error refusal;
    const uint64_t start = nanoseconds_now();
    const bool has_gpu = fleet_open_gpus(job->fleet, &refusal) == WEIR_OK;
    counter_add(job->counters, WEIR_STARTUP_NANOSECONDS, nanoseconds_now() - start);
    return has_gpu;
}

struct job match_job_on_gpu(struct job job)
{
    job.backend = WEIR_BACKEND_CUDA;
    job.needs_one_gpu = true;
    if (job.chooses_threads)
        job.threads = MIN(job.threads, job.source->memory ? GPU_FEEDERS : GPU_READERS);
    if (job.chooses_batch_size)
        job.batch_size = MAX(job.source->size / LEAST_BATCHES, GPU_BATCH_SIZE);
    return job;
}

struct job match_job_on_cpu(struct job job)
{
    job.backend = WEIR_BACKEND_CPU;
    if (job.chooses_batch_size)
        job.batch_size = CPU_BATCH_SIZE;
    return job;
}
