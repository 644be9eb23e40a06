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

/* A search for what a use conflicts with. With no epoch it only counts them. */
struct search {
    const struct use *use;
    const struct buffer *own; /* or NULL if it is new */
    uint64_t covered;         /* its own epochs already follow all before this number */
    struct epoch *epoch;
    size_t blockers, overlaps;
};

static void consider(struct search *search, const struct buffer *other)
{
    struct epoch *blocker = search->use->writes ? other->latest : other->latest_write;
    if (blocker && other != search->own && blocker->number >= search->covered)
        search->blockers += follow(search->epoch, blocker);
}

static void search_by_range(const struct graph *graph, struct search *search)
{
    const struct key range = use_range(search->use);
    search->overlaps = 0;
    for (size_t is_written = !search->use->writes; is_written < 2; is_written++) {
        for (struct node *node = tree_first_overlap(&graph->buffers[is_written], range); node;
             node = tree_next_overlap(node, range)) {
            consider(search, (struct buffer *)node);
            search->overlaps++;
        }
    }
}

static void search_by_age(const struct graph *graph, struct search *search)
{
    const struct key range = use_range(search->use);
    for (const struct buffer *other = TAILQ_FIRST(&graph->recent);
         other && other->latest->number >= search->covered; other = TAILQ_NEXT(other, recent_link))
        if (other->node.key.major < range.minor && range.major < other->node.key.minor)
            consider(search, other);
}

/* A buffer that is used often, and meets many others, has fewer new ones to look at. */
static struct search follow_conflicts(const struct graph *graph, const struct buffer *own,
                                      const struct use *use, struct epoch *epoch)
{
    struct search search = {use, own, .epoch = epoch};
    if (own) {
        const struct epoch *cover = use->writes ? own->latest_write : own->latest;
        search.blockers = follow(epoch, own->latest);
        search.covered = cover ? cover->number : 0;
        search.overlaps = own->overlaps;
    }
    if (search.covered > 0 && use->task->number - search.covered < search.overlaps)
        search_by_age(graph, &search);
    else
        search_by_range(graph, &search);
    return search;
}

void graph_init(struct graph *graph)
{
    *graph = (struct graph){.recent = TAILQ_HEAD_INITIALIZER(graph->recent)};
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
    struct buffer *own = buffer;
    const struct search found = follow_conflicts(graph, own, use, NULL);
    const size_t edges = found.blockers;
    struct epoch *epoch = malloc(sizeof *epoch + edges * sizeof *epoch->edges);
    if (epoch && !buffer)
        buffer = create_buffer(graph, use);
    if (!epoch || !buffer) {
        free(epoch);
        return NULL;
    }
    *epoch = (struct epoch){.number = use->task->number};
    if (edges > 0)
        follow_conflicts(graph, own, use, epoch);
    if (own)
        TAILQ_REMOVE(&graph->recent, own, recent_link);
    TAILQ_INSERT_HEAD(&graph->recent, buffer, recent_link);
    buffer->overlaps = found.overlaps;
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
    if (buffer->namers++ == 0)
        buffer->since = use->task->number;
    use->since = buffer->since;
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
        TAILQ_REMOVE(&graph->recent, buffer, recent_link);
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
