/* A source that gives captures several times: from memory (loop_preload.c), or by reading them
 * again (loop_reread.c). Only the time column moves on. The records keep their first times, and a
 * writer mends its copy of them (retimer.c). */
#ifndef IO_LOOP_H
#define IO_LOOP_H

#include "io/records.h"
#include "io/source.h"

/* The start of each kind's own structure. */
struct loop {
    weir_source source;
    struct source_ops ops;
    void (*free_kind)(struct loop *loop);
    weir_loop_options options;
    uint8_t header[CAPTURE_HEADER_SIZE];

    /* What the first pass has shown so far. */
    struct capture capture;
    _Atomic uint64_t sections;
    uint64_t packets, timed_packets;
    int64_t earliest, latest;
    uint64_t quantum; /* the fewest nanoseconds that are whole ticks of every interface */

    /* Once it has ended. */
    uint64_t period, passes;
    weir_error ending; /* to report after the last pass, unless its status is WEIR_OK */
};

/* For a zeroed loop, from the reader of the first pass. Close it even if this fails. */
weir_status loop_start(struct loop *loop, const weir_source *reader, const struct source_ops *ops,
                       void (*free_kind)(struct loop *loop), const weir_loop_options *options,
                       weir_error *error);

/* Takes in each block of the first pass. */
weir_status loop_survey(struct loop *loop, const struct block *block, weir_error *error);

/* Sets the period and the passes. A first pass that left a failure in `ending` is the only one. */
void loop_plan(struct loop *loop);

/* The status of the block that ends the last pass. */
weir_status loop_end(const struct loop *loop, weir_error *error);

/* NULL for any other source. */
const struct loop *loop_of(const weir_source *source);

static inline int64_t shifted_time(int64_t time, uint64_t shift)
{
    return time == WEIR_NO_TIME ? time : (int64_t)((uint64_t)time + shift);
}

struct loop_inputs {
    const char *const *paths;
    size_t count;
    const char *filter;
};

/* Leaves `source` NULL, with WEIR_OK, if it would take more than `budget` bytes. */
weir_status loop_preload(weir_source **source, struct loop_inputs inputs,
                         const weir_loop_options *options, uint64_t budget, weir_error *error);

weir_status loop_reread(weir_source **source, struct loop_inputs inputs,
                        const weir_loop_options *options, weir_error *error);

#endif
