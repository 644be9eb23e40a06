/* What the tests of tasks share. */
#ifndef TESTS_TASKS_SUPPORT_H
#define TESTS_TASKS_SUPPORT_H

#include <semaphore.h>

#include "tests/support/check.h"
#include "tests/tasks/support_fake.h"

weir_tasks *open_on(struct fake_fleet *fake, weir_backend backend, uint32_t threads);
/* Fails if a task has failed since the last wait, or if a fake was misused. */
void close_on(struct fake_fleet *fake, weir_tasks *tasks);

/* Gives its handle. */
weir_task *submit(weir_tasks *tasks, weir_task_options options);
/* Waits, and leaves the library unaware that the program knows. */
void await_end(const weir_task *task);
/* These wait for a task, check how it ended, and release it. */
void assert_done(weir_task *task);
void assert_failed(weir_task *task, weir_status status, const char *part_of_message);

static inline void *buffer_of(const weir_call *call, size_t argument)
{
    return *(void **)call->arguments[argument];
}

enum sides { ON_CPU = 1, ON_GPU, ON_EITHER };

weir_kernel kernel_on(enum sides sides, const char *name,
                      weir_status (*function)(const weir_call *call, weir_error *error));

/* Each byte of `to` becomes that of `from`, plus 1. They may be the same buffer. */
weir_task *submit_increment(weir_tasks *tasks, enum sides sides, const void *from, void *to,
                            size_t size);

/* A task that holds its worker, and a buffer if one is given, until the gate is opened. */
struct gate {
    sem_t entered, opened;
};
/* Returns once it has started. */
void gate_close(struct gate *gate, weir_tasks *tasks, enum sides sides, void *buffer, size_t size);
void gate_open(struct gate *gate);

struct graph_plan {
    uint64_t seed;
    uint32_t task_count;
    weir_status (*cuda)(const weir_call *call, weir_error *error); /* NULL for the fakes' */
    enum sides only; /* the side that some kernels are confined to, or both, or 0 */
    bool has_no_cuda;
    bool has_failures;    /* some kernels fail */
    bool may_lose_inputs; /* tasks may fail because a GPU did */
};

/* The `cpu` function of a graph's tasks. */
weir_status stir_on_cpu(const weir_call *call, weir_error *error);

/* Runs a random graph from each of that many threads, and checks every task and every byte against
 * running them in order. Gives the number that failed because a GPU did. */
size_t check_graphs(weir_tasks *tasks, struct graph_plan plan, uint32_t threads);

#endif
