/* The order that tasks owe to the bytes that they share. Each buffer passes through epochs: one
 * writer, or any number of readers. An epoch opens when those that it conflicts with have ended.
 *
 * It waits for one of those at a time, so memory does not grow with the conflicts. That is the one
 * before it in its buffer, which is all that a buffer needs if it overlaps no other. One that does
 * is entangled: its epochs then look for another blocker, picked at random, until none is left. In
 * whatever order n blockers end, that takes about ln n looks. */
#ifndef PIPELINE_TASKS_GRAPH_H
#define PIPELINE_TASKS_GRAPH_H

#include "pipeline/tasks/task.h"

/* A range that some task names. Ranges that overlap in part are different buffers. */
struct buffer {
    struct node node;
    uint8_t *host;
    size_t size;
    bool is_entangled;
    LIST_HEAD(, epoch) epochs; /* latest first */
    struct epoch *latest_write;
    uint64_t since; /* as in struct use */

    /* For residence.c. */
    size_t namers;
    struct copy *copies;
    bool is_away; /* the host's bytes are stale, and its one copy has them */
    bool is_coming_home;
};

/* Start from {0}. */
struct graph {
    struct tree buffers[2]; /* by whether they are entangled */
    struct tree epochs[2];  /* of entangled buffers, by whether they write */
};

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
