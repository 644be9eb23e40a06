/* One task: a checked copy of what was submitted, and its progress. */
#ifndef PIPELINE_TASKS_TASK_H
#define PIPELINE_TASKS_TASK_H

#include "io/silent_failure.h"
#include "pipeline/tasks/costs.h"
#include "pipeline/tasks/damage.h"
#include "pipeline/tasks/stock.h"

/* A task's claim on one buffer, however many of its arguments name it. None is empty. */
struct use {
    uint8_t *host;
    size_t size;
    bool reads, writes;
    uint64_t since; /* the task from which the buffer has been the library's without a break */

    weir_task *task;
    struct buffer *buffer;
    struct epoch *epoch;
    struct use *next_waiting; /* for that epoch */
    struct copy *copy;        /* which it holds while it is on a GPU */
};

struct weir_task {
    struct node node; /* in a lane, while it is ready */
    weir_task *next;  /* in whichever short list has it */
    weir_tasks *tasks;
    uint64_t number; /* from 1 */

    weir_kernel kernel;
    weir_call call;
    void (*on_end)(void *context, const weir_error *failure);
    void *context;
    void *owned; /* a buffer of the library's own, which is freed as the task ends */
    int32_t priority;
    struct signature signature;

    struct use *uses;
    struct binding *bindings; /* one for each argument */
    size_t scratch_size;
    uint32_t use_count;
    uint32_t blockers; /* its uses that wait */

    /* As it was last rated. */
    uint32_t lane;
    float load[GPU_UNITS], weight;
    bool is_scout; /* it goes early, to show how long others of its size will take */

    uint32_t barred_gpus; /* a bit for each that could not run it */
    char *setback;        /* why the last of them could not, or NULL */
    struct failure *failure;
    bool is_awaited;
    _Atomic weir_task_state state;
    atomic_uint references;
    uint32_t stock_size; /* or 0 if it is from malloc */
};

/* Gives NULL on failure. It has one reference, and may have no more unless `stock` is NULL. */
weir_task *task_create(const weir_task_options *options, struct stock *stock, weir_error *error);

/* Releases the set's own reference, with its lock. */
void task_discard(weir_task *task, struct stock *stock);

/* Points the arguments at the host's buffers, or at a GPU's, which are in the order of the uses. */
void task_bind(weir_task *task, uint8_t *const *remote, uint8_t *scratch);

/* Takes what a kernel's function gave, after silence_error, and gives it back. */
weir_status kernel_outcome(weir_status status, weir_error *error);

/* Makes the task fail, through a fault of its own. */
void task_fail(weir_task *task, struct damage *damage, const weir_error *fault);

/* Whether it has failed, or now does since one of its inputs is spoiled. */
bool task_is_doomed(weir_task *task, struct damage *damage);

/* For a task that has failed. */
weir_status task_explain(const weir_task *task, weir_error *error);

const char *kernel_name(const weir_kernel *kernel);

static inline struct key use_range(const struct use *use)
{
    return (struct key){(uintptr_t)use->host, (uintptr_t)use->host + use->size};
}

#define FOR_EACH_USE(use, task)                                                                    \
    for (struct use * (use) = (task)->uses; (use) < (task)->uses + (task)->use_count; (use)++)

#endif
