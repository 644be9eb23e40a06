/* Runs your kernels on an engine's CPU threads and GPUs. docs/tasks.md is the guide.
 * Any thread may call any of these, except that nothing may run beside weir_tasks_close. */
#ifndef WEIR_TASKS_H
#define WEIR_TASKS_H

#include <weir/engine.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct weir_tasks weir_tasks;
typedef struct weir_task weir_task;

enum { WEIR_MAX_ARGUMENTS = 32 };

typedef enum weir_access {
    WEIR_SCALAR,  /* copied as the task is submitted */
    WEIR_IN,      /* a buffer that the kernel reads */
    WEIR_OUT,     /* one that it writes whole */
    WEIR_IN_OUT,  /* one that it reads and writes */
    WEIR_SCRATCH, /* `size` bytes for this task alone; `memory` is ignored */
} weir_access;

/* A buffer is any host memory. It is the library's until every task that names it has ended. One
 * task's buffers may overlap in part only if it writes neither. An empty one is passed as NULL. */
typedef struct weir_argument {
    weir_access access;
    const void *memory;
    size_t size;
} weir_argument;

/* 0 stands for 1. */
typedef struct weir_dimensions {
    uint32_t x, y, z;
} weir_dimensions;

typedef struct weir_launch {
    weir_dimensions grid, block;
    size_t shared_memory;
} weir_launch;

typedef struct weir_call {
    const void *context; /* the kernel's */
    weir_launch launch;
    /* As for cudaLaunchKernel: each points to a scalar, or to a pointer to a buffer. */
    void **arguments;
    const size_t *sizes;
    size_t argument_count;
    struct CUstream_st *stream; /* in `cuda`, a cudaStream_t of the thread's current GPU */
    const weir_access *accesses;
} weir_call;

/* Needs one function or both. weir/cuda.h makes one from a __global__ function. The name and the
 * context must last until the task has ended. */
typedef struct weir_kernel {
    const char *name;
    weir_status (*cpu)(const weir_call *call, weir_error *error);
    /* Queues work on the call's stream, and need not wait for it. If that work fails, or this gives
     * WEIR_ERROR_DEVICE, the task is redone elsewhere. Any other failure is the task's. */
    weir_status (*cuda)(const weir_call *call, weir_error *error);
    const void *context;
} weir_kernel;

typedef struct weir_task_options {
    weir_kernel kernel;
    weir_launch launch;
    const weir_argument *arguments;
    size_t argument_count;
    int32_t priority; /* of tasks that are ready, higher ones start first */
    /* Optional, on one of the engine's threads, as the task ends. `failure` is NULL if it worked.
     * It comes before any dependent starts. It may submit tasks, but not wait for them.
     */
    void (*on_end)(void *context, const weir_error *failure);
    void *context;
} weir_task_options;

typedef enum weir_task_state {
    WEIR_TASK_WAITING,
    WEIR_TASK_RUNNING,
    WEIR_TASK_DONE,
    WEIR_TASK_FAILED, /* itself, or through a task that it depends on */
} weir_task_state;

/* Activates the engine, which is in use until the tasks are closed. */
weir_status weir_tasks_open(weir_tasks **tasks, weir_engine *engine, weir_error *error);

/* Submits all or none. Results are those of running the tasks in order of submission. `handles` is
 * NULL, or gets one for each task, to be released. */
weir_status weir_tasks_submit(weir_tasks *tasks, const weir_task_options *options, size_t count,
                              weir_task **handles, weir_error *error);

/* Waits for every task. It gives the first failure that no earlier such wait gave. */
weir_status weir_tasks_wait(weir_tasks *tasks, weir_error *error);

/* Waits likewise, and frees the tasks even if one has failed. Accepts NULL. From a kernel or a
 * callback it is refused, as waits are, and frees nothing. */
weir_status weir_tasks_close(weir_tasks *tasks, weir_error *error);

weir_task_state weir_task_get_state(const weir_task *task);

/* Waits for one task, and gives its status. */
weir_status weir_task_wait(weir_task *task, weir_error *error);

/* The task goes on. Accepts NULL. */
void weir_task_release(weir_task *task);

#ifdef __cplusplus
}
#endif
#endif
