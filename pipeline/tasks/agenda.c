#include "pipeline/tasks/agenda.h"

#include <stdlib.h>

#include "io/clock.h"
#include "pipeline/tasks/choice.h"
#include "pipeline/tasks/haul.h"
#include "pipeline/tasks/inbox.h"
#include "pipeline/tasks/outlook.h"
#include "pipeline/tasks/recruiting.h"
#include "pipeline/tasks/residence.h"
#include "pipeline/tasks/visit.h"

/* Brief tasks cost less to run than to share out, so one worker, the sprinter, runs them all.
 * Another, the lookout, dozes in short rounds. It saves the submitter from waking anyone, and takes
 * over if the sprinter has met a task that was not brief after all. */
enum {
    BRIEF_NANOSECONDS = 1000,
    ROUND_NANOSECONDS = 100000,
    MIN_SPRINTS_IN_A_ROUND = 20,
};

static _Thread_local struct {
    const weir_tasks *tasks;
    struct failure *failure;
} calling;

bool agenda_is_calling(const weir_tasks *tasks)
{
    return calling.tasks == tasks;
}

struct failure *agenda_failure_in_hand(const weir_tasks *tasks)
{
    return agenda_is_calling(tasks) ? calling.failure : NULL;
}

static double time_on_host(const weir_tasks *tasks, const weir_task *task)
{
    return costs_of_kernel(&tasks->costs, &task->signature, HOST).time;
}

/* Each worker that finds a task wakes two more, so that all are soon at work. */
static void rouse_hosts(weir_tasks *tasks)
{
    struct hosts *hosts = &tasks->hosts;
    const weir_task *task = hosts->is_roused ? NULL : choose_task(tasks, NULL);
    if (!task)
        return;
    const bool is_brief = time_on_host(tasks, task) < BRIEF_NANOSECONDS;
    if (is_brief && hosts->has_lookout)
        return;
    hosts->is_roused = scheduler_wake_host(&tasks->scheduler);
    if (!hosts->is_roused && hosts->has_lookout)
        pthread_cond_signal(&hosts->lookout_call);
    else if (hosts->is_roused && !is_brief && tasks->ready.count > 1)
        scheduler_wake_host(&tasks->scheduler);
}

static bool has_idle_worker(const struct team *team)
{
    for (uint32_t i = 0; i < team->gpu->streams; i++)
        if (team->workers[i].is_idle)
            return true;
    return false;
}

static void rouse_gpus(weir_tasks *tasks)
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
    rouse_hosts(tasks);
    rouse_gpus(tasks);
}

void agenda_hurry(weir_tasks *tasks)
{
    if (inbox_empty(tasks))
        agenda_rouse(tasks);
    if (tasks->hosts.has_lookout && !tasks->hosts.sprinter && tasks->ready.count > 0)
        pthread_cond_signal(&tasks->hosts.lookout_call);
}

static void keep_lookout(weir_tasks *tasks)
{
    struct hosts *hosts = &tasks->hosts;
    const uint64_t end = nanoseconds_now() + ROUND_NANOSECONDS;
    const struct timespec until = {(time_t)(end / 1000000000), (long)(end % 1000000000)};
    hosts->sprints_seen = hosts->sprints;
    hosts->has_lookout = true;
    inbox_open(tasks);
    pthread_cond_clockwait(&hosts->lookout_call, &tasks->scheduler.lock, CLOCK_MONOTONIC, &until);
    hosts->has_lookout = false;
    if (hosts->sprints - hosts->sprints_seen < MIN_SPRINTS_IN_A_ROUND)
        hosts->sprinter = NULL;
}

static void call_back(weir_tasks *tasks, const weir_task *task)
{
    weir_error error;
    agenda_rouse(tasks);
    tasks_unlock(tasks);
    if (task->failure)
        task_explain(task, &error);
    calling.failure = task->failure;
    task->on_end(task->context, task->failure ? &error : NULL);
    calling.failure = NULL;
    tasks_lock(tasks);
}

/* The callback comes once the buffers are the program's again, and before any dependent starts. */
static void end_task(weir_tasks *tasks, struct worker *worker, weir_task *task)
{
    residence_leave((struct sender){tasks, worker, task});
    FOR_EACH_USE (use, task)
        if (use->writes)
            damage_mark(&tasks->damage, use_range(use), task->failure);
    if (task->failure && tasks->first_failure.status == WEIR_OK)
        task_explain(task, &tasks->first_failure);
    if (task->on_end)
        call_back(tasks, task);

    for (weir_task *freed = graph_remove(&tasks->graph, task); freed; freed = freed->next)
        ready_add(tasks, freed);
    recruiting_note_end(tasks, task);
    atomic_store_explicit(&task->state, task->failure ? WEIR_TASK_FAILED : WEIR_TASK_DONE,
                          memory_order_release);
    if (++tasks->ended == tasks->submitted || task->is_awaited)
        pthread_cond_broadcast(&tasks->has_ended);
    weir_task_release(task);
}

static void start_task(weir_tasks *tasks, weir_task *task)
{
    ready_take(tasks, task);
    atomic_store_explicit(&task->state, WEIR_TASK_RUNNING, memory_order_relaxed);
}

/* Without the lock. */
static weir_status call_cpu(struct worker *worker, weir_task *task, double *time, weir_error *error)
{
    uint8_t *scratch =
        task->scratch_size ? aligned_alloc(ARENA_ALIGNMENT, task->scratch_size) : NULL;
    if (task->scratch_size && !scratch)
        return weir_fail_errno(error, "cannot allocate %zu bytes of scratch", task->scratch_size);
    task_bind(task, NULL, scratch);
    task->call.stream = NULL;
    task_expect_fault(error);
    track_begin(
        worker->track,
        (struct step){.kind = STEP_RUN, .name = kernel_name(&task->kernel), .item = task->number});
    error->status = task->kernel.cpu(&task->call, error);
    *time = (double)track_end(worker->track);
    free(scratch);
    return error->status;
}

static void run_on_host(weir_tasks *tasks, struct worker *worker, weir_task *task, bool is_brief)
{
    weir_error fault;
    if (task->kernel.cpu)
        residence_prepare((struct sender){tasks, worker, task}, NULL);
    if (task_is_doomed(task, &tasks->damage))
        return;
    if (!task->kernel.cpu) {
        const weir_error *cause = task->setback ? &task->setback->error : &tasks->scheduler.fault;
        weir_fail(&fault, WEIR_ERROR_DEVICE, "it has no cpu function, and no GPU can run it: %s",
                  cause->message);
        task_fail(task, &tasks->damage, &fault);
        return;
    }
    double time = 0;
    worker->device->taken++;
    tasks_unlock(tasks);
    const weir_status status = call_cpu(worker, task, &time, &fault);
    tasks_lock(tasks);
    if (status != WEIR_OK) {
        task_fail(task, &tasks->damage, &fault);
        return;
    }
    if (!is_brief || time >= BRIEF_NANOSECONDS)
        tasks->ready.is_stale |=
            costs_learn_kernel(&tasks->costs, &task->signature, HOST, time, time);
    recruiting_note_run(tasks, task, time);
}

/* For a worker with no task to take. False if it may sleep. */
static bool stand_by(weir_tasks *tasks, bool has_seen_task)
{
    const struct hosts *hosts = &tasks->hosts;
    rouse_gpus(tasks);
    if (hosts->has_lookout)
        return false;
    if (!has_seen_task && hosts->sprints == hosts->sprints_seen)
        return inbox_close(tasks);
    keep_lookout(tasks);
    return true;
}

/* For a worker that has taken a task, and so may not look at the inbox for a long time. */
static void leave_inbox(weir_tasks *tasks)
{
    const struct hosts *hosts = &tasks->hosts;
    const bool are_all_busy =
        hosts->busy == tasks->scheduler.host_count && tasks->live_gpus == tasks->joined_gpus;
    if (!hosts->has_lookout && !hosts->is_roused && !are_all_busy && inbox_close(tasks))
        agenda_rouse(tasks);
}

static bool work_on_host(weir_tasks *tasks, struct worker *worker)
{
    struct hosts *hosts = &tasks->hosts;
    hosts->is_roused = false;
    weir_task *task = choose_task(tasks, NULL);
    /* The sprinter ends what it has first. Nothing in the inbox has a priority above 0. */
    if (!task || task->priority < 0 || hosts->sprinter ||
        time_on_host(tasks, task) >= BRIEF_NANOSECONDS)
        task = inbox_empty(tasks) ? choose_task(tasks, NULL) : task;
    const double time = task ? time_on_host(tasks, task) : 0;
    const bool is_brief = task && time < BRIEF_NANOSECONDS;
    if (!task || (is_brief && hosts->sprinter))
        return stand_by(tasks, task);
    if (is_brief) {
        hosts->sprinter = worker;
        hosts->sprints++;
    }
    start_task(tasks, task);
    hosts->busy++;
    hosts->load += time;
    agenda_rouse(tasks);
    leave_inbox(tasks);
    run_on_host(tasks, worker, task, is_brief);
    hosts->load = --hosts->busy > 0 ? hosts->load - time : 0;
    end_task(tasks, worker, task);
    if (hosts->sprinter == worker)
        hosts->sprinter = NULL;
    return true;
}

static bool work_on_gpu(weir_tasks *tasks, struct worker *worker, struct gpu *gpu)
{
    gpu->is_roused = false;
    weir_task *task = LIST_EMPTY(&gpu->hauls) ? choose_task(tasks, gpu) : NULL;
    if (!task) {
        agenda_rouse(tasks);
        return haul_help(tasks, worker, gpu);
    }
    start_task(tasks, task);
    if (visit_gpu(tasks, worker, gpu, task)) {
        worker->device->taken += !task->failure || task->is_cause;
        end_task(tasks, worker, task);
    } else if (task_is_doomed(task, &tasks->damage)) {
        end_task(tasks, worker, task);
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
    calling.tasks = tasks;
    struct gpu *gpu = worker->team ? worker->team->own : NULL;
    if (gpu && !(tasks->joined_gpus >> gpu->index & 1))
        regroup(tasks);
    if (tasks->live_gpus)
        tasks_read_clock(tasks);
    ready_refresh(tasks);
    return gpu ? work_on_gpu(tasks, worker, gpu) : work_on_host(tasks, worker);
}

static weir_status prepare(void *context, struct team *team, weir_error *error)
{
    const weir_tasks *tasks = context;
    struct gpu *gpu = malloc(sizeof *gpu);
    if (!gpu)
        return weir_fail_errno(error, "cannot use %s for tasks", team->gpu->name);
    *gpu = (struct gpu){
        .team = team,
        .index = (uint32_t)(team - tasks->scheduler.teams),
        .visits = TAILQ_HEAD_INITIALIZER(gpu->visits),
        .guest_stream = PTHREAD_MUTEX_INITIALIZER,
        .idle = TAILQ_HEAD_INITIALIZER(gpu->idle),
    };
    if (team->gpu->ops->open_runner(team->gpu, &gpu->runner, error)) {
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
