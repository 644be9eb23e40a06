/* A run of the matcher, on threads of its own, over a ring of chunks that other threads fill. */
#ifndef PIPELINE_ANALYSIS_SEARCH_H
#define PIPELINE_ANALYSIS_SEARCH_H

#include "pipeline/match/run_matches.h"

struct search;

/* Chunks are numbered through the stream, and take the places of the ring in turn. */
struct search_shape {
    uint32_t chunk_size, chunk_count;
};

/* For the packets of `job`. */
struct search_shape search_shape_for(const struct job *job);

/* Uses the job's devices, and about as many threads. Each chunk is a block for `sink`. */
weir_status search_start(struct search **search, const struct job *job,
                         const weir_match_options *options, const struct match_sink *sink,
                         weir_error *error);

/* Waits until the sink is done with what had the chunk's place. Gives NULL if the run has failed.
 */
uint8_t *search_await_chunk(struct search *search, uint64_t number, weir_error *error);

/* So many more of the chunk's bytes are in place. It is searched once they all are. */
void search_add_bytes(struct search *search, uint64_t number, uint32_t size);

/* Searches the last chunk, which must have no gap, and frees `search` whatever it returns. */
weir_status search_finish(struct search *search, weir_error *error);

#endif
