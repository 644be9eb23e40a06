/* The far end of a link: restores packets, caches them, and says which it holds.
 *
 * It counts offsets of its own. They differ from the encoder's positions by `origin`, and start at
 * the ring's size so that none is negative. */
#include <stdlib.h>

#include "pipeline/link/ends.h"
#include "pipeline/link/extents.h"
#include "pipeline/link/wire.h"
#include "pipeline/match/host_ring.h"

enum {
    DUE_PACKETS = 16,
    DUE_BYTES = 32 << 10,
    /* Each packet is acknowledged in so many periods. Feedback ends one that is full. */
    PERIODS = 8,
    /* So many packets in a row from another encoder show that they are no strays. */
    STRANGERS_TO_FOLLOW = 8,
};

struct weir_link_decoder {
    struct host_ring ring;
    struct extents held;
    uint64_t cache;
    uint32_t epoch;

    /* Of the encoder that it follows. `known` runs from the first byte held to the head, and is
     * empty until there is one. */
    uint64_t origin;
    struct extent known;

    uint64_t former_begin, former_size; /* the positions that the encoder before it used */
    uint32_t strangers;

    /* For feedback. */
    uint64_t lowest_in_period[PERIODS];
    uint32_t period, period_packets;
    uint64_t period_bytes;
    bool has_news;
    struct extent refused;
};

weir_status link_decoder_create(weir_link_decoder **decoder, const weir_match_options *options,
                                uint64_t identity, weir_error *error)
{
    *decoder = NULL;
    weir_match_options chosen;
    if (match_options_choose(&chosen, options, LINK_SELECT_BITS, error))
        return error->status;
    weir_link_decoder *made = calloc(1, sizeof *made);
    if (!made || !extents_open(&made->held, OPEN_EXTENTS) ||
        !host_ring_open(&made->ring, chosen.cache + chosen.cache / 16 + LEAST_SLACK)) {
        cache_lacks_memory(chosen.cache, error);
        weir_link_decoder_destroy(made);
        return error->status;
    }
    made->cache = chosen.cache;
    made->epoch = (uint32_t)identity;
    *decoder = made;
    return WEIR_OK;
}

void weir_link_decoder_destroy(weir_link_decoder *decoder)
{
    if (!decoder)
        return;
    host_ring_close(&decoder->ring);
    extents_close(&decoder->held);
    free(decoder);
}

static uint64_t position_of(const weir_link_decoder *decoder, uint64_t offset)
{
    return (decoder->origin + offset) & POSITION_MASK;
}

static uint64_t oldest_in_ring(const weir_link_decoder *decoder)
{
    return decoder->known.end - decoder->ring.size;
}

/* Completes a short position, and gives its offset. False if the packet cannot be from the encoder
 * that the decoder follows. */
static bool locate(const weir_link_decoder *decoder, struct link_header *header, uint64_t *offset)
{
    if (extent_is_empty(decoder->known))
        return false;
    const bool is_long = header->kind & KIND_LONG;
    const uint64_t furthest = decoder->known.end + (is_long ? decoder->ring.size : SHORT_LEAD);
    const uint64_t behind = (position_of(decoder, furthest) - header->position) &
                            (is_long ? POSITION_MASK : SHORT_POSITION_MASK);
    *offset = furthest - behind;
    header->position = position_of(decoder, *offset);
    return behind <= furthest;
}

static void follow(weir_link_decoder *decoder, uint64_t position)
{
    decoder->former_begin = position_of(decoder, decoder->known.begin);
    /* Its last packets may still be on their way. */
    decoder->former_size = extent_is_empty(decoder->known)
                               ? 0
                               : decoder->known.end - decoder->known.begin + SHORT_LEAD;
    const uint64_t start = decoder->ring.size;
    decoder->origin = position - start;
    decoder->known = (struct extent){start, start};
    decoder->epoch++;
    extents_clear(&decoder->held);
    for (uint32_t i = 0; i < PERIODS; i++)
        decoder->lowest_in_period[i] = UINT64_MAX;
    decoder->refused = (struct extent){0};
    decoder->has_news = true;
}

static void keep(weir_link_decoder *decoder, uint64_t offset, const uint8_t *packet, size_t size)
{
    decoder->strangers = 0;
    if (offset < oldest_in_ring(decoder))
        return;
    host_ring_write(&decoder->ring, offset, packet, size);
    extents_add(&decoder->held, (struct extent){offset, offset + size});
    decoder->known.begin = MIN(decoder->known.begin, offset);
    decoder->known.end = MAX(decoder->known.end, offset + size);
    uint64_t *lowest = &decoder->lowest_in_period[decoder->period];
    *lowest = MIN(*lowest, offset);
    decoder->period_packets++;
    decoder->period_bytes += size;
}

/* Takes a sound packet from an encoder that the decoder does not follow. */
static void meet_stranger(weir_link_decoder *decoder, uint64_t position, const uint8_t *packet,
                          size_t size)
{
    if (((position - decoder->former_begin) & POSITION_MASK) < decoder->former_size)
        return;
    if (!extent_is_empty(decoder->known) && ++decoder->strangers < STRANGERS_TO_FOLLOW)
        return;
    follow(decoder, position);
    keep(decoder, decoder->known.end, packet, size);
}

/* The packet that is being restored. Its size is counted on even when bytes cannot be given. */
struct restored {
    uint8_t *bytes;
    size_t room, size;
    bool lacks_source;
};

static bool has_room(const struct restored *packet, uint64_t more)
{
    return packet->size + more <= packet->room;
}

static void add_literals(struct restored *packet, const uint8_t *bytes, size_t size)
{
    if (size > 0 && has_room(packet, size))
        memcpy(packet->bytes + packet->size, bytes, size);
    packet->size += size;
}

static void add_cached(const weir_link_decoder *decoder, struct restored *packet, uint64_t source,
                       size_t size)
{
    if (source < MAX(decoder->known.begin, oldest_in_ring(decoder)) ||
        source > decoder->known.end || size > decoder->known.end - source) {
        packet->lacks_source = true;
        packet->size += size;
        return;
    }
    struct iovec parts[2];
    host_ring_locate(&decoder->ring, source, size, parts);
    for (size_t i = 0; i < 2; i++)
        add_literals(packet, parts[i].iov_base, parts[i].iov_len);
}

/* False if the body is malformed. */
static bool expand(const weir_link_decoder *decoder, uint64_t offset, const uint8_t *in,
                   const uint8_t *end, struct restored *packet)
{
    uint64_t distance = 0;
    while (in < end && packet->size <= WEIR_LINK_MAX_PACKET) {
        uint64_t count;
        if (!varint_get(&in, end, &count) || count > (size_t)(end - in))
            return false;
        add_literals(packet, in, count);
        in += count;
        if (in == end)
            break;
        uint64_t change;
        if (!varint_get(&in, end, &count) || count > WEIR_LINK_MAX_PACKET ||
            !varint_get(&in, end, &change))
            return false;
        distance = distance == 0 ? change : distance + (uint64_t)unzigzag(change);
        add_cached(decoder, packet, offset + packet->size - distance, count);
    }
    return true;
}

static weir_status refuse(weir_link_decoder *decoder, const char *cause, weir_error *error)
{
    decoder->has_news = true;
    return weir_fail(error, WEIR_ERROR_DAMAGED, "the packet %s", cause);
}

static weir_status restore(weir_link_decoder *decoder, struct link_header header, uint64_t offset,
                           const uint8_t *body, size_t body_size, struct restored *packet,
                           weir_error *error)
{
    const bool is_coded = header.kind & KIND_CODED;
    if (!is_coded)
        add_literals(packet, body, body_size);
    if ((is_coded && !expand(decoder, offset, body, body + body_size, packet)) ||
        packet->size > WEIR_LINK_MAX_PACKET)
        return refuse(decoder, "is cut or damaged", error);
    if (packet->size > packet->room)
        return weir_fail(error, WEIR_ERROR_ARGUMENT,
                         "the packet has %zu bytes, and there is room for %zu", packet->size,
                         packet->room);
    if (!packet->lacks_source &&
        check_of(header.kind, header.position, content_hash(packet->bytes, packet->size)) ==
            header.check)
        return WEIR_OK;
    if (is_coded)
        decoder->refused = (struct extent){offset, offset + packet->size};
    return refuse(decoder,
                  packet->lacks_source
                      ? "refers to bytes that the cache does not hold"
                      : "fails its checksum: it is damaged, or from before a restart",
                  error);
}

weir_status weir_link_decode(weir_link_decoder *decoder, const void *encoded, size_t size,
                             void *out, size_t room, size_t *out_size, weir_error *error)
{
    *out_size = 0;
    const uint8_t *in = encoded;
    uint32_t kind = 0;
    if (kind_get(in, size, "packet", &kind, error))
        return error->status;
    const bool is_cached = (kind & ~(uint32_t)(KIND_LONG | KIND_CODED)) == KIND_CACHED;
    if ((!is_cached && kind != KIND_BARE) || size < header_size(kind))
        return refuse(decoder, "is cut or damaged", error);

    struct link_header header = header_get(in, kind);
    const uint64_t sent_position = header.position;
    uint64_t offset = 0;
    const bool is_followed = is_cached && locate(decoder, &header, &offset);
    if (is_cached && !is_followed) {
        if (kind != (KIND_CACHED | KIND_LONG))
            return refuse(decoder, "needs a cache from before a restart", error);
        header.position = sent_position;
    }

    struct restored packet = {.bytes = out, .room = room};
    const uint32_t skipped = header_size(kind);
    if (restore(decoder, header, offset, in + skipped, size - skipped, &packet, error))
        return error->status;
    if (is_followed && packet.size > 0)
        keep(decoder, offset, out, packet.size);
    else if (is_cached && packet.size > 0)
        meet_stranger(decoder, header.position, out, packet.size);
    *out_size = packet.size;
    return WEIR_OK;
}

static bool period_is_full(const weir_link_decoder *decoder)
{
    return decoder->period_packets >= DUE_PACKETS || decoder->period_bytes >= DUE_BYTES;
}

bool weir_link_feedback_is_due(const weir_link_decoder *decoder)
{
    return decoder->has_news || period_is_full(decoder);
}

/* Lists the extents, each whole, that the latest periods added to. */
static void list_runs(const weir_link_decoder *decoder, struct feedback *feedback)
{
    uint64_t horizon = decoder->known.end - 1;
    for (uint32_t i = 0; i < PERIODS; i++)
        horizon = MIN(horizon, decoder->lowest_in_period[i]);
    const struct extents *held = &decoder->held;
    feedback->run_count = 0;
    for (uint64_t n = held->end; n > held->first && feedback->run_count + 2 <= MAX_RUNS; n--) {
        const struct extent extent = *extents_at(held, n - 1);
        if (extent.end <= horizon)
            break;
        if (n < held->end)
            feedback->runs[feedback->run_count++] = extents_at(held, n)->begin - extent.end;
        feedback->runs[feedback->run_count++] = extent.end - extent.begin;
    }
}

size_t weir_link_write_feedback(weir_link_decoder *decoder, uint8_t out[WEIR_LINK_MAX_FEEDBACK])
{
    struct feedback feedback;
    feedback.head = position_of(decoder, decoder->known.end);
    feedback.cache = decoder->cache;
    feedback.epoch = decoder->epoch;
    feedback.refused_behind = (int64_t)(decoder->known.end - decoder->refused.begin);
    feedback.refused_size = decoder->refused.end - decoder->refused.begin;
    list_runs(decoder, &feedback);

    decoder->has_news = false;
    decoder->refused = (struct extent){0};
    if (period_is_full(decoder)) {
        decoder->period = (decoder->period + 1) % PERIODS;
        decoder->lowest_in_period[decoder->period] = UINT64_MAX;
        decoder->period_packets = 0;
        decoder->period_bytes = 0;
    }
    return feedback_put(out, &feedback);
}
