/* A task's way through a GPU: memory, uploads, the kernel and downloads. */
#ifndef PIPELINE_TASKS_VISIT_H
#define PIPELINE_TASKS_VISIT_H

#include "pipeline/tasks/haul.h"

struct visit {
    TAILQ_ENTRY(visit) link;
    struct sender sender;
    weir_task *task;
    struct gpu *gpu;
    struct lot *scratch;
    double load[GPU_UNITS]; /* that was still to come at the time `since` */
    uint64_t since;
};

/* It releases the lock as it goes. True if the task is over, though it may have failed. Otherwise
 * the task has a setback, and must be tried elsewhere. */
bool visit_gpu(weir_tasks *tasks, struct worker *worker, struct gpu *gpu, weir_task *task);

#endif
