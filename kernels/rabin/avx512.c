/* The filter of rabin.h, 64 windows to an instruction. */
#include <immintrin.h>

#include "kernels/rabin/scan.h"

typedef __m512i lanes;
#define CLMUL _mm512_clmulepi64_epi128
#include "kernels/rabin/convolve.h"

struct filter {
    __m512i taps[RABIN_MAX_TAP_WORDS];
    __m512i reverse, from_product, from_oldest, select_mask;
    __m512i odd; /* the last step's products at odd words, whose top word belongs to this step */
    size_t lag, newest;
};

static inline __m512i broadcast(uint64_t word)
{
    return _mm512_set1_epi64((long long)word);
}

/* The next 64 bytes of the stream's product with the taps. */
ALWAYS_INLINE __m512i multiply(struct filter *filter, const uint8_t *data, const uint32_t tap_words)
{
    __m512i stream[MAX_HISTORY];
    UNROLLED
    for (size_t back = 0; back <= tap_words / 2; back++)
        stream[back] = _mm512_gf2p8affine_epi64_epi8(
            _mm512_loadu_si512(data + filter->lag - 16 * back), filter->reverse, 0);

    struct products sum = convolve(stream, filter->taps, tap_words);
    __m512i product = sum.even ^ _mm512_alignr_epi64(sum.odd, filter->odd, 7);
    filter->odd = sum.odd;
    return product;
}

ALWAYS_INLINE void filter_start(struct filter *filter, const struct rabin *rabin,
                                const uint8_t *data, const uint32_t tap_words)
{
    UNROLLED
    for (uint32_t k = 0; k < tap_words; k++)
        filter->taps[k] = broadcast(rabin->filter.taps[k]);
    filter->reverse = broadcast(rabin->filter.reverse.matrix);
    filter->from_product = broadcast(rabin->filter.from_product.matrix);
    filter->from_oldest = broadcast(rabin->filter.from_oldest.matrix);
    filter->select_mask = _mm512_set1_epi8((char)rabin->select_mask);
    filter->odd = _mm512_setzero_si512();
    filter->lag = rabin->filter.lag;
    filter->newest = rabin->settings.window - 1;
    multiply(filter, data - 64, tap_words);
}

ALWAYS_INLINE uint64_t filter_next(struct filter *filter, const uint8_t *data,
                                   const uint32_t tap_words)
{
    __m512i low_bytes =
        _mm512_gf2p8affine_epi64_epi8(multiply(filter, data, tap_words), filter->from_product, 0) ^
        _mm512_gf2p8affine_epi64_epi8(_mm512_loadu_si512(data), filter->from_oldest, 0) ^
        _mm512_loadu_si512(data + filter->newest);
    return _mm512_testn_epi8_mask(low_bytes, filter->select_mask);
}

#include "kernels/rabin/vector_anchors.h"
#include "kernels/rabin/vector_scan.h"

size_t rabin_scan_avx512(const struct rabin *rabin, struct rabin_cursor *cursor, weir_hit *hits,
                         size_t capacity)
{
    return vector_scan(rabin, cursor, hits, capacity);
}

uint32_t list_anchors_avx512(const struct rabin *rabin, const uint8_t *bytes, uint32_t size,
                             uint32_t *offsets, uint64_t *fingerprints)
{
    return vector_anchors(rabin, bytes, size, offsets, fingerprints);
}
