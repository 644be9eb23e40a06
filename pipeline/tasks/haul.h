/* Runs errands on a GPU, without the lock for as long as they last, and learns from their times. */
#ifndef PIPELINE_TASKS_HAUL_H
#define PIPELINE_TASKS_HAUL_H

#include "pipeline/tasks/tasks.h"

/* Who sends an errand, and for the sake of which task. Any worker may. */
struct sender {
    weir_tasks *tasks;
    struct worker *worker;
    const weir_task *task;
};

/* The errand needs only its copies, its kernel and its call. After a failure the GPU may be lost.
 */
weir_status haul_run(struct sender sender, struct gpu *gpu, struct errand *errand,
                     weir_error *error);

/* Finds which are pinned, without the lock. Gives whether so much is not that it needs `haul`. */
bool haul_inspect(weir_tasks *tasks, const struct gpu *gpu, struct transfers transfers);

/* Only copies, and uses the transfers up. Idle workers of the GPU help with unpinned memory, which
 * one thread cannot stage at the link's rate. False if the GPU is lost. */
bool haul(struct sender sender, struct gpu *gpu, enum copy_way way, struct transfers transfers);

/* Copies a piece of another worker's haul. False, with the lock kept, if there is none. */
bool haul_help(weir_tasks *tasks, struct worker *worker, struct gpu *gpu);

#endif
