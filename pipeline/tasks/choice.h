/* Which task a free worker takes. */
#ifndef PIPELINE_TASKS_CHOICE_H
#define PIPELINE_TASKS_CHOICE_H

#include "pipeline/tasks/tasks.h"

/* For the host if `gpu` is NULL. It changes nothing. It gives NULL if no task suits the device, or
 * if others would end them all sooner; the device that would end a task first refuses it only
 * while it is busy. */
weir_task *choose_task(const weir_tasks *tasks, const struct gpu *gpu);

#endif
