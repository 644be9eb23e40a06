/* Turns the index's answers into matches: checks each against the cache, and grows it both ways. */
#ifndef KERNELS_MATCH_COVER_H
#define KERNELS_MATCH_COVER_H

#include "kernels/match/compare.h"
#include "kernels/match/match.h"
#include "kernels/rabin/anchors.h"

enum {
    /* Slices are covered apart, so that a GPU has many to work on. Each border hides about 40
     * repeated bytes. */
    SLICE_SIZE = 32 << 10,
    MAX_MATCHES_IN_SLICE = SLICE_SIZE / MIN_MATCH,
    SEGMENT_BITS = 26,

    /* Between anchors, a pattern is looked for at each step. Short gaps are common in any data, so
     * there only a short one is. One longer than LONG_PERIOD nearly always has an anchor. */
    PATTERN_STEP = 128,
    SHORT_PERIOD = 16,
    LONG_PERIOD = 512,
};

#define SEGMENT_SIZE (UINT64_C(1) << SEGMENT_BITS)

/* An anchor in a block, and how far back the index saw it; 0 if it did not. */
struct __attribute__((aligned(16))) lead {
    uint64_t distance;
    uint32_t offset;
    uint32_t rank; /* among the block's, where they have been put in another order */
};

/* A block and the cache, which holds it too. The cache is a ring, in segments so that a GPU can
 * take its memory as it is needed. */
struct cover {
    const uint8_t *bytes;
    uint32_t size;
    uint64_t position, place; /* of the block: in the stream, and in the ring */
    uint64_t history;         /* the bytes just before it that the cache was given without a gap */
    uint8_t *const *segments;
    uint64_t ring_size, reach;
};

static inline uint32_t slices_in(uint32_t size)
{
    return (size + SLICE_SIZE - 1) / SLICE_SIZE;
}

PORTABLE uint32_t smaller(uint32_t a, uint64_t b)
{
    return b < a ? (uint32_t)b : a;
}

PORTABLE uint32_t larger(uint32_t a, uint32_t b)
{
    return a > b ? a : b;
}

PORTABLE bool is_within_reach(const struct cover *cover, uint32_t offset, uint64_t distance)
{
    return distance - 1 < cover->reach && distance <= cover->history + offset;
}

/* The distance must be within reach. */
PORTABLE uint64_t source_place(const struct cover *cover, uint32_t offset, uint64_t distance)
{
    const uint64_t place = cover->place + offset;
    if (place < distance)
        return place + cover->ring_size - distance;
    return place - distance - (place - distance < cover->ring_size ? 0 : cover->ring_size);
}

PORTABLE const uint8_t *cached_at(const struct cover *cover, uint64_t place)
{
    return cover->segments[place >> SEGMENT_BITS] + place % SEGMENT_SIZE;
}

/* The longest match around `at`, between `begin` and `end`. Its source stays in one segment. */
PORTABLE_INLINE struct match grow_match(const struct cover *cover, uint32_t at, uint64_t distance,
                                        uint32_t begin, uint32_t end)
{
    const uint64_t place = source_place(cover, at, distance);
    /* The block is the nearer copy, where it has all of the source. */
    const uint8_t *source =
        distance <= begin ? cover->bytes + (at - distance) : cached_at(cover, place);
    const uint32_t room_after =
        smaller(smaller(end - at, SEGMENT_SIZE - place % SEGMENT_SIZE), cover->ring_size - place);
    const uint32_t after = equal_after(cover->bytes + at, source, room_after);
    const uint32_t room_before =
        smaller(smaller(at - begin, place % SEGMENT_SIZE), cover->history + at - distance);
    const uint32_t before = equal_before(cover->bytes + at, source, room_before);
    const struct match match = {distance, at - before, before + after};
    return match;
}

/* A slice, as far as it has been covered. */
struct covering {
    struct match *matches;
    uint32_t count;
    uint32_t covered, end;
};

PORTABLE_INLINE void follow_lead(const struct cover *cover, struct covering *slice,
                                 struct lead lead)
{
    if (!is_within_reach(cover, lead.offset, lead.distance) ||
        lead.offset + ANCHOR_WINDOW <= slice->covered)
        return;
    const struct match match = grow_match(cover, larger(lead.offset, slice->covered), lead.distance,
                                          slice->covered, slice->end);
    if (match.length < MIN_MATCH)
        return;
    if (IS_FIRST_LANE)
        slice->matches[slice->count] = match;
    slice->count++;
    slice->covered = match.begin + match.length;
}

/* How soon before itself the window comes too, or 0. */
PORTABLE uint32_t period_of(const uint8_t *window, uint32_t longest)
{
    uint32_t period = 0;
    do
        period = next_alike(window, period, longest);
    while (period > 0 && equal_after(window, window - period, ANCHOR_WINDOW) < ANCHOR_WINDOW);
    return period;
}

/* A stretch with no anchor may be a pattern, none of whose windows is selected. */
PORTABLE_INLINE void cover_runs(const struct cover *cover, struct covering *slice, uint32_t begin,
                                uint32_t end)
{
    const uint32_t longest = end - begin < 2 * LONG_PERIOD ? SHORT_PERIOD : LONG_PERIOD;
    for (uint32_t at = begin;
         (at = larger(at, slice->covered) + PATTERN_STEP) + PATTERN_STEP <= end;) {
        const struct lead lead = {period_of(cover->bytes + at, smaller(longest, at - begin)), at,
                                  0};
        follow_lead(cover, slice, lead);
    }
}

/* Takes a lead for each anchor of the slice at `begin`, in order. Stores its matches, and returns
 * how many. */
PORTABLE uint32_t cover_slice(const struct cover *cover, uint32_t begin, const struct lead *leads,
                              uint32_t lead_count, struct match *matches)
{
    struct covering slice = {matches, 0, begin, begin + smaller(SLICE_SIZE, cover->size - begin)};
    uint32_t last_anchor = begin;
    for (uint32_t i = 0; i < lead_count; i++) {
        const struct lead lead = leads[i];
        if (lead.offset - last_anchor >= 2 * PATTERN_STEP)
            cover_runs(cover, &slice, last_anchor, lead.offset);
        follow_lead(cover, &slice, lead);
        last_anchor = lead.offset;
    }
    cover_runs(cover, &slice, last_anchor, slice.end);
    return slice.count;
}

#endif
