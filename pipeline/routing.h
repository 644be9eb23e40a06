/* Which device takes which batch. All of these need the scheduler's lock.
 *
 * A GPU's stream holds on to a batch that waits, so as not to upload it again, but lets go for an
 * older one. The oldest batch can therefore always go on. */
#ifndef PIPELINE_ROUTING_H
#define PIPELINE_ROUTING_H

#include "pipeline/flow_state.h"

/* Finds hands for a batch that can advance. */
void routing_send(struct flow *flow, struct slot *slot);

struct slot *routing_dequeue(struct slot **queue);

/* The batch that the stream is to advance on its GPU, or NULL. */
struct slot *routing_take_for_stream(struct flow *flow, struct worker *stream);

void routing_let_go(struct flow *flow, struct slot *slot);

/* For each batch in turn, once it is committed. */
void routing_note_pace(struct flow *flow, const weir_batch *batch);

/* After GPUs have joined or been lost. False if nothing is left that can do the job. */
bool routing_regroup(struct flow *flow);

#endif
