/* The scheduler's agenda for a run: moves batches from the source through the stages to the sink.
 */
#ifndef PIPELINE_FLOW_H
#define PIPELINE_FLOW_H

#include "pipeline/pool.h"

/* Beside the CPU, a stream has a batch in hand and one waiting, as a thread that sleeps wakes late
 * on busy cores. */
enum { HYBRID_STREAM_DEPTH = 2 };

/* Runs `threads` host threads, the caller among them, with an equal share of the pool for each.
 * After a failure of the source, the packets before it are still delivered. It sets `first_read`
 * to when the GPUs that it starts with were ready. */
weir_status flow_run(const struct job *job, struct pool *pool, uint32_t threads,
                     uint64_t *first_read, weir_error *error);

#endif
