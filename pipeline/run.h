/* A whole run: sizes the pool for the job, and schedules it. */
#ifndef PIPELINE_RUN_H
#define PIPELINE_RUN_H

#include "pipeline/job.h"

/* Adds to the job's counters, the times included. */
weir_status run_job(const struct job *job, weir_error *error);

/* The same for a job with `dedup`, which it starts and stops. It sets the stage and the shards. */
weir_status run_dedup(struct job job, weir_error *error);

#endif
