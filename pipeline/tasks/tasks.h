/* A set of tasks, which is an agenda for the scheduler. The scheduler's lock guards all of it.
 * Each function in this folder that takes the set needs that lock, unless it says otherwise. */
#ifndef PIPELINE_TASKS_TASKS_H
#define PIPELINE_TASKS_TASKS_H

#include <sys/queue.h>

#include "io/clock.h"
#include "pipeline/scheduler.h"
#include "pipeline/tasks/arena.h"
#include "pipeline/tasks/graph.h"
#include "pipeline/tasks/ready.h"

enum { RECENT_ENDS = 8 };

struct gpu {
    struct team *team;
    struct tree *copies; /* the set's */
    struct runner *runner;
    uint32_t index;
    weir_error fault; /* once it is lost */
    bool is_roused;   /* one of its workers has been woken, and has yet to look */

    TAILQ_HEAD(, visit) visits; /* oldest first */
    uint32_t visit_count;
    LIST_HEAD(, haul) hauls; /* that have pieces left for idle workers */
    int copiers[2];          /* errands under way that load the link, by way */
    uint64_t latest_ends[GPU_UNITS];
    uint64_t recent_ends[GPU_UNITS][RECENT_ENDS]; /* of steps that were timed */
    pthread_mutex_t guest_stream;

    struct arena arena;
    size_t capacity;         /* the runner's, or less once it has refused a slab */
    TAILQ_HEAD(, copy) idle; /* the copies that nothing holds, least recently used first */
    size_t holds;            /* on copies and scratch */
    uint64_t tickets, turn;  /* one task at a time makes room, so that a large one gets it too */
};

struct hosts {
    uint32_t busy;
    double load; /* expected of the tasks that they run */
    bool is_roused;

    /* For tasks that take less time than waking a thread does. See hosts.c. */
    const struct worker *sprinter;
    uint64_t sprints, sprints_seen;
    bool has_lookout;
    pthread_cond_t lookout_call;
};

/* Under `auto`, of the tasks that could run on either side. */
struct prospects {
    struct average done; /* on the host */
    double size, bytes;  /* of those that have not ended */
    size_t count;
};

/* The gaps keep what submitters write apart from what workers do. */
struct inbox {
    char gap_before[128];
    _Atomic(weir_task *) newest; /* which needs no lock */
    char gap_after[128];
    bool is_open;
    weir_task *oldest; /* a list of those taken from it, and not yet admitted */
};

struct weir_tasks {
    weir_engine *engine;
    weir_backend backend;
    struct stock stock;
    struct inbox inbox;
    struct scheduler scheduler;

    uint64_t submitted, ended;
    size_t waiters; /* for them all */
    weir_error first_failure;
    pthread_cond_t has_ended;
    pthread_cond_t has_moved; /* data has arrived, or a GPU's memory may have come free */

    uint64_t now; /* as last read, so that all devices judge a task by the same time */
    struct hosts hosts;
    struct gpu *gpus[WEIR_MAX_GPUS];
    uint32_t joined_gpus, live_gpus; /* a bit for each */
    struct prospects prospects;

    struct graph graph;
    struct tree copies;
    struct damage damage;
    struct ready ready;
    struct costs costs;
};

/* As weir_tasks_open, on any fleet that has a CPU. Without the lock. With 0 `streams`, each GPU has
 * its own number. */
weir_status tasks_open(weir_tasks **tasks, struct fleet *fleet, weir_backend backend,
                       uint32_t threads, uint32_t streams, weir_error *error);

/* Without the lock. Submits one task, and frees `owned`, which may be one of its inputs, once the
 * task has ended or been refused. */
weir_status tasks_submit_owning(weir_tasks *tasks, const weir_task_options *options, void *owned,
                                weir_task **handle, weir_error *error);

/* Without the lock. */
static inline weir_engine *tasks_engine(const weir_tasks *tasks)
{
    return tasks->engine;
}

static inline void tasks_lock(weir_tasks *tasks)
{
    pthread_mutex_lock(&tasks->scheduler.lock);
}

static inline void tasks_unlock(weir_tasks *tasks)
{
    pthread_mutex_unlock(&tasks->scheduler.lock);
}

static inline void tasks_await_move(weir_tasks *tasks)
{
    pthread_cond_wait(&tasks->has_moved, &tasks->scheduler.lock);
}

static inline uint64_t tasks_read_clock(weir_tasks *tasks)
{
    return tasks->now = nanoseconds_now();
}

static inline bool gpu_is_lost(const struct gpu *gpu)
{
    return gpu->team->is_lost;
}

/* Takes the lowest member out of a set of bits. */
static inline uint32_t take_lowest(uint32_t *bits)
{
    const uint32_t lowest = (uint32_t)__builtin_ctz(*bits);
    *bits &= *bits - 1;
    return lowest;
}

#endif
