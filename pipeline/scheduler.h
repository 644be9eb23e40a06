/* The one scheduler. It has a worker for each host thread and for each stream of each GPU, and a
 * worker that is free pulls work from an agenda: the flow of a run's batches, or a set of tasks.
 * GPUs may join it, and be lost, while it runs. */
#ifndef PIPELINE_SCHEDULER_H
#define PIPELINE_SCHEDULER_H

#include <pthread.h>

#include "pipeline/fleet.h"

struct worker {
    struct scheduler *scheduler;
    struct team *team;     /* NULL on the host, where the workers of a lost GPU move */
    struct device *device; /* the team's, or the CPU */
    uint32_t stream;       /* its number in the team or on the host that it began in */
    struct track *track;
    void *own; /* the agenda's; NULL at first */

    pthread_t thread;
    pthread_cond_t has_work;
    bool has_thread, is_idle;
    bool is_reserved; /* by the agenda, so that scheduler_wake_stream passes over it */
};

/* A GPU's workers. */
struct team {
    struct device *gpu;
    struct worker *workers; /* one for each stream */
    uint32_t size;
    void *own; /* the agenda's; NULL at first */
    bool is_lost;
};

struct agenda {
    /* With the lock, which it releases while it works. It gives false, without having released the
     * lock, if it has nothing for this worker, which then sleeps until it is woken. */
    bool (*work)(void *context, struct worker *worker);
    /* Without the lock, before a GPU's workers start. After a failure they do not. */
    weir_status (*prepare)(void *context, struct team *team, weir_error *error);
    /* With the lock: GPUs have joined, failed to, or been lost. */
    void (*regroup)(void *context);
};

/* `lock` guards all that changes here, in the workers and teams, and in the agenda. */
struct scheduler {
    pthread_mutex_t lock;
    const struct agenda *agenda;
    void *context;
    struct fleet *fleet;

    struct worker *hosts;
    uint32_t host_count;
    struct team teams[WEIR_MAX_GPUS];
    uint32_t team_count;
    uint32_t team_size;    /* for an agenda with streams of its own to set; 0 for each GPU's */
    uint32_t stream_count; /* of the teams that are not lost */
    weir_error fault;      /* why a GPU was last lost, or could not be had */

    pthread_t recruiter;
    bool has_recruiter;
    bool is_recruiting, has_recruited; /* by either of the two calls below */
    bool is_over;
};

/* Starts nothing. Close it even if this fails. */
weir_status scheduler_open(struct scheduler *scheduler, struct fleet *fleet, uint32_t threads,
                           const struct agenda *agenda, void *context, weir_error *error);

/* Without the lock, once. Opens the fleet's GPUs, and sets at most that many to work. */
void scheduler_enlist_gpus(struct scheduler *scheduler, uint32_t most);

/* With the lock. The same for them all, on a thread of its own. Later calls do nothing. */
void scheduler_recruit_gpus(struct scheduler *scheduler);

/* Without the lock. Gives a thread to each host worker from `first` on. */
weir_status scheduler_start_hosts(struct scheduler *scheduler, uint32_t first, weir_error *error);

/* Without the lock. The caller is that worker until the end. */
void scheduler_work(struct worker *worker);

/* Without the lock. Ends it, waits for its threads and frees it. */
void scheduler_close(struct scheduler *scheduler);

/* The rest need the lock. */

/* Each worker stops after the work that it has in hand. */
void scheduler_end(struct scheduler *scheduler);

/* Its workers move to the host after the work that they have in hand. */
void scheduler_lose_team(struct scheduler *scheduler, struct team *team, const weir_error *fault);

/* These give whether a worker was asleep. */
bool worker_wake(struct worker *worker);
bool team_wake_one(struct team *team);
bool scheduler_wake_host(struct scheduler *scheduler);
/* Of the GPU that has most streams idle. */
bool scheduler_wake_stream(struct scheduler *scheduler);

void scheduler_wake_all(struct scheduler *scheduler);

#endif
