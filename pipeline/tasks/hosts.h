/* The work of the host's threads. */
#ifndef PIPELINE_TASKS_HOSTS_H
#define PIPELINE_TASKS_HOSTS_H

#include "pipeline/tasks/tasks.h"

/* As `work` in struct agenda. */
bool hosts_work(weir_tasks *tasks, struct worker *worker);

/* Their part of agenda_rouse. */
void hosts_rouse(weir_tasks *tasks);

/* A thread is waiting for tasks, so none should be left for the lookout's next round. */
void hosts_hurry(weir_tasks *tasks);

#endif
