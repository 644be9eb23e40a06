/* The tasks that wait only for a worker, in lanes. In a lane they are ordered by priority, then by
 * generation, so that none starves, and then longest first, so that none is left to end last. */
#ifndef PIPELINE_TASKS_READY_H
#define PIPELINE_TASKS_READY_H

#include "pipeline/tasks/task.h"

enum {
    LANE_HOST,
    /* These two have a lane for each unit: the one that its tasks load most. */
    LANE_GPUS,
    LANE_EITHER = LANE_GPUS + GPU_UNITS,
    /* A lane for each GPU: its tasks' inputs were made there. */
    LANE_RESIDENT = LANE_EITHER + GPU_UNITS,
    LANES = LANE_RESIDENT + WEIR_MAX_GPUS,
};

/* Start from {0}. */
struct ready {
    struct tree lanes[LANES];
    uint32_t filled; /* a bit for each lane */
    size_t count;
    double load[GPU_UNITS], weight; /* the sums of its tasks' */

    uint32_t generation, starts; /* in it */
    bool is_stale;               /* estimates have changed since the tasks were rated */
    uint64_t rated_at;
};

void ready_add(weir_tasks *tasks, weir_task *task);
void ready_take(weir_tasks *tasks, weir_task *task);

/* Puts every task in its place anew. */
void ready_rate_all(weir_tasks *tasks);
/* The same if it is stale, but for no more than a small share of the time. */
void ready_refresh(weir_tasks *tasks);

/* Of a lane that is filled: its first task, and the shortest of that priority and generation. */
weir_task *ready_first(const struct ready *ready, uint32_t lane);
weir_task *ready_shortest(const struct ready *ready, const weir_task *first);

/* Above 0 if `a` must start before `b`, below 0 for the reverse, and 0 if either may. */
int ready_compare_urgency(const weir_task *a, const weir_task *b);

#endif
