/* A run that finds the repeated ranges of a source of bytes. */
#ifndef PIPELINE_MATCH_RUN_MATCHES_H
#define PIPELINE_MATCH_RUN_MATCHES_H

#include <weir/codec.h>

#include "pipeline/job.h"
#include "pipeline/match/matcher.h"

enum { DEFAULT_SELECT_BITS = 7 };

struct match_sink {
    void *context;
    /* Optional, on many threads at once. `rendered` has `rendered_per_unit` bytes for each
     * BYTE_UNIT of the block, or part of one. */
    void (*render)(void *context, const struct match_list *list, void *rendered);
    size_t rendered_per_unit;
    /* In order, for each block that has bytes. */
    weir_status (*deliver)(void *context, const struct match_list *list, const void *rendered,
                           weir_error *error);
    bool takes_checks;
    bool writes; /* and so may be slower than any device */
};

/* The longest distance that a run will give, under what match_options_choose gave. */
uint64_t match_reach(const weir_match_options *chosen, const weir_source *source);

/* The most bytes that the job's blocks may have: its batch size, in whole units. */
static inline size_t match_batch_size(const struct job *job)
{
    return units_in(MIN(MAX_MATCH_BATCH, job->batch_size)) * BYTE_UNIT;
}

/* As run_job; it sets the stage, and chooses one device for it. It adds to WEIR_MATCHES and
 * WEIR_REDUNDANT_BYTES. It may share the devices with another run. */
weir_status run_matches(struct job job, const weir_match_options *options,
                        const struct match_sink *sink, weir_error *error);

#endif
