/* What each of an engine's workers did, and when. */
#ifndef PIPELINE_TIMELINE_TIMELINE_H
#define PIPELINE_TIMELINE_TIMELINE_H

#include <weir/timeline.h>

enum step_kind {
    STEP_READ,   /* in parallel, unless the source is sequential */
    STEP_SEAL,   /* one thread at a time; with the stages' `admit` */
    STEP_RUN,    /* a stage's or a task's `cpu`; or its `cuda`, with the wait for the GPU */
    STEP_SETTLE, /* one thread for each shard */
    STEP_FINISH,
    STEP_RENDER,
    STEP_DELIVER, /* one thread at a time; with the stages' `commit` */
};

struct step {
    enum step_kind kind;
    const char *name; /* of the stage or the kernel, or NULL; valid until the step ends */
    uint64_t item;    /* the batch's or the task's number */
    uint32_t width;   /* how many such steps can run at once; 0 for one on each worker */
    uint32_t shard;   /* that is settled */
};

struct timeline;
/* One worker's row. Only that worker uses it. */
struct track;

/* NULL, with errno, on failure. */
struct timeline *timeline_create(void);
/* Accepts NULL. */
void timeline_destroy(struct timeline *timeline);

/* Between runs: forgets the totals. */
void timeline_clear(struct timeline *timeline);
/* After that: this run's input comes over time, so it may be the limit. */
void timeline_await_input(struct timeline *timeline);

/* As in weir/timeline.h. They see the steps of the tracks that have been closed. */
weir_status timeline_start_trace(struct timeline *timeline, weir_output *output, weir_error *error);
weir_status timeline_end_trace(struct timeline *timeline, weir_error *error);
weir_limit timeline_limit(struct timeline *timeline);

/* For tests, before any track is open: another clock, and another machine. */
void timeline_simulate(struct timeline *timeline, uint64_t (*now)(void), uint32_t cores);

/* From any thread; two schedulers may share a timeline, and `owner` tells them apart. `timeline`
 * may be NULL, and then the track only measures. NULL, with errno, on failure. */
struct track *track_open(struct timeline *timeline, const void *owner, const char *device,
                         uint32_t stream, bool is_on_host);
void track_close(struct track *track);

/* Steps do not nest. */
void track_begin(struct track *track, struct step step);
/* Gives the step's nanoseconds. */
uint64_t track_end(struct track *track);
/* Shows the rest of the step under that name. It remains one step to track_end. */
void track_pass_to(struct track *track, const char *name);

#endif
