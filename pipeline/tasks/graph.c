#include "pipeline/tasks/graph.h"

#include <stdlib.h>

struct epoch {
    struct node node; /* among the readers or the writers, if its buffer is entangled */
    LIST_ENTRY(epoch) link;
    bool writes, is_entangled, is_open;
    size_t members; /* that have not ended */
    struct use *waiting;
    struct epoch *followers, *next_follower;
};

static struct buffer *find_buffer(const struct graph *graph, struct key range)
{
    for (size_t is_entangled = 0; is_entangled < 2; is_entangled++) {
        struct node *node = tree_from(&graph->buffers[is_entangled], range);
        if (node && keys_are_equal(node->key, range))
            return (struct buffer *)node;
    }
    return NULL;
}

static void entangle_epoch(struct graph *graph, struct epoch *epoch)
{
    epoch->is_entangled = true;
    tree_insert_range(&graph->epochs[epoch->writes], &epoch->node);
}

static void entangle(struct graph *graph, struct buffer *buffer)
{
    tree_remove(&graph->buffers[false], &buffer->node);
    tree_insert_range(&graph->buffers[true], &buffer->node);
    buffer->is_entangled = true;
    struct epoch *epoch;
    LIST_FOREACH(epoch, &buffer->epochs, link)
    entangle_epoch(graph, epoch);
}

static struct buffer *create_buffer(struct graph *graph, const struct use *use)
{
    struct buffer *buffer = malloc(sizeof *buffer);
    if (!buffer)
        return NULL;
    const struct key range = use_range(use);
    for (struct node *other; (other = tree_first_overlap(&graph->buffers[false], range));)
        entangle(graph, (struct buffer *)other);
    *buffer = (struct buffer){.node.key = range,
                              .host = use->host,
                              .size = use->size,
                              .is_entangled = tree_first_overlap(&graph->buffers[true], range)};
    tree_insert_range(&graph->buffers[buffer->is_entangled], &buffer->node);
    return buffer;
}

static struct epoch *find_blocker(const struct graph *graph, const struct epoch *epoch)
{
    if (!epoch->is_entangled)
        return NULL;
    struct node *blocker = tree_pick_older(&graph->epochs[true], &epoch->node);
    if (!blocker && epoch->writes)
        blocker = tree_pick_older(&graph->epochs[false], &epoch->node);
    return (struct epoch *)blocker;
}

/* With no blocker it is open. */
static void follow(struct epoch *epoch, struct epoch *blocker)
{
    epoch->is_open = !blocker;
    if (blocker) {
        epoch->next_follower = blocker->followers;
        blocker->followers = epoch;
    }
}

/* `buffer` is NULL if it is new. Gives it, or NULL and no change if there is no memory. */
static struct buffer *begin_epoch(struct graph *graph, struct buffer *buffer, const struct use *use)
{
    struct epoch *epoch = malloc(sizeof *epoch);
    if (epoch && !buffer)
        buffer = create_buffer(graph, use);
    if (!epoch || !buffer) {
        free(epoch);
        return NULL;
    }
    *epoch = (struct epoch){.node = {.key = buffer->node.key, .birth = use->task->number},
                            .writes = use->writes};
    if (buffer->is_entangled)
        entangle_epoch(graph, epoch);
    struct epoch *before = use->writes ? LIST_FIRST(&buffer->epochs) : buffer->latest_write;
    follow(epoch, before ? before : find_blocker(graph, epoch));
    LIST_INSERT_HEAD(&buffer->epochs, epoch, link);
    if (use->writes)
        buffer->latest_write = epoch;
    return buffer;
}

/* In an entangled buffer, another's writer may have come between two readers. */
static bool can_join_latest(const struct buffer *buffer, const struct use *use)
{
    return buffer && !buffer->is_entangled && !use->writes && !LIST_FIRST(&buffer->epochs)->writes;
}

static bool add_use(struct graph *graph, struct use *use)
{
    struct buffer *buffer = find_buffer(graph, use_range(use));
    if (!can_join_latest(buffer, use))
        buffer = begin_epoch(graph, buffer, use);
    if (!buffer)
        return false;
    if (buffer->namers++ == 0)
        buffer->since = use->task->number;
    use->since = buffer->since;
    use->buffer = buffer;
    use->epoch = LIST_FIRST(&buffer->epochs);
    use->epoch->members++;
    if (!use->epoch->is_open) {
        use->next_waiting = use->epoch->waiting;
        use->epoch->waiting = use;
        use->task->blockers++;
    }
    return true;
}

bool graph_add(struct graph *graph, weir_task *task)
{
    FOR_EACH_USE (use, task) {
        if (!add_use(graph, use)) {
            task->use_count = (uint32_t)(use - task->uses);
            return false;
        }
    }
    return true;
}

static void release_members(const struct epoch *epoch, weir_task **ready)
{
    for (const struct use *use = epoch->waiting; use; use = use->next_waiting) {
        if (--use->task->blockers == 0) {
            use->task->next = *ready;
            *ready = use->task;
        }
    }
}

static void end_epoch(struct graph *graph, struct buffer *buffer, struct epoch *epoch,
                      weir_task **ready)
{
    if (epoch->is_entangled)
        tree_remove(&graph->epochs[epoch->writes], &epoch->node);
    for (struct epoch *follower = epoch->followers, *next; follower; follower = next) {
        next = follower->next_follower;
        follow(follower, find_blocker(graph, follower));
        if (follower->is_open)
            release_members(follower, ready);
    }
    LIST_REMOVE(epoch, link);
    if (buffer->latest_write == epoch)
        buffer->latest_write = NULL;
    if (LIST_EMPTY(&buffer->epochs)) {
        tree_remove(&graph->buffers[buffer->is_entangled], &buffer->node);
        free(buffer);
    }
    free(epoch);
}

weir_task *graph_remove(struct graph *graph, weir_task *task)
{
    weir_task *ready = NULL;
    FOR_EACH_USE (use, task)
        if (--use->epoch->members == 0)
            end_epoch(graph, use->buffer, use->epoch, &ready);
    return ready;
}
