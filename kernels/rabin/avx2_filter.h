/* The filter of rabin.h, 32 windows to an instruction. It is compiled twice, since carry-less
 * products are most of its time and VPCLMULQDQ makes two at once. */
#ifndef KERNELS_RABIN_AVX2_FILTER_H
#define KERNELS_RABIN_AVX2_FILTER_H

#include <immintrin.h>

#include "kernels/rabin/scan.h"

#ifdef __VPCLMULQDQ__
typedef __m256i lanes;
#define CLMUL _mm256_clmulepi64_epi128
#define BROADCAST _mm256_set1_epi64x
#else
typedef __m128i lanes;
#define CLMUL _mm_clmulepi64_si128
#define BROADCAST _mm_set1_epi64x
#endif
#include "kernels/rabin/convolve.h"

struct nibble_tables {
    __m256i low, high;
};

struct filter {
    lanes taps[RABIN_MAX_TAP_WORDS];
    lanes stream[MAX_HISTORY];
    lanes odd; /* the last step's products at odd words, whose top word belongs to this step */
    struct nibble_tables reverse, from_product, from_oldest;
    __m256i select_mask;
    size_t lag, newest;
};

static inline __m256i load_32(const uint8_t *bytes)
{
    return _mm256_loadu_si256((const __m256i *)bytes);
}

static inline struct nibble_tables nibble_tables_of(const struct byte_map *map)
{
    return (struct nibble_tables){
        _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)map->low_nibble)),
        _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)map->high_nibble)),
    };
}

static inline __m256i map_bytes(const struct nibble_tables *tables, __m256i bytes)
{
    __m256i nibble = _mm256_set1_epi8(0x0f);
    return _mm256_shuffle_epi8(tables->low, bytes & nibble) ^
           _mm256_shuffle_epi8(tables->high, _mm256_srli_epi16(bytes, 4) & nibble);
}

/* Moves the history on by one vector, and gives that much of the product. */
ALWAYS_INLINE lanes multiply_lanes(struct filter *filter, lanes next, const uint32_t tap_words)
{
    const uint32_t step = sizeof(lanes) / 16;
    UNROLLED
    for (uint32_t back = tap_words / 2; back >= step; back--)
        filter->stream[back] = filter->stream[back - step];
#ifdef __VPCLMULQDQ__
    filter->stream[1] = _mm256_permute2x128_si256(filter->stream[0], next, 0x21);
#endif
    filter->stream[0] = next;

    struct products sum = convolve(filter->stream, filter->taps, tap_words);
    lanes odd_before = filter->odd;
    filter->odd = sum.odd;
#ifdef __VPCLMULQDQ__
    odd_before = _mm256_permute2x128_si256(odd_before, sum.odd, 0x21);
    return sum.even ^ _mm256_alignr_epi8(sum.odd, odd_before, 8);
#else
    return sum.even ^ _mm_alignr_epi8(sum.odd, odd_before, 8);
#endif
}

/* The next 32 bytes of the stream's product with the taps. */
ALWAYS_INLINE __m256i multiply(struct filter *filter, const uint8_t *data, const uint32_t tap_words)
{
    __m256i next = map_bytes(&filter->reverse, load_32(data + filter->lag));
#ifdef __VPCLMULQDQ__
    return multiply_lanes(filter, next, tap_words);
#else
    __m128i first = multiply_lanes(filter, _mm256_castsi256_si128(next), tap_words);
    __m128i second = multiply_lanes(filter, _mm256_extracti128_si256(next, 1), tap_words);
    return _mm256_set_m128i(second, first);
#endif
}

ALWAYS_INLINE void filter_start(struct filter *filter, const struct rabin *rabin,
                                const uint8_t *data, const uint32_t tap_words)
{
    *filter = (struct filter){
        .reverse = nibble_tables_of(&rabin->filter.reverse),
        .from_product = nibble_tables_of(&rabin->filter.from_product),
        .from_oldest = nibble_tables_of(&rabin->filter.from_oldest),
        .select_mask = _mm256_set1_epi8((char)rabin->select_mask),
        .lag = rabin->filter.lag,
        .newest = rabin->settings.window - 1,
    };
    UNROLLED
    for (uint32_t k = 0; k < tap_words; k++)
        filter->taps[k] = BROADCAST((long long)rabin->filter.taps[k]);
    if (tap_words > 4)
        multiply(filter, data - 64, tap_words);
    multiply(filter, data - 32, tap_words);
}

ALWAYS_INLINE uint32_t filter_32(struct filter *filter, const uint8_t *data,
                                 const uint32_t tap_words)
{
    __m256i from_older = map_bytes(&filter->from_product, multiply(filter, data, tap_words)) ^
                         map_bytes(&filter->from_oldest, load_32(data));
    __m256i from_newest = load_32(data + filter->newest) & filter->select_mask;
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(from_older, from_newest));
}

ALWAYS_INLINE uint64_t filter_next(struct filter *filter, const uint8_t *data,
                                   const uint32_t tap_words)
{
    uint64_t first = filter_32(filter, data, tap_words);
    return first | (uint64_t)filter_32(filter, data + 32, tap_words) << 32;
}

#endif
