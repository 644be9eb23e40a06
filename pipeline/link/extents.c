#include "pipeline/link/extents.h"

#include "io/memory.h"

bool extents_open(struct extents *set, uint64_t least_capacity)
{
    *set = (struct extents){.capacity = OPEN_EXTENTS};
    while (set->capacity < least_capacity)
        set->capacity *= 2;
    set->ring = (struct extent *)memory_map(set->capacity * sizeof *set->ring);
    return set->ring != NULL;
}

void extents_close(struct extents *set)
{
    memory_unmap(set->ring, set->capacity * sizeof *set->ring);
}

/* The number of the first extent, from `low` on, that ends at `position` or later. */
static uint64_t first_reaching(const struct extents *set, uint64_t low, uint64_t position)
{
    if (low == set->end)
        return low;
    if (extents_at(set, set->end - 1)->begin <= position)
        low = set->end - 1;
    for (uint64_t count = set->end - low; count > 1; count -= count / 2)
        low += extents_at(set, low + count / 2 - 1)->end < position ? count / 2 : 0;
    return low + (extents_at(set, low)->end < position);
}

struct extent extents_around(const struct extents *set, uint64_t position)
{
    const uint64_t number = first_reaching(set, set->first, position + 1);
    if (number == set->end || extents_at(set, number)->begin > position)
        return (struct extent){0};
    return *extents_at(set, number);
}

/* Cuts off what lies before the open extents, and gives the number of the first of those. */
static uint64_t keep_to_open(const struct extents *set, struct extent *extent)
{
    if (set->end - set->first < OPEN_EXTENTS)
        return set->first;
    extent->begin = MAX(extent->begin, extents_at(set, set->end - OPEN_EXTENTS)->begin);
    return set->end - OPEN_EXTENTS;
}

struct extent extents_first_new(const struct extents *set, struct extent extent)
{
    const uint64_t low = keep_to_open(set, &extent);
    uint64_t next = first_reaching(set, low, extent.begin);
    if (next < set->end && extents_at(set, next)->begin <= extent.begin)
        extent.begin = extents_at(set, next++)->end;
    if (next < set->end)
        extent.end = MIN(extent.end, extents_at(set, next)->begin);
    return extent;
}

static void insert(struct extents *set, uint64_t number, struct extent extent)
{
    set->first += set->end - set->first == set->capacity;
    for (uint64_t i = set->end++; i > number; i--)
        *extents_at(set, i) = *extents_at(set, i - 1);
    *extents_at(set, number) = extent;
}

void extents_add(struct extents *set, struct extent extent)
{
    const uint64_t low = keep_to_open(set, &extent);
    if (extent_is_empty(extent))
        return;
    const uint64_t first = first_reaching(set, low, extent.begin);
    uint64_t end = first;
    while (end < set->end && extents_at(set, end)->begin <= extent.end)
        end++;
    if (end == first) {
        insert(set, first, extent);
        return;
    }
    *extents_at(set, first) = (struct extent){MIN(extent.begin, extents_at(set, first)->begin),
                                              MAX(extent.end, extents_at(set, end - 1)->end)};
    const uint64_t merged = end - first - 1;
    set->end -= merged;
    for (uint64_t i = first + 1; merged > 0 && i < set->end; i++)
        *extents_at(set, i) = *extents_at(set, i + merged);
}
