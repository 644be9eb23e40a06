/* Moves batches from the source through a device's streams to the sink. */
#ifndef PIPELINE_SCHEDULER_H
#define PIPELINE_SCHEDULER_H

#include "pipeline/job.h"

/* Runs `threads` ingest threads, the caller among them, with `batches_each` of the batches for
 * each. After a failure of the source, the packets before it are still delivered. */
weir_status scheduler_run(const struct job *job, struct batch *batches, uint32_t threads,
                          uint32_t batches_each, weir_error *error);

#endif
