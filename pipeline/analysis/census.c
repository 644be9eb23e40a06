#include "pipeline/analysis/census.h"

#include <sys/param.h>

#include "pipeline/analysis/outline.h"
#include "pipeline/dedup/dedup.h"
#include "pipeline/run.h"

enum {
    STAGES = 3,
    SHEET_ROOM = STAGES - 1,
    HEADERS_AHEAD = 8,
};

/* What is known of a batch. The arrays follow it. */
struct sheet {
    /* By packet. */
    struct segment *segments;
    struct outline *outlines;
    uint32_t *ranks; /* of the segments below */

    /* The segments of the packets that are not duplicates, by shard. */
    struct segment *sorted;
    struct resent *resent; /* set only where `is_resent` */
    bool *is_resent;
    uint32_t shard_begin[WEIR_MAX_SHARDS + 1];

    uint32_t *payload_ends; /* as for payloads_place */
    uint32_t payload_count;
    struct payload_pen pen;
};

static struct sheet *sheet_of(const weir_batch *batch)
{
    return batch->rooms[SHEET_ROOM].memory;
}

static struct sheet *new_sheet(weir_batch *batch)
{
    const size_t for_each_packet = sizeof(struct segment[2]) + sizeof(struct outline) +
                                   sizeof(uint32_t[2]) + sizeof(struct resent) + sizeof(bool);
    struct sheet *sheet = batch_reserve(batch, SHEET_ROOM, sizeof *sheet, for_each_packet);
    if (!sheet)
        return NULL;
    const size_t count = batch->rooms[SHEET_ROOM].capacity;
    sheet->segments = (struct segment *)(sheet + 1);
    sheet->sorted = sheet->segments + count;
    sheet->outlines = (struct outline *)(sheet->sorted + count);
    sheet->ranks = (uint32_t *)(sheet->outlines + count);
    sheet->payload_ends = sheet->ranks + count;
    sheet->resent = (struct resent *)(sheet->payload_ends + count);
    sheet->is_resent = (bool *)(sheet->resent + count);
    return sheet;
}

static weir_status outline_batch(void *context, weir_batch *batch, weir_error *error)
{
    const struct secret *secret = &((struct census *)context)->dedup->secret;
    const weir_packets packets = batch->block->packets;
    const struct sheet *sheet = new_sheet(batch);
    if (!sheet)
        return weir_fail_errno(error, "cannot hold the outlines of a batch's packets");
    for (uint32_t i = 0; i < packets.count; i++) {
        if (i + HEADERS_AHEAD < packets.count)
            __builtin_prefetch(packets.data + packets.offset[i + HEADERS_AHEAD] + 16);
        sheet->outlines[i] = packets.keep[i]
                                 ? outline_packet(&packets, i, secret, &sheet->segments[i])
                                 : (struct outline){0};
    }
    return WEIR_OK;
}

static weir_status start(void *context, weir_stage_plan *plan, weir_error *error)
{
    (void)error;
    /* With short packets of many flows, following is about half of the work. */
    plan->shards = MIN(plan->threads, MIN(FLOW_PARTS, WEIR_MAX_SHARDS));
    ((struct census *)context)->shards = plan->shards;
    return WEIR_OK;
}

static uint32_t size_of(struct span span)
{
    return span.end - span.begin;
}

static uint32_t shard_of_segment(const struct segment *segment, uint32_t shards)
{
    return segment->part * shards / FLOW_PARTS;
}

/* Leaves the duplicates out of the outlines, sums the payloads, and sorts the segments. */
static weir_status sort_out(void *context, weir_batch *batch, weir_error *error)
{
    (void)error;
    const uint32_t shards = ((struct census *)context)->shards;
    const uint32_t count = batch->block->packets.count;
    struct sheet *sheet = sheet_of(batch);
    uint32_t sizes[WEIR_MAX_SHARDS] = {0};
    uint32_t payloads = 0;
    for (uint32_t i = 0, end = 0; i < count; i++) {
        struct outline *outline = &sheet->outlines[i];
        if (batch->verdicts[i].is_duplicate)
            *outline = (struct outline){.service = outline->service};
        if (payload_is_searched(size_of(outline->payload)))
            sheet->payload_ends[payloads++] = end += size_of(outline->payload);
        if (outline->has_segment)
            sheet->ranks[i] = sizes[shard_of_segment(&sheet->segments[i], shards)]++;
    }
    sheet->payload_count = payloads;

    for (uint32_t shard = 0; shard < shards; shard++)
        sheet->shard_begin[shard + 1] = sheet->shard_begin[shard] + sizes[shard];
    for (uint32_t i = 0; i < count; i++) {
        if (!sheet->outlines[i].has_segment)
            continue;
        sheet->ranks[i] += sheet->shard_begin[shard_of_segment(&sheet->segments[i], shards)];
        sheet->sorted[sheet->ranks[i]] = sheet->segments[i];
    }
    memset(sheet->is_resent, 0, sheet->shard_begin[shards]);
    return WEIR_OK;
}

static weir_status follow_flows(void *context, weir_batch *batch, uint32_t shard, weir_error *error)
{
    (void)error;
    struct census *census = context;
    struct sheet *sheet = sheet_of(batch);
    if (shard == 0)
        sheet->pen = payloads_place(census->payloads, sheet->payload_ends, sheet->payload_count);

    const uint32_t first = sheet->shard_begin[shard];
    flows_carry(&census->flows, sheet->sorted + first, sheet->shard_begin[shard + 1] - first,
                sheet->is_resent + first, sheet->resent + first);
    return WEIR_OK;
}

static struct label label_of(const weir_packets *packets, const struct sheet *sheet, uint32_t i)
{
    return (struct label){packets->time[i], sheet->outlines[i].service,
                          (uint8_t)MIN(packets->interface[i], WEIR_ANALYSIS_INTERFACES - 1)};
}

static const struct resent *resent_of(const struct sheet *sheet, uint32_t i)
{
    return sheet->outlines[i].has_segment && sheet->is_resent[sheet->ranks[i]]
               ? &sheet->resent[sheet->ranks[i]]
               : NULL;
}

static uint32_t bytes_before(const struct resent *resent, uint32_t end)
{
    uint32_t bytes = 0;
    for (uint32_t i = 0; i < resent->count; i++)
        bytes += MIN(resent->ranges[i].end, end) - MIN(resent->ranges[i].begin, end);
    return bytes;
}

static void count_packets(struct figures *figures, const weir_batch *batch)
{
    const weir_packets packets = batch->block->packets;
    const struct sheet *sheet = sheet_of(batch);
    for (uint32_t i = 0; i < packets.count; i++) {
        if (!packets.keep[i])
            continue;
        const struct label label = label_of(&packets, sheet, i);
        const uint32_t length = packets.length[i];
        if (batch->verdicts[i].is_duplicate) {
            figures_add(figures, label, &(weir_tally){1, length, 1, .duplicate_bytes = length});
            continue;
        }
        const uint32_t size = size_of(sheet->outlines[i].payload);
        figures_add(figures, label,
                    &(weir_tally){1, length, .payload_bytes = size,
                                  .overhead_bytes = WEIR_LINK_USUAL_GROWTH,
                                  .net_saved_bytes = -WEIR_LINK_USUAL_GROWTH});
        figures->cut_packets += sheet->outlines[i].is_cut;
        const struct resent *resent = resent_of(sheet, i);
        if (resent)
            figures_add(figures, label,
                        &(weir_tally){.retransmitted_segments = 1,
                                      .retransmitted_bytes = bytes_before(resent, size)});
    }
}

static weir_status write_payloads(const weir_batch *batch, weir_error *error)
{
    const weir_packets *packets = &batch->block->packets;
    struct sheet *sheet = sheet_of(batch);
    for (uint32_t i = 0, left = sheet->payload_count; left > 0; i++) {
        const struct span payload = sheet->outlines[i].payload;
        if (!payload_is_searched(size_of(payload)))
            continue;
        if (payloads_write(&sheet->pen, label_of(packets, sheet, i),
                           packets->data + packets->offset[i] + payload.begin, size_of(payload),
                           resent_of(sheet, i), error))
            return error->status;
        left--;
    }
    payloads_lift_pen(&sheet->pen);
    return WEIR_OK;
}

/* This may block until every older batch has taken the same step. That is safe only because batches
 * leave a gate oldest first, and no thread takes a newer one while an older one waits for it. */
static weir_status count_and_pass_on(void *context, weir_batch *batch, weir_error *error)
{
    struct book *book = books_take(((struct census *)context)->books);
    count_packets(&book->figures, batch);
    books_put_back(book);
    return write_payloads(batch, error);
}

static weir_status drop_nothing(void *context, weir_batch *batch, weir_error *error)
{
    (void)context, (void)batch, (void)error;
    return WEIR_OK;
}

weir_status census_run(struct census *census, struct job job, weir_error *error)
{
    weir_stage dedup = weir_dedup_stage(census->dedup);
    dedup.finish = drop_nothing;
    const weir_stage outline = {"outline", census, .cpu = outline_batch};
    const weir_stage follow = {
        .name = "follow",
        .context = census,
        .cpu = sort_out,
        .start = start,
        .settle = follow_flows,
        .finish = count_and_pass_on,
    };
    /* Outlining is quickest while a batch is in its reader's cache, but would hold a stream up. */
    const bool is_on_gpu = job_starts_on_gpus(&job);
    const weir_stage stages[STAGES] = {is_on_gpu ? dedup : outline, is_on_gpu ? outline : dedup,
                                       follow};
    job.stages = stages;
    job.stage_count = STAGES;
    return run_job(job, error);
}
