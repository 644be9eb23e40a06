/* Chooses between the CPU and a GPU for a match job. That is done before the first batch, since a
 * change in mid-run would lose the cache. */
#ifndef PIPELINE_MATCH_PLACING_H
#define PIPELINE_MATCH_PLACING_H

#include "pipeline/job.h"

/* Judges by the input's size and the threads, and does not start CUDA. */
bool gpu_matches_sooner(const struct job *job, uint32_t select_bits, bool writes);

/* Whether the job's back end asks for a GPU, or is `auto` and has now opened one that will pay. */
bool match_gets_gpu(const struct job *job, uint32_t select_bits, bool writes);

/* The job with that back end, and the threads and the batch size that suit it. */
struct job match_job_on_gpu(struct job job);
struct job match_job_on_cpu(struct job job);

#endif
