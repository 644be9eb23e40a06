/* How tasks enter a set. While a host worker is sure to look soon, the inbox is open, and plain CPU
 * tasks are left in it without the lock, which a stream of brief ones would fight over. */
#ifndef PIPELINE_TASKS_INBOX_H
#define PIPELINE_TASKS_INBOX_H

#include "pipeline/tasks/tasks.h"

/* Without the lock. False if the task must be admitted instead. */
bool inbox_offer(weir_tasks *tasks, weir_task *task);

/* Gives numbers to a list of tasks, and enters them. Empty the inbox first, to keep the order. */
void inbox_admit(weir_tasks *tasks, weir_task *first);

/* These admit what it holds, and give whether it held any. */
bool inbox_empty(weir_tasks *tasks);
bool inbox_close(weir_tasks *tasks);
/* Only the oldest few, which can then be run while they are in the cache. */
bool inbox_admit_few(weir_tasks *tasks);

bool inbox_holds_any(const weir_tasks *tasks);
void inbox_open(weir_tasks *tasks);

#endif
