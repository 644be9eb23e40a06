#include "tests/tasks/support.h"

#include "pipeline/tasks/tasks.h"

weir_tasks *open_on(struct fake_fleet *fake, weir_backend backend, uint32_t threads)
{
    weir_tasks *tasks;
    weir_error error;
    assert_ok(tasks_open(&tasks, &fake->fleet, backend, threads, 0, &error), &error);
    return tasks;
}

void close_on(struct fake_fleet *fake, weir_tasks *tasks)
{
    weir_error error;
    assert_ok(weir_tasks_close(tasks, &error), &error);
    for (uint32_t i = 0; i < fake->count; i++)
        assert_false(fake->gpus[i].was_misused);
}

weir_task *submit(weir_tasks *tasks, weir_task_options options)
{
    weir_task *task;
    weir_error error;
    assert_ok(weir_tasks_submit(tasks, &options, 1, &task, &error), &error);
    return task;
}

void await_end(const weir_task *task)
{
    while (task->state < WEIR_TASK_DONE)
        nanosleep(&(struct timespec){0, 20000}, NULL);
}

void assert_done(weir_task *task)
{
    weir_error error;
    assert_ok(weir_task_wait(task, &error), &error);
    assert_int_equal(weir_task_get_state(task), WEIR_TASK_DONE);
    weir_task_release(task);
}

void assert_failed(weir_task *task, weir_status status, const char *part_of_message)
{
    weir_error error;
    assert_int_equal(weir_task_wait(task, &error), status);
    assert_contains(error.message, part_of_message);
    assert_int_equal(weir_task_get_state(task), WEIR_TASK_FAILED);
    weir_task_release(task);
}

weir_kernel kernel_on(enum sides sides, const char *name,
                      weir_status (*function)(const weir_call *call, weir_error *error))
{
    return (weir_kernel){name, sides & ON_CPU ? function : NULL, sides & ON_GPU ? function : NULL,
                         NULL};
}

static weir_status increment(const weir_call *call, weir_error *error)
{
    (void)error;
    const uint8_t *from = buffer_of(call, 0);
    uint8_t *to = buffer_of(call, 1);
    for (size_t i = 0; i < call->sizes[0]; i++)
        to[i] = (uint8_t)(from[i] + 1);
    return WEIR_OK;
}

weir_task *submit_increment(weir_tasks *tasks, enum sides sides, const void *from, void *to,
                            size_t size)
{
    const weir_argument arguments[] = {{WEIR_IN, from, size}, {WEIR_OUT, to, size}};
    return submit(tasks, (weir_task_options){kernel_on(sides, "increment", increment),
                                             .arguments = arguments, .argument_count = 2});
}

static weir_status stand_at_gate(const weir_call *call, weir_error *error)
{
    (void)error;
    struct gate *gate = (struct gate *)call->context;
    sem_post(&gate->entered);
    sem_wait(&gate->opened);
    return WEIR_OK;
}

void gate_close(struct gate *gate, weir_tasks *tasks, enum sides sides, void *buffer, size_t size)
{
    const weir_argument argument = {WEIR_IN_OUT, buffer, size};
    weir_task_options options = {kernel_on(sides, "gate", stand_at_gate), .arguments = &argument,
                                 .argument_count = 1};
    options.kernel.context = gate;
    sem_init(&gate->entered, 0, 0);
    sem_init(&gate->opened, 0, 0);
    weir_task *task = submit(tasks, options);
    sem_wait(&gate->entered);
    assert_int_equal(weir_task_get_state(task), WEIR_TASK_RUNNING);
    weir_task_release(task);
}

void gate_open(struct gate *gate)
{
    sem_post(&gate->opened);
}
