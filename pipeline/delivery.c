#include "pipeline/delivery.h"

#include <string.h>
#include <sys/param.h>

#include "io/silent_failure.h"
#include "pipeline/stages/fingerprint.h"

enum { GATHERING_BUDGET = (256 << 20) / sizeof(weir_hit) };

static bool gathers(const struct job *job)
{
    return job->stage_count > 1;
}

static bool renders(const struct job *job)
{
    return job->gives_hits && job->sink && job->sink->render;
}

static bool gives_verdicts(const struct job *job)
{
    return job->is_chain || !job->gives_hits;
}

static bool must_grow(const weir_batch *batch)
{
    return batch->earlier_hits + batch->hit_count >= batch->gathered.capacity;
}

bool delivery_needs_turn(const weir_batch *batch)
{
    const struct job *job = batch->job;
    if (gathers(job))
        return must_grow(batch) && *job->gathered_hits > GATHERING_BUDGET;
    return job->sink != NULL;
}

static weir_results results_of(const weir_batch *batch)
{
    return (weir_results){
        .packets = &batch->block->packets,
        .hits = batch->is_gathered ? batch->gathered.memory : batch->hits,
        .hit_count = batch->hit_count + (batch->is_gathered ? batch->earlier_hits : 0),
        .part = batch->part,
        .verdicts = batch->verdicts,
        .attachments = batch->job->is_chain ? batch->attachments : NULL,
    };
}

static void render(weir_batch *batch, const weir_results *results)
{
    const weir_sink *sink = batch->job->sink;
    batch->rendered_size = sink->render(sink->context, results, batch->rendered);
}

static weir_status deliver(const weir_batch *batch, const weir_results *results, weir_error *error)
{
    const weir_sink *sink = batch->job->sink;
    silence_error(error);
    const weir_status status =
        sink->deliver(sink->context, results, batch->rendered, batch->rendered_size, error);
    if (has_failed_silently(status, error))
        weir_fail(error, status, "the sink failed, and gave no reason");
    return status;
}

weir_status delivery_prepare(weir_batch *batch, weir_error *error)
{
    const struct job *job = batch->job;
    if (job->sink && gives_verdicts(job) && !batch->verdicts &&
        !(batch->verdicts = batch_reserve(batch, ROOM_BLANK_VERDICTS, 0, sizeof(weir_verdict))))
        return weir_fail_errno(error, "cannot hold a batch's verdicts");
    if (renders(job) && !batch->is_gathered) {
        const weir_results results = results_of(batch);
        track_begin(batch->track, (struct step){STEP_RENDER, .item = batch->sequence});
        render(batch, &results);
        track_end(batch->track);
    }
    return WEIR_OK;
}

static weir_status gather(weir_batch *batch, weir_error *error)
{
    struct room *gathered = &batch->gathered;
    if (must_grow(batch)) {
        const size_t capacity = 2 * (batch->earlier_hits + batch->hit_count) + 1;
        weir_hit *hits = reallocarray(gathered->memory, capacity, sizeof *hits);
        if (!hits)
            return weir_fail_errno(error, "cannot hold a batch's fingerprints");
        *batch->job->gathered_hits += capacity - gathered->capacity;
        *gathered = (struct room){hits, capacity};
    }
    memcpy((weir_hit *)gathered->memory + batch->earlier_hits, batch->hits,
           batch->hit_count * sizeof(weir_hit));
    batch->is_gathered = true;
    return WEIR_OK;
}

weir_status delivery_take_part(weir_batch *batch, weir_error *error)
{
    const struct job *job = batch->job;
    if (!is_fingerprint_stage(&job->stages[batch->stage]))
        return WEIR_OK;
    if (batch->is_gathered && !batch->has_more && gather(batch, error))
        return error->status;
    const weir_results results = results_of(batch);
    batch->attachments[batch->stage] =
        (weir_attachment){results.hits, results.hit_count, sizeof(weir_hit)};
    return batch->has_more && !gathers(job) ? delivery_prepare(batch, error) : WEIR_OK;
}

weir_status delivery_pass_part(weir_batch *batch, weir_error *error)
{
    weir_status status = WEIR_OK;
    if (gathers(batch->job)) {
        status = gather(batch, error);
    } else if (batch->job->sink) {
        const weir_results results = results_of(batch);
        track_begin(batch->track, (struct step){STEP_DELIVER, NULL, batch->sequence, .width = 1});
        status = deliver(batch, &results, error);
        batch->effort.delivering += track_end(batch->track);
        batch->part++;
    }
    batch->earlier_hits += batch->hit_count;
    batch->hit_count = 0;
    return status;
}

/* What is rendered has room for no more hits than a batch holds. */
static weir_status deliver_in_parts(weir_batch *batch, weir_error *error)
{
    const weir_results all = results_of(batch);
    weir_results part = all;
    for (size_t done = 0; part.part == 0 || done < all.hit_count; done += part.hit_count) {
        part.hits = all.hits + done;
        part.hit_count = MIN(all.hit_count - done, batch->hit_capacity);
        render(batch, &part);
        if (deliver(batch, &part, error))
            return error->status;
        part.part++;
    }
    return WEIR_OK;
}

static weir_status deliver_nothing(const weir_batch *batch, weir_error *error)
{
    static const weir_verdict no_verdict;
    static const weir_attachment no_attachments[WEIR_MAX_STAGES];
    const struct job *job = batch->job;
    /* A live source's empty batches let any sink keep time. */
    if (!gives_verdicts(job) && !job->source->live_inputs)
        return WEIR_OK;
    const weir_results nothing = {&batch->block->packets, batch->hits,
                                  .verdicts = gives_verdicts(job) ? &no_verdict : NULL,
                                  .attachments = job->is_chain ? no_attachments : NULL};
    return deliver(batch, &nothing, error);
}

weir_status delivery_complete(weir_batch *batch, weir_error *error)
{
    const struct job *job = batch->job;
    if (!job->sink)
        return WEIR_OK;
    if (batch_is_empty(batch, job->takes))
        return deliver_nothing(batch, error);
    if (batch->is_gathered && renders(job))
        return deliver_in_parts(batch, error);
    const weir_results results = results_of(batch);
    return deliver(batch, &results, error);
}

void delivery_release(weir_batch *batch)
{
    if (!batch->gathered.memory || *batch->job->gathered_hits <= GATHERING_BUDGET)
        return;
    *batch->job->gathered_hits -= batch->gathered.capacity;
    free(batch->gathered.memory);
    batch->gathered = (struct room){0};
}
