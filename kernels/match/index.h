/* The index, which says where in the stream each anchor was last seen.
 *
 * An anchor's key is the top bits of its hash. The top bits of the key choose a bucket, and the low
 * 24 are a tag, stored beside the position. The two overlap, so an entry says enough to find its
 * bucket in a table that has grown. A wrong answer costs only time, since bytes are compared. */
#ifndef KERNELS_MATCH_INDEX_H
#define KERNELS_MATCH_INDEX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#if defined(__SSE2__) && !defined(__CUDACC__)
#include <emmintrin.h>
#define INDEX_WITH_SSE2
#endif

#include "kernels/portable.h"

enum {
    INDEX_SLOTS = 8,
    INDEX_LOAD_BITS = 2, /* a full cache leaves up to 4 anchors in the mean bucket */
    INDEX_TAG_BITS = 24,
    INDEX_TAG_MASK = (1 << INDEX_TAG_BITS) - 1,
    INDEX_MAX_DOUBLINGS = 10,
    INDEX_MIN_BITS = 5,
};

/* An entry is a position, modulo 2^40, above a tag. Zero serves for none. */
struct __attribute__((aligned(64))) index_bucket {
    uint64_t entry[INDEX_SLOTS];
};

/* The table has 2^bits buckets, and `bits` grows from one to the other. */
struct index_shape {
    uint32_t min_bits, max_bits;
};

static inline size_t index_size(uint32_t bits)
{
    return sizeof(struct index_bucket) << bits;
}

/* The bits that suit so many bytes, with an anchor for each 2^select_bits. */
static inline uint32_t index_bits_for(uint64_t bytes, uint32_t select_bits)
{
    uint32_t bits = INDEX_MIN_BITS;
    while (UINT64_C(1) << (bits + select_bits + INDEX_LOAD_BITS) < bytes)
        bits++;
    return bits;
}

static inline struct index_shape index_shape_for(uint64_t reach, uint32_t select_bits)
{
    const struct index_shape shape = {index_bits_for(reach >> INDEX_MAX_DOUBLINGS, select_bits),
                                      index_bits_for(reach, select_bits)};
    return shape;
}

PORTABLE uint32_t index_key_bits(struct index_shape shape)
{
    return shape.min_bits + INDEX_TAG_BITS;
}

PORTABLE uint64_t index_key(struct index_shape shape, uint64_t fingerprint)
{
    /* Zeros would otherwise have the tag of an empty slot. */
    return ~fingerprint * UINT64_C(0x9e3779b97f4a7c15) >> (64 - index_key_bits(shape));
}

PORTABLE uint64_t index_bucket_of(struct index_shape shape, uint32_t bits, uint64_t key)
{
    return key >> (index_key_bits(shape) - bits);
}

PORTABLE uint64_t index_entry(uint64_t key, uint64_t position)
{
    return position << INDEX_TAG_BITS | (key & INDEX_TAG_MASK);
}

/* How far back `held` lies if it has the tag of `entry`, or else 0. */
PORTABLE uint64_t index_distance(uint64_t entry, uint64_t held)
{
    return (entry - held) & INDEX_TAG_MASK ? 0 : (entry - held) >> INDEX_TAG_BITS;
}

/* The slot with the entry's tag, or else the oldest. `latest` is no older than any in the bucket.
 */
PORTABLE uint32_t index_slot_scalar(const struct index_bucket *bucket, uint64_t entry,
                                    uint64_t latest)
{
    const uint64_t now = index_entry(entry, latest);
    const uint64_t slot_mask = 63; /* the bits that a vector's claim has no room for */
    uint64_t best = 0;
    UNROLLED_FULLY
    for (uint32_t slot = 0; slot < INDEX_SLOTS; slot++) {
        const uint64_t age = now - bucket->entry[slot];
        const uint64_t claim = ((age & INDEX_TAG_MASK ? age : UINT64_MAX) & ~slot_mask) | slot;
        best = claim > best ? claim : best;
    }
    return (uint32_t)(best & slot_mask);
}

/* The same, two slots at a time where it can be. SSE2 has no maximum of 64-bit integers, but these
 * claims are also positive, normal doubles, which have the same order. */
PORTABLE uint32_t index_slot_for(const struct index_bucket *bucket, uint64_t entry, uint64_t latest)
{
#ifdef INDEX_WITH_SSE2
    const __m128i now = _mm_set1_epi64x((int64_t)index_entry(entry, latest));
    const int64_t exponent = INT64_C(1) << 62;
    __m128d best = _mm_setzero_pd();
    UNROLLED
    for (int64_t slot = 0; slot < INDEX_SLOTS; slot += 2) {
        const __m128i age = now - _mm_load_si128((const __m128i *)&bucket->entry[slot]);
        const __m128i has_tag = _mm_shuffle_epi32(
            _mm_cmpeq_epi32(_mm_slli_epi32(age, 32 - INDEX_TAG_BITS), _mm_setzero_si128()),
            _MM_SHUFFLE(2, 2, 0, 0));
        const __m128i claim = _mm_slli_epi64(_mm_srli_epi64(age | has_tag, 6), 3) |
                              _mm_set_epi64x(exponent + slot + 1, exponent + slot);
        best = _mm_max_pd(best, _mm_castsi128_pd(claim));
    }
    best = _mm_max_sd(best, _mm_unpackhi_pd(best, best));
    return (uint32_t)_mm_cvtsi128_si32(_mm_castpd_si128(best)) % INDEX_SLOTS;
#else
    return index_slot_scalar(bucket, entry, latest);
#endif
}

/* Records an anchor that is newer than all before it. Gives the distance to its last sighting, or
 * 0.
 */
PORTABLE uint64_t index_exchange(struct index_bucket *bucket, uint64_t key, uint64_t position)
{
    const uint64_t entry = index_entry(key, position);
    uint64_t *slot = &bucket->entry[index_slot_for(bucket, entry, position)];
    const uint64_t distance = index_distance(entry, *slot);
    *slot = entry;
    return distance;
}

/* Deals a bucket out to the two that take its place in a table of 2^bits. They may overlap it. */
PORTABLE void index_split(struct index_shape shape, uint32_t bits, const struct index_bucket *from,
                          struct index_bucket *halves)
{
    for (uint32_t slot = 0; slot < INDEX_SLOTS; slot++) {
        const uint64_t entry = from->entry[slot];
        const bool is_upper = index_bucket_of(shape, bits, entry) & 1;
        halves[0].entry[slot] = is_upper ? 0 : entry;
        halves[1].entry[slot] = is_upper ? entry : 0;
    }
}

#endif
