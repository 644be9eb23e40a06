#include "pipeline/tasks/inbox.h"

#include "pipeline/tasks/recruiting.h"

/* An open inbox is a list, newest first, that ends in this. A closed one is NULL. */
static weir_task bottom;

bool inbox_offer(weir_tasks *tasks, weir_task *task)
{
    if (task->kernel.cuda || task->priority != 0)
        return false;
    task->next = atomic_load_explicit(&tasks->inbox.newest, memory_order_relaxed);
    /* The release pairs with the acquire in `replace`. */
    while (task->next)
        if (atomic_compare_exchange_weak_explicit(&tasks->inbox.newest, &task->next, task,
                                                  memory_order_release, memory_order_relaxed))
            return true;
    return false;
}

void inbox_admit(weir_tasks *tasks, weir_task *first)
{
    for (weir_task *task = first, *next; task; task = next) {
        next = task->next;
        task->number = ++tasks->submitted;
        if (!graph_add(&tasks->graph, task))
            tasks->damage.is_total = true;
        recruiting_note_submission(tasks, task);
        if (task->blockers == 0)
            ready_add(tasks, task);
    }
}

static bool replace(weir_tasks *tasks, weir_task *with)
{
    weir_task *first = NULL;
    weir_task *task = atomic_exchange_explicit(&tasks->inbox.newest, with, memory_order_acquire);
    tasks->inbox.is_open = with;
    for (weir_task *older; task && task != &bottom; task = older) {
        older = task->next;
        task->next = first;
        first = task;
    }
    inbox_admit(tasks, first);
    return first;
}

bool inbox_empty(weir_tasks *tasks)
{
    return tasks->inbox.is_open && replace(tasks, &bottom);
}

bool inbox_close(weir_tasks *tasks)
{
    return tasks->inbox.is_open && replace(tasks, NULL);
}

void inbox_open(weir_tasks *tasks)
{
    if (!tasks->inbox.is_open)
        replace(tasks, &bottom);
}
