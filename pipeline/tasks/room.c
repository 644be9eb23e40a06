#include "pipeline/tasks/room.h"

#include <sys/param.h>

#include "pipeline/tasks/residence.h"

enum { MIN_SLAB = 64 << 20, MAX_SPARE_SLAB = 1 << 30 };

static void let_go(struct visit *visit)
{
    FOR_EACH_USE (use, visit->task) {
        if (use->copy)
            residence_let_go(use->copy);
        use->copy = NULL;
    }
    if (visit->scratch) {
        arena_give(&visit->gpu->arena, visit->scratch);
        visit->gpu->holds--;
        visit->scratch = NULL;
    }
}

/* All or none, so that no task holds memory while it waits for more. */
static bool try_to_hold(struct visit *visit)
{
    bool has_all = true;
    FOR_EACH_USE (use, visit->task) {
        use->copy = residence_hold(use->buffer, visit->gpu);
        has_all &= use->copy != NULL;
    }
    if (visit->task->scratch_size > 0) {
        visit->scratch = arena_take(&visit->gpu->arena, visit->task->scratch_size);
        visit->gpu->holds += visit->scratch != NULL;
        has_all &= visit->scratch != NULL;
    }
    if (!has_all)
        let_go(visit);
    return has_all;
}

static size_t missing_bytes(const struct visit *visit)
{
    size_t bytes = visit->task->scratch_size;
    FOR_EACH_USE (use, visit->task)
        bytes += residence_find(use->buffer, visit->gpu) ? 0 : arena_round(use->size);
    return bytes;
}

static bool add_slab(weir_tasks *tasks, struct gpu *gpu, size_t size)
{
    tasks_unlock(tasks);
    void *memory = gpu->runner->ops->allocate(gpu->runner, size);
    tasks_lock(tasks);
    if (!memory || arena_add_slab(&gpu->arena, memory, size))
        return memory;
    gpu->runner->ops->release(gpu->runner, memory);
    return false;
}

/* Slabs double, so that few are needed. */
static bool grow(weir_tasks *tasks, struct gpu *gpu, size_t missing)
{
    const size_t size = gpu->arena.size;
    const size_t allowed = gpu->capacity > size ? gpu->capacity - size : 0;
    if (size > 0 && missing > allowed)
        return false;
    size_t wanted = MIN(MIN(MAX(size, MIN_SLAB), MAX_SPARE_SLAB), allowed);
    for (; wanted > missing; wanted /= 2)
        if (add_slab(tasks, gpu, arena_round(wanted)))
            return true;
    if (add_slab(tasks, gpu, missing))
        return true;
    gpu->capacity = size;
    return false;
}

/* The task may fit in one large slab, or others may have freed memory since one was refused. */
static void start_over(weir_tasks *tasks, struct gpu *gpu)
{
    for (void *memory; (memory = arena_remove_slab(&gpu->arena));) {
        tasks_unlock(tasks);
        gpu->runner->ops->release(gpu->runner, memory);
        tasks_lock(tasks);
    }
    gpu->capacity = gpu->runner->capacity;
}

/* Only this task can take memory meanwhile, so each turn brings it nearer. */
static weir_status make_room(weir_tasks *tasks, struct visit *visit, weir_error *error)
{
    struct gpu *gpu = visit->gpu;
    while (!gpu_is_lost(gpu)) {
        if (try_to_hold(visit))
            return WEIR_OK;
        const size_t missing = missing_bytes(visit);
        if (grow(tasks, gpu, missing) || residence_evict(visit->sender, gpu))
            continue;
        if (gpu->holds > 0)
            tasks_await_move(tasks);
        else if (gpu->arena.size > 0)
            start_over(tasks, gpu);
        else
            return weir_fail(error, WEIR_ERROR_DEVICE,
                             "%s is out of memory for the task's %zu bytes", gpu->team->gpu->name,
                             missing);
    }
    return (*error = gpu->fault).status;
}

/* A task that comes while another makes room waits its turn, in order of arrival. */
weir_status room_take(struct visit *visit, weir_error *error)
{
    weir_tasks *tasks = visit->sender.tasks;
    struct gpu *gpu = visit->gpu;
    const uint64_t ticket = gpu->tickets++;
    while (gpu->turn != ticket)
        tasks_await_move(tasks);
    const weir_status status = make_room(tasks, visit, error);
    if (++gpu->turn != gpu->tickets)
        pthread_cond_broadcast(&tasks->has_moved);
    return status;
}

void room_give_back(struct visit *visit)
{
    let_go(visit);
    if (visit->gpu->turn != visit->gpu->tickets)
        pthread_cond_broadcast(&visit->sender.tasks->has_moved);
}
