/* Under WEIR_BACKEND_AUTO: whether a GPU will pay for its start. */
#ifndef PIPELINE_JOINING_H
#define PIPELINE_JOINING_H

#include "pipeline/job.h"

/* A stretch of a run. Times are in nanoseconds. */
struct progress {
    uint64_t elapsed, batches, bytes;
    uint64_t bytes_left; /* after it */
    uint32_t threads;
    uint64_t movable;    /* the threads' time in steps that a GPU could take */
    uint64_t reading;    /* by one thread at a time */
    uint64_t delivering; /* likewise */
    uint64_t start_cost;
};

bool gpu_will_pay(const struct progress *progress);

struct joining {
    bool is_watching;
    uint32_t doubts; /* the stretches that must yet show a gain, in a row, before it is believed */
    uint32_t first_doubts;
    uint64_t run_start, stretch_start, bytes_read;
    struct progress progress;
};

/* Whether the job starts on the CPU, and may call a GPU later. */
bool joining_is_possible(const struct job *job);

/* Before the run: whether that is likely enough to give it batches that suit a GPU. */
bool joining_is_likely(const struct job *job);

/* The same, where there is no need to measure first. */
bool joining_is_certain(const struct job *job);

void joining_start(struct joining *joining, const struct job *job, uint32_t threads,
                   size_t pool_size);

/* For each batch in turn, once it is committed. True once, when it is time to call the GPU. */
bool joining_note(struct joining *joining, const weir_batch *batch);

#endif
