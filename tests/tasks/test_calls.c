/* The public calls: what they accept, the order of tasks, callbacks, and the choice of back end. */
#include <string.h>
#include <unistd.h>

#include "tests/tasks/support.h"

static weir_status do_nothing(const weir_call *call, weir_error *error)
{
    (void)call, (void)error;
    return WEIR_OK;
}

static void bad_options_submit_nothing(void **state)
{
    (void)state;
    static uint8_t bytes[64];
    static const struct {
        weir_argument arguments[2];
        const char *message;
    } cases[] = {
        {{{WEIR_IN, bytes, 1}, {(weir_access)9, bytes, 1}}, "argument 1 has an unknown access"},
        {{{WEIR_OUT, NULL, 1}}, "argument 0 has a size but no memory"},
        {{{WEIR_SCALAR, bytes, 0}}, "argument 0 is a scalar of no size"},
        {{{WEIR_SCRATCH, NULL, SIZE_MAX}}, "argument 0 cannot have"},
        {{{WEIR_IN, bytes, 32}, {WEIR_OUT, bytes + 31, 32}}, "arguments 0 and 1 overlap in part"},
    };
    struct fake_fleet fake;
    fake_fleet_init(&fake, 0, 0);
    weir_tasks *tasks = open_on(&fake, WEIR_BACKEND_CPU, 1);
    const weir_kernel kernel = kernel_on(ON_CPU, "idle", do_nothing);
    weir_error error;
    weir_task *handles[2];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const weir_task_options options[] = {
            {.kernel = kernel}, {kernel, .arguments = cases[i].arguments, .argument_count = 2}};
        assert_int_equal(weir_tasks_submit(tasks, options, 2, handles, &error),
                         WEIR_ERROR_ARGUMENT);
        assert_contains(error.message, "task 2 of 2 (idle)");
        assert_contains(error.message, cases[i].message);
        assert_null(handles[0]);
    }
    const weir_task_options others[] = {
        {.kernel.name = "hollow"},
        {kernel, .argument_count = 1},
        {kernel, .arguments = cases[0].arguments, .argument_count = WEIR_MAX_ARGUMENTS + 1},
    };
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_int_equal(weir_tasks_submit(tasks, &others[i], 1, NULL, &error),
                         WEIR_ERROR_ARGUMENT);
    assert_ok(weir_tasks_submit(tasks, NULL, 0, NULL, &error), &error);
    close_on(&fake, tasks);
    assert_int_equal(fake.cpu.taken, 0);
}

struct log {
    int entries[8];
    size_t count;
};

static weir_status write_to_log(const weir_call *call, weir_error *error)
{
    (void)error;
    struct log *log = (struct log *)call->context;
    log->entries[log->count++] = *(int *)call->arguments[0];
    return WEIR_OK;
}

/* The scalar changes as soon as each is submitted. */
static void higher_priorities_start_first(void **state)
{
    (void)state;
    static const int32_t priorities[] = {0, INT32_MIN, 5, 0, INT32_MAX, -1, 5};
    static const int expected[] = {4, 2, 6, 0, 3, 5, 1};
    for (enum sides side = ON_CPU; side <= ON_GPU; side++) {
        struct fake_fleet fake;
        struct gate gate;
        struct log log = {0};
        fake_fleet_init(&fake, 1, 1);
        weir_tasks *tasks = open_on(&fake, WEIR_BACKEND_CUDA, 1);
        gate_close(&gate, tasks, side, NULL, 0);
        for (int i = 0; i < (int)COUNT_OF(priorities); i++) {
            weir_task_options options = {kernel_on(side, "log", write_to_log),
                                         .arguments = &(weir_argument){WEIR_SCALAR, &i, sizeof i},
                                         .argument_count = 1, .priority = priorities[i]};
            options.kernel.context = &log;
            weir_task *task = submit(tasks, options);
            assert_int_equal(weir_task_get_state(task), WEIR_TASK_WAITING);
            weir_task_release(task);
        }
        gate_open(&gate);
        close_on(&fake, tasks);
        assert_int_equal(log.count, COUNT_OF(expected));
        for (size_t i = 0; i < log.count; i++)
            assert_int_equal(priorities[log.entries[i]], priorities[expected[i]]);
    }
}

/* Long tasks that submit their own successors, until a short one has had its turn. */
struct flood {
    weir_tasks *tasks;
    weir_task *small;
    uint32_t count;
};

enum { MAX_FLOOD = 20000 };

static weir_status be_long(const weir_call *call, weir_error *error)
{
    (void)error;
    fake_spend(call, 100e3);
    return WEIR_OK;
}

static void keep_flooding(void *context, const weir_error *failure)
{
    struct flood *flood = context;
    weir_error error;
    const weir_task_options options = {kernel_on(ON_GPU, "long", be_long), .launch.grid.x = 1 << 30,
                                       .on_end = keep_flooding, .context = flood};
    if (!failure && weir_task_get_state(flood->small) == WEIR_TASK_WAITING &&
        ++flood->count < MAX_FLOOD)
        weir_tasks_submit(flood->tasks, &options, 1, NULL, &error);
}

static void a_short_task_does_not_starve(void **state)
{
    (void)state;
    struct fake_fleet fake;
    struct gate gate;
    fake_fleet_init(&fake, 1, 1);
    struct flood flood = {.tasks = open_on(&fake, WEIR_BACKEND_CUDA, 1)};
    const weir_task_options small = {.kernel = kernel_on(ON_GPU, "idle", do_nothing)};
    for (int i = 0; i < 3; i++) /* so that it is known to be short */
        assert_done(submit(flood.tasks, small));
    gate_close(&gate, flood.tasks, ON_GPU, NULL, 0);
    flood.small = submit(flood.tasks, small);
    keep_flooding(&flood, NULL);
    gate_open(&gate);
    close_on(&fake, flood.tasks);
    assert_in_range(flood.count, 2, 2048);
    assert_done(flood.small); /* a handle outlives its set */
}

static weir_status meet(const weir_call *call, weir_error *error)
{
    (void)error;
    if (*(bool *)call->arguments[1])
        pthread_barrier_wait((pthread_barrier_t *)call->context);
    return WEIR_OK;
}

/* The kernel has been brief so far, so it is left to one thread until that is seen to be stuck. */
static void readers_run_together(void **state)
{
    (void)state;
    enum { THREADS = 4, BRIEF_TASKS = 2000 };
    struct fake_fleet fake;
    pthread_barrier_t barrier;
    fake_fleet_init(&fake, 0, 0);
    pthread_barrier_init(&barrier, NULL, THREADS);
    weir_tasks *tasks = open_on(&fake, WEIR_BACKEND_CPU, THREADS);
    for (int i = 0; i < BRIEF_TASKS + THREADS; i++) {
        const bool waits = i >= BRIEF_TASKS;
        const weir_argument arguments[] = {{WEIR_IN, "shared", 6}, {WEIR_SCALAR, &waits, 1}};
        weir_task_release(submit(tasks, (weir_task_options){{"meet", meet, .context = &barrier},
                                                            .arguments = arguments,
                                                            .argument_count = 2}));
    }
    close_on(&fake, tasks);
    assert_int_equal(fake.cpu.taken, BRIEF_TASKS + THREADS);
}

struct counter {
    weir_tasks *tasks;
    uint64_t value;
    weir_error error;
};

enum { COUNTS = 20000 };

static weir_status count_from(const weir_call *call, weir_error *error)
{
    uint64_t *value = buffer_of(call, 0);
    const bool is_in_turn = (*value)++ == *(uint64_t *)call->arguments[1];
    return is_in_turn ? WEIR_OK : weir_fail(error, WEIR_ERROR_FORMAT, "out of turn");
}

/* Only some may use the inbox, and the pauses let it close. */
static void *submit_counts(void *context)
{
    struct counter *counter = context;
    for (uint64_t i = 0; i < COUNTS; i++) {
        const weir_argument arguments[] = {{WEIR_IN_OUT, &counter->value, sizeof counter->value},
                                           {WEIR_SCALAR, &i, sizeof i}};
        const weir_task_options options = {kernel_on(ON_CPU, "count", count_from),
                                           .arguments = arguments, .argument_count = 2,
                                           .priority = i % 97 == 0};
        weir_task *task;
        if (weir_tasks_submit(counter->tasks, &options, 1, &task, &counter->error))
            break;
        while (i % 1000 == 999 && weir_task_get_state(task) < WEIR_TASK_DONE)
            usleep(300);
        weir_task_release(task);
    }
    return NULL;
}

static void brief_tasks_from_many_threads_keep_their_order(void **state)
{
    (void)state;
    for (uint32_t workers = 1; workers <= 3; workers += 2) {
        struct fake_fleet fake;
        struct counter counters[3];
        pthread_t threads[COUNT_OF(counters)];
        fake_fleet_init(&fake, 0, 0);
        weir_tasks *tasks = open_on(&fake, WEIR_BACKEND_CPU, workers);
        for (size_t i = 0; i < COUNT_OF(counters); i++) {
            counters[i] = (struct counter){.tasks = tasks};
            assert_int_equal(pthread_create(&threads[i], NULL, submit_counts, &counters[i]), 0);
        }
        for (size_t i = 0; i < COUNT_OF(counters); i++)
            pthread_join(threads[i], NULL);
        close_on(&fake, tasks);
        for (size_t i = 0; i < COUNT_OF(counters); i++)
            assert_int_equal(counters[i].value, COUNTS);
    }
}

/* A search through all the buffers for each task would take minutes. */
static void very_many_buffers_can_wait(void **state)
{
    (void)state;
    static uint8_t bytes[100000];
    struct fake_fleet fake;
    struct gate gate;
    fake_fleet_init(&fake, 0, 0);
    weir_tasks *tasks = open_on(&fake, WEIR_BACKEND_CPU, 2);
    gate_close(&gate, tasks, ON_CPU, bytes, sizeof bytes);
    for (size_t i = 0; i < sizeof bytes; i++)
        weir_task_release(submit_increment(tasks, ON_CPU, &bytes[i], &bytes[i], 1));
    weir_task_release(submit_increment(tasks, ON_CPU, bytes, bytes, sizeof bytes));
    gate_open(&gate);
    close_on(&fake, tasks);
    assert_int_equal(bytes[0], 2);
    assert_memory_equal(bytes, bytes + 1, sizeof bytes - 1);
}

/* Each use of the whole meets all the slices so far, but only one of them is new to it. */
static void slices_and_the_whole_can_alternate(void **state)
{
    (void)state;
    static uint8_t bytes[40000];
    for (int writes_whole = 0; writes_whole < 2; writes_whole++) {
        struct fake_fleet fake;
        struct gate gate;
        fake_fleet_init(&fake, 1, 1);
        weir_tasks *tasks = open_on(&fake, WEIR_BACKEND_HYBRID, 1);
        gate_close(&gate, tasks, ON_CPU, bytes, sizeof bytes);
        for (size_t i = 0; i < 2 * sizeof bytes; i++) {
            const bool is_whole = i % 2;
            const weir_argument argument = {is_whole == writes_whole ? WEIR_OUT : WEIR_IN,
                                            is_whole ? bytes : bytes + i / 2,
                                            is_whole ? sizeof bytes : 1};
            weir_task_release(
                submit(tasks, (weir_task_options){kernel_on(ON_CPU, "idle", do_nothing),
                                                  .arguments = &argument, .argument_count = 1}));
        }
        gate_open(&gate);
        close_on(&fake, tasks);
        assert_int_equal(fake.cpu.taken, 1 + 2 * sizeof bytes);
    }
}

static weir_status count_up(const weir_call *call, weir_error *error)
{
    const uint32_t *prefix = buffer_of(call, 0);
    const size_t count = call->sizes[0] / sizeof *prefix;
    *(uint32_t *)buffer_of(call, 1) = prefix[count - 1] + 1;
    return prefix[count / 2] == count / 2 ? WEIR_OK : weir_fail(error, WEIR_ERROR_DAMAGED, "early");
}

/* There are three billion conflicts among these. */
static void growing_prefixes_can_wait(void **state)
{
    (void)state;
    static uint32_t numbers[80000];
    struct fake_fleet fake;
    struct gate gate;
    fake_fleet_init(&fake, 1, 1);
    weir_tasks *tasks = open_on(&fake, WEIR_BACKEND_CPU, 2);
    gate_close(&gate, tasks, ON_CPU, numbers, sizeof numbers);
    for (size_t i = 1; i < COUNT_OF(numbers); i++) {
        const weir_argument arguments[] = {{WEIR_IN, numbers, i * sizeof *numbers},
                                           {WEIR_OUT, &numbers[i], sizeof *numbers}};
        weir_task_release(
            submit(tasks, (weir_task_options){kernel_on(ON_CPU, "count", count_up),
                                              .arguments = arguments, .argument_count = 2}));
    }
    gate_open(&gate);
    close_on(&fake, tasks);
    assert_int_equal(numbers[COUNT_OF(numbers) - 1], COUNT_OF(numbers) - 1);
}

struct waiter {
    weir_tasks *tasks;
    weir_status of_wait, of_close;
};

static void try_to_wait(void *context, const weir_error *failure)
{
    (void)failure;
    struct waiter *waiter = context;
    weir_error error;
    waiter->of_wait = weir_tasks_wait(waiter->tasks, &error);
    waiter->of_close = weir_tasks_close(waiter->tasks, &error);
}

static void a_callback_cannot_wait(void **state)
{
    (void)state;
    struct fake_fleet fake;
    fake_fleet_init(&fake, 0, 0);
    struct waiter waiter = {.tasks = open_on(&fake, WEIR_BACKEND_CPU, 1)};
    assert_done(
        submit(waiter.tasks, (weir_task_options){kernel_on(ON_CPU, NULL, do_nothing),
                                                 .on_end = try_to_wait, .context = &waiter}));
    assert_int_equal(waiter.of_wait, WEIR_ERROR_ARGUMENT);
    assert_int_equal(waiter.of_close, WEIR_ERROR_ARGUMENT);
    close_on(&fake, waiter.tasks);
}

static void a_kernel_runs_where_it_can(void **state)
{
    (void)state;
    struct fake_fleet fake;
    uint8_t byte = 0;
    fake_fleet_init(&fake, 1, 2);
    weir_tasks *tasks = open_on(&fake, WEIR_BACKEND_CUDA, 1);
    for (enum sides sides = ON_CPU; sides <= ON_EITHER; sides++)
        assert_done(submit_increment(tasks, sides, &byte, &byte, 1));
    close_on(&fake, tasks);
    assert_int_equal(byte, 3);
    assert_int_equal(fake.cpu.taken, 1);
    assert_int_equal(fake.gpus[0].device.taken, 2);
}

static void a_gpu_kernel_says_why_it_cannot_run(void **state)
{
    (void)state;
    struct fake_fleet fake;
    weir_error error;
    const weir_task_options options = {.kernel = kernel_on(ON_GPU, "idle", do_nothing)};
    fake_fleet_init(&fake, 0, 0);
    weir_tasks *tasks = open_on(&fake, WEIR_BACKEND_CPU, 1);
    assert_int_equal(weir_tasks_submit(tasks, &options, 1, NULL, &error), WEIR_ERROR_DEVICE);
    assert_contains(error.message, "no cpu function, and the back end is cpu");
    close_on(&fake, tasks);

    tasks = open_on(&fake, WEIR_BACKEND_AUTO, 1);
    for (int i = 0; i < 2; i++)
        assert_failed(submit(tasks, options), WEIR_ERROR_DEVICE, "no fake was found");
    assert_int_equal(weir_tasks_close(tasks, &error), WEIR_ERROR_DEVICE);
    assert_contains(error.message, "task 1 (idle) failed: it has no cpu function");
}

static weir_status be_slow_on_cpu(const weir_call *call, weir_error *error)
{
    (void)error;
    if (!call->stream)
        usleep(20000);
    return WEIR_OK;
}

static void auto_starts_a_gpu_only_for_a_backlog(void **state)
{
    (void)state;
    struct fake_fleet fake;
    fake_fleet_init(&fake, 1, 2);
    weir_tasks *tasks = open_on(&fake, WEIR_BACKEND_AUTO, 1);
    assert_done(
        submit(tasks, (weir_task_options){.kernel = kernel_on(ON_EITHER, "idle", do_nothing)}));
    assert_int_equal(fake.fleet.gpu_count, 0);
    for (int i = 0; i < 500; i++)
        weir_task_release(submit(
            tasks, (weir_task_options){.kernel = kernel_on(ON_EITHER, "slow", be_slow_on_cpu)}));
    close_on(&fake, tasks);
    assert_true(fake.gpus[0].device.taken > fake.cpu.taken);
}

static void an_engine_counts_its_tasks(void **state)
{
    (void)state;
    weir_engine *engine;
    weir_error error;
    assert_ok(weir_engine_create(&engine, &error), &error);
    for (uint32_t count = 50; count <= 100; count += 50) {
        weir_tasks *tasks;
        weir_device_use use;
        assert_ok(weir_tasks_open(&tasks, engine, &error), &error);
        weir_tasks *second;
        assert_int_equal(weir_tasks_open(&second, engine, &error), WEIR_ERROR_ARGUMENT);
        assert_contains(error.message, "until its tasks are closed");
        check_graphs(tasks, (struct graph_plan){count, count, .has_no_cuda = true}, 1);
        assert_ok(weir_tasks_close(tasks, &error), &error);
        assert_true(weir_engine_device_use(engine, 0, &use));
        assert_int_equal(use.taken, count);
    }
    weir_engine_destroy(engine);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_options_submit_nothing),
        cmocka_unit_test(higher_priorities_start_first),
        cmocka_unit_test(a_short_task_does_not_starve),
        cmocka_unit_test(readers_run_together),
        cmocka_unit_test(brief_tasks_from_many_threads_keep_their_order),
        cmocka_unit_test(very_many_buffers_can_wait),
        cmocka_unit_test(slices_and_the_whole_can_alternate),
        cmocka_unit_test(growing_prefixes_can_wait),
        cmocka_unit_test(a_callback_cannot_wait),
        cmocka_unit_test(a_kernel_runs_where_it_can),
        cmocka_unit_test(a_gpu_kernel_says_why_it_cannot_run),
        cmocka_unit_test(auto_starts_a_gpu_only_for_a_backlog),
        cmocka_unit_test(an_engine_counts_its_tasks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
