/* Decides which packets a synthetic capture of object transfers holds.
 *
 * The connections send in rounds, one segment each, in a fresh order every round. That bounds the
 * part of the file that a transfer spans, so a repeat can be chosen to end within reach of where
 * its earlier copy began, and every byte of it counts as repeated. */
#include <weir/generate.h>

#include <inttypes.h>
#include <stdlib.h>

#include "io/generate_file.h"

enum {
    MIN_SEGMENT = 1400,
    MAX_SEGMENT = 1460,
    MAX_RECORD = TRACE_RECORD_HEADER + TRACE_FRAME_HEADERS + MAX_SEGMENT,
    MAX_OBJECT = 1 << 30,
    MAX_CONNECTIONS = 65536,
};

struct transfer {
    uint64_t position; /* of the object in the content */
    uint64_t began_at; /* in the file */
    uint32_t size;
};

/* Idle once all of its transfer is sent. */
struct connection {
    struct transfer transfer;
    uint32_t bytes_sent;
    uint32_t flow;
    uint16_t last_ip_id;
    bool is_repeat;
};

/* Finished transfers, in no order. Those out of reach leave when they are drawn or room is short.
 */
struct history {
    struct transfer *transfers;
    size_t count, capacity;
};

struct sender {
    weir_object_trace_options options;
    struct trace_dice dice;
    uint64_t oldest_age; /* in bytes of the file, of a transfer that a repeat may start from */
    uint64_t content_used;
    uint32_t next_flow;
    uint32_t turn; /* the connections before this one have sent in this round */
    struct history history;
    struct connection connections[];
};

weir_object_trace_options weir_object_trace_defaults(void)
{
    weir_trace_options shared = weir_trace_defaults();
    return (weir_object_trace_options){
        .seed = shared.seed,
        .rate = shared.rate,
        .min_object = 4000,
        .max_object = 400000,
        .connections = 16,
        .repeats = 1.0 / 3,
        .reach = UINT64_C(1) << 30,
    };
}

/* The most bytes of the file from a transfer's start to its end. */
static uint64_t longest_span(const weir_object_trace_options *options)
{
    uint64_t rounds = (options->max_object + MIN_SEGMENT - 1) / MIN_SEGMENT;
    return rounds * options->connections * MAX_RECORD;
}

static const char *broken_rule(const weir_object_trace_options *options)
{
    if (options->min_object < 1 || options->min_object > options->max_object ||
        options->max_object > MAX_OBJECT)
        return "objects must be from 1 byte to 1 GiB, the smaller size first";
    if (options->connections < 1 || options->connections > MAX_CONNECTIONS)
        return "there must be from 1 to 65536 connections";
    return NULL;
}

static struct trace_plan plan_of(const weir_object_trace_options *options)
{
    return (struct trace_plan){.seed = options->seed,
                               .packets = options->packets,
                               .file_bytes = options->file_bytes,
                               .rate = options->rate,
                               .repeats = options->repeats,
                               .payload = WEIR_PAYLOAD_RANDOM};
}

weir_status weir_object_trace_check(const weir_object_trace_options *options, weir_error *error)
{
    struct trace_plan plan = plan_of(options);
    if (trace_check(&plan, broken_rule(options), error) != WEIR_OK)
        return error->status;
    uint64_t least_reach = 2 * longest_span(options);
    if (options->repeats > 0 && options->reach < least_reach)
        return weir_fail(error, WEIR_ERROR_ARGUMENT,
                         "the reach must be at least %" PRIu64 " bytes, to span two of the largest "
                         "objects; fewer connections need less",
                         least_reach);
    return WEIR_OK;
}

/* Returns whether it was out of reach. Another transfer then takes its place. */
static bool forget_if_old(struct sender *sender, size_t index, uint64_t offset)
{
    struct history *history = &sender->history;
    if (offset - history->transfers[index].began_at <= sender->oldest_age)
        return false;
    history->transfers[index] = history->transfers[--history->count];
    return true;
}

static bool make_room(struct sender *sender, uint64_t offset)
{
    struct history *history = &sender->history;
    for (size_t index = history->count; index-- > 0;)
        forget_if_old(sender, index, offset);
    if (history->count < history->capacity / 2)
        return true;
    size_t capacity = 2 * history->capacity + 64;
    struct transfer *grown = reallocarray(history->transfers, capacity, sizeof *grown);
    if (!grown)
        return false;
    history->transfers = grown;
    history->capacity = capacity;
    return true;
}

static bool remember(struct sender *sender, const struct transfer *transfer, uint64_t offset)
{
    struct history *history = &sender->history;
    if (history->count == history->capacity && !make_room(sender, offset))
        return false;
    history->transfers[history->count++] = *transfer;
    return true;
}

static bool draw_repeat(struct sender *sender, uint64_t offset, struct transfer *transfer)
{
    while (sender->history.count > 0) {
        size_t index = trace_below(&sender->dice, sender->history.count);
        if (!forget_if_old(sender, index, offset)) {
            *transfer = sender->history.transfers[index];
            return true;
        }
    }
    return false;
}

static struct transfer new_object(struct sender *sender)
{
    const weir_object_trace_options *options = &sender->options;
    uint32_t size = (uint32_t)options->min_object +
                    trace_below(&sender->dice, options->max_object - options->min_object + 1);
    struct transfer transfer = {.position = sender->content_used, .size = size};
    sender->content_used += size;
    return transfer;
}

static struct connection open_connection(struct sender *sender, uint64_t offset)
{
    struct connection connection = {.flow = sender->next_flow};
    sender->next_flow = (sender->next_flow + 1) % TRACE_MAX_FLOWS;
    connection.is_repeat = trace_happens(&sender->dice, sender->options.repeats) &&
                           draw_repeat(sender, offset, &connection.transfer);
    if (!connection.is_repeat)
        connection.transfer = new_object(sender);
    connection.transfer.began_at = offset;
    return connection;
}

/* One step of a Fisher-Yates shuffle. */
static struct connection *next_in_round(struct sender *sender)
{
    uint64_t waiting = sender->options.connections - sender->turn;
    struct connection *next = &sender->connections[sender->turn];
    struct connection *drawn = next + trace_below(&sender->dice, waiting);
    struct connection displaced = *next;
    *next = *drawn;
    *drawn = displaced;
    sender->turn = waiting > 1 ? sender->turn + 1 : 0;
    return next;
}

static enum trace_novelty choose_segment(void *context, uint64_t offset,
                                         struct trace_packet *packet)
{
    struct sender *sender = context;
    struct connection *connection = next_in_round(sender);
    if (connection->bytes_sent == connection->transfer.size)
        *connection = open_connection(sender, offset);

    uint32_t rest = connection->transfer.size - connection->bytes_sent;
    uint32_t size = MIN_SEGMENT + trace_below(&sender->dice, MAX_SEGMENT - MIN_SEGMENT + 1);
    connection->last_ip_id = (uint16_t)(connection->last_ip_id % UINT16_MAX + 1);
    packet->payload_size = size < rest ? size : rest;
    packet->position = connection->transfer.position + connection->bytes_sent;
    packet->flow = connection->flow;
    packet->ip_id = connection->last_ip_id;
    packet->sequence = (uint32_t)trace_random(0, connection->flow) + connection->bytes_sent;
    connection->bytes_sent += packet->payload_size;

    if (size >= rest && sender->options.repeats > 0 &&
        !remember(sender, &connection->transfer, offset))
        return TRACE_NO_MEMORY;
    return connection->is_repeat ? TRACE_REPEAT : TRACE_NEW;
}

weir_status weir_generate_objects(const weir_object_trace_options *options, weir_output *output,
                                  weir_trace_totals *totals, weir_error *error)
{
    *totals = (weir_trace_totals){0};
    if (weir_object_trace_check(options, error) != WEIR_OK)
        return error->status;
    struct sender *sender =
        calloc(1, sizeof *sender + (size_t)options->connections * sizeof sender->connections[0]);
    if (!sender)
        return weir_fail_errno(error, "cannot allocate the trace's connections");
    sender->options = *options;
    sender->dice = trace_dice_of(options->seed);
    sender->oldest_age = options->reach - longest_span(options);

    struct trace_plan plan = plan_of(options);
    weir_status status = trace_write(&plan, choose_segment, sender, output, totals, error);
    free(sender->history.transfers);
    free(sender);
    return status;
}
