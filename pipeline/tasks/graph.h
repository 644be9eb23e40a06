/* The order that tasks owe to the bytes that they share. Each buffer passes through epochs: one
 * writer, or any number of readers. An epoch opens when those that it conflicts with have ended. */
#ifndef PIPELINE_TASKS_GRAPH_H
#define PIPELINE_TASKS_GRAPH_H

#include "pipeline/tasks/task.h"

/* A range that some task names. Ranges that overlap in part are different buffers. */
struct buffer {
    struct node node;
    uint8_t *host;
    size_t size;
    bool is_written; /* which tree it is in */
    struct epoch *latest, *latest_write;
    TAILQ_ENTRY(buffer) recent_link;
    size_t overlaps; /* that were last found */
    uint64_t since;  /* as in struct use */

    /* For residence.c. */
    size_t namers;
    struct copy *copies;
    bool is_away; /* the host's bytes are stale, and its one copy has them */
    bool is_coming_home;
};

struct graph {
    /* By whether they are written, so that a reader need not look at other readers' buffers. */
    struct tree buffers[2];
    TAILQ_HEAD(, buffer) recent; /* newest epoch first */
};

void graph_init(struct graph *graph);

/* Leaves `blockers` at 0 if the task is ready. Without memory it gives false, and the task keeps
 * only the uses that were added. */
bool graph_add(struct graph *graph, weir_task *task);

/* For a task that has ended. Gives a list of those that become ready. */
weir_task *graph_remove(struct graph *graph, weir_task *task);

/* Whether it writes, and no task has been submitted that writes the same buffer after it. */
static inline bool use_writes_last(const struct use *use)
{
    return use->buffer->latest_write == use->epoch;
}

#endif
