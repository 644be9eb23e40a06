/* What the scheduler's workers do for a set of tasks. */
#ifndef PIPELINE_TASKS_AGENDA_H
#define PIPELINE_TASKS_AGENDA_H

#include "pipeline/tasks/tasks.h"

extern const struct agenda task_agenda;

/* Wakes workers of each device that would now take a task. Call it after any change to the ready
 * tasks or to a device's outlook, before the lock is released. */
void agenda_rouse(weir_tasks *tasks);
void agenda_rouse_gpus(weir_tasks *tasks);

void agenda_start_task(weir_tasks *tasks, weir_task *task);
/* It may release the lock. */
void agenda_end_task(weir_tasks *tasks, struct worker *worker, weir_task *task);

/* Whether the calling thread is one of the set's workers. It needs no lock. */
bool agenda_is_calling(const weir_tasks *tasks);

/* The program is about to learn how the task ended. */
void agenda_tell(weir_tasks *tasks, const weir_task *task);

/* Without the lock, once the scheduler is closed. */
void agenda_close_gpus(weir_tasks *tasks);

#endif
