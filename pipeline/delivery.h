/* Gets a batch's results to the sink.
 *
 * A batch holds a fixed count of hits, and finds more of them a part at a time. If fingerprints are
 * the only stage, each part goes to the sink, once the batch is the oldest. Otherwise the batch
 * gathers its parts, under a budget that only the oldest may pass. */
#ifndef PIPELINE_DELIVERY_H
#define PIPELINE_DELIVERY_H

#include "pipeline/job.h"

/* Whether the batch must be the oldest to pass its part on. */
bool delivery_needs_turn(const weir_batch *batch);

/* After each `cpu` or `cuda` step. */
weir_status delivery_take_part(weir_batch *batch, weir_error *error);

/* For a batch that has more hits: makes room for them. */
weir_status delivery_pass_part(weir_batch *batch, weir_error *error);

/* In parallel, after the last stage. */
weir_status delivery_prepare(weir_batch *batch, weir_error *error);

/* In order: gives the sink all that it has not had. */
weir_status delivery_complete(weir_batch *batch, weir_error *error);

/* After the commit. */
void delivery_release(weir_batch *batch);

#endif
