/* The near end of a link: replaces repeats with references to what the decoder has acknowledged. */
#include <stdlib.h>

#include "io/memory.h"
#include "pipeline/link/ends.h"
#include "pipeline/link/ledger.h"
#include "pipeline/link/wire.h"

enum {
    SHORTEST_CACHED = 64, /* below this, references save less than positions cost */
    /* With more bytes than this unacknowledged, the decoder might misplace a short position. */
    SHORT_FLIGHT = SHORT_LEAD / 2,
};

struct weir_link_encoder {
    uint64_t origin; /* the position of the ledger's first byte */

    /* Of the decoder. Its head is 0 until one has answered. */
    uint64_t head;
    uint32_t epoch;
    /* Feedback that does not fit may be stale, or may tell of a restart. Packets then need no cache
     * until the decoder's head passes this offset. */
    uint64_t doubt;

    struct ledger ledger;
    struct match matches[WEIR_LINK_MAX_PACKET / SHORTEST_MATCH];
    uint8_t padded[RABIN_PADDING + WEIR_LINK_MAX_PACKET + RABIN_PADDING]
        __attribute__((aligned(64)));
};

weir_status link_encoder_create(weir_link_encoder **encoder, const weir_match_options *options,
                                uint64_t identity, weir_error *error)
{
    *encoder = NULL;
    weir_match_options chosen;
    if (match_options_choose(&chosen, options, LINK_SELECT_BITS, error))
        return error->status;
    weir_link_encoder *made = (weir_link_encoder *)memory_map(sizeof *made);
    if (!made || !ledger_open(&made->ledger, &chosen)) {
        cache_lacks_memory(chosen.cache, error);
        weir_link_encoder_destroy(made);
        return error->status;
    }
    made->origin = identity;
    *encoder = made;
    return WEIR_OK;
}

void weir_link_encoder_destroy(weir_link_encoder *encoder)
{
    if (!encoder)
        return;
    ledger_close(&encoder->ledger);
    memory_unmap(encoder, sizeof *encoder);
}

static uint8_t *put_literals(uint8_t *out, const uint8_t *bytes, uint32_t count)
{
    out = varint_put(out, count);
    memcpy(out, bytes, count);
    return out + count;
}

/* A match pays for two counts of literals, its length, its distance and the longer checksum, so
 * references never make a packet longer. */
_Static_assert(SHORTEST_MATCH >= 2 * 3 + 1 + 6 + WEIR_LINK_FIRST_REFERENCE_COST, "references pay");

static uint8_t *put_coded(uint8_t *out, const uint8_t *packet, uint32_t size,
                          const struct match *matches, uint32_t count)
{
    uint32_t done = 0;
    uint64_t distance = 0;
    for (const struct match *match = matches; match < matches + count; match++) {
        out = put_literals(out, packet + done, match->begin - done);
        out = varint_put(out, match->length);
        out = varint_put(out, distance == 0 ? match->distance
                                            : zigzag((int64_t)(match->distance - distance)));
        distance = match->distance;
        done = match->begin + match->length;
    }
    return done < size ? put_literals(out, packet + done, size - done) : out;
}

static size_t put_bare(uint8_t *out, const void *packet, size_t size)
{
    const uint64_t check = check_of(KIND_BARE, 0, content_hash(packet, size));
    if (size > 0)
        memmove(out + header_size(KIND_BARE), packet, size);
    header_put(out, (struct link_header){KIND_BARE, 0, check});
    return header_size(KIND_BARE) + size;
}

static size_t put_cached(weir_link_encoder *encoder, uint8_t *out, const uint8_t *packet,
                         uint32_t size)
{
    /* This comes first, while the index's buckets are on their way. */
    struct ledger *ledger = &encoder->ledger;
    const uint64_t hash = content_hash(packet, size);

    const bool is_in_step = encoder->head > encoder->doubt;
    const uint32_t count = is_in_step ? ledger_match(ledger, packet, size, encoder->matches) : 0;
    const bool is_short = is_in_step && ledger->end - encoder->head <= SHORT_FLIGHT;
    const uint32_t kind = KIND_CACHED | (is_short ? 0 : KIND_LONG) | (count > 0 ? KIND_CODED : 0);
    const uint64_t position = (encoder->origin + ledger->end) & POSITION_MASK;
    ledger_append(ledger, packet, size);

    header_put(out, (struct link_header){kind, position, check_of(kind, position, hash)});
    uint8_t *body = out + header_size(kind);
    if (count > 0)
        return (size_t)(put_coded(body, packet, size, encoder->matches, count) - out);
    memcpy(body, packet, size);
    return header_size(kind) + size;
}

weir_status weir_link_encode(weir_link_encoder *encoder, const void *packet, size_t size, void *out,
                             size_t *out_size, weir_error *error)
{
    *out_size = 0;
    if (size > WEIR_LINK_MAX_PACKET)
        return weir_fail(error, WEIR_ERROR_ARGUMENT,
                         "the packet has %zu bytes, and a link takes at most %d", size,
                         WEIR_LINK_MAX_PACKET);
    if (size >= SHORTEST_CACHED) {
        uint8_t *padded = memcpy(encoder->padded + RABIN_PADDING, packet, size);
        /* Without an anchor it could never be found again. */
        if (ledger_list(&encoder->ledger, padded, (uint32_t)size) > 0) {
            *out_size = put_cached(encoder, out, padded, (uint32_t)size);
            return WEIR_OK;
        }
    }
    *out_size = put_bare(out, packet, size);
    return WEIR_OK;
}

/* Oldest first, so that the index keeps the latest copy. */
static void acknowledge(struct ledger *ledger, const struct feedback *feedback, uint64_t head)
{
    struct extent extents[(MAX_RUNS + 1) / 2];
    uint32_t count = 0;
    for (uint32_t i = 0; i < feedback->run_count; i++) {
        const uint64_t begin = head - MIN(head, feedback->runs[i]);
        if (i % 2 == 0)
            extents[count++] = (struct extent){begin, head};
        head = begin;
    }
    while (count > 0)
        ledger_acknowledge(ledger, extents[--count]);
}

weir_status weir_link_read_feedback(weir_link_encoder *encoder, const void *feedback, size_t size,
                                    weir_error *error)
{
    struct feedback told;
    if (feedback_get(feedback, size, &told, error))
        return error->status;
    struct ledger *ledger = &encoder->ledger;
    const uint64_t behind = (encoder->origin + ledger->end - told.head) & POSITION_MASK;
    const uint64_t head = told.run_count > 0 && behind < ledger->end ? ledger->end - behind : 0;
    const bool is_known = encoder->head > 0 && told.epoch == encoder->epoch;

    /* Only a later head shows that another epoch is the newer one. */
    if (head <= (is_known ? 0 : encoder->head)) {
        encoder->doubt = ledger->end;
        return WEIR_OK;
    }
    if (!is_known) {
        ledger_reset(ledger, told.cache);
        encoder->epoch = told.epoch;
        encoder->doubt = 0;
    }
    encoder->head = MAX(encoder->head, head);
    acknowledge(ledger, &told, head);

    const uint64_t refused = head - (uint64_t)told.refused_behind;
    if (refused < ledger->end && told.refused_size <= ledger->end - refused)
        ledger_distrust(ledger, (struct extent){refused, refused + told.refused_size});
    return WEIR_OK;
}
