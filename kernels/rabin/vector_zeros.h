/* Every window of a run of zeros is a hit, where other bytes give one in hundreds. Most of those
 * hits need no work if they are only counted, or if a packet may give only a few. */
#ifndef KERNELS_RABIN_VECTOR_ZEROS_H
#define KERNELS_RABIN_VECTOR_ZEROS_H

#include <immintrin.h>

#include "kernels/rabin/cursor.h"

__extension__ typedef unsigned __int128 two_words;

/* The latest word of 64 windows that had any of zeros. */
struct zero_windows {
    const uint8_t *next_word;
    uint64_t bits;
};

/* The bits that start `length` set bits in a row. */
static inline two_words starts_of_runs(two_words bits, uint32_t length)
{
    uint32_t known = 1;
    for (; 2 * known <= length; known *= 2)
        bits &= bits >> known;
    return bits & bits >> (length - known);
}

static inline uint64_t windows_of_zeros(const uint8_t *word, uint32_t window)
{
    two_words zero_bytes = 0;
    for (uint32_t at = 0; at < 128; at += 32) {
        const __m256i bytes = _mm256_loadu_si256((const __m256i *)(word + at));
        const int zeros = _mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, _mm256_setzero_si256()));
        zero_bytes |= (two_words)(uint32_t)zeros << at;
    }
    return ~zero_bytes == 0 ? UINT64_MAX : (uint64_t)starts_of_runs(zero_bytes, window);
}

/* Of the `windows` that start at `word`, gives those that must still be fingerprinted. Windows next
 * to each other are in one packet, so one that follows a quota of hits in a row is past it. */
static __attribute__((noinline)) uint64_t thin_out_zeros(const struct rabin *rabin,
                                                         struct rabin_cursor *cursor,
                                                         const uint8_t *word, uint64_t windows,
                                                         struct zero_windows *latest)
{
    const uint32_t quota = rabin->settings.max_per_packet;
    if (quota == 0 ? !cursor->may_only_count : quota > 64)
        return windows;
    const uint64_t zeros = windows & windows_of_zeros(word, rabin->settings.window);
    if (quota == 0) {
        cursor->counted += (uint64_t)_mm_popcnt_u64(zeros);
        return windows & ~zeros;
    }
    const two_words both = (two_words)zeros << 64 | (latest->next_word == word ? latest->bits : 0);
    *latest = (struct zero_windows){word + 64, zeros};
    return windows & ~(uint64_t)(starts_of_runs(both, quota + 1) >> (64 - quota));
}

#endif
