/* A source whose packets come from the caller's function.
 *
 * A stream is read in turn, and what one batch has no room for waits for the next. A store is
 * divided by packet number, so that any thread can fill any block. */
#include <weir/extension.h>

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>

#include "io/filter.h"
#include "io/piece.h"
#include "io/silent_failure.h"

enum {
    STREAM_ROOM = 16384,
    STORE_ROOM = 512, /* so few that they are listed from the nearest cache */
};

/* What one call of `read` gave. */
struct reading {
    weir_packet *packets;
    uint64_t first;
    size_t count;
    weir_error fault; /* comes after those packets */
};

struct feed {
    weir_source source;
    weir_feed given;
    struct filter *filter; /* or NULL */
    pthread_mutex_t filter_lock;

    /* Of a stream. */
    struct reading latest;
    size_t taken; /* of those, by blocks */
    bool has_ended;
};

static const char *flaw_of(const weir_packet *packet)
{
    if (packet->length > WEIR_MAX_RECORD)
        return "it is over the limit of 16 MiB";
    if (!packet->data && packet->length > 0)
        return "its data is NULL";
    return packet->direction > WEIR_OUTBOUND ? "its direction is not a weir_direction" : NULL;
}

static void refuse_flaws(struct reading *reading)
{
    for (size_t i = 0, count = reading->count; i < count; i++) {
        const char *flaw = flaw_of(&reading->packets[i]);
        if (!flaw)
            continue;
        weir_fail(&reading->fault, WEIR_ERROR_ARGUMENT,
                  "the feed's packet %" PRIu64 ", of %" PRIu32 " bytes, is refused: %s",
                  reading->first + i + 1, reading->packets[i].length, flaw);
        reading->count = i;
        return;
    }
}

static void read_packets(const struct feed *feed, struct reading *reading, size_t room)
{
    weir_error *fault = &reading->fault;
    reading->count = 0;
    silence_error(fault);
    const weir_status status = feed->given.read(feed->given.context, reading->first,
                                                reading->packets, room, &reading->count, fault);
    if (has_failed_silently(status, fault))
        weir_fail(fault, status, "the feed failed, and gave no reason");
    if (reading->count > room) {
        weir_fail(fault, WEIR_ERROR_ARGUMENT, "the feed gave %zu packets, with room for %zu",
                  reading->count, room);
        reading->count = 0;
    }
}

/* Kernels read around the packets, so those at the very edges of the memory are copied. */
static struct cutting cutting_of(const struct feed *feed)
{
    const size_t batch_size = feed->source.batch_size;
    const uint8_t *memory = feed->given.memory;
    if (feed->given.memory_size <= 2 * BLOCK_PADDING)
        return (struct cutting){.batch_size = batch_size};
    return (struct cutting){batch_size, memory + BLOCK_PADDING,
                            feed->given.memory_size - 2 * BLOCK_PADDING, false};
}

/* How many of them the block can take within that weight. An empty one takes at least one. */
static uint32_t count_fitting(const struct block *block, const weir_packet *packets, size_t count,
                              size_t most_weight)
{
    size_t weight = piece_weight(block);
    uint32_t fitting = 0;
    for (; fitting < count; fitting++) {
        weight += packets[fitting].length + PACKET_WEIGHT;
        if (weight > most_weight && block->packets.count + fitting > 0)
            break;
    }
    return fitting;
}

static weir_status compile(struct feed *feed, uint16_t link_type,
                           const struct filter_program **program, weir_error *error)
{
    pthread_mutex_lock(&feed->filter_lock);
    const weir_status status = filter_compile(feed->filter, link_type, false, program, error);
    pthread_mutex_unlock(&feed->filter_lock);
    return status;
}

static void end_before(struct block *block, uint32_t end, const weir_error *error)
{
    while (block->packets.count > end)
        block->input_bytes -= block->packets.length[--block->packets.count];
    piece_fail(block, error);
}

static void apply_filter(struct feed *feed, struct block *block)
{
    const weir_packets packets = block->packets;
    uint8_t *keep = piece_keep(block);
    const struct filter_program *program = NULL;
    for (uint32_t i = 0; feed->filter && i < packets.count; i++) {
        weir_error error;
        if ((i == 0 || packets.link_type[i] != packets.link_type[i - 1]) &&
            compile(feed, packets.link_type[i], &program, &error)) {
            end_before(block, i, &error);
            return;
        }
        keep[i] = filter_accepts(program, packets.data + packets.offset[i], packets.length[i],
                                 packets.wire_length[i]);
    }
}

/* Whether packets are waiting, once it has asked for more if none were. */
static bool has_packets(struct feed *feed)
{
    struct reading *latest = &feed->latest;
    if (feed->taken < latest->count || feed->has_ended)
        return feed->taken < latest->count;
    latest->first += latest->count;
    latest->count = feed->taken = 0;
    if (!feed->source.is_stopped)
        read_packets(feed, latest, STREAM_ROOM);
    refuse_flaws(latest);
    feed->has_ended = latest->count == 0 || latest->fault.status != WEIR_OK;
    feed->source.was_stopped_early =
        latest->count == 0 && latest->fault.status == WEIR_OK && feed->source.is_stopped;
    return latest->count > 0;
}

static void fill_from_stream(weir_source *source, struct block *block, uint64_t sequence)
{
    (void)sequence;
    struct feed *feed = (struct feed *)source;
    const struct cutting cutting = cutting_of(feed);
    piece_fill(block, &(struct piece){0});
    while (!block->is_last && has_packets(feed)) {
        const weir_packet *packets = feed->latest.packets + feed->taken;
        const uint32_t count =
            count_fitting(block, packets, feed->latest.count - feed->taken, source->batch_size);
        if (!piece_add_in_place(block, &cutting, packets, count))
            piece_add_copies(block, &cutting, packets, count);
        feed->taken += count;
        /* Packets at hand are not held up by a call that may wait. */
        if (feed->taken < feed->latest.count || feed->given.interrupt)
            break;
    }
    piece_finish(block, &cutting);
    piece_use_file_link_types(block);
    apply_filter(feed, block);
    block->is_last |= feed->has_ended && feed->taken == feed->latest.count;
    if (block->is_last && feed->latest.fault.status != WEIR_OK)
        piece_fail(block, &feed->latest.fault);
}

/* A little under what fits on average, so that a block that is copied seldom outgrows its buffer.
 */
static size_t packets_in_block(const struct feed *feed)
{
    const uint64_t mean = MIN(feed->given.bytes / feed->given.packets, WEIR_MAX_RECORD);
    const size_t budget = MIN(feed->source.batch_size, MAX_BLOCK_WEIGHT / 4);
    return MAX((budget - budget / 16) / (mean + PACKET_WEIGHT), 1);
}

/* At once, since the next call may overwrite their bytes. */
static void take_stored(struct block *block, const struct cutting *cutting, struct reading *reading)
{
    if (piece_add_in_place(block, cutting, reading->packets, (uint32_t)reading->count))
        return;
    refuse_flaws(reading);
    const uint32_t count = count_fitting(block, reading->packets, reading->count, MAX_BLOCK_WEIGHT);
    if (count < reading->count)
        weir_fail(&reading->fault, WEIR_ERROR_ARGUMENT,
                  "the feed's packets from %" PRIu64 " on are far longer than its mean; "
                  "use a smaller batch size",
                  reading->first - block->packets.count + 1);
    piece_add_copies(block, cutting, reading->packets, count);
}

static void fill_from_store(weir_source *source, struct block *block, uint64_t sequence)
{
    struct feed *feed = (struct feed *)source;
    const struct cutting cutting = cutting_of(feed);
    const uint64_t stated = feed->given.packets;
    const size_t most = packets_in_block(feed);
    weir_packet packets[STORE_ROOM];
    struct reading reading = {packets, .first = MIN(sequence * most, stated)};
    const uint64_t end = reading.first + MIN(most, stated - reading.first);

    piece_fill(block, &(struct piece){0});
    while (reading.first < end && reading.fault.status == WEIR_OK && !block->is_last) {
        read_packets(feed, &reading, MIN(end - reading.first, STORE_ROOM));
        if (reading.count == 0 && reading.fault.status == WEIR_OK)
            weir_fail(&reading.fault, WEIR_ERROR_ARGUMENT,
                      "the feed ended after %" PRIu64 " of the %" PRIu64 " packets that it states",
                      reading.first, stated);
        take_stored(block, &cutting, &reading);
        reading.first += reading.count;
    }
    piece_finish(block, &cutting);
    block->is_last |= end == stated;
    piece_use_file_link_types(block);
    apply_filter(feed, block);
    if (reading.fault.status != WEIR_OK)
        piece_fail(block, &reading.fault);
}

static void interrupt(weir_source *source)
{
    const weir_feed *given = &((struct feed *)source)->given;
    if (given->interrupt)
        given->interrupt(given->context);
}

static void close_feed(weir_source *source)
{
    struct feed *feed = (struct feed *)source;
    filter_destroy(feed->filter);
    free(feed->latest.packets);
    free(feed);
}

#define FEED_OPS                                                                                   \
    .buffer_size = piece_buffer_size, .create_block = piece_create_block,                          \
    .destroy_block = piece_destroy_block, .seal = piece_seal, .close = close_feed

static const struct source_ops store_ops = {FEED_OPS, .fill = fill_from_store};
static const struct source_ops stream_ops = {FEED_OPS, .fill = fill_from_stream,
                                             .interrupt = interrupt, .stop = interrupt};

static const char *flaw_of_feed(const weir_feed *given)
{
    if (!given->read)
        return "a feed needs a function that reads";
    if (!given->memory != (given->memory_size == 0))
        return "a feed's memory needs both an address and a size";
    if (given->packets > 0 && given->interrupt)
        return "a feed that states its packets cannot wait for them, so it takes no `interrupt`";
    if (given->packets > 0 && given->bytes == 0)
        return "a feed that states its packets must state their bytes too";
    return NULL;
}

weir_status weir_source_open_feed(weir_source **source, const weir_feed *feed, weir_error *error)
{
    *source = NULL;
    if (flaw_of_feed(feed))
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "%s", flaw_of_feed(feed));
    struct feed *opened = malloc(sizeof *opened);
    if (!opened)
        return weir_fail_errno(error, "cannot open a feed");
    const bool is_stream = feed->packets == 0;
    *opened = (struct feed){
        .source = {.ops = is_stream ? &stream_ops : &store_ops,
                   .is_sequential = is_stream,
                   .size = feed->bytes,
                   .memory = feed->memory,
                   .memory_size = feed->memory_size,
                   .keeps_to_cpu = feed->interrupt != NULL},
        .given = *feed,
        .filter_lock = PTHREAD_MUTEX_INITIALIZER,
    };
    weir_status status = WEIR_OK;
    if (is_stream && !(opened->latest.packets = calloc(STREAM_ROOM, sizeof(weir_packet))))
        status = weir_fail_errno(error, "cannot open a feed");
    else if (feed->filter)
        status = filter_create(&opened->filter, feed->filter, error);
    if (status == WEIR_OK)
        *source = &opened->source;
    else
        close_feed(&opened->source);
    return status;
}
