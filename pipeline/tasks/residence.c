#include "pipeline/tasks/residence.h"

#include <stdlib.h>

struct copy *residence_find(const struct buffer *buffer, const struct gpu *gpu)
{
    struct copy *copy = buffer->copies;
    while (copy && copy->gpu != gpu)
        copy = copy->next;
    return copy;
}

const struct gpu *residence_of_inputs(const weir_task *task, uint32_t gpus)
{
    size_t made[WEIR_MAX_GPUS] = {0};
    size_t all = 0;
    FOR_EACH_USE (use, task)
        all += use->reads ? use->size : 0;
    FOR_EACH_USE (use, task) {
        for (const struct copy *copy = use->buffer->copies; use->reads && copy; copy = copy->next) {
            const uint32_t index = copy->gpu->index;
            made[index] += copy->was_made_here && gpus >> index & 1 ? use->size : 0;
            if (2 * made[index] >= all)
                return copy->gpu;
        }
    }
    return NULL;
}

static void hold(struct copy *copy)
{
    if (copy->holders++ == 0)
        TAILQ_REMOVE(&copy->gpu->idle, copy, idle_link);
    copy->gpu->holds++;
}

static struct copy *create_copy(struct buffer *buffer, struct gpu *gpu)
{
    struct copy *copy = malloc(sizeof *copy);
    struct lot *lot = copy ? arena_take(&gpu->arena, buffer->size) : NULL;
    if (!lot) {
        free(copy);
        return NULL;
    }
    *copy = (struct copy){{.key = buffer->node.key}, buffer, gpu, lot, .next = buffer->copies};
    tree_insert_range(gpu->copies, &copy->node);
    buffer->copies = copy;
    TAILQ_INSERT_TAIL(&gpu->idle, copy, idle_link);
    return copy;
}

struct copy *residence_hold(struct buffer *buffer, struct gpu *gpu)
{
    struct copy *copy = residence_find(buffer, gpu);
    if (!copy)
        copy = create_copy(buffer, gpu);
    if (copy)
        hold(copy);
    return copy;
}

/* One that nothing holds, by its place in its buffer's list. */
static void drop_at(struct copy **link)
{
    struct copy *copy = *link;
    *link = copy->next;
    copy->buffer->is_away = false;
    tree_remove(copy->gpu->copies, &copy->node);
    TAILQ_REMOVE(&copy->gpu->idle, copy, idle_link);
    arena_give(&copy->gpu->arena, copy->lot);
    free(copy);
}

static void drop(struct copy *copy)
{
    struct copy **link = &copy->buffer->copies;
    while (*link != copy)
        link = &(*link)->next;
    drop_at(link);
}

void residence_let_go(struct copy *copy)
{
    copy->gpu->holds--;
    if (--copy->holders > 0)
        return;
    TAILQ_INSERT_TAIL(&copy->gpu->idle, copy, idle_link);
    if (copy->state == COPY_EMPTY)
        drop(copy);
}

void residence_spoil(weir_tasks *tasks, const struct buffer *buffer, const char *what,
                     const struct gpu *gpu, const weir_error *fault)
{
    struct failure *failure = failure_create(&tasks->damage, WEIR_ERROR_DEVICE, "%s %s failed: %s",
                                             what, gpu->team->gpu->name, fault->message);
    damage_mark(&tasks->damage, buffer->node.key, failure);
    failure_release(failure);
}

static void await_arrival(weir_tasks *tasks, const struct buffer *buffer)
{
    while (buffer->is_coming_home)
        tasks_await_move(tasks);
}

void residence_bring_home(struct sender sender, struct buffer *buffer)
{
    weir_tasks *tasks = sender.tasks;
    await_arrival(tasks, buffer);
    if (!buffer->is_away)
        return;
    struct copy *copy = buffer->copies;
    struct transfer transfer = {buffer->host, copy->lot->memory, .size = buffer->size};
    hold(copy);
    buffer->is_coming_home = true;
    if (!haul(sender, copy->gpu, TO_HOST, (struct transfers){&transfer, 1}))
        residence_spoil(tasks, buffer, "the only copy of a buffer was lost when", copy->gpu,
                        &copy->gpu->fault);
    buffer->is_coming_home = buffer->is_away = false;
    residence_let_go(copy);
    pthread_cond_broadcast(&tasks->has_moved);
}

bool residence_evict(struct sender sender, struct gpu *gpu)
{
    const struct copy *oldest = TAILQ_FIRST(&gpu->idle);
    if (!oldest)
        return false;
    struct buffer *buffer = oldest->buffer;
    residence_bring_home(sender, buffer);
    /* A reader may have come for it meanwhile. */
    struct copy *copy = residence_find(buffer, gpu);
    if (copy->holders == 0)
        drop(copy);
    return true;
}

/* Buffers that are away are disjoint. Each outlives this task, since the writer that it waits for
 * comes later, but its copy may not. */
static void fetch_overlaps(struct sender sender, const struct use *use)
{
    struct key rest = use_range(use);
    for (struct node *node = tree_first_overlap(&sender.tasks->copies, rest); node;) {
        struct buffer *other = ((struct copy *)node)->buffer;
        if (other == use->buffer || !other->is_away) {
            node = tree_next_overlap(node, rest);
            continue;
        }
        rest.major = other->node.key.minor;
        residence_bring_home(sender, other);
        node = rest.major < rest.minor ? tree_first_overlap(&sender.tasks->copies, rest) : NULL;
    }
}

static void drop_overlaps(weir_tasks *tasks, const struct use *use, const struct gpu *gpu)
{
    for (struct node *node = tree_first_overlap(&tasks->copies, use_range(use)); node;) {
        struct copy *copy = (struct copy *)node;
        node = tree_next_overlap(node, use_range(use));
        if (copy->buffer != use->buffer || copy->gpu != gpu)
            drop(copy);
    }
}

void residence_prepare(struct sender sender, const struct gpu *gpu)
{
    FOR_EACH_USE (use, sender.task) {
        fetch_overlaps(sender, use);
        if (use->reads && !residence_find(use->buffer, gpu))
            residence_bring_home(sender, use->buffer);
        if (use->writes) {
            await_arrival(sender.tasks, use->buffer);
            drop_overlaps(sender.tasks, use, gpu);
        }
    }
}

void residence_leave(struct sender sender)
{
    FOR_EACH_USE (use, sender.task) {
        const bool is_spoiled = use->writes && sender.task->failure;
        if (use_writes_last(use))
            residence_bring_home(sender, use->buffer);
        if (is_spoiled)
            await_arrival(sender.tasks, use->buffer);
        if (--use->buffer->namers == 0 || is_spoiled)
            while (use->buffer->copies)
                drop_at(&use->buffer->copies);
    }
}
