#include "pipeline/tasks/inbox.h"

#include "pipeline/tasks/recruiting.h"

enum { FEW = 32 };

/* An open inbox is a list, newest first, that ends in this. A closed one is NULL. */
static weir_task bottom;

bool inbox_offer(weir_tasks *tasks, weir_task *task)
{
    if (task->kernel.cuda || task->priority != 0)
        return false;
    task->next = atomic_load_explicit(&tasks->inbox.newest, memory_order_relaxed);
    /* The release pairs with the acquire in `collect`. */
    while (task->next)
        if (atomic_compare_exchange_weak_explicit(&tasks->inbox.newest, &task->next, task,
                                                  memory_order_release, memory_order_relaxed))
            return true;
    return false;
}

/* Gives the next in its list. */
static weir_task *admit(weir_tasks *tasks, weir_task *task)
{
    weir_task *next = task->next;
    if (next)
        prefetch_for_writing(next, sizeof *next);
    task->number = ++tasks->submitted;
    if (!graph_add(&tasks->graph, task))
        tasks->damage.is_total = true;
    recruiting_note_submission(tasks, task);
    if (task->blockers == 0)
        ready_add(tasks, task);
    return next;
}

void inbox_admit(weir_tasks *tasks, weir_task *first)
{
    while (first)
        first = admit(tasks, first);
}

/* Gives what has been left since the last time, oldest first. */
static weir_task *collect(struct inbox *inbox, bool stays_open)
{
    weir_task *first = NULL;
    weir_task *task =
        atomic_exchange_explicit(&inbox->newest, stays_open ? &bottom : NULL, memory_order_acquire);
    inbox->is_open = stays_open;
    for (weir_task *older; task && task != &bottom; task = older) {
        older = task->next;
        task->next = first;
        first = task;
    }
    return first;
}

static bool admit_all(weir_tasks *tasks, bool stays_open)
{
    struct inbox *inbox = &tasks->inbox;
    if (!inbox->is_open)
        return false;
    const uint64_t before = tasks->submitted;
    inbox_admit(tasks, inbox->oldest);
    inbox->oldest = NULL;
    inbox_admit(tasks, collect(inbox, stays_open));
    return tasks->submitted > before;
}

bool inbox_empty(weir_tasks *tasks)
{
    return admit_all(tasks, true);
}

bool inbox_close(weir_tasks *tasks)
{
    return admit_all(tasks, false);
}

bool inbox_admit_few(weir_tasks *tasks)
{
    struct inbox *inbox = &tasks->inbox;
    if (inbox->is_open && !inbox->oldest)
        inbox->oldest = collect(inbox, true);
    const bool holds_any = inbox->oldest;
    for (size_t i = 0; i < FEW && inbox->oldest; i++)
        inbox->oldest = admit(tasks, inbox->oldest);
    return holds_any;
}

bool inbox_holds_any(const weir_tasks *tasks)
{
    const struct inbox *inbox = &tasks->inbox;
    return inbox->is_open && (inbox->oldest || inbox->newest != &bottom);
}

void inbox_open(weir_tasks *tasks)
{
    if (!tasks->inbox.is_open)
        collect(&tasks->inbox, true);
}
