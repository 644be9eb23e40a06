/* Collects one write from bytes that stay where they lie, and bytes that are made for it. */
#ifndef IO_GATHER_H
#define IO_GATHER_H

#include <weir/output.h>

#include "io/records.h"

/* Start from {0}. */
struct gather {
    struct byte_buffer made;  /* what is added here follows all that came before */
    struct byte_buffer parts; /* of struct iovec. One with no address is the next bytes of `made` */
    size_t made_in_parts;
    bool copies_all; /* so that `made` holds the whole write */
};

void gather_lend(struct gather *gather, const uint8_t *bytes, size_t size);

/* The bytes must stay until they are written. */
static inline void gather_add(struct gather *gather, const uint8_t *bytes, size_t size)
{
    /* The kernel spends longer on one more part of a write than it takes to copy this much. */
    enum { MIN_PART = 1024 };
    if (size >= MIN_PART && !gather->copies_all)
        gather_lend(gather, bytes, size);
    else
        byte_buffer_add(&gather->made, bytes, size);
}

static inline bool gather_is_empty(const struct gather *gather)
{
    return gather->made.size == 0 && gather->parts.size == 0;
}

weir_status gather_write(struct gather *gather, weir_output *output, weir_error *error);

/* Keeps the memory for the next write. */
void gather_clear(struct gather *gather);
void gather_free(struct gather *gather);

#endif
