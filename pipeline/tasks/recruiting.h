/* When the `auto` back end brings in GPUs. Under the others these do nothing. */
#ifndef PIPELINE_TASKS_RECRUITING_H
#define PIPELINE_TASKS_RECRUITING_H

#include "pipeline/tasks/tasks.h"

void recruiting_note_submission(weir_tasks *tasks, const weir_task *task);
/* The host has run the task in that time. */
void recruiting_note_run(weir_tasks *tasks, const weir_task *task, double time);
void recruiting_note_end(weir_tasks *tasks, const weir_task *task);

#endif
