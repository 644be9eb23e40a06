/* A source that merges captures by time: merge_open.c prepares it, and merge.c runs it. */
#ifndef IO_MERGE_H
#define IO_MERGE_H

#include "io/merge_order.h"

struct merge {
    weir_source source;
    uint8_t header[CAPTURE_HEADER_SIZE];
    struct merge_order order; /* belongs to the thread that is planning */
    struct merge_reading reading;

    /* Under the reading's lock. */
    TAILQ_HEAD(merged_blocks, merged_block) unplanned; /* being filled, by sequence */
    uint64_t to_plan;
    struct merge_file *needed; /* whose next chunk that plan waits for, or NULL */
    bool is_planning;
};

void merge_close(weir_source *source);

extern const struct source_ops merge_ops;

#endif
