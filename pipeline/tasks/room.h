/* Finds a task its memory on a GPU. The pool grows by slabs, up to the runner's capacity. Past
 * that, idle copies are dropped or spilled to the host, and then the task waits for others to end.
 */
#ifndef PIPELINE_TASKS_ROOM_H
#define PIPELINE_TASKS_ROOM_H

#include "pipeline/tasks/visit.h"

/* Holds a copy for each use, and the scratch. It may release the lock. It fails, holding nothing,
 * if the GPU is lost or cannot fit this task even alone. */
weir_status room_take(struct visit *visit, weir_error *error);

void room_give_back(struct visit *visit);

#endif
