#include "pipeline/link/ledger.h"

#include "kernels/match/compare.h"
#include "kernels/rabin/scan.h"

enum {
    BYTES_PER_EXTENT = 2048, /* with more losses than one in so many bytes, the reach shrinks */
    PIECE_SIZE = 8 << 10,
    CACHE_LINE = 64,
    SOURCE_AHEAD = 1536,
};

bool ledger_open(struct ledger *ledger, const weir_match_options *options)
{
    ledger->cache = options->cache;
    ledger->list_anchors = rabin_best_variant(WEIR_ISA_AUTO).list_anchors;
    rabin_init_for_anchors(&ledger->rabin, options->select_bits);
    return host_ring_open(&ledger->ring, options->cache + WEIR_LINK_MAX_PACKET) &&
           growing_index_open(&ledger->index, options->cache, options->select_bits) &&
           extents_open(&ledger->held, options->cache / BYTES_PER_EXTENT);
}

void ledger_close(struct ledger *ledger)
{
    host_ring_close(&ledger->ring);
    growing_index_close(&ledger->index);
    extents_close(&ledger->held);
}

uint32_t ledger_list(struct ledger *ledger, const uint8_t *bytes, uint32_t size)
{
    const uint32_t count =
        ledger->list_anchors(&ledger->rabin, bytes, size, ledger->offsets, ledger->keys);
    const struct growing_index index = ledger->index;
    for (uint32_t i = 0; i < count; i++) {
        ledger->keys[i] = index_key(index.shape, ledger->keys[i]);
        __builtin_prefetch(growing_index_bucket(&index, ledger->keys[i]));
    }
    ledger->anchor_count = count;
    return count;
}

void ledger_append(struct ledger *ledger, const uint8_t *packet, uint32_t size)
{
    host_ring_write(&ledger->ring, ledger->end, packet, size);
    ledger->end += size;
}

static uint64_t oldest_in_reach(const struct ledger *ledger)
{
    return ledger->end - MIN(ledger->end, ledger->reach);
}

/* The longest match around `at`, within `open`, whose source the decoder holds. */
static struct match grow_held(const struct ledger *ledger, const uint8_t *packet, uint32_t at,
                              uint64_t distance, struct extent open)
{
    const uint64_t source = ledger->end + at - distance;
    const uint64_t oldest = oldest_in_reach(ledger);
    if (source < oldest || source >= ledger->end)
        return (struct match){0};
    const uint64_t place = source % ledger->ring.size;
    const uint8_t *cached = ledger->ring.bytes + place;
    uint32_t before = (uint32_t)MIN(at - open.begin, MIN(place, source - oldest));
    uint32_t after = (uint32_t)MIN(open.end - at, ledger->ring.size - place);
    for (const uint8_t *line = cached - MIN(before, 4 * CACHE_LINE);
         line < cached + MIN(after, SOURCE_AHEAD); line += CACHE_LINE)
        __builtin_prefetch(line);

    const struct extent held = extents_around(&ledger->held, source);
    if (extent_is_empty(held))
        return (struct match){0};
    before = equal_before(packet + at, cached, (uint32_t)MIN(before, source - held.begin));
    after = equal_after(packet + at, cached, (uint32_t)MIN(after, held.end - source));
    return (struct match){distance, at - before, before + after};
}

uint32_t ledger_match(const struct ledger *ledger, const uint8_t *packet, uint32_t size,
                      struct match *matches)
{
    const struct growing_index index = ledger->index;
    uint32_t count = 0;
    uint32_t covered = 0;
    for (uint32_t i = 0; i < ledger->anchor_count; i++) {
        const uint32_t offset = ledger->offsets[i];
        if (offset + ANCHOR_WINDOW <= covered)
            continue;
        const uint64_t key = ledger->keys[i];
        const struct index_bucket *bucket = growing_index_bucket(&index, key);
        const uint64_t entry = index_entry(key, ledger->end + offset);
        const uint64_t distance =
            index_distance(entry, bucket->entry[index_slot_for(bucket, entry, ledger->end)]);
        if (distance == 0)
            continue;
        const struct match match = grow_held(ledger, packet, MAX(offset, covered), distance,
                                             (struct extent){covered, size});
        if (match.length < SHORTEST_MATCH)
            continue;
        matches[count++] = match;
        covered = match.begin + match.length;
    }
    return count;
}

void ledger_reset(struct ledger *ledger, uint64_t decoder_cache)
{
    extents_clear(&ledger->held);
    ledger->reach = MIN(ledger->cache, decoder_cache);
}

typedef void anchor_action(struct ledger *ledger, uint64_t piece_begin);

/* Lists the anchors of sent bytes again, which costs less memory than to keep them until the
 * decoder answers. The ring's two ends serve as padding, so they have none. */
static void for_each_piece(struct ledger *ledger, struct extent extent, anchor_action *act)
{
    const uint64_t usable_end = ledger->ring.size - RABIN_PADDING;
    uint64_t begin = MAX(extent.begin, oldest_in_reach(ledger));
    while (begin + ANCHOR_WINDOW <= extent.end) {
        const uint64_t place = begin % ledger->ring.size;
        if (place < RABIN_PADDING || place + ANCHOR_WINDOW > usable_end) {
            begin += ANCHOR_GROUP;
            continue;
        }
        const uint32_t size = (uint32_t)MIN(PIECE_SIZE + ANCHOR_WINDOW - 1,
                                            MIN(extent.end - begin, usable_end - place));
        ledger_list(ledger, ledger->ring.bytes + place, size);
        act(ledger, begin);
        begin += size - (ANCHOR_WINDOW - 1);
    }
}

static void index_anchors(struct ledger *ledger, uint64_t piece_begin)
{
    const struct growing_index index = ledger->index;
    const uint64_t latest = ledger->end;
    for (uint32_t i = 0; i < ledger->anchor_count; i++) {
        const uint64_t key = ledger->keys[i];
        /* A run of one byte or pattern matches furthest from its start. */
        if (i > 0 && key == ledger->keys[i - 1])
            continue;
        struct index_bucket *bucket = growing_index_bucket(&index, key);
        const uint64_t entry = index_entry(key, piece_begin + ledger->offsets[i]);
        bucket->entry[index_slot_for(bucket, entry, latest)] = entry;
    }
}

static void erase_anchors(struct ledger *ledger, uint64_t piece_begin)
{
    (void)piece_begin;
    for (uint32_t i = 0; i < ledger->anchor_count; i++) {
        struct index_bucket *bucket = growing_index_bucket(&ledger->index, ledger->keys[i]);
        for (uint32_t slot = 0; slot < INDEX_SLOTS; slot++)
            if (((bucket->entry[slot] ^ ledger->keys[i]) & INDEX_TAG_MASK) == 0)
                bucket->entry[slot] = 0;
    }
}

void ledger_acknowledge(struct ledger *ledger, struct extent extent)
{
    extent.begin = MAX(extent.begin, oldest_in_reach(ledger));
    for (struct extent part; !extent_is_empty(part = extents_first_new(&ledger->held, extent));
         extent.begin = part.end) {
        growing_index_grow(&ledger->index, part.end - part.begin);
        for_each_piece(ledger, part, index_anchors);
        extents_add(&ledger->held, part);
    }
}

void ledger_distrust(struct ledger *ledger, struct extent extent)
{
    for_each_piece(ledger, extent, erase_anchors);
}
