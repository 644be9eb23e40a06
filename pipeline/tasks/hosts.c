#include "pipeline/tasks/hosts.h"

#include <stdlib.h>
#include <sys/param.h>

#include "pipeline/tasks/agenda.h"
#include "pipeline/tasks/choice.h"
#include "pipeline/tasks/inbox.h"
#include "pipeline/tasks/recruiting.h"
#include "pipeline/tasks/residence.h"

/* Brief tasks cost less to run than to share out, so one worker, the sprinter, runs them all.
 * Another, the lookout, dozes in short rounds. It saves the submitter from waking anyone, and takes
 * over if the sprinter has met a task that was not brief after all. */
enum {
    BRIEF_NANOSECONDS = 1000,
    ROUND_NANOSECONDS = 100000,
    MIN_SPRINTS_IN_A_ROUND = 20,
};

static double time_on_host(const weir_tasks *tasks, const weir_task *task)
{
    return costs_of_kernel(&tasks->costs, &task->signature, HOST).time;
}

/* The workers of a lost GPU are on the host too, and are not counted. */
static bool are_all_hosts_busy(const weir_tasks *tasks)
{
    return tasks->hosts.busy == tasks->scheduler.host_count &&
           tasks->live_gpus == tasks->joined_gpus;
}

/* Each worker that finds a task wakes two more, so that all are soon at work. */
void hosts_rouse(weir_tasks *tasks)
{
    struct hosts *hosts = &tasks->hosts;
    if (hosts->is_roused || are_all_hosts_busy(tasks))
        return;
    const weir_task *task = choose_task(tasks, NULL);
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

void hosts_hurry(weir_tasks *tasks)
{
    if (tasks->hosts.has_lookout && !tasks->hosts.sprinter &&
        (tasks->ready.count > 0 || inbox_holds_any(tasks)))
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

/* Without the lock. */
static weir_status call_cpu(struct worker *worker, weir_task *task, double *time, weir_error *error)
{
    uint8_t *scratch =
        task->scratch_size ? aligned_alloc(ARENA_ALIGNMENT, task->scratch_size) : NULL;
    if (task->scratch_size && !scratch)
        return weir_fail_errno(error, "cannot allocate %zu bytes of scratch", task->scratch_size);
    task_bind(task, NULL, scratch);
    task->call.stream = NULL;
    silence_error(error);
    track_begin(
        worker->track,
        (struct step){.kind = STEP_RUN, .name = kernel_name(&task->kernel), .item = task->number});
    const weir_status status = task->kernel.cpu(&task->call, error);
    *time = (double)track_end(worker->track);
    free(scratch);
    return kernel_outcome(status, error);
}

static void run_on_host(weir_tasks *tasks, struct worker *worker, weir_task *task, double expected)
{
    weir_error fault;
    if (task->kernel.cpu)
        residence_prepare((struct sender){tasks, worker, task}, NULL);
    if (task_is_doomed(task, &tasks->damage))
        return;
    if (!task->kernel.cpu) {
        weir_fail(&fault, WEIR_ERROR_DEVICE, "it has no cpu function, and no GPU can run it: %s",
                  task->setback ? task->setback : tasks->scheduler.fault.message);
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
    if (MAX(time, expected) >= BRIEF_NANOSECONDS || expected > 2 * time)
        tasks->ready.is_stale |=
            costs_learn_kernel(&tasks->costs, &task->signature, HOST, time, time);
    recruiting_note_run(tasks, task, time);
}

/* For a worker with no task to take. False if it may sleep. */
static bool stand_by(weir_tasks *tasks)
{
    const struct hosts *hosts = &tasks->hosts;
    agenda_rouse_gpus(tasks);
    if (hosts->has_lookout)
        return false;
    if (!hosts->sprinter && hosts->sprints == hosts->sprints_seen)
        return inbox_close(tasks);
    keep_lookout(tasks);
    return true;
}

/* For a worker that has taken a task, and so may not look at the inbox for a long time. */
static void leave_inbox(weir_tasks *tasks)
{
    const struct hosts *hosts = &tasks->hosts;
    if (!hosts->has_lookout && !hosts->is_roused && !are_all_hosts_busy(tasks) &&
        inbox_close(tasks))
        agenda_rouse(tasks);
}

/* Brief tasks go in order, so the inbox, where no priority is above 0, can wait for them. */
static weir_task *choose_for_host(weir_tasks *tasks, double *time)
{
    weir_task *task = choose_task(tasks, NULL);
    if (!task && tasks->hosts.sprinter)
        return NULL;
    if (!task && inbox_admit_few(tasks))
        task = choose_task(tasks, NULL);
    *time = task ? time_on_host(tasks, task) : 0;
    if ((!task || task->priority < 0 || *time >= BRIEF_NANOSECONDS) && inbox_empty(tasks)) {
        task = choose_task(tasks, NULL);
        *time = task ? time_on_host(tasks, task) : 0;
    }
    return task;
}

bool hosts_work(weir_tasks *tasks, struct worker *worker)
{
    struct hosts *hosts = &tasks->hosts;
    hosts->is_roused = false;
    double time = 0;
    weir_task *task = choose_for_host(tasks, &time);
    const bool is_brief = task && time < BRIEF_NANOSECONDS;
    if (!task || (is_brief && hosts->sprinter))
        return stand_by(tasks);
    if (is_brief) {
        hosts->sprinter = worker;
        hosts->sprints++;
    }
    agenda_start_task(tasks, task);
    hosts->busy++;
    hosts->load += time;
    agenda_rouse(tasks);
    leave_inbox(tasks);
    run_on_host(tasks, worker, task, time);
    hosts->load = --hosts->busy > 0 ? hosts->load - time : 0;
    agenda_end_task(tasks, worker, task);
    if (hosts->sprinter == worker)
        hosts->sprinter = NULL;
    return true;
}
