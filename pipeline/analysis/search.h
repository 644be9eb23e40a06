/* A run of the matcher, on threads of its own, over chunks of bytes that the caller fills.
 * One thread at a time calls these. */
#ifndef PIPELINE_ANALYSIS_SEARCH_H
#define PIPELINE_ANALYSIS_SEARCH_H

#include "pipeline/match/run_matches.h"

struct chunk {
    uint32_t number; /* its place in the ring of chunks */
    uint32_t size;
    uint8_t *bytes;
    struct match *matches;
    uint32_t match_count;
};

struct search;

struct search_shape {
    uint32_t chunk_size, chunk_count;
};

/* For the packets of `job`. */
struct search_shape search_shape_for(const struct job *job);

/* Uses the job's devices, and about as many threads. */
weir_status search_start(struct search **search, const struct job *job,
                         const weir_match_options *options, weir_error *error);

/* The chunk to fill next, or NULL until the oldest is taken back. */
struct chunk *search_open_chunk(struct search *search);

/* Whether every chunk has been taken back. */
bool search_is_idle(const struct search *search);

/* Hands the open chunk over. It must hold whole units. */
void search_submit(struct search *search);

/* Hands it over as the last, whatever its size, and waits for the run to end. */
void search_finish(struct search *search);

/* Sets `chunk` to the oldest that was submitted, once it has its matches, or else to NULL. It must
 * be emptied before it is opened again. A failure of the run is given once no chunk is ready. */
weir_status search_take_back(struct search *search, bool wait, struct chunk **chunk,
                             weir_error *error);

/* After search_finish. */
void search_destroy(struct search *search);

#endif
