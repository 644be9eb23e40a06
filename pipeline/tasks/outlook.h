/* Where a task can run, and what it would take there. A NULL `gpu` stands for the host. */
#ifndef PIPELINE_TASKS_OUTLOOK_H
#define PIPELINE_TASKS_OUTLOOK_H

#include "pipeline/tasks/tasks.h"

/* In nanoseconds from now. */
struct outlook {
    double finish;
    double period;  /* between ends, if the device ran nothing but such tasks */
    double backlog; /* until the end of what it has already */
};

/* A bit for each. */
uint32_t outlook_suitable_gpus(const weir_tasks *tasks, const weir_task *task);

/* The host also gets a task that can run nowhere, to fail it. */
bool outlook_suits_host(const weir_tasks *tasks, const weir_task *task);

/* The time that it would take on each unit, as the GPU is now. */
void outlook_load(const weir_tasks *tasks, const weir_task *task, const struct gpu *gpu,
                  double load[GPU_UNITS]);
/* The same for comparing tasks: on an idle link, and by the GPU that knows the kernel best. */
void outlook_typical_load(const weir_tasks *tasks, const weir_task *task, const struct gpu *gpu,
                          double load[GPU_UNITS]);

/* When each unit will have ended its part of the visits under way. */
void outlook_free_times(const weir_tasks *tasks, const struct gpu *gpu, double free_at[GPU_UNITS]);

/* The latest of those times. */
double outlook_backlog(const weir_tasks *tasks, const struct gpu *gpu);

struct outlook outlook_on(const weir_tasks *tasks, const weir_task *task, const struct gpu *gpu);

#endif
