/* Finds a batch's hits, tallies them and renders them. */
#include "pipeline/job.h"

static void tally_hits(struct batch *batch)
{
    uint64_t fingerprints_xor = 0;
    for (size_t i = 0; i < batch->hit_count; i++)
        fingerprints_xor ^= batch->hits[i].fingerprint;
    batch->tally.fingerprints_xor ^= fingerprints_xor;
    batch->tally.fingerprints += batch->hit_count;
}

static weir_status run(const struct job *job, uint32_t stream, struct batch *batch,
                       weir_error *error)
{
    if (job->device->ops->fingerprint(job->device, stream, batch, error))
        return error->status;
    tally_hits(batch);
    if (job->sink && job->sink->render) {
        weir_results results = batch_results(batch);
        batch->rendered_size = job->sink->render(job->sink->context, &results, batch->rendered);
    }
    return WEIR_OK;
}

static void retire(const struct job *job, const struct batch *batch)
{
    struct counters *counters = job->counters;
    counter_add(counters, WEIR_PAYLOAD_BYTES, batch->payload_bytes);
    counter_add(counters, WEIR_FINGERPRINTS, batch->tally.fingerprints);
    counter_set(counters, WEIR_FINGERPRINTS_XOR,
                counter_get(counters, WEIR_FINGERPRINTS_XOR) ^ batch->tally.fingerprints_xor);
}

const struct stage fingerprint_stage = {.run = run, .retire = retire, .gives_hits = true};
