/* Anchors: the selected windows of plain bytes, by which repeated ranges are found again. */
#ifndef KERNELS_RABIN_ANCHORS_H
#define KERNELS_RABIN_ANCHORS_H

#include "kernels/portable.h"
#include "kernels/rabin/rabin.h"

enum {
    ANCHOR_WINDOW = 32,
    ANCHOR_MIN_SELECT_BITS = 4,
    ANCHOR_MAX_SELECT_BITS = 8, /* all that the vector filter decides */
    ANCHOR_GROUP = 32,          /* windows, counted from the first */
    MAX_ANCHORS_IN_GROUP = 4,
    ANCHOR_SPARE = 16,
};

/* The room that a list needs. */
#define MAX_ANCHORS(size) ((size) / (ANCHOR_GROUP / MAX_ANCHORS_IN_GROUP) + ANCHOR_SPARE)

/* Takes a bit for each selected window of a group. A crowded group, as in a run of zeros, keeps
 * only its first, which bounds both the list and the work. */
PORTABLE uint32_t anchors_of_group(uint32_t selected)
{
    uint32_t rest = selected;
    for (uint32_t i = 0; i < MAX_ANCHORS_IN_GROUP; i++)
        rest &= rest - 1;
    return rest ? selected & (0 - selected) : selected;
}

/* A bit for each window of the group at `offset` that lies within `size` bytes. */
PORTABLE uint32_t windows_of_group(uint32_t offset, uint32_t size)
{
    if (offset + ANCHOR_WINDOW > size)
        return 0;
    const uint32_t windows = size - ANCHOR_WINDOW + 1 - offset;
    return windows < ANCHOR_GROUP ? (UINT32_C(1) << windows) - 1 : UINT32_MAX;
}

static inline void rabin_init_for_anchors(struct rabin *rabin, uint32_t select_bits)
{
    const struct rabin_settings settings = {RABIN_DEFAULT_POLYNOMIAL, ANCHOR_WINDOW, select_bits, 0,
                                            true};
    rabin_init(rabin, &settings);
}

/* Stores the anchors in order, and returns how many. RABIN_PADDING bytes around must be readable.
 */
typedef uint32_t anchor_lister(const struct rabin *rabin, const uint8_t *bytes, uint32_t size,
                               uint32_t *offsets, uint64_t *fingerprints);

anchor_lister list_anchors_scalar, list_anchors_avx2, list_anchors_avx2_wide, list_anchors_avx512;

#endif
