/* Deduplicates batches. A device makes the sightings, and the host's shards judge them. */
#include "pipeline/stages/dedup.h"

#include <sys/param.h>

#include "pipeline/dedup/dedup.h"
#include "pipeline/run.h"

enum { FEW_THREADS = 4 };

/* A batch's candidates, sorted by shard. Its verdicts follow them. */
struct dockets {
    uint32_t shard_begin[WEIR_MAX_SHARDS + 2];
    _Alignas(16) struct candidate candidates[];
};

static uint64_t position_of(const weir_batch *batch)
{
    return batch->block->packets.first_number - 1;
}

/* Shards judge ahead of the sink. A run that fails takes back what they counted of the batches that
 * it never delivered. */
static void save_figures(const weir_dedup *dedup, struct shard *shard, uint64_t position)
{
    struct checkpoint *checkpoint = &shard->checkpoints[shard->next_checkpoint];
    shard->next_checkpoint = (shard->next_checkpoint + 1) % dedup->checkpoint_count;
    checkpoint->position = position;
    for (size_t i = 0; i < FIGURES; i++)
        checkpoint->figures[i] = shard->figures[i];
}

static void restore_figures(const weir_dedup *dedup, struct shard *shard)
{
    for (uint32_t at = 0; shard->checkpoints && at < dedup->checkpoint_count; at++)
        for (size_t i = 0; i < FIGURES && shard->checkpoints[at].position == dedup->delivered; i++)
            shard->figures[i] = shard->checkpoints[at].figures[i];
}

static void stop(void *context)
{
    weir_dedup *dedup = context;
    for (struct shard *shard = dedup->shards; shard < dedup->shards + dedup->shard_count; shard++) {
        restore_figures(dedup, shard);
        free(shard->checkpoints);
        shard->checkpoints = NULL;
    }
    history_end(&dedup->history);
    dedup_stop(dedup);
}

static weir_status start(void *context, weir_stage_plan *plan, weir_error *error)
{
    weir_dedup *dedup = context;
    /* Settling is under half of the work, and each shard costs something for every batch. */
    const uint32_t shards = plan->threads <= FEW_THREADS ? plan->threads : plan->threads / 2 + 2;
    plan->shards = MIN(shards, WEIR_MAX_SHARDS);
    if (dedup_start(dedup, plan->shards, error))
        return error->status;
    dedup->delivered = 0;
    dedup->checkpoint_count = plan->batch_count;
    for (struct shard *shard = dedup->shards; shard < dedup->shards + dedup->shard_count; shard++) {
        shard->next_checkpoint = 0;
        shard->checkpoints = calloc(plan->batch_count, sizeof *shard->checkpoints);
        if (!shard->checkpoints) {
            stop(dedup);
            return dedup_lacks_memory(error);
        }
    }
    return WEIR_OK;
}

static weir_status admit(void *context, weir_batch *batch, weir_error *error)
{
    weir_dedup *dedup = context;
    const weir_packets *packets = &batch->block->packets;
    if (!history_admit(&dedup->history, packets->time, sizeof *packets->time, packets->count))
        return dedup_lacks_memory(error);
    return WEIR_OK;
}

static weir_verdict *own_verdicts(const weir_batch *batch)
{
    struct dockets *dockets = batch_stage_memory(batch);
    return (weir_verdict *)(dockets->candidates + batch->rooms[batch->stage].capacity);
}

/* A counting sort, with a last pile for the packets that need no verdict. */
static void sort_by_shard(const weir_dedup *dedup, weir_batch *batch)
{
    struct dockets *dockets = batch_stage_memory(batch);
    const uint32_t count = batch->block->packets.count;
    const uint32_t shards = dedup->shard_count;
    /* The verdicts' memory is free until they are cleared. */
    struct ticket {
        uint32_t tag, pile, rank;
    } *tickets = (struct ticket *)own_verdicts(batch);
    uint32_t sizes[WEIR_MAX_SHARDS + 1] = {0};
    for (uint32_t i = 0; i < count;) {
        const struct sighting *sighting = history_at(&dedup->history, position_of(batch) + i);
        const uint32_t end = i + history_run(&dedup->history, position_of(batch) + i, count - i);
        for (; i < end; i++, sighting++) {
            const uint32_t pile = sighting->count > 0 ? shard_of(sighting, shards) : shards;
            tickets[i] = (struct ticket){tag_of(sighting), pile, sizes[pile]++};
        }
    }

    dockets->shard_begin[0] = 0;
    for (uint32_t pile = 0; pile <= shards; pile++)
        dockets->shard_begin[pile + 1] = dockets->shard_begin[pile] + sizes[pile];
    for (uint32_t i = 0; i < count; i++)
        dockets->candidates[dockets->shard_begin[tickets[i].pile] + tickets[i].rank] =
            (struct candidate){i, tickets[i].tag};
}

static weir_status sight(void *context, weir_batch *batch, weir_error *error)
{
    weir_dedup *dedup = context;
    const uint32_t count = batch->block->packets.count;
    if (!batch_reserve(batch, batch->stage, sizeof(struct dockets),
                       sizeof(struct candidate) + sizeof(weir_verdict)))
        return dedup_lacks_memory(error);
    history_prepare(&dedup->history, position_of(batch), count);
    if (batch->device->ops->sight(batch->device, batch, dedup, error))
        return error->status;
    sort_by_shard(dedup, batch);
    batch->verdicts = batch->block->verdicts ? batch->block->verdicts : own_verdicts(batch);
    memset(batch->verdicts, 0, count * sizeof *batch->verdicts);
    batch->attachments[batch->stage] =
        (weir_attachment){batch->verdicts, count, sizeof *batch->verdicts};
    return WEIR_OK;
}

static weir_status judge(void *context, weir_batch *batch, uint32_t shard, weir_error *error)
{
    weir_dedup *dedup = context;
    const struct dockets *dockets = batch_stage_memory(batch);
    const struct docket docket = {
        .first = position_of(batch),
        .end = position_of(batch) + batch->block->packets.count,
        .candidates = dockets->candidates + dockets->shard_begin[shard],
        .count = dockets->shard_begin[shard + 1] - dockets->shard_begin[shard],
        .verdicts = batch->verdicts,
    };
    save_figures(dedup, &dedup->shards[shard], docket.first);
    return dedup_judge(dedup, &dedup->shards[shard], docket, error);
}

static weir_status drop_duplicates(void *dedup, weir_batch *batch, weir_error *error)
{
    (void)dedup;
    weir_view view;
    if (weir_batch_view(batch, &view, error))
        return error->status;
    const weir_verdict *verdicts = batch->verdicts;
    for (uint32_t i = 0; i < view.packets.count; i++)
        view.keep[i] = verdicts[i].is_duplicate ? 0 : view.keep[i];
    return WEIR_OK;
}

static weir_status retire(void *context, weir_batch *batch, weir_error *error)
{
    (void)error;
    weir_dedup *dedup = context;
    dedup->delivered = position_of(batch) + batch->block->packets.count;
    dedup_retire(dedup, dedup->delivered);
    return WEIR_OK;
}

weir_stage weir_dedup_stage(weir_dedup *dedup)
{
    return (weir_stage){
        .name = "dedup",
        .context = dedup,
        .cpu = sight,
        .cuda = sight,
        .start = start,
        .admit = admit,
        .settle = judge,
        .finish = drop_duplicates,
        .commit = retire,
        .stop = stop,
    };
}

bool is_dedup_stage(const weir_stage *stage)
{
    return stage->start == start;
}

weir_status run_dedup(struct job job, weir_dedup *dedup, weir_error *error)
{
    weir_stage stage = weir_dedup_stage(dedup);
    stage.finish = NULL;
    job.stages = &stage;
    job.stage_count = 1;
    return run_job(job, error);
}
