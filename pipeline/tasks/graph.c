#include "pipeline/tasks/graph.h"

#include <stdlib.h>

struct edge {
    struct epoch *follower;
    struct edge *next;
};

struct epoch {
    uint64_t number; /* of its first task */
    size_t members;  /* that have not ended */
    size_t blockers;
    struct use *waiting;
    struct edge *followers; /* once it has any, no reader can join it */
    struct edge edges[];    /* its places in its blockers' lists */
};

static struct buffer *find_buffer(const struct graph *graph, struct key range)
{
    for (size_t is_written = 0; is_written < 2; is_written++) {
        struct node *node = tree_from(&graph->buffers[is_written], range);
        if (node && keys_are_equal(node->key, range))
            return (struct buffer *)node;
    }
    return NULL;
}

static size_t follow(struct epoch *epoch, struct epoch *blocker)
{
    if (epoch) {
        struct edge *edge = &epoch->edges[epoch->blockers++];
        *edge = (struct edge){epoch, blocker->followers};
        blocker->followers = edge;
    }
    return 1;
}

/* Makes `epoch` follow all that the use conflicts with. With NULL it only counts them. */
static size_t follow_conflicts(const struct graph *graph, const struct buffer *own,
                               const struct use *use, struct epoch *epoch)
{
    size_t count = own && own->latest ? follow(epoch, own->latest) : 0;
    /* The buffer's latest writer already follows all that came before it. */
    const uint64_t covered = own && own->latest_write ? own->latest_write->number : 0;
    for (size_t is_written = !use->writes; is_written < 2; is_written++) {
        for (struct node *node = tree_first_overlap(&graph->buffers[is_written], use_range(use));
             node; node = tree_next_overlap(node, use_range(use))) {
            const struct buffer *other = (struct buffer *)node;
            struct epoch *blocker = use->writes ? other->latest : other->latest_write;
            if (other != own && blocker && blocker->number >= covered)
                count += follow(epoch, blocker);
        }
    }
    return count;
}

static struct buffer *create_buffer(struct graph *graph, const struct use *use)
{
    struct buffer *buffer = malloc(sizeof *buffer);
    if (!buffer)
        return NULL;
    *buffer = (struct buffer){.node.key = use_range(use),
                              .host = use->host,
                              .size = use->size,
                              .is_written = use->writes};
    tree_insert_range(&graph->buffers[use->writes], &buffer->node);
    return buffer;
}

/* `buffer` is NULL if it is new. Gives it, or NULL and no change if there is no memory. */
static struct buffer *begin_epoch(struct graph *graph, struct buffer *buffer, const struct use *use)
{
    const size_t edges = follow_conflicts(graph, buffer, use, NULL);
    struct epoch *epoch = malloc(sizeof *epoch + edges * sizeof *epoch->edges);
    if (epoch && !buffer)
        buffer = create_buffer(graph, use);
    if (!epoch || !buffer) {
        free(epoch);
        return NULL;
    }
    *epoch = (struct epoch){.number = use->task->number};
    if (edges > 0)
        follow_conflicts(graph, buffer, use, epoch);
    buffer->latest = epoch;
    if (use->writes)
        buffer->latest_write = epoch;
    if (use->writes && !buffer->is_written) {
        tree_remove(&graph->buffers[false], &buffer->node);
        tree_insert_range(&graph->buffers[true], &buffer->node);
        buffer->is_written = true;
    }
    return buffer;
}

static bool add_use(struct graph *graph, struct use *use)
{
    struct buffer *buffer = find_buffer(graph, use_range(use));
    if (!buffer || use->writes || buffer->latest == buffer->latest_write ||
        buffer->latest->followers)
        buffer = begin_epoch(graph, buffer, use);
    if (!buffer)
        return false;
    buffer->namers++;
    use->buffer = buffer;
    use->epoch = buffer->latest;
    use->epoch->members++;
    if (use->epoch->blockers > 0) {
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

static void open_epoch(const struct epoch *epoch, weir_task **ready)
{
    for (const struct use *use = epoch->waiting; use; use = use->next_waiting) {
        if (--use->task->blockers == 0) {
            use->task->next = *ready;
            *ready = use->task;
        }
    }
}

/* A buffer's epochs follow each other, so it ends with its latest. */
static void end_epoch(struct graph *graph, struct buffer *buffer, struct epoch *epoch,
                      weir_task **ready)
{
    for (const struct edge *edge = epoch->followers; edge; edge = edge->next)
        if (--edge->follower->blockers == 0)
            open_epoch(edge->follower, ready);
    if (buffer->latest_write == epoch)
        buffer->latest_write = NULL;
    if (buffer->latest == epoch) {
        tree_remove(&graph->buffers[buffer->is_written], &buffer->node);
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
