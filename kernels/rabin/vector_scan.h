/* The part of the vector kernels that is the same for every instruction set.
 *
 * The filter runs over a strip of neighbouring packets at once, headers and all, because stopping
 * at each packet's end costs more in missed branches than the bytes between payloads do. The few
 * windows that pass are then matched with their packets and fingerprinted in full.
 *
 * The including file defines `struct filter` and:
 *     filter_start(filter, rabin, data, tap_words)  prepares for the windows from `data` on
 *     filter_next(filter, data, tap_words)          gives a bit for each of the next 64 windows */
#ifndef KERNELS_RABIN_VECTOR_SCAN_H
#define KERNELS_RABIN_VECTOR_SCAN_H

#include <immintrin.h>
#include <string.h>

#include "kernels/rabin/scan.h"

enum {
    STRIP_WORDS = RABIN_STRIP / 64,
    MAX_GAP = 256, /* filtering more than this between two packets costs more than a new strip */
    PREFETCH_DISTANCE = RABIN_STRIP,
};

struct strip {
    uint32_t base;  /* of the first window, in the batch's data */
    uint32_t words; /* of 64 windows */
    /* A bit where each packet's windows begin, and one just past where they end. A window with an
     * odd count of edges up to it is inside a packet, and half that count says which. */
    uint64_t edges[STRIP_WORDS + 1];
    uint32_t packet[RABIN_STRIP / RABIN_MIN_WINDOW + 1];

    /* The words in which some window passed the filter. */
    struct passed {
        uint64_t windows;
        uint32_t word, edges_before;
    } passed[STRIP_WORDS + 1];
    uint32_t passed_count;
};

static inline void add_edge(struct strip *strip, uint32_t at)
{
    strip->edges[(at - strip->base) / 64] |= UINT64_C(1) << (at - strip->base) % 64;
}

static inline void gather_strip(const struct rabin *rabin, struct rabin_cursor *cursor,
                                struct strip *strip)
{
    const uint32_t limit = cursor->at + RABIN_STRIP;
    strip->base = cursor->at;
    memset(strip->edges, 0, sizeof strip->edges);

    uint32_t count = 0;
    uint32_t end = 0;
    do {
        end = cursor->end < limit ? cursor->end : limit;
        add_edge(strip, cursor->at);
        add_edge(strip, end);
        strip->packet[count++] = cursor->next_packet - 1;
        cursor->at = end;
    } while (rabin_cursor_has_windows(rabin, cursor) && cursor->at < limit &&
             cursor->at >= end + RABIN_MIN_WINDOW - 1 && cursor->at <= end + MAX_GAP);
    strip->words = (end - strip->base + 63) / 64;
}

ALWAYS_INLINE void filter_strip_with(const struct rabin *rabin, const uint8_t *data,
                                     struct strip *strip, const uint32_t tap_words)
{
    struct filter filter;
    filter_start(&filter, rabin, data, tap_words);

    struct passed *passed = strip->passed;
    uint32_t edges = 0;
    for (uint32_t word = 0, words = strip->words; word < words; word++, data += 64) {
        _mm_prefetch((const char *)data + PREFETCH_DISTANCE, _MM_HINT_T0);
        uint64_t windows = filter_next(&filter, data, tap_words);
        *passed = (struct passed){windows, word, edges};
        passed += windows != 0;
        edges += (uint32_t)_mm_popcnt_u64(strip->edges[word]);
    }
    strip->passed_count = (uint32_t)(passed - strip->passed);
}

/* With the count of taps a constant, the filter's state stays in registers. */
static void filter_strip(const struct rabin *rabin, const uint8_t *data, struct strip *strip)
{
    switch (rabin->filter.tap_words) {
    case 1:
    case 2:
        filter_strip_with(rabin, data, strip, 2);
        break;
    case 3:
        filter_strip_with(rabin, data, strip, 3);
        break;
    case 4:
    case 5:
        filter_strip_with(rabin, data, strip, 5);
        break;
    default:
        filter_strip_with(rabin, data, strip, RABIN_MAX_TAP_WORDS);
    }
}

static inline __m128i load_16(const void *bytes)
{
    return _mm_loadu_si128((const __m128i *)bytes);
}

static inline __m128i fold_16(const struct rabin_fold *fold, const uint8_t *window, uint32_t at)
{
    __m128i words = _mm_shuffle_epi8(load_16(window + at), load_16(fold->order + at));
    __m128i weights = load_16(fold->weight + at / 8);
    return _mm_clmulepi64_si128(words, weights, 0x00) ^ _mm_clmulepi64_si128(words, weights, 0x11);
}

static inline uint64_t fingerprint_of(const struct rabin *rabin, const uint8_t *window)
{
    __m128i sum = fold_16(&rabin->fold, window, 0) ^ fold_16(&rabin->fold, window, 16);
    if (rabin->settings.window > 32)
        sum ^= fold_16(&rabin->fold, window, 32) ^ fold_16(&rabin->fold, window, 48);

    __m128i barrett = load_16(rabin->fold.barrett);
    __m128i quotient = sum ^ _mm_clmulepi64_si128(sum, barrett, 0x01);
    __m128i remainder = sum ^ _mm_clmulepi64_si128(quotient, barrett, 0x11);
    return (uint64_t)_mm_cvtsi128_si64(remainder) >> (64 - rabin->degree);
}

/* Lists the windows that passed and lie inside a packet, each with its offset in the batch's data.
 * Which those are is random, so nothing here branches on it. */
static inline size_t list_candidates(struct strip *strip, weir_hit *candidates)
{
    size_t count = 0;
    struct passed *end = strip->passed + strip->passed_count;
    for (struct passed *passed = strip->passed; passed < end;) {
        uint64_t windows = passed->windows;
        uint64_t edges_so_far = strip->edges[passed->word] & _blsmsk_u64(windows);
        uint32_t edges = passed->edges_before + (uint32_t)_mm_popcnt_u64(edges_so_far);
        candidates[count].packet = edges / 2;
        candidates[count].offset = strip->base + 64 * passed->word + (uint32_t)_tzcnt_u64(windows);
        count += edges & 1;

        passed->windows = _blsr_u64(windows);
        passed += passed->windows == 0;
    }
    return count;
}

static inline size_t collect_hits(const struct rabin *restrict rabin, struct rabin_cursor *cursor,
                                  struct strip *strip, weir_hit *restrict hits)
{
    const weir_packets *packets = cursor->packets;
    const uint32_t max_per_packet = rabin->settings.max_per_packet;
    size_t count = 0;
    for (size_t i = 0, candidates = list_candidates(strip, hits); i < candidates; i++) {
        uint32_t packet = strip->packet[hits[i].packet];
        uint32_t at = hits[i].offset;
        if (rabin_quota_is_spent(&cursor->quota, packet, max_per_packet))
            continue;
        uint64_t fingerprint = fingerprint_of(rabin, packets->data + at);
        if ((fingerprint & rabin->select_mask) != 0)
            continue;
        if (max_per_packet != 0)
            rabin_quota_take(&cursor->quota, packet);
        hits[count++] = (weir_hit){fingerprint, packet, at - packets->offset[packet]};
    }
    return count;
}

static inline size_t vector_scan(const struct rabin *rabin, struct rabin_cursor *cursor,
                                 weir_hit *hits, size_t capacity)
{
    struct strip strip;
    size_t count = 0;
    while (capacity - count > RABIN_STRIP && rabin_cursor_has_windows(rabin, cursor)) {
        gather_strip(rabin, cursor, &strip);
        filter_strip(rabin, cursor->packets->data + strip.base, &strip);
        count += collect_hits(rabin, cursor, &strip, hits + count);
    }
    return count;
}

#endif
