#include "pipeline/job.h"

#include <string.h>

#include "io/silent_failure.h"
#include "pipeline/delivery.h"
#include "pipeline/view.h"

static bool is_empty(const weir_batch *batch)
{
    return batch_is_empty(batch, batch->job->takes);
}

static const weir_stage *stage_of(const weir_batch *batch)
{
    return &batch->job->stages[batch->stage];
}

static void begin(const weir_batch *batch, struct track *track, enum step_kind kind, uint32_t width)
{
    const bool is_staged = kind == STEP_RUN || kind == STEP_SETTLE || kind == STEP_FINISH;
    track_begin(track, (struct step){kind, is_staged ? stage_of(batch)->name : NULL,
                                     batch->sequence, .width = width});
}

static weir_status explain(const weir_batch *batch, weir_status status, weir_error *error)
{
    if (has_failed_silently(status, error))
        return weir_fail(error, status, "the stage %s failed", stage_of(batch)->name);
    return status;
}

static weir_status take_step(weir_step *step, weir_batch *batch, weir_error *error)
{
    silence_error(error);
    return explain(batch, step(stage_of(batch)->context, batch, error), error);
}

/* In a chain, a stage's share of an ordered step goes by the stage's name. */
static weir_status take_ordered_step(weir_step *step, weir_batch *batch, struct track *track,
                                     weir_error *error)
{
    if (batch->job->is_chain)
        track_pass_to(track, stage_of(batch)->name);
    return take_step(step, batch, error);
}

void job_fill(weir_batch *batch, uint64_t sequence, struct track *track)
{
    weir_source *source = batch->job->source;
    const size_t kept = offsetof(weir_batch, sequence);
    memset((uint8_t *)batch + kept, 0, sizeof *batch - kept);
    batch->sequence = sequence;
    batch->fill_time = nanoseconds_now();
    begin(batch, track, STEP_READ, source->is_sequential);
    source->ops->fill(source, batch->block, sequence);
    batch->effort.reading = track_end(track);
}

weir_status job_seal(weir_batch *batch, struct track *track, weir_error *damage, weir_error *error)
{
    begin(batch, track, STEP_SEAL, 1);
    damage->status = source_seal(batch->job->source, batch->block, damage);
    weir_status status = WEIR_OK;
    for (; batch->stage < batch->job->stage_count && !status && !is_empty(batch); batch->stage++)
        if (stage_of(batch)->admit)
            status = take_ordered_step(stage_of(batch)->admit, batch, track, error);
    batch->stage = 0;
    track_end(track);
    return status;
}

bool job_wants_gpu(const weir_batch *batch)
{
    const struct job *job = batch->job;
    for (uint32_t i = batch->stage + (batch->phase > PHASE_RUN); i < job->stage_count; i++)
        if (job->stages[i].cuda)
            return !is_empty(batch);
    return false;
}

void job_leave_stream(weir_batch *batch)
{
    batch->is_uploaded = batch->resumes = false;
    batch->shelved = 0;
}

/* A chain's stages drop packets in a mask of the batch's own, as the source's may be shared. */
static weir_status set_out(weir_batch *batch, weir_error *error)
{
    weir_packets *packets = &batch->block->packets;
    struct tally tally = {0};
    for (uint32_t i = 0; i < packets->count; i++) {
        tally.bytes += packets->length[i];
        tally.filtered += !packets->keep[i];
    }
    batch->tally = tally;
    batch->phase = PHASE_RUN;
    if (!batch->job->is_chain || is_empty(batch))
        return WEIR_OK;

    uint8_t *keep = batch_reserve(batch, ROOM_KEEP, 0, 1);
    if (!keep)
        return weir_fail_errno(error, "cannot hold a batch's mask");
    batch->filter_keep = packets->keep;
    packets->keep = memcpy(keep, packets->keep, packets->count);
    return WEIR_OK;
}

static weir_status clear_results(weir_batch *batch, weir_error *error)
{
    const size_t size = stage_of(batch)->result_size;
    const size_t count = batch->block->packets.count;
    void *results = batch_reserve(batch, batch->stage, 0, size);
    if (!results)
        return weir_fail_errno(error, "cannot hold the results of %s", stage_of(batch)->name);
    batch->attachments[batch->stage] =
        (weir_attachment){memset(results, 0, count * size), count, size};
    return WEIR_OK;
}

static enum halt run_on_gpu(weir_batch *batch, weir_error *error)
{
    batch->is_in_cuda_step = true;
    const weir_status status =
        view_collect(batch, take_step(stage_of(batch)->cuda, batch, error), error);
    batch->is_in_cuda_step = false;
    batch->gpu = status == WEIR_OK ? batch->device : NULL;
    if (status == WEIR_OK)
        return HALT_COMPLETE;
    batch->has_more = false;
    return status == WEIR_ERROR_DEVICE ? HALT_GPU_FAILED : HALT_FAILED;
}

/* A stream's thread takes this step too, for a stage between two of the GPU's. */
static enum halt run_on_cpu(weir_batch *batch, weir_error *error)
{
    struct device *hands = batch->device;
    batch->device = batch->job->fleet->cpu;
    const weir_status status = take_step(stage_of(batch)->cpu, batch, error);
    batch->device = hands;
    return status == WEIR_OK ? HALT_COMPLETE : HALT_FAILED;
}

static enum halt run_once(weir_batch *batch, weir_error *error)
{
    const weir_stage *stage = stage_of(batch);
    const bool is_on_gpu = stage->cuda && batch->device != batch->job->fleet->cpu;
    begin(batch, batch->track, STEP_RUN, 0);
    enum halt halt;
    if (stage->result_size > 0 && clear_results(batch, error))
        halt = HALT_FAILED;
    else if (is_on_gpu)
        halt = run_on_gpu(batch, error);
    else
        halt = run_on_cpu(batch, error);
    const uint64_t nanoseconds = track_end(batch->track);
    if (stage->cuda)
        *(is_on_gpu ? &batch->effort.on_gpu : &batch->effort.movable) += nanoseconds;
    return halt;
}

static enum halt run_stage(weir_batch *batch, bool is_oldest, weir_error *error)
{
    do {
        if (batch->has_more && !is_oldest && delivery_needs_turn(batch))
            return HALT_FOR_TURN;
        if (batch->has_more && delivery_pass_part(batch, error))
            return HALT_FAILED;
        const enum halt halt = run_once(batch, error);
        if (halt != HALT_COMPLETE)
            return halt;
        if (delivery_take_part(batch, error))
            return HALT_FAILED;
    } while (batch->has_more);
    return HALT_COMPLETE;
}

static weir_status finish_stage(weir_batch *batch, weir_error *error)
{
    if (!stage_of(batch)->finish)
        return WEIR_OK;
    batch->phase = PHASE_FINISH;
    begin(batch, batch->track, STEP_FINISH, 0);
    const weir_status status = take_step(stage_of(batch)->finish, batch, error);
    track_end(batch->track);
    return status;
}

/* No stage brings back a packet that the filter rejected. */
static void count_drops(weir_batch *batch)
{
    uint8_t *keep = batch->rooms[ROOM_KEEP].memory;
    const uint8_t *passed = batch->filter_keep;
    uint32_t dropped = 0;
    for (uint32_t i = 0, count = batch->block->packets.count; i < count; i++) {
        dropped += (passed[i] != 0) & (keep[i] == 0);
        keep[i] = (passed[i] != 0) & (keep[i] != 0);
    }
    batch->tally.dropped = dropped;
}

enum halt job_advance(weir_batch *batch, bool is_oldest, weir_error *error)
{
    const struct job *job = batch->job;
    if (batch->phase == PHASE_ADMIT && set_out(batch, error))
        return HALT_FAILED;
    for (; batch->stage < job->stage_count; batch->stage++, batch->phase = PHASE_RUN) {
        if (batch->phase == PHASE_RUN) {
            if (batch->device != job->fleet->cpu && !job_wants_gpu(batch))
                return HALT_FOR_HOST;
            const enum halt halt =
                is_empty(batch) ? HALT_COMPLETE : run_stage(batch, is_oldest, error);
            if (halt != HALT_COMPLETE)
                return halt;
            batch->phase = PHASE_SETTLE;
            if (job->shards[batch->stage] > 0)
                return HALT_FOR_SHARDS;
        }
        if (!is_empty(batch) && finish_stage(batch, error))
            return HALT_FAILED;
    }
    if (is_empty(batch))
        return HALT_COMPLETE;
    if (job->is_chain)
        count_drops(batch);
    return delivery_prepare(batch, error) ? HALT_FAILED : HALT_COMPLETE;
}

weir_status job_settle(weir_batch *batch, uint32_t shard, struct track *track, weir_error *error)
{
    if (is_empty(batch))
        return WEIR_OK;
    const weir_stage *stage = stage_of(batch);
    silence_error(error);
    track_begin(track, (struct step){STEP_SETTLE, stage->name, batch->sequence,
                                     batch->job->shards[batch->stage], shard});
    const weir_status status = stage->settle(stage->context, batch, shard, error);
    track_end(track);
    return explain(batch, status, error);
}

bool job_goes_on(const weir_batch *batch)
{
    return batch->job->is_chain || stage_of(batch)->finish;
}

static void count_latencies(struct latencies *latencies, const weir_batch *batch)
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

static void count_batch(const weir_batch *batch)
{
    struct counters *counters = batch->job->counters;
    counter_add(counters, WEIR_PACKETS_IN, batch->block->packets.count);
    counter_add(counters, WEIR_INPUT_BYTES, batch->block->input_bytes);
    counter_add(counters, WEIR_BYTES_IN, batch->tally.bytes);
    counter_add(counters, WEIR_PACKETS_FILTERED, batch->tally.filtered);
    counter_add(counters, WEIR_PACKETS_DROPPED, batch->tally.dropped);
    count_latencies(&counters->latencies, batch);
    if (!is_empty(batch))
        (batch->gpu ? batch->gpu : batch->job->fleet->cpu)->taken++;
}

weir_status job_commit(weir_batch *batch, struct track *track, weir_error *error)
{
    const struct job *job = batch->job;
    begin(batch, track, STEP_DELIVER, 1);
    weir_status status = delivery_complete(batch, error);
    batch->phase = PHASE_COMMIT;
    for (batch->stage = 0; batch->stage < job->stage_count && !status && !is_empty(batch);
         batch->stage++)
        if (stage_of(batch)->commit)
            status = take_ordered_step(stage_of(batch)->commit, batch, track, error);
    delivery_release(batch);
    if (batch->filter_keep)
        batch->block->packets.keep = batch->filter_keep;
    if (status == WEIR_OK) {
        count_batch(batch);
        if (job->source->ops->release)
            job->source->ops->release(batch->block);
    }
    batch->effort.delivering += track_end(track);
    return status;
}
