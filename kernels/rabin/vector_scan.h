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
#include "kernels/rabin/vector_zeros.h"

enum {
    /* Every window may be a hit, so a strip is no longer than the room that is left for hits. */
    MAX_STRIP = 16384,
    MIN_STRIP = RABIN_MIN_CAPACITY / 8,
    STRIP_WORDS = MAX_STRIP / 64,
    MAX_GAP = 256, /* filtering more than this between two packets costs more than a new strip */
    PREFETCH_DISTANCE = 8192,
    CROWDED_WORD = 8, /* more windows than pass by chance */
};

struct strip {
    uint32_t base;        /* of the first window, in the batch's data */
    uint32_t words;       /* of 64 windows */
    const uint8_t *ahead; /* the next line to prefetch; it carries over to the next strip */
    /* A bit where each packet's windows begin, and one just past where they end. A window with an
     * odd count of edges up to it is inside a packet, and half that count says which. */
    uint64_t edges[STRIP_WORDS + 1];
    uint32_t edges_before[STRIP_WORDS];
    uint32_t packet[MAX_STRIP / RABIN_MIN_WINDOW + 1];

    uint64_t passed[STRIP_WORDS + 4];  /* a bit for each window that passed the filter */
    uint16_t candidate[MAX_STRIP + 2]; /* those inside packets */
};

/* A core has few reads in flight, so memory keeps up only if each phase asks for some. */
static inline void prefetch(const uint8_t **ahead, size_t step)
{
    _mm_prefetch((const char *)*ahead, _MM_HINT_T1);
    *ahead += step;
}

static inline void add_edge(struct strip *strip, uint32_t at)
{
    strip->edges[(at - strip->base) / 64] |= UINT64_C(1) << (at - strip->base) % 64;
}

/* Takes up to `size` windows from the cursor, which must have some. Says whether it has more. */
static inline bool gather_strip(const struct rabin *rabin, struct rabin_cursor *cursor, size_t size,
                                struct strip *strip)
{
    const uint32_t limit = cursor->at + (uint32_t)(size < MAX_STRIP ? size : MAX_STRIP);
    strip->base = cursor->at;
    for (uint32_t *packet = strip->packet;; packet++) {
        uint32_t end = cursor->end < limit ? cursor->end : limit;
        add_edge(strip, cursor->at);
        add_edge(strip, end);
        *packet = cursor->next_packet - 1;
        cursor->at = end;

        bool has_more = rabin_cursor_has_windows(rabin, cursor);
        if (!has_more || cursor->at >= limit || cursor->at < end + RABIN_MIN_WINDOW - 1 ||
            cursor->at > end + MAX_GAP) {
            strip->words = (end - strip->base + 63) / 64;
            return has_more;
        }
    }
}

ALWAYS_INLINE void filter_strip_with(const struct rabin *rabin, const uint8_t *data,
                                     struct strip *strip, const uint32_t tap_words)
{
    struct filter filter;
    filter_start(&filter, rabin, data, tap_words);

    const size_t words = strip->words;
    /* Spread over the filter what the last strip's other phases have left to prefetch. */
    const uint8_t *ahead = data + PREFETCH_DISTANCE;
    size_t done = (uintptr_t)strip->ahead - (uintptr_t)ahead;
    if (done >= 64 * words)
        done = 0;
    const size_t step = 64 - done / words;
    strip->ahead = ahead + 64 * words;
    ahead += done;

    uint32_t edges = 0;
    for (size_t word = 0; word < words; word++, data += 64) {
        prefetch(&ahead, step);
        strip->passed[word] = filter_next(&filter, data, tap_words);
        strip->edges_before[word] = edges;
        edges += (uint32_t)_mm_popcnt_u64(strip->edges[word]);
    }
    memset(strip->passed + words, 0, 4 * sizeof *strip->passed);
}

/* With the count of taps a constant, the filter's state stays in registers. */
static __attribute__((noinline)) void filter_strip(const struct rabin *rabin, const uint8_t *data,
                                                   struct strip *strip)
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

/* A bit for each of up to 64 words that is not zero. */
static inline uint64_t nonzero_words(const uint64_t *words, uint32_t count)
{
    uint64_t nonzero = 0;
    for (uint32_t i = 0; i < count; i += 4) {
        __m256i zero = _mm256_cmpeq_epi64(_mm256_loadu_si256((const __m256i *)(words + i)),
                                          _mm256_setzero_si256());
        nonzero |= (uint64_t)(_mm256_movemask_pd(_mm256_castsi256_pd(zero)) ^ 0xf) << i;
    }
    return nonzero;
}

static inline uint64_t inside_packets(const struct strip *strip, uint32_t word)
{
    /* A product with all ones gives the parity of the edges up to each bit. */
    __m128i parity = _mm_clmulepi64_si128(_mm_cvtsi64_si128((long long)strip->edges[word]),
                                          _mm_set1_epi8(-1), 0);
    return (uint64_t)_mm_cvtsi128_si64(parity) ^ -(uint64_t)(strip->edges_before[word] & 1);
}

static inline uint32_t list_candidates(const struct rabin *rabin, struct rabin_cursor *cursor,
                                       struct strip *strip)
{
    struct zero_windows latest_zeros = {0};
    uint16_t *candidate = strip->candidate;
    for (uint32_t first = 0; first < strip->words; first += 64) {
        uint32_t count = strip->words - first < 64 ? strip->words - first : 64;
        for (uint64_t words = nonzero_words(strip->passed + first, count); words != 0;
             words = _blsr_u64(words)) {
            prefetch(&strip->ahead, 64);
            uint32_t word = first + (uint32_t)_tzcnt_u64(words);
            uint64_t windows = strip->passed[word] & inside_packets(strip, word);
            if (__builtin_expect(_mm_popcnt_u64(windows) > CROWDED_WORD, false))
                windows = thin_out_zeros(rabin, cursor,
                                         cursor->packets->data + strip->base + (size_t)64 * word,
                                         windows, &latest_zeros);
            /* A word nearly always has one or two. Writing two regardless saves a random branch. */
            uint16_t *next = candidate;
            candidate += _mm_popcnt_u64(windows);
            do {
                *next++ = (uint16_t)(64 * word + _tzcnt_u64(windows));
                windows = _blsr_u64(windows);
                *next++ = (uint16_t)(64 * word + _tzcnt_u64(windows));
                windows = _blsr_u64(windows);
            } while (windows != 0);
        }
    }
    return (uint32_t)(candidate - strip->candidate);
}

static inline uint32_t packet_at(const struct strip *strip, uint32_t window)
{
    uint64_t edges_so_far = strip->edges[window / 64] << (63 - window % 64);
    return strip
        ->packet[(strip->edges_before[window / 64] + (uint32_t)_mm_popcnt_u64(edges_so_far)) / 2];
}

ALWAYS_INLINE size_t collect_hits(const struct rabin *restrict rabin, struct rabin_cursor *cursor,
                                  struct strip *strip, weir_hit *restrict hits,
                                  const uint32_t max_per_packet)
{
    const uint8_t *data = cursor->packets->data + strip->base;
    const uint32_t *offset = cursor->packets->offset;
    weir_hit *hit = hits;
    for (uint32_t i = 0, candidates = list_candidates(rabin, cursor, strip); i < candidates; i++) {
        // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): it cannot follow the counting
        uint32_t window = strip->candidate[i];
        prefetch(&strip->ahead, 64);
        uint32_t packet = packet_at(strip, window);
        if (rabin_quota_is_spent(&cursor->quota, packet, max_per_packet))
            continue;
        uint64_t fingerprint = fingerprint_of(rabin, data + window);
        if ((fingerprint & rabin->select_mask) != 0)
            continue;
        if (max_per_packet != 0)
            rabin_quota_take(&cursor->quota, packet);
        *hit++ = (weir_hit){fingerprint, packet, strip->base + window - offset[packet]};
    }
    return (size_t)(hit - hits);
}

static inline size_t vector_scan(const struct rabin *rabin, struct rabin_cursor *cursor,
                                 weir_hit *hits, size_t capacity)
{
    const uint32_t max_per_packet = rabin->settings.max_per_packet;
    struct strip strip;
    strip.ahead = NULL;
    memset(strip.edges, 0, sizeof strip.edges);
    size_t count = 0;
    bool has_more = rabin_cursor_has_windows(rabin, cursor);
    while (has_more && capacity - count >= MIN_STRIP) {
        has_more = gather_strip(rabin, cursor, capacity - count, &strip);
        filter_strip(rabin, cursor->packets->data + strip.base, &strip);
        count += max_per_packet == 0
                     ? collect_hits(rabin, cursor, &strip, hits + count, 0)
                     : collect_hits(rabin, cursor, &strip, hits + count, max_per_packet);
        memset(strip.edges, 0, (strip.words + 1) * sizeof *strip.edges);
    }
    return count;
}

#endif
