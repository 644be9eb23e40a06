/* Finds a batch's hits, a part at a time, and tallies them. */
#include "pipeline/stages/fingerprint.h"

#include <string.h>
#include <sys/param.h>

#include "pipeline/job.h"

static void tally_hits(weir_batch *batch)
{
    uint64_t fingerprints_xor = 0;
    for (size_t i = 0; i < batch->hit_count; i++)
        fingerprints_xor ^= batch->hits[i].fingerprint;
    batch->tally.hits.fingerprints_xor ^= fingerprints_xor;
    batch->tally.hits.count += batch->hit_count;
}

/* A batch that has changed streams starts again, and passes over the hits that it has given. */
static weir_status scan(void *context, weir_batch *batch, weir_error *error)
{
    (void)context;
    uint64_t given = batch->resumes ? 0 : batch->earlier_hits;
    do {
        if (batch->device->ops->fingerprint(batch->device, batch, error))
            return error->status;
        batch->resumes = true;
        const size_t passed = MIN(given, batch->hit_count);
        given -= passed;
        batch->hit_count -= passed;
        if (passed > 0)
            memmove(batch->hits, batch->hits + passed, batch->hit_count * sizeof(weir_hit));
    } while (given > 0 && batch->has_more);
    tally_hits(batch);
    return WEIR_OK;
}

/* No part is kept, so none waits for its turn. */
static weir_status scan_to_count(void *context, weir_batch *batch, weir_error *error)
{
    (void)context;
    batch->may_only_count = true;
    batch->resumes = false;
    batch->tally.hits = batch->counted = (struct hit_sum){0};
    do {
        if (batch->device->ops->fingerprint(batch->device, batch, error))
            return error->status;
        batch->resumes = true;
        tally_hits(batch);
        batch->hit_count = 0;
    } while (batch->has_more);
    batch->tally.hits.count += batch->counted.count;
    batch->tally.hits.fingerprints_xor ^= batch->counted.fingerprints_xor;
    return WEIR_OK;
}

static weir_status count(void *context, weir_batch *batch, weir_error *error)
{
    (void)context, (void)error;
    struct counters *counters = batch->job->counters;
    counter_add(counters, WEIR_PAYLOAD_BYTES, batch->payload_bytes);
    counter_add(counters, WEIR_FINGERPRINTS, batch->tally.hits.count);
    counter_set(counters, WEIR_FINGERPRINTS_XOR,
                counter_get(counters, WEIR_FINGERPRINTS_XOR) ^ batch->tally.hits.fingerprints_xor);
    return WEIR_OK;
}

weir_stage weir_fingerprint_stage(void)
{
    return (weir_stage){.name = "fingerprint", .cpu = scan, .cuda = scan, .commit = count};
}

weir_stage weir_fingerprint_count_stage(void)
{
    weir_stage stage = weir_fingerprint_stage();
    stage.cpu = stage.cuda = scan_to_count;
    return stage;
}

bool is_fingerprint_stage(const weir_stage *stage)
{
    return stage->cpu == scan || stage->cuda == scan || stage->cpu == scan_to_count ||
           stage->cuda == scan_to_count;
}
