/* The carry-less product of a stream with the filter's taps, for any vector width. The including
 * file defines the vector type `lanes`, and CLMUL as its carry-less multiplication. */
#ifndef KERNELS_RABIN_CONVOLVE_H
#define KERNELS_RABIN_CONVOLVE_H

#include "kernels/portable.h"
#include "kernels/rabin/rabin.h"

enum { MAX_HISTORY = RABIN_MAX_TAP_WORDS / 2 + 1 };

/* 128-bit products by the word at which they start. The caller moves `odd` up a word and adds. */
struct products {
    lanes even, odd;
};

/* `stream[n]` is the bit-reversed input from 16 * n bytes back. */
ALWAYS_INLINE struct products convolve(const lanes *stream, const lanes *taps,
                                       const uint32_t tap_words)
{
    struct products sum = {{0}, {0}};
    UNROLLED
    for (uint32_t k = 0; k < tap_words; k++) {
        lanes low = CLMUL(stream[k / 2], taps[k], 0);
        lanes high = CLMUL(stream[(k + 1) / 2], taps[k], 1);
        sum.even ^= k % 2 ? high : low;
        sum.odd ^= k % 2 ? low : high;
    }
    return sum;
}

#endif
