/* Gets a batch's results to the sink.
 *
 * A batch holds a fixed count of hits, and finds more of them a part at a time, once it is the
 * oldest. If fingerprints are the only stage, each part goes to the sink. Otherwise the parts are
 * gathered in one buffer that all batches share. */
#ifndef PIPELINE_DELIVERY_H
#define PIPELINE_DELIVERY_H

#include "pipeline/job.h"

/* Whether only the oldest batch may pass a part on. */
bool delivery_needs_turn(const struct job *job);

/* After each `cpu` or `cuda` step. */
weir_status delivery_take_part(weir_batch *batch, weir_error *error);

/* For a batch that has more hits: makes room for them. */
weir_status delivery_pass_part(weir_batch *batch, weir_error *error);

/* In parallel, after the last stage. */
weir_status delivery_prepare(weir_batch *batch, weir_error *error);

/* In order: gives the sink all that it has not had. */
weir_status delivery_complete(weir_batch *batch, weir_error *error);

#endif
