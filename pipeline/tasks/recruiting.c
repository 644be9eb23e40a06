#include "pipeline/tasks/recruiting.h"

#include <sys/param.h>

enum {
    REJOINING_IS_CHEAPER_BY = 50, /* GPUs that the engine has open need only their streams */
    MAX_GPU_HANDICAP = 10,        /* a slower one gains less than its threads cost the host */
};

static const double memory = 0.99;

static bool is_undecided(const weir_tasks *tasks)
{
    return tasks->backend == WEIR_BACKEND_AUTO && !tasks->scheduler.is_recruiting &&
           !tasks->scheduler.has_recruited;
}

static double bytes_to_copy(const weir_task *task)
{
    double bytes = 0;
    FOR_EACH_USE (use, task)
        bytes += (double)use->size * (use->reads + use->writes);
    return bytes;
}

/* The host goes on while a GPU starts, and the two then share what is left. So the GPU pays if that
 * share saves more than it cost to start. */
static bool will_pay(const weir_tasks *tasks)
{
    const struct prospects *prospects = &tasks->prospects;
    if (prospects->done.count == 0 || prospects->count == 0)
        return false;
    const size_t runnable = MAX(tasks->hosts.busy + tasks->ready.count, 1);
    const double on_host = prospects->size * prospects->done.time / prospects->done.size /
                           (double)MIN(runnable, tasks->scheduler.host_count);
    const double on_gpu = costs_of_copy(&tasks->costs, 0, TO_DEVICE, false, prospects->bytes) +
                          (double)prospects->count * STEP_NANOSECONDS;
    double start = (double)GPU_START_NANOSECONDS;
    if (tasks->scheduler.fleet->gpu_count > 0)
        start /= REJOINING_IS_CHEAPER_BY;
    return on_gpu < MAX_GPU_HANDICAP * on_host && on_host * on_host / (on_host + on_gpu) > start;
}

void recruiting_note_submission(weir_tasks *tasks, const weir_task *task)
{
    if (!task->kernel.cuda || !is_undecided(tasks))
        return;
    tasks->prospects.count++;
    tasks->prospects.size += task->signature.size;
    tasks->prospects.bytes += bytes_to_copy(task);
    if (!task->kernel.cpu || will_pay(tasks))
        scheduler_recruit_gpus(&tasks->scheduler);
}

void recruiting_note_run(weir_tasks *tasks, const weir_task *task, double time)
{
    if (task->kernel.cuda && is_undecided(tasks))
        average_add(&tasks->prospects.done, memory, time, task->signature.size);
}

void recruiting_note_end(weir_tasks *tasks, const weir_task *task)
{
    if (!task->kernel.cuda || !is_undecided(tasks))
        return;
    tasks->prospects.count--;
    tasks->prospects.size -= task->signature.size;
    tasks->prospects.bytes -= bytes_to_copy(task);
    if (will_pay(tasks))
        scheduler_recruit_gpus(&tasks->scheduler);
}
