/* Deduplicates batches. A device makes the sightings, and the host's shards judge them. */
#include "pipeline/dedup/dedup.h"

#include "pipeline/job.h"

/* A batch's candidates, sorted by shard. Its verdicts follow them. */
struct dockets {
    uint32_t shard_begin[MAX_SHARDS + 2];
    _Alignas(16) struct candidate candidates[];
};

static uint64_t position_of(const struct batch *batch)
{
    return batch->block->packets.first_number - 1;
}

static weir_status admit(const struct job *job, struct batch *batch, weir_error *error)
{
    const weir_packets *packets = &batch->block->packets;
    if (!history_admit(&job->dedup->history, packets->time, sizeof *packets->time, packets->count))
        return dedup_lacks_memory(error);
    return WEIR_OK;
}

static weir_verdict *own_verdicts(const struct batch *batch)
{
    struct dockets *dockets = batch->stage_memory;
    return (weir_verdict *)(dockets->candidates + batch->stage_capacity);
}

/* A counting sort, with a last pile for the packets that need no verdict. */
static void sort_by_shard(const weir_dedup *dedup, struct batch *batch)
{
    struct dockets *dockets = batch->stage_memory;
    const uint32_t count = batch->block->packets.count;
    const uint32_t shards = dedup->shard_count;
    /* The verdicts' memory is free until they are cleared. */
    struct ticket {
        uint32_t tag, pile, rank;
    } *tickets = (struct ticket *)own_verdicts(batch);
    uint32_t sizes[MAX_SHARDS + 1] = {0};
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

static weir_status run(const struct job *job, uint32_t stream, struct batch *batch,
                       weir_error *error)
{
    if (!batch_reserve(batch, sizeof(struct dockets),
                       sizeof(struct candidate) + sizeof(weir_verdict)))
        return dedup_lacks_memory(error);
    history_prepare(&job->dedup->history, position_of(batch), batch->block->packets.count);
    if (job->device->ops->sight(job->device, stream, batch->block, job->dedup, error))
        return error->status;
    sort_by_shard(job->dedup, batch);
    batch->verdicts = batch->block->verdicts ? batch->block->verdicts : own_verdicts(batch);
    memset(batch->verdicts, 0, batch->block->packets.count * sizeof *batch->verdicts);
    return WEIR_OK;
}

static weir_status settle(const struct job *job, uint32_t shard, struct batch *batch,
                          weir_error *error)
{
    const struct dockets *dockets = batch->stage_memory;
    const struct docket docket = {
        .first = position_of(batch),
        .end = position_of(batch) + batch->block->packets.count,
        .candidates = dockets->candidates + dockets->shard_begin[shard],
        .count = dockets->shard_begin[shard + 1] - dockets->shard_begin[shard],
        .verdicts = batch->verdicts,
    };
    return dedup_judge(job->dedup, &job->dedup->shards[shard], docket, error);
}

static void retire(const struct job *job, const struct batch *batch)
{
    dedup_retire(job->dedup, position_of(batch) + batch->block->packets.count);
}

const struct stage dedup_stage = {.admit = admit, .run = run, .settle = settle, .retire = retire};
