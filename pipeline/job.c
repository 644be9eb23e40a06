#include "pipeline/job.h"

static bool is_empty(const struct job *job, const struct batch *batch)
{
    if (job->stage->takes == BLOCKS_OF_PACKETS)
        return batch->block->packets.count == 0;
    return block_size(batch->block) == 0;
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

static void count_latencies(struct latencies *latencies, const struct batch *batch)
{
    const uint64_t now = nanoseconds_now();
    uint32_t left = batch->block->packets.count;
    const struct arrival with_the_fill = {batch->fill_time, left};
    const struct arrival *arrival =
        batch->block->arrivals ? batch->block->arrivals : &with_the_fill;
    for (; left > 0; arrival++) {
        const uint32_t count = arrival->count < left ? arrival->count : left;
        latencies_add(latencies, now - arrival->time, count);
        left -= count;
    }
}

void job_fill(const struct job *job, struct batch *batch, uint64_t sequence)
{
    batch->fill_time = nanoseconds_now();
    job->source->ops->fill(job->source, batch->block, sequence);
}

weir_status job_admit(const struct job *job, struct batch *batch, weir_error *error)
{
    return job->stage->admit && !is_empty(job, batch) ? job->stage->admit(job, batch, error)
                                                      : WEIR_OK;
}

weir_status job_run_part(const struct job *job, uint32_t stream, struct batch *batch,
                         weir_error *error)
{
    if (batch->part == 0)
        batch->tally = tally_packets(&batch->block->packets);
    batch->has_more = false;
    return is_empty(job, batch) ? WEIR_OK : job->stage->run(job, stream, batch, error);
}

weir_status job_settle(const struct job *job, uint32_t shard, struct batch *batch,
                       weir_error *error)
{
    return is_empty(job, batch) ? WEIR_OK : job->stage->settle(job, shard, batch, error);
}

void job_finish(const struct job *job, struct batch *batch)
{
    if (!is_empty(job, batch))
        job->stage->finish(job, batch);
}

weir_status job_deliver_part(const struct job *job, const struct batch *batch, weir_error *error)
{
    static const weir_verdict none;
    if (job->stage->deliver && !is_empty(job, batch))
        return job->stage->deliver(job, batch, error);
    if (!job->sink)
        return WEIR_OK;
    if (!is_empty(job, batch)) {
        const weir_results results = batch_results(batch);
        return job->sink->deliver(job->sink->context, &results, batch->rendered,
                                  batch->rendered_size, error);
    }
    /* A live source's empty batches let any sink keep time. */
    if (job->stage->gives_hits && !job->source->live_inputs)
        return WEIR_OK;
    const weir_results nothing = {&batch->block->packets, batch->hits,
                                  .verdicts = job->stage->gives_hits ? NULL : &none};
    return job->sink->deliver(job->sink->context, &nothing, batch->rendered, 0, error);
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
    count_latencies(&counters->latencies, batch);
    if (job->stage->retire && !is_empty(job, batch))
        job->stage->retire(job, batch);

    if (job->source->ops->release)
        job->source->ops->release(batch->block);
    return WEIR_OK;
}
