/* Decides which packets a synthetic capture holds, and writes them out in blocks. */
#include <weir/generate.h>

#include <stdlib.h>

#include "io/generate_record.h"

enum {
    MAX_FLOWS = 16000000,
    BLOCK_SIZE = 256 << 10, /* stays in the cache between filling and writing */
    REPEAT_REACH = 64 << 20,
    RECENT_PACKETS = 8,
    /* In nanoseconds. A copy trails the newest original by at most the first, and copies one that
     * is at most the second older than that. */
    MAX_COPY_DELAY = 100000,
    MAX_COPY_REACH = 4900000,
};

#define START_TIME (UINT64_C(1704067200) * TRACE_SECOND) /* the start of 2024 */

struct flow {
    uint32_t bytes_sent;
    uint16_t last_ip_id;
};

struct generator {
    weir_trace_options options;
    struct trace_content content;
    uint64_t choice_key, choices_made;
    uint64_t content_used;
    uint64_t originals;
    struct trace_packet recent[RECENT_PACKETS]; /* the latest originals, as a ring */
    weir_trace_totals totals;
    uint8_t block[BLOCK_SIZE + TRACE_RECORD_ROOM];
    struct flow flows[];
};

enum novelty { NEW_CONTENT, REPEATED_CONTENT, DUPLICATE };

weir_trace_options weir_trace_defaults(void)
{
    return (weir_trace_options){.seed = 1, .flows = 100000, .rate = 1000000};
}

static bool is_share(double value)
{
    return value >= 0 && value <= 1;
}

static bool has_valid_frame_range(const weir_trace_options *options)
{
    return TRACE_MIN_FRAME <= options->min_frame && options->min_frame <= options->max_frame &&
           options->max_frame <= TRACE_MAX_FRAME;
}

static const char *broken_rule(const weir_trace_options *options)
{
    if (options->file_bytes > 0 && options->file_bytes < TRACE_FILE_HEADER)
        return "a capture takes at least 24 bytes";
    if ((unsigned)options->sizes > WEIR_SIZES_RANGE)
        return "the size mix must be a weir_size_mix";
    if (options->sizes == WEIR_SIZES_RANGE && !has_valid_frame_range(options))
        return "frames must be from 60 to 65549 bytes, the smaller size first";
    if (options->flows < 1 || options->flows > MAX_FLOWS)
        return "there must be from 1 to 16000000 flows";
    if ((unsigned)options->payload > WEIR_PAYLOAD_TEXT)
        return "the payload must be a weir_payload_kind";
    if (options->rate < 1 || options->rate > TRACE_SECOND)
        return "the rate must be from 1 to 1000000000 packets a second";
    if (!is_share(options->duplicates) || !is_share(options->repeats))
        return "a share must be from 0 to 1 (100%)";
    return NULL;
}

weir_status weir_trace_check(const weir_trace_options *options, weir_error *error)
{
    const char *rule = broken_rule(options);
    return rule ? weir_fail(error, WEIR_ERROR_ARGUMENT, "%s", rule) : WEIR_OK;
}

static uint32_t choose_word(struct generator *generator)
{
    return (uint32_t)(trace_random(generator->choice_key, generator->choices_made++) >> 32);
}

/* `bound` is at most 2^32. */
static uint32_t choose_below(struct generator *generator, uint64_t bound)
{
    return (uint32_t)(choose_word(generator) * bound >> 32);
}

/* Scaling by a power of two is exact, so no machine rounds this differently. */
static bool happens(struct generator *generator, double chance)
{
    return choose_word(generator) < chance * 0x1p32;
}

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint32_t choose_payload_size(struct generator *generator)
{
    static const uint32_t imix[12] = {64, 64, 64, 64, 64, 64, 64, 594, 594, 594, 594, 1514};
    const weir_trace_options *options = &generator->options;
    if (options->sizes == WEIR_SIZES_MIXED)
        return 32 + choose_below(generator, 1460 - 32 + 1);
    if (options->sizes == WEIR_SIZES_IMIX)
        return imix[choose_below(generator, 12)] - TRACE_FRAME_HEADERS;
    return (uint32_t)options->min_frame - TRACE_FRAME_HEADERS +
           choose_below(generator, options->max_frame - options->min_frame + 1);
}

static uint64_t scheduled_time(const struct generator *generator)
{
    uint64_t index = generator->totals.packets;
    uint64_t rate = generator->options.rate;
    return START_TIME + index / rate * TRACE_SECOND + index % rate * TRACE_SECOND / rate;
}

static const struct trace_packet *recent_original(const struct generator *generator, uint64_t age)
{
    return &generator->recent[(generator->originals - 1 - age) % RECENT_PACKETS];
}

/* At a low rate the copy comes ahead of its schedule, to stay close to its original. */
static struct trace_packet choose_duplicate(struct generator *generator)
{
    const struct trace_packet *newest = recent_original(generator, 0);
    uint32_t age = choose_below(generator, smaller(generator->originals, RECENT_PACKETS));
    struct trace_packet copy = *recent_original(generator, age);
    if (newest->time - copy.time > MAX_COPY_REACH)
        copy = *newest;
    copy.time = smaller(scheduled_time(generator), newest->time + MAX_COPY_DELAY);
    copy.routed = happens(generator, 0.5);
    return copy;
}

static void join_flow(struct generator *generator, struct trace_packet *packet)
{
    packet->flow = choose_below(generator, generator->options.flows);
    struct flow *flow = &generator->flows[packet->flow];
    flow->last_ip_id = (uint16_t)(flow->last_ip_id % UINT16_MAX + 1);
    packet->ip_id = flow->last_ip_id;
    packet->sequence = (uint32_t)trace_random(0, packet->flow) + flow->bytes_sent;
    flow->bytes_sent += packet->payload_size;
}

static enum novelty choose_content(struct generator *generator, struct trace_packet *packet)
{
    uint64_t reach = smaller(generator->content_used, REPEAT_REACH);
    if (reach >= packet->payload_size && happens(generator, generator->options.repeats)) {
        packet->position = generator->content_used - reach +
                           choose_below(generator, reach - packet->payload_size + 1);
        return REPEATED_CONTENT;
    }
    packet->position = generator->content_used;
    generator->content_used += packet->payload_size;
    return NEW_CONTENT;
}

static enum novelty choose_packet(struct generator *generator, struct trace_packet *packet)
{
    if (generator->originals > 0 && happens(generator, generator->options.duplicates)) {
        *packet = choose_duplicate(generator);
        return DUPLICATE;
    }
    *packet = (struct trace_packet){
        .time = scheduled_time(generator),
        .payload_size = choose_payload_size(generator),
    };
    join_flow(generator, packet);
    enum novelty novelty = choose_content(generator, packet);
    generator->recent[generator->originals++ % RECENT_PACKETS] = *packet;
    return novelty;
}

static bool exceeds(uint64_t value, uint64_t limit)
{
    return limit > 0 && value > limit;
}

/* Returns false, having written nothing, where the capture ends. */
static bool add_packet(struct generator *generator, uint8_t *out)
{
    weir_trace_totals *totals = &generator->totals;
    struct trace_packet packet;
    enum novelty novelty = choose_packet(generator, &packet);
    if (exceeds(totals->packets + 1, generator->options.packets) ||
        exceeds(totals->file_bytes + trace_record_size(&packet), generator->options.file_bytes))
        return false;

    trace_put_record(out, &packet, &generator->content);
    totals->packets++;
    totals->file_bytes += trace_record_size(&packet);
    totals->frame_bytes += TRACE_FRAME_HEADERS + packet.payload_size;
    totals->payload_bytes += packet.payload_size;
    totals->duplicates += novelty == DUPLICATE;
    totals->repeated_bytes += novelty == REPEATED_CONTENT ? packet.payload_size : 0;
    return true;
}

static weir_status write_capture(struct generator *generator, weir_output *output,
                                 weir_trace_totals *written, weir_error *error)
{
    trace_put_file_header(generator->block);
    generator->totals.file_bytes = TRACE_FILE_HEADER;
    for (bool more = true; more;) {
        size_t filled = (size_t)(generator->totals.file_bytes - written->file_bytes);
        more = add_packet(generator, generator->block + filled);
        filled = (size_t)(generator->totals.file_bytes - written->file_bytes);
        if (more && filled < BLOCK_SIZE)
            continue;
        if (output && weir_output_write(output, generator->block, filled, error) != WEIR_OK)
            return error->status;
        *written = generator->totals;
    }
    return WEIR_OK;
}

weir_status weir_generate(const weir_trace_options *options, weir_output *output,
                          weir_trace_totals *totals, weir_error *error)
{
    *totals = (weir_trace_totals){0};
    if (weir_trace_check(options, error) != WEIR_OK)
        return error->status;
    if (options->packets == 0 && options->file_bytes == 0)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "a trace needs a packet count or a file size");

    struct generator *generator =
        calloc(1, sizeof *generator + (size_t)options->flows * sizeof generator->flows[0]);
    if (!generator)
        return weir_fail_errno(error, "cannot allocate the trace's flows");
    generator->options = *options;
    generator->choice_key = trace_random(options->seed, 0);
    generator->content = (struct trace_content){options->payload, trace_random(options->seed, 1)};

    weir_status status = write_capture(generator, output, totals, error);
    free(generator);
    return status;
}
