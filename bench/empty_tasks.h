/* CPU tasks that only count themselves, to measure what a task costs. */
#ifndef BENCH_EMPTY_TASKS_H
#define BENCH_EMPTY_TASKS_H

#include "bench/tasks_setup.h"

enum { EMPTY_TASKS = 100000, EMPTY_RUNS = 5 };

struct empty_load {
    uint32_t workers;
    bool is_chain; /* each task adds one to the same buffer, so none may overlap */
};

/* Visits independent tasks and a chain, for a few counts of workers. */
void for_each_empty_load(void (*visit)(struct empty_load load, const char *name));

/* The body of an independent task. Each thread has a count of its own. */
void count_empty_task(void);
/* Checks how many have run since the last call, with those that `chained` counts. */
void require_empty_tasks(uint64_t chained, uint64_t expected);

/* Millions a second, from the first submission to the end of the wait. `in_a_call` divides
 * EMPTY_TASKS. */
double empty_task_rate(struct empty_load load, size_t in_a_call);

#endif
