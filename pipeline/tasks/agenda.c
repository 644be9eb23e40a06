#include "pipeline/tasks/agenda.h"

#include <stdlib.h>

#include "pipeline/tasks/choice.h"
#include "pipeline/tasks/hosts.h"
#include "pipeline/tasks/inbox.h"
#include "pipeline/tasks/outlook.h"
#include "pipeline/tasks/recruiting.h"
#include "pipeline/tasks/residence.h"
#include "pipeline/tasks/visit.h"

static _Thread_local const weir_tasks *calling;

bool agenda_is_calling(const weir_tasks *tasks)
{
    return calling == tasks;
}

static bool has_idle_worker(const struct team *team)
{
    for (uint32_t i = 0; i < team->size; i++)
        if (team->workers[i].is_idle)
            return true;
    return false;
}

void agenda_rouse_gpus(weir_tasks *tasks)
{
    for (uint32_t rest = tasks->ready.filled & ~(1U << LANE_HOST) ? tasks->live_gpus : 0; rest;) {
        struct gpu *gpu = tasks->gpus[take_lowest(&rest)];
        if (gpu->is_roused || !has_idle_worker(gpu->team) || !choose_task(tasks, gpu))
            continue;
        gpu->is_roused = team_wake_one(gpu->team);
        if (tasks->ready.count > 1)
            team_wake_one(gpu->team);
    }
}

void agenda_rouse(weir_tasks *tasks)
{
    hosts_rouse(tasks);
    agenda_rouse_gpus(tasks);
}

void agenda_tell(weir_tasks *tasks, const weir_task *task)
{
    if (!task->failure || !task->failure->is_untold)
        return;
    if (inbox_empty(tasks)) /* those were submitted before */
        agenda_rouse(tasks);
    failure_tell(task->failure, tasks->submitted + 1);
}

static void call_back(weir_tasks *tasks, const weir_task *task)
{
    weir_error error;
    agenda_tell(tasks, task);
    agenda_rouse(tasks);
    tasks_unlock(tasks);
    if (task->failure)
        task_explain(task, &error);
    task->on_end(task->context, task->failure ? &error : NULL);
    tasks_lock(tasks);
}

static void note_outputs(weir_tasks *tasks, const weir_task *task)
{
    FOR_EACH_USE (use, task) {
        if (use->writes && !use->reads && task->failure)
            damage_stamp(use->host, use->size);
        if (use->writes && task->failure)
            damage_mark(&tasks->damage, use_range(use), task->failure);
        else if (use->writes)
            damage_mend(&tasks->damage, use_range(use));
    }
}

/* The callback comes once the buffers are the program's again, and before any dependent starts. */
void agenda_end_task(weir_tasks *tasks, struct worker *worker, weir_task *task)
{
    residence_leave((struct sender){tasks, worker, task});
    note_outputs(tasks, task);
    if (task->failure && tasks->first_failure.status == WEIR_OK)
        task_explain(task, &tasks->first_failure);
    free(task->owned);
    if (task->on_end)
        call_back(tasks, task);

    for (weir_task *freed = graph_remove(&tasks->graph, task); freed; freed = freed->next)
        ready_add(tasks, freed);
    recruiting_note_end(tasks, task);
    atomic_store_explicit(&task->state, task->failure ? WEIR_TASK_FAILED : WEIR_TASK_DONE,
                          memory_order_release);
    if ((++tasks->ended == tasks->submitted && !tasks->inbox.oldest) || task->is_awaited)
        pthread_cond_broadcast(&tasks->has_ended);
    task_discard(task, &tasks->stock);
}

void agenda_start_task(weir_tasks *tasks, weir_task *task)
{
    ready_take(tasks, task);
    atomic_store_explicit(&task->state, WEIR_TASK_RUNNING, memory_order_relaxed);
}

static bool work_on_gpu(weir_tasks *tasks, struct worker *worker, struct gpu *gpu)
{
    gpu->is_roused = false;
    weir_task *task = LIST_EMPTY(&gpu->hauls) ? choose_task(tasks, gpu) : NULL;
    if (!task) {
        agenda_rouse(tasks);
        return haul_help(tasks, worker, gpu);
    }
    agenda_start_task(tasks, task);
    if (visit_gpu(tasks, worker, gpu, task)) {
        worker->device->taken += !task->failure || !task->failure->cause;
        agenda_end_task(tasks, worker, task);
    } else if (task_is_doomed(task, &tasks->damage)) {
        agenda_end_task(tasks, worker, task);
    } else {
        worker->device->redone += task->kernel.cpu || outlook_suitable_gpus(tasks, task);
        atomic_store_explicit(&task->state, WEIR_TASK_WAITING, memory_order_relaxed);
        ready_add(tasks, task);
    }
    return true;
}

/* A GPU's workers may start before the scheduler says that it has joined. */
static void regroup(void *context)
{
    weir_tasks *tasks = context;
    for (uint32_t i = 0; i < tasks->scheduler.team_count; i++) {
        struct gpu *gpu = tasks->gpus[i] = tasks->scheduler.teams[i].own;
        if (!(tasks->joined_gpus >> i & 1))
            tasks->live_gpus |= 1U << i;
        tasks->joined_gpus |= 1U << i;
        if (gpu_is_lost(gpu) && tasks->live_gpus >> i & 1) {
            gpu->fault = tasks->scheduler.fault;
            tasks->live_gpus &= ~(1U << i);
        }
    }
    ready_rate_all(tasks);
    pthread_cond_broadcast(&tasks->has_moved);
    agenda_rouse(tasks);
}

static bool work(void *context, struct worker *worker)
{
    weir_tasks *tasks = context;
    calling = tasks;
    struct gpu *gpu = worker->team ? worker->team->own : NULL;
    if (gpu && !(tasks->joined_gpus >> gpu->index & 1))
        regroup(tasks);
    if (tasks->live_gpus)
        tasks_read_clock(tasks);
    ready_refresh(tasks);
    return gpu ? work_on_gpu(tasks, worker, gpu) : hosts_work(tasks, worker);
}

static weir_status prepare(void *context, struct team *team, weir_error *error)
{
    weir_tasks *tasks = context;
    struct gpu *gpu = malloc(sizeof *gpu);
    if (!gpu)
        return weir_fail_errno(error, "cannot use %s for tasks", team->gpu->name);
    *gpu = (struct gpu){
        .team = team,
        .copies = &tasks->copies,
        .index = (uint32_t)(team - tasks->scheduler.teams),
        .visits = TAILQ_HEAD_INITIALIZER(gpu->visits),
        .guest_stream = PTHREAD_MUTEX_INITIALIZER,
        .idle = TAILQ_HEAD_INITIALIZER(gpu->idle),
    };
    if (team->gpu->ops->open_runner(team->gpu, team->size, &gpu->runner, error)) {
        free(gpu);
        return error->status;
    }
    gpu->capacity = gpu->runner->capacity;
    team->own = gpu;
    return WEIR_OK;
}

const struct agenda task_agenda = {.work = work, .prepare = prepare, .regroup = regroup};

void agenda_close_gpus(weir_tasks *tasks)
{
    for (uint32_t i = 0; i < tasks->scheduler.team_count; i++) {
        struct gpu *gpu = tasks->scheduler.teams[i].own;
        for (void *memory; (memory = arena_remove_slab(&gpu->arena));)
            gpu->runner->ops->release(gpu->runner, memory);
        gpu->runner->ops->close(gpu->runner);
        free(gpu);
    }
}
