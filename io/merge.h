/* A source that merges captures by time: merge_open.c prepares it, and merge.c runs it. */
#ifndef IO_MERGE_H
#define IO_MERGE_H

#include "io/merge_input.h"
#include "io/merge_pcapng.h"

struct member {
    struct merge_input input;
    struct pcapng_member pcapng;
    bool is_placed; /* its turn in the heap is that of its next packet */
};

/* The earlier time goes first, and then the earlier member. */
struct turn {
    int64_t time;
    struct member *member;
};

struct merge {
    weir_source source;
    uint8_t header[CAPTURE_HEADER_SIZE];
    struct merge_reading reading;
    struct member *members;
    size_t member_count;

    struct turn *heap; /* of the members that have not ended; in their order until the first fill */
    size_t heap_size;
    bool has_started;
    weir_error failure; /* the first, unless its status is WEIR_OK */

    bool makes_pcapng, is_swapped;
    struct pcapng_merge pcapng;
};

/* Damage ends one input, and any other failure ends them all. */
static inline bool ends_the_merge(weir_status status)
{
    return status != WEIR_OK && status != WEIR_ERROR_DAMAGED && status != WEIR_ERROR_FORMAT;
}

/* Reads up to a member's first packet, and takes note of the sections and interfaces before it. */
void merge_survey(struct merge *merge, struct member *member);

void merge_close(weir_source *source);

extern const struct source_ops merge_ops;

#endif
