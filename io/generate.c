/* Decides which packets a synthetic capture of many flows holds. */
#include <weir/generate.h>

#include <stdlib.h>
#include <sys/param.h>

#include "io/generate_file.h"

enum {
    REPEAT_REACH = 64 << 20,
    RECENT_PACKETS = 8,
    /* In nanoseconds. A copy trails the newest original by at most the first, and copies one that
     * is at most the second older than that. */
    MAX_COPY_DELAY = 100000,
    MAX_COPY_REACH = 4900000,
};

struct flow {
    uint32_t bytes_sent;
    uint16_t last_ip_id;
};

struct generator {
    weir_trace_options options;
    struct trace_dice dice;
    uint64_t content_used;
    uint64_t originals;
    struct trace_packet recent[RECENT_PACKETS]; /* the latest originals, as a ring */
    struct flow flows[];
};

weir_trace_options weir_trace_defaults(void)
{
    return (weir_trace_options){.seed = 1, .flows = 100000, .rate = 1000000};
}

static bool has_valid_frame_range(const weir_trace_options *options)
{
    return TRACE_MIN_FRAME <= options->min_frame && options->min_frame <= options->max_frame &&
           options->max_frame <= TRACE_MAX_FRAME;
}

static const char *broken_rule(const weir_trace_options *options)
{
    if ((unsigned)options->sizes > WEIR_SIZES_RANGE)
        return "the size mix must be a weir_size_mix";
    if (options->sizes == WEIR_SIZES_RANGE && !has_valid_frame_range(options))
        return "frames must be from 60 to 65549 bytes, the smaller size first";
    if (options->flows < 1 || options->flows > TRACE_MAX_FLOWS)
        return "there must be from 1 to 16000000 flows";
    if ((unsigned)options->payload > WEIR_PAYLOAD_TEXT)
        return "the payload must be a weir_payload_kind";
    return trace_broken_share(options->duplicates);
}

static struct trace_plan plan_of(const weir_trace_options *options)
{
    return (struct trace_plan){options->seed, options->packets, options->file_bytes,
                               options->rate, options->repeats, options->payload};
}

weir_status weir_trace_check(const weir_trace_options *options, weir_error *error)
{
    struct trace_plan plan = plan_of(options);
    return trace_check(&plan, broken_rule(options), error);
}

static uint32_t choose_payload_size(struct generator *generator)
{
    static const uint32_t imix[12] = {64, 64, 64, 64, 64, 64, 64, 594, 594, 594, 594, 1514};
    const weir_trace_options *options = &generator->options;
    if (options->sizes == WEIR_SIZES_MIXED)
        return 32 + trace_below(&generator->dice, 1460 - 32 + 1);
    if (options->sizes == WEIR_SIZES_IMIX)
        return imix[trace_below(&generator->dice, 12)] - TRACE_FRAME_HEADERS;
    return (uint32_t)options->min_frame - TRACE_FRAME_HEADERS +
           trace_below(&generator->dice, options->max_frame - options->min_frame + 1);
}

static const struct trace_packet *recent_original(const struct generator *generator, uint64_t age)
{
    return &generator->recent[(generator->originals - 1 - age) % RECENT_PACKETS];
}

/* At a low rate the copy comes ahead of its schedule, to stay close to its original. */
static struct trace_packet choose_duplicate(struct generator *generator, uint64_t scheduled_time)
{
    const struct trace_packet *newest = recent_original(generator, 0);
    uint32_t age = trace_below(&generator->dice, MIN(generator->originals, RECENT_PACKETS));
    struct trace_packet copy = *recent_original(generator, age);
    if (newest->time - copy.time > MAX_COPY_REACH)
        copy = *newest;
    copy.time = MIN(scheduled_time, newest->time + MAX_COPY_DELAY);
    copy.routed = trace_happens(&generator->dice, 0.5);
    return copy;
}

static void join_flow(struct generator *generator, struct trace_packet *packet)
{
    packet->flow = trace_below(&generator->dice, generator->options.flows);
    struct flow *flow = &generator->flows[packet->flow];
    flow->last_ip_id = (uint16_t)(flow->last_ip_id % UINT16_MAX + 1);
    packet->ip_id = flow->last_ip_id;
    packet->sequence = (uint32_t)trace_random(0, packet->flow) + flow->bytes_sent;
    flow->bytes_sent += packet->payload_size;
}

static enum trace_novelty choose_content(struct generator *generator, struct trace_packet *packet)
{
    uint64_t reach = MIN(generator->content_used, REPEAT_REACH);
    if (reach >= packet->payload_size &&
        trace_happens(&generator->dice, generator->options.repeats)) {
        packet->position = generator->content_used - reach +
                           trace_below(&generator->dice, reach - packet->payload_size + 1);
        return TRACE_REPEAT;
    }
    packet->position = generator->content_used;
    generator->content_used += packet->payload_size;
    return TRACE_NEW;
}

static enum trace_novelty choose_packet(void *context, uint64_t offset, struct trace_packet *packet)
{
    (void)offset;
    struct generator *generator = context;
    if (generator->originals > 0 &&
        trace_happens(&generator->dice, generator->options.duplicates)) {
        *packet = choose_duplicate(generator, packet->time);
        return TRACE_DUPLICATE;
    }
    packet->payload_size = choose_payload_size(generator);
    join_flow(generator, packet);
    enum trace_novelty novelty = choose_content(generator, packet);
    generator->recent[generator->originals++ % RECENT_PACKETS] = *packet;
    return novelty;
}

weir_status weir_generate(const weir_trace_options *options, weir_output *output,
                          weir_trace_totals *totals, weir_error *error)
{
    *totals = (weir_trace_totals){0};
    if (weir_trace_check(options, error) != WEIR_OK)
        return error->status;

    struct generator *generator =
        calloc(1, sizeof *generator + (size_t)options->flows * sizeof generator->flows[0]);
    if (!generator)
        return weir_fail_errno(error, "cannot allocate the trace's flows");
    generator->options = *options;
    generator->dice = trace_dice_of(options->seed);

    struct trace_plan plan = plan_of(options);
    weir_status status = trace_write(&plan, choose_packet, generator, output, totals, error);
    free(generator);
    return status;
}
