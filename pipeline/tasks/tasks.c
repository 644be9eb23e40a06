/* The public calls on a set of tasks. */
#include "pipeline/tasks/tasks.h"

#include <stdlib.h>

#include "pipeline/engine.h"
#include "pipeline/tasks/agenda.h"
#include "pipeline/tasks/hosts.h"
#include "pipeline/tasks/inbox.h"

/* More than batches need, since a task may take less time than its thread takes to wake. */
enum { DEFAULT_STREAMS = 16 };

static void destroy(weir_tasks *tasks)
{
    scheduler_close(&tasks->scheduler);
    agenda_close_gpus(tasks);
    damage_free(&tasks->damage);
    stock_free(&tasks->stock);
    if (tasks->engine)
        engine_note_tasks(tasks->engine, false);
    free(tasks);
}

static weir_status start(weir_tasks *tasks, struct fleet *fleet, uint32_t threads, uint32_t streams,
                         weir_error *error)
{
    struct scheduler *scheduler = &tasks->scheduler;
    if (scheduler_open(scheduler, fleet, threads, &task_agenda, tasks, error))
        return error->status;
    scheduler->team_size = streams;
    if (backend_starts_on_gpus(tasks->backend))
        scheduler_enlist_gpus(scheduler, WEIR_MAX_GPUS);
    if (tasks->backend == WEIR_BACKEND_CUDA && scheduler->stream_count == 0)
        return (*error = scheduler->fault).status;
    return scheduler_start_hosts(scheduler, 0, error);
}

weir_status tasks_open(weir_tasks **tasks, struct fleet *fleet, weir_backend backend,
                       uint32_t threads, uint32_t streams, weir_error *error)
{
    weir_tasks *opened = calloc(1, sizeof *opened);
    *tasks = NULL;
    if (!opened)
        return weir_fail_errno(error, "cannot open tasks");
    opened->backend = backend;
    pthread_cond_init(&opened->has_ended, NULL);
    pthread_cond_init(&opened->has_moved, NULL);
    pthread_cond_init(&opened->hosts.lookout_call, NULL);
    if (start(opened, fleet, threads, streams, error)) {
        destroy(opened);
        return error->status;
    }
    *tasks = opened;
    return WEIR_OK;
}

weir_status weir_tasks_open(weir_tasks **tasks, weir_engine *engine, weir_error *error)
{
    *tasks = NULL;
    if (engine_start_afresh(engine, error))
        return error->status;
    timeline_await_input(engine_fleet(engine)->timeline);
    const uint32_t streams = (uint32_t)engine_setting(engine, WEIR_STREAMS);
    const weir_status status = tasks_open(tasks, engine_fleet(engine), engine_backend(engine),
                                          (uint32_t)weir_engine_get(engine, WEIR_THREADS),
                                          streams ? streams : DEFAULT_STREAMS, error);
    if (*tasks) {
        (*tasks)->engine = engine;
        engine_note_tasks(engine, true);
    }
    return status;
}

static weir_task *create(weir_tasks *tasks, const weir_task_options *options, bool has_handle,
                         weir_error *error)
{
    if (tasks->backend == WEIR_BACKEND_CPU && options->kernel.cuda && !options->kernel.cpu) {
        weir_fail(error, WEIR_ERROR_DEVICE,
                  "its kernel has no cpu function, and the back end is cpu");
        return NULL;
    }
    weir_task *task = task_create(options, has_handle ? NULL : &tasks->stock, error);
    if (task)
        task->tasks = tasks;
    return task;
}

static void discard_all(weir_tasks *tasks, weir_task *first)
{
    tasks_lock(tasks);
    for (weir_task *task = first, *next; task; task = next) {
        next = task->next;
        task_discard(task, &tasks->stock);
    }
    tasks_unlock(tasks);
}

/* Gives a list of them all, or NULL. */
static weir_task *create_all(weir_tasks *tasks, const weir_task_options *options, size_t count,
                             bool have_handles, weir_error *error)
{
    weir_task *first = NULL;
    weir_task **link = &first;
    for (size_t i = 0; i < count; i++) {
        weir_error fault;
        *link = create(tasks, &options[i], have_handles, &fault);
        if (!*link) {
            discard_all(tasks, first);
            weir_fail(error, fault.status, "cannot submit task %zu of %zu (%s): %s", i + 1, count,
                      kernel_name(&options[i].kernel), fault.message);
            return NULL;
        }
        link = &(*link)->next;
    }
    return first;
}

static void enter(weir_tasks *tasks, weir_task *first, weir_task **handles)
{
    for (weir_task *task = first; handles && task; task = task->next) {
        task->references++;
        *handles++ = task;
    }
    if (!first->next && inbox_offer(tasks, first))
        return;
    tasks_lock(tasks);
    if (tasks->live_gpus)
        tasks_read_clock(tasks);
    inbox_empty(tasks);
    inbox_admit(tasks, first);
    agenda_rouse(tasks);
    tasks_unlock(tasks);
}

weir_status tasks_submit_owning(weir_tasks *tasks, const weir_task_options *options, void *owned,
                                weir_task **handle, weir_error *error)
{
    weir_task *task = create_all(tasks, options, 1, handle, error);
    if (!task) {
        free(owned);
        return error->status;
    }
    task->owned = owned;
    enter(tasks, task, handle);
    return WEIR_OK;
}

weir_status weir_tasks_submit(weir_tasks *tasks, const weir_task_options *options, size_t count,
                              weir_task **handles, weir_error *error)
{
    for (size_t i = 0; handles && i < count; i++)
        handles[i] = NULL;
    if (count == 0)
        return WEIR_OK;
    if (!options)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "cannot submit tasks without their options");
    weir_task *first = create_all(tasks, options, count, handles, error);
    if (!first)
        return error->status;
    enter(tasks, first, handles);
    return WEIR_OK;
}

static weir_status refuse_to_wait(weir_error *error)
{
    return weir_fail(error, WEIR_ERROR_ARGUMENT,
                     "a kernel or a callback cannot wait for tasks, which may need its thread");
}

weir_status weir_tasks_wait(weir_tasks *tasks, weir_error *error)
{
    if (agenda_is_calling(tasks))
        return refuse_to_wait(error);
    tasks_lock(tasks);
    tasks->waiters++;
    hosts_hurry(tasks);
    while (tasks->ended < tasks->submitted || inbox_holds_any(tasks))
        pthread_cond_wait(&tasks->has_ended, &tasks->scheduler.lock);
    const weir_status status = tasks->first_failure.status;
    if (status != WEIR_OK)
        *error = tasks->first_failure;
    if (--tasks->waiters == 0)
        tasks->first_failure.status = WEIR_OK;
    damage_tell_all(&tasks->damage);
    tasks_unlock(tasks);
    return status;
}

weir_status weir_tasks_close(weir_tasks *tasks, weir_error *error)
{
    if (!tasks)
        return WEIR_OK;
    if (agenda_is_calling(tasks))
        return refuse_to_wait(error);
    const weir_status status = weir_tasks_wait(tasks, error);
    destroy(tasks);
    return status;
}

static weir_task_state state_of(const weir_task *task)
{
    return atomic_load_explicit(&task->state, memory_order_acquire);
}

weir_task_state weir_task_get_state(const weir_task *task)
{
    const weir_task_state state = state_of(task);
    if (state == WEIR_TASK_FAILED && task->failure->is_untold) {
        tasks_lock(task->tasks);
        agenda_tell(task->tasks, task);
        tasks_unlock(task->tasks);
    }
    return state;
}

/* The set may be closed by now, but not if the task has yet to end. */
weir_status weir_task_wait(weir_task *task, weir_error *error)
{
    weir_tasks *tasks = task->tasks;
    if (state_of(task) < WEIR_TASK_DONE) {
        if (agenda_is_calling(tasks))
            return refuse_to_wait(error);
        tasks_lock(tasks);
        task->is_awaited = true;
        hosts_hurry(tasks);
        while (state_of(task) < WEIR_TASK_DONE)
            pthread_cond_wait(&tasks->has_ended, &tasks->scheduler.lock);
        tasks_unlock(tasks);
    }
    return weir_task_get_state(task) == WEIR_TASK_FAILED ? task_explain(task, error) : WEIR_OK;
}
