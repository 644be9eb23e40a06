#include "io/generate_file.h"

#include <stdlib.h>

enum { BLOCK_SIZE = 256 << 10 }; /* stays in the cache between filling and writing */

#define START_TIME (UINT64_C(1704067200) * TRACE_SECOND) /* the start of 2024 */

struct trace_file {
    struct trace_plan plan;
    struct trace_content content;
    weir_trace_totals totals;
    uint8_t block[BLOCK_SIZE + TRACE_RECORD_ROOM];
};

const char *trace_broken_share(double share)
{
    return share >= 0 && share <= 1 ? NULL : "a share must be from 0 to 1 (100%)";
}

static const char *broken_plan_rule(const struct trace_plan *plan)
{
    if (plan->file_bytes > 0 && plan->file_bytes < TRACE_FILE_HEADER)
        return "a capture takes at least 24 bytes";
    if (plan->rate < 1 || plan->rate > TRACE_SECOND)
        return "the rate must be from 1 to 1000000000 packets a second";
    return trace_broken_share(plan->repeats);
}

weir_status trace_check(const struct trace_plan *plan, const char *broken_rule, weir_error *error)
{
    const char *rule = broken_rule ? broken_rule : broken_plan_rule(plan);
    return rule ? weir_fail(error, WEIR_ERROR_ARGUMENT, "%s", rule) : WEIR_OK;
}

static uint64_t scheduled_time(const struct trace_file *file)
{
    uint64_t index = file->totals.packets;
    uint64_t rate = file->plan.rate;
    return START_TIME + index / rate * TRACE_SECOND + index % rate * TRACE_SECOND / rate;
}

static bool exceeds(uint64_t value, uint64_t limit)
{
    return limit > 0 && value > limit;
}

/* Returns false, having written nothing, where the capture ends. */
static bool add_packet(struct trace_file *file, const struct trace_packet *packet,
                       enum trace_novelty novelty, uint8_t *out)
{
    weir_trace_totals *totals = &file->totals;
    if (exceeds(totals->packets + 1, file->plan.packets) ||
        exceeds(totals->file_bytes + trace_record_size(packet), file->plan.file_bytes))
        return false;

    trace_put_record(out, packet, &file->content);
    totals->packets++;
    totals->file_bytes += trace_record_size(packet);
    totals->frame_bytes += TRACE_FRAME_HEADERS + packet->payload_size;
    totals->payload_bytes += packet->payload_size;
    totals->duplicates += novelty == TRACE_DUPLICATE;
    totals->repeated_bytes += novelty == TRACE_REPEAT ? packet->payload_size : 0;
    return true;
}

static weir_status write_blocks(struct trace_file *file, trace_chooser *choose, void *context,
                                weir_output *output, weir_trace_totals *written, weir_error *error)
{
    trace_put_file_header(file->block);
    file->totals.file_bytes = TRACE_FILE_HEADER;
    for (bool more = true; more;) {
        struct trace_packet packet = {.time = scheduled_time(file)};
        enum trace_novelty novelty = choose(context, file->totals.file_bytes, &packet);
        if (novelty == TRACE_NO_MEMORY)
            return weir_fail_errno(error, "cannot allocate the trace's history");
        size_t filled = (size_t)(file->totals.file_bytes - written->file_bytes);
        more = add_packet(file, &packet, novelty, file->block + filled);
        filled = (size_t)(file->totals.file_bytes - written->file_bytes);
        if (more && filled < BLOCK_SIZE)
            continue;
        if (output && weir_output_write(output, file->block, filled, error) != WEIR_OK)
            return error->status;
        *written = file->totals;
    }
    return WEIR_OK;
}

weir_status trace_write(const struct trace_plan *plan, trace_chooser *choose, void *context,
                        weir_output *output, weir_trace_totals *totals, weir_error *error)
{
    if (plan->packets == 0 && plan->file_bytes == 0)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "a trace needs a packet count or a file size");
    struct trace_file *file = calloc(1, sizeof *file);
    if (!file)
        return weir_fail_errno(error, "cannot allocate the trace's buffer");
    file->plan = *plan;
    file->content = (struct trace_content){plan->payload, trace_random(plan->seed, 1)};

    weir_status status = write_blocks(file, choose, context, output, totals, error);
    free(file);
    return status;
}
