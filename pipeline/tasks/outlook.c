#include "pipeline/tasks/outlook.h"

#include <sys/param.h>

#include "pipeline/tasks/residence.h"
#include "pipeline/tasks/visit.h"

uint32_t outlook_suitable_gpus(const weir_tasks *tasks, const weir_task *task)
{
    return task->kernel.cuda ? tasks->live_gpus & ~task->barred_gpus : 0;
}

bool outlook_suits_host(const weir_tasks *tasks, const weir_task *task)
{
    if (outlook_suitable_gpus(tasks, task))
        return task->kernel.cpu && tasks->backend != WEIR_BACKEND_CUDA;
    return task->kernel.cpu || tasks->scheduler.has_recruited;
}

/* To bring home the inputs that only another device has. */
static double fetching_time(const weir_tasks *tasks, const weir_task *task, const struct gpu *gpu)
{
    double time = 0;
    FOR_EACH_USE (use, task) {
        const struct gpu *holder = use->buffer->is_away ? use->buffer->copies->gpu : gpu;
        if (use->reads && holder && holder != gpu)
            time += STEP_NANOSECONDS +
                    costs_of_copy(&tasks->costs, holder->index, TO_HOST, false, (double)use->size);
    }
    return time;
}

static void copying_times(const weir_tasks *tasks, const weir_task *task, const struct gpu *gpu,
                          bool is_two_way, double load[GPU_UNITS])
{
    double up = 0;
    double down = 0;
    FOR_EACH_USE (use, task) {
        if (use->reads && !residence_find(use->buffer, gpu))
            up += (double)use->size;
        if (use_writes_last(use))
            down += (double)use->size;
    }
    load[UNIT_UPLOAD] = costs_of_copy(&tasks->costs, gpu->index, TO_DEVICE, is_two_way, up) +
                        fetching_time(tasks, task, gpu);
    load[UNIT_DOWNLOAD] = costs_of_copy(&tasks->costs, gpu->index, TO_HOST, is_two_way, down);
}

static struct estimate best_known(const weir_tasks *tasks, const weir_task *task,
                                  const struct gpu *gpu)
{
    struct estimate best = costs_of_kernel(&tasks->costs, &task->signature, gpu->index);
    for (uint32_t rest = tasks->live_gpus & ~(1U << gpu->index);
         rest && best.likeness != SAME_CALL;) {
        const struct estimate other =
            costs_of_kernel(&tasks->costs, &task->signature, take_lowest(&rest));
        if (other.likeness < best.likeness)
            best = other;
    }
    return best;
}

void outlook_typical_load(const weir_tasks *tasks, const weir_task *task, const struct gpu *gpu,
                          double load[GPU_UNITS])
{
    copying_times(tasks, task, gpu, false, load);
    load[UNIT_KERNEL] = MAX(best_known(tasks, task, gpu).time, STEP_NANOSECONDS);
}

void outlook_load(const weir_tasks *tasks, const weir_task *task, const struct gpu *gpu,
                  double load[GPU_UNITS])
{
    const bool is_two_way = gpu->copiers[TO_DEVICE] > 0 && gpu->copiers[TO_HOST] > 0;
    copying_times(tasks, task, gpu, is_two_way, load);
    struct estimate kernel = costs_of_kernel(&tasks->costs, &task->signature, gpu->index);
    if (kernel.likeness == UNLIKE_ANY)
        kernel = best_known(tasks, task, gpu);
    load[UNIT_KERNEL] = MAX(kernel.time, STEP_NANOSECONDS);
}

/* Each unit takes its steps in turn. These are ready from `time`; gives when the last ends. */
static double queue_steps(double free_at[GPU_UNITS], const double load[GPU_UNITS], double time)
{
    for (size_t unit = 0; unit < GPU_UNITS; unit++)
        if (load[unit] > 0)
            time = free_at[unit] = MAX(time, free_at[unit]) + load[unit];
    return time;
}

static double from_now(const weir_tasks *tasks, uint64_t time)
{
    return (double)(int64_t)(time - tasks->now);
}

void outlook_free_times(const weir_tasks *tasks, const struct gpu *gpu, double free_at[GPU_UNITS])
{
    for (size_t unit = 0; unit < GPU_UNITS; unit++)
        free_at[unit] = from_now(tasks, gpu->latest_ends[unit]);
    for (const struct visit *visit = TAILQ_FIRST(&gpu->visits); visit;
         visit = TAILQ_NEXT(visit, link))
        queue_steps(free_at, visit->load, from_now(tasks, visit->since));
    for (size_t unit = 0; unit < GPU_UNITS; unit++)
        free_at[unit] = MAX(free_at[unit], 0);
}

static double greatest(const double times[GPU_UNITS])
{
    return MAX(times[UNIT_KERNEL], MAX(times[UNIT_UPLOAD], times[UNIT_DOWNLOAD]));
}

double outlook_backlog(const weir_tasks *tasks, const struct gpu *gpu)
{
    double free_at[GPU_UNITS];
    outlook_free_times(tasks, gpu, free_at);
    return greatest(free_at);
}

static struct outlook outlook_on_host(const weir_tasks *tasks, const weir_task *task)
{
    const uint32_t threads = tasks->scheduler.host_count;
    const double time = 1 + costs_of_kernel(&tasks->costs, &task->signature, HOST).time +
                        fetching_time(tasks, task, NULL);
    const double backlog = tasks->hosts.load / threads;
    const double wait = tasks->hosts.busy < threads ? 0 : backlog;
    return (struct outlook){wait + time, time / threads, backlog};
}

struct outlook outlook_on(const weir_tasks *tasks, const weir_task *task, const struct gpu *gpu)
{
    if (!gpu)
        return outlook_on_host(tasks, task);
    double load[GPU_UNITS];
    double free_at[GPU_UNITS];
    outlook_load(tasks, task, gpu, load);
    outlook_free_times(tasks, gpu, free_at);
    const double backlog = greatest(free_at);
    const double finish = queue_steps(free_at, load, 0) + GPU_UNITS * STEP_NANOSECONDS;
    return (struct outlook){finish, greatest(load), backlog};
}
