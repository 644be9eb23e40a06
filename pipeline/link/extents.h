/* Which ranges of a stream the decoder holds. A full set forgets its oldest. */
#ifndef PIPELINE_LINK_EXTENTS_H
#define PIPELINE_LINK_EXTENTS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/param.h>

/* Only the latest extents of a set can change, which bounds the work. */
enum { OPEN_EXTENTS = 256 };

struct extent {
    uint64_t begin, end;
};

/* They are in order, and none touches another. Their numbers run from `first` to before `end`. */
struct extents {
    struct extent *ring;
    uint64_t capacity, first, end;
};

static inline bool extent_is_empty(struct extent extent)
{
    return extent.begin >= extent.end;
}

static inline struct extent *extents_at(const struct extents *set, uint64_t number)
{
    return &set->ring[number & (set->capacity - 1)];
}

static inline void extents_clear(struct extents *set)
{
    set->first = set->end = 0;
}

/* Takes its memory as it is used. False, with errno, on failure. */
bool extents_open(struct extents *set, uint64_t least_capacity);
/* Accepts {0}. */
void extents_close(struct extents *set);

/* The extent that holds the byte at `position`, or an empty one. */
struct extent extents_around(const struct extents *set, uint64_t position);

/* The first part of `extent` that extents_add would add; empty if there is none. */
struct extent extents_first_new(const struct extents *set, struct extent extent);

void extents_add(struct extents *set, struct extent extent);

#endif
