#include "pipeline/job.h"

static weir_results results_of(const struct batch *batch)
{
    return (weir_results){&batch->block->packets, batch->hits, batch->hit_count, batch->part,
                          NULL};
}

static struct tally tally_packets(const weir_packets *packets)
{
    struct tally tally = {0};
    for (uint32_t i = 0; i < packets->count; i++) {
        tally.bytes += packets->length[i];
        tally.filtered += !packets->keep[i];
    }
    return tally;
}

static void tally_hits(struct batch *batch)
{
    uint64_t fingerprints_xor = 0;
    for (size_t i = 0; i < batch->hit_count; i++)
        fingerprints_xor ^= batch->hits[i].fingerprint;
    batch->tally.fingerprints_xor ^= fingerprints_xor;
    batch->tally.fingerprints += batch->hit_count;
}

weir_status job_run_part(const struct job *job, uint32_t stream, struct batch *batch,
                         weir_error *error)
{
    if (batch->part == 0)
        batch->tally = tally_packets(&batch->block->packets);
    if (batch->block->packets.count == 0) {
        batch->has_more = false;
        batch->payload_bytes = 0;
        return WEIR_OK;
    }

    if (job->device->ops->run(job->device, stream, batch, error))
        return error->status;
    tally_hits(batch);
    if (job->sink && job->sink->render) {
        weir_results results = results_of(batch);
        batch->rendered_size = job->sink->render(job->sink->context, &results, batch->rendered);
    }
    return WEIR_OK;
}

weir_status job_deliver_part(const struct job *job, const struct batch *batch, weir_error *error)
{
    if (!job->sink || batch->block->packets.count == 0)
        return WEIR_OK;
    weir_results results = results_of(batch);
    return job->sink->deliver(job->sink->context, &results, batch->rendered, batch->rendered_size,
                              error);
}

weir_status job_commit(const struct job *job, struct batch *batch, weir_error *error)
{
    weir_status status = job_deliver_part(job, batch, error);
    if (status != WEIR_OK)
        return status;

    struct counters *counters = job->counters;
    counter_add(counters, WEIR_PACKETS_IN, batch->block->packets.count);
    counter_add(counters, WEIR_INPUT_BYTES, batch->block->input_bytes);
    counter_add(counters, WEIR_BYTES_IN, batch->tally.bytes);
    counter_add(counters, WEIR_PACKETS_FILTERED, batch->tally.filtered);
    counter_add(counters, WEIR_PAYLOAD_BYTES, batch->payload_bytes);
    counter_add(counters, WEIR_FINGERPRINTS, batch->tally.fingerprints);
    counter_set(counters, WEIR_FINGERPRINTS_XOR,
                counter_get(counters, WEIR_FINGERPRINTS_XOR) ^ batch->tally.fingerprints_xor);

    if (job->source->ops->release)
        job->source->ops->release(batch->block);
    return WEIR_OK;
}
