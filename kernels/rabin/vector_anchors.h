/* Lists anchors with the filter that vector_scan.h describes. */
#ifndef KERNELS_RABIN_VECTOR_ANCHORS_H
#define KERNELS_RABIN_VECTOR_ANCHORS_H

#include "kernels/rabin/anchors.h"
#include "kernels/rabin/vector_scan.h"

enum { ANCHOR_TAP_WORDS = 3, USUAL_ANCHORS = 3 };

static inline uint32_t *add_offsets(uint32_t *offsets, uint32_t first, uint64_t windows)
{
    for (; windows != 0; windows = _blsr_u64(windows))
        *offsets++ = first + (uint32_t)_tzcnt_u64(windows);
    return offsets;
}

static inline uint64_t anchors_of_word(uint64_t selected)
{
    return anchors_of_group((uint32_t)selected) |
           (uint64_t)anchors_of_group((uint32_t)(selected >> ANCHOR_GROUP)) << ANCHOR_GROUP;
}

static inline uint32_t vector_anchors(const struct rabin *restrict rabin, const uint8_t *bytes,
                                      uint32_t size, uint32_t *restrict offsets,
                                      uint64_t *restrict fingerprints)
{
    if (size < ANCHOR_WINDOW)
        return 0;
    struct filter filter;
    filter_start(&filter, rabin, bytes, ANCHOR_TAP_WORDS);

    uint32_t *next = offsets;
    const uint8_t *ahead = bytes + PREFETCH_DISTANCE;
    uint32_t at = 0;
    for (; at + 64 + ANCHOR_WINDOW <= size; at += 64) {
        prefetch(&ahead, 64);
        uint64_t selected = filter_next(&filter, bytes + at, ANCHOR_TAP_WORDS);
        const uint32_t count = (uint32_t)_mm_popcnt_u64(selected);
        if (__builtin_expect(count > USUAL_ANCHORS, 0)) {
            next = add_offsets(next, at, anchors_of_word(selected));
            continue;
        }
        /* Writing them all regardless saves a random branch. */
        UNROLLED
        for (uint32_t i = 0; i < USUAL_ANCHORS; i++, selected = _blsr_u64(selected))
            next[i] = at + (uint32_t)_tzcnt_u64(selected);
        next += count;
    }
    const uint64_t inside = windows_of_group(at, size) |
                            (uint64_t)windows_of_group(at + ANCHOR_GROUP, size) << ANCHOR_GROUP;
    next = add_offsets(
        next, at, anchors_of_word(filter_next(&filter, bytes + at, ANCHOR_TAP_WORDS) & inside));

    const uint32_t count = (uint32_t)(next - offsets);
    for (uint32_t i = 0; i < count; i++)
        fingerprints[i] = fingerprint_of(rabin, bytes + offsets[i]);
    return count;
}

#endif
