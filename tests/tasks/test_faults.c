/* Tasks that fail, and GPUs that do. */
#include <string.h>

#include "pipeline/tasks/tasks.h"
#include "tests/tasks/support.h"

enum { SIZE = 1024 };

struct scene {
    struct fake_fleet fake;
    weir_tasks *tasks;
    uint8_t a[SIZE], b[SIZE], c[SIZE];
};

static struct fake_gpu *set_scene(struct scene *scene)
{
    memset(scene, 0, sizeof *scene);
    fake_fleet_init(&scene->fake, 1, 2);
    return &scene->fake.gpus[0];
}

static weir_tasks *start(struct scene *scene)
{
    return scene->tasks = open_on(&scene->fake, WEIR_BACKEND_CUDA, 2);
}

static void end_with_failure(struct scene *scene, const char *part_of_message)
{
    weir_error error;
    assert_int_not_equal(weir_tasks_wait(scene->tasks, &error), WEIR_OK);
    assert_contains(error.message, part_of_message);
    close_on(&scene->fake, scene->tasks);
}

static weir_status refuse(const weir_call *call, weir_error *error)
{
    (void)call;
    return weir_fail(error, WEIR_ERROR_ARGUMENT, "a bad grid");
}

static weir_task *submit_refusal(weir_tasks *tasks, void *output, size_t size)
{
    return submit(tasks, (weir_task_options){kernel_on(ON_EITHER, "refuse", refuse),
                                             .arguments = &(weir_argument){WEIR_OUT, output, size},
                                             .argument_count = 1});
}

/* The others are submitted once it has ended, as they may be by chance. */
static void a_failure_spoils_only_its_output(void **state)
{
    (void)state;
    struct scene scene;
    const struct fake_gpu *gpu = set_scene(&scene);
    weir_tasks *tasks = start(&scene);
    weir_task *cause = submit_refusal(tasks, scene.a, 100);
    await_end(cause);
    weir_task *beside = submit_increment(tasks, ON_GPU, scene.a + 100, scene.c, 100);
    weir_task *mender = submit_increment(tasks, ON_GPU, scene.c, scene.a, 99);
    weir_task *of_mended = submit_increment(tasks, ON_CPU, scene.a, scene.c + 200, 99);
    weir_task *dependent = submit_increment(tasks, ON_GPU, scene.a, scene.b, 100);
    weir_task *indirect = submit_increment(tasks, ON_CPU, scene.b, scene.b, SIZE);
    assert_failed(cause, WEIR_ERROR_ARGUMENT, "task 1 (refuse) failed: a bad grid");
    assert_failed(dependent, WEIR_ERROR_ARGUMENT, "task 5 lacks an input, because task 1 (refuse)");
    assert_failed(indirect, WEIR_ERROR_ARGUMENT, "task 6 lacks an input, because task 1 (refuse)");
    assert_done(beside);
    assert_done(mender);
    assert_done(of_mended);
    assert_int_equal(scene.c[200], 3);
    end_with_failure(&scene, "task 1 (refuse) failed");
    assert_false(gpu->device.has_fault);
    assert_int_equal(gpu->device.redone, 0);
}

static void retry(void *context, const weir_error *failure)
{
    struct scene *scene = context;
    scene->a[0] = failure ? 10 : 20;
    weir_task_release(submit_increment(scene->tasks, ON_GPU, scene->a, scene->b, SIZE));
}

static void a_buffer_is_usable_once_its_failure_is_known(void **state)
{
    (void)state;
    struct scene scene;
    weir_error error;
    set_scene(&scene);
    weir_tasks *tasks = start(&scene);
    assert_failed(submit_refusal(tasks, scene.a, SIZE), WEIR_ERROR_ARGUMENT, "a bad grid");
    memset(scene.a, 0, SIZE);
    assert_done(submit_increment(tasks, ON_GPU, scene.a, scene.b, SIZE));

    weir_task_release(submit_refusal(tasks, scene.a, SIZE));
    assert_int_equal(weir_tasks_wait(tasks, &error), WEIR_ERROR_ARGUMENT);
    memset(scene.a, 0, SIZE);
    assert_done(submit_increment(tasks, ON_GPU, scene.a, scene.b, SIZE));

    weir_task_release(submit(
        tasks, (weir_task_options){kernel_on(ON_GPU, "refuse", refuse),
                                   .arguments = &(weir_argument){WEIR_OUT, scene.a, SIZE},
                                   .argument_count = 1, .on_end = retry, .context = &scene}));
    end_with_failure(&scene, "task 5 (refuse) failed");
    assert_int_equal(scene.b[0], 11);
}

static void knowing_of_a_failure_does_not_mend_later_damage(void **state)
{
    (void)state;
    struct scene scene;
    struct gate gate;
    set_scene(&scene);
    gate_close(&gate, start(&scene), ON_CPU, scene.b, SIZE);
    weir_task *cause = submit_refusal(scene.tasks, scene.a, SIZE);
    weir_task_release(submit_increment(scene.tasks, ON_GPU, scene.a, scene.b, SIZE));
    assert_failed(cause, WEIR_ERROR_ARGUMENT, "a bad grid");
    weir_task *late = submit_increment(scene.tasks, ON_CPU, scene.b, scene.c, SIZE);
    gate_open(&gate);
    assert_failed(late, WEIR_ERROR_ARGUMENT, "task 4 lacks an input");
    end_with_failure(&scene, "a bad grid");
}

static void submit_failing_update(struct scene *scene, void (*on_end)(void *, const weir_error *))
{
    weir_task_release(
        submit(scene->tasks,
               (weir_task_options){kernel_on(ON_GPU, "refuse", refuse),
                                   .arguments = &(weir_argument){WEIR_IN_OUT, scene->a, SIZE},
                                   .argument_count = 1, .on_end = on_end, .context = scene}));
}

/* A dependent still names the buffer, so the callback refills it too soon. */
static void an_early_retry_fails_and_keeps_its_refill(void **state)
{
    (void)state;
    for (int writes = 0; writes < 2; writes++) {
        struct scene scene;
        struct gate gate;
        set_scene(&scene);
        gate_close(&gate, start(&scene), ON_CPU, scene.a, SIZE);
        weir_task_release(submit_increment(scene.tasks, ON_GPU, scene.a, scene.a, SIZE));
        submit_failing_update(&scene, retry);
        weir_task_release(
            submit_increment(scene.tasks, ON_GPU, scene.a, writes ? scene.a : scene.c, SIZE));
        gate_open(&gate);
        end_with_failure(&scene, "a bad grid");
        assert_int_equal(scene.a[0], 10);
        assert_int_not_equal(scene.b[0], 11);
    }
}

static void post(void *semaphore, const weir_error *failure)
{
    (void)failure;
    sem_post(semaphore);
}

/* As when malloc gives the same address again. */
static void a_callback_or_a_state_tells_of_a_failure(void **state)
{
    (void)state;
    struct scene scene;
    sem_t ended;
    sem_init(&ended, 0, 0);
    set_scene(&scene);
    weir_task_release(
        submit(start(&scene),
               (weir_task_options){kernel_on(ON_CPU, "refuse", refuse),
                                   .arguments = &(weir_argument){WEIR_OUT, scene.a, SIZE},
                                   .argument_count = 1, .on_end = post, .context = &ended}));
    sem_wait(&ended);
    memset(scene.a, 0, SIZE);
    assert_done(submit_increment(scene.tasks, ON_CPU, scene.a, scene.a, SIZE));

    weir_task *task = submit_refusal(scene.tasks, scene.a, SIZE);
    await_end(task);
    assert_int_equal(weir_task_get_state(task), WEIR_TASK_FAILED);
    weir_task_release(task);
    memset(scene.a, 0, SIZE);
    assert_done(submit_increment(scene.tasks, ON_CPU, scene.a, scene.a, SIZE));
    end_with_failure(&scene, "a bad grid");
}

/* The thread that submits the readers may have heard of neither the callback nor the wait. */
static void an_output_stays_spoiled_until_it_is_refilled(void **state)
{
    (void)state;
    struct scene scene;
    weir_error error;
    sem_t ended;
    sem_init(&ended, 0, 0);
    set_scene(&scene);
    weir_task_release(
        submit(start(&scene),
               (weir_task_options){kernel_on(ON_GPU, "refuse", refuse),
                                   .arguments = &(weir_argument){WEIR_OUT, scene.a + 99, 100},
                                   .argument_count = 1, .on_end = post, .context = &ended}));
    sem_wait(&ended);
    assert_failed(submit_increment(scene.tasks, ON_GPU, scene.a, scene.b, SIZE),
                  WEIR_ERROR_ARGUMENT, "task 2 lacks an input, because task 1");
    assert_int_equal(weir_tasks_wait(scene.tasks, &error), WEIR_ERROR_ARGUMENT);
    assert_failed(submit_increment(scene.tasks, ON_CPU, scene.b + 5, scene.c, 4),
                  WEIR_ERROR_ARGUMENT, "task 3 lacks an input, because task 1");
    memset(scene.a, 0, SIZE);
    assert_done(submit_increment(scene.tasks, ON_GPU, scene.a, scene.b, SIZE));
    end_with_failure(&scene, "task 3 lacks");
}

static void a_dependent_tells_of_its_cause_but_not_of_its_siblings(void **state)
{
    (void)state;
    struct scene scene;
    set_scene(&scene);
    weir_task_release(submit_refusal(start(&scene), scene.a, SIZE));
    weir_task *sibling = submit_increment(scene.tasks, ON_CPU, scene.a, scene.b, SIZE);
    await_end(sibling);
    weir_task_release(sibling);
    assert_failed(submit_increment(scene.tasks, ON_CPU, scene.a, scene.c, SIZE),
                  WEIR_ERROR_ARGUMENT, "task 3 lacks");
    memset(scene.a, 0, SIZE);
    memset(scene.b, 0, SIZE);
    assert_done(submit_increment(scene.tasks, ON_CPU, scene.a, scene.c, SIZE));
    assert_failed(submit_increment(scene.tasks, ON_CPU, scene.b, scene.c, SIZE),
                  WEIR_ERROR_ARGUMENT, "task 5 lacks");
    end_with_failure(&scene, "a bad grid");
}

static void *wait_for_all(void *tasks)
{
    weir_error error;
    return weir_tasks_wait(tasks, &error) == WEIR_ERROR_ARGUMENT ? tasks : NULL;
}

static void every_wait_under_way_gets_the_failure(void **state)
{
    (void)state;
    struct scene scene;
    struct gate gate;
    pthread_t threads[3];
    set_scene(&scene);
    gate_close(&gate, start(&scene), ON_CPU, scene.a, SIZE);
    submit_failing_update(&scene, NULL);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, wait_for_all, scene.tasks), 0);
    for (size_t waiters = 0; waiters < COUNT_OF(threads); sched_yield()) {
        tasks_lock(scene.tasks);
        waiters = scene.tasks->waiters;
        tasks_unlock(scene.tasks);
    }
    gate_open(&gate);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        void *result;
        pthread_join(threads[i], &result);
        assert_non_null(result);
    }
    close_on(&scene.fake, scene.tasks);
}

static void the_task_of_a_lost_gpu_is_redone(void **state)
{
    (void)state;
    for (size_t unit = 0; unit < GPU_UNITS; unit++) {
        struct scene scene;
        struct fake_gpu *gpu = set_scene(&scene);
        gpu->fatal_step[unit] = 1;
        uint8_t *to = unit == UNIT_DOWNLOAD ? scene.b : scene.a;
        assert_done(submit_increment(start(&scene), ON_EITHER, scene.a, to, SIZE));
        assert_true(to[0] == 1 && to[SIZE - 1] == 1);
        assert_failed(submit_increment(scene.tasks, ON_GPU, scene.a, scene.c, SIZE),
                      WEIR_ERROR_DEVICE, "no GPU can run it: the fake died");
        end_with_failure(&scene, "task 2");
        assert_true(gpu->device.has_fault);
        assert_true(gpu->device.taken == 0 && gpu->device.redone == 1 && scene.fake.cpu.taken == 1);
    }
}

static void a_half_overwritten_input_is_not_used(void **state)
{
    (void)state;
    struct scene scene;
    struct fake_gpu *gpu = set_scene(&scene);
    gpu->fatal_step[UNIT_DOWNLOAD] = 1;
    assert_failed(submit_increment(start(&scene), ON_EITHER, scene.a, scene.a, SIZE),
                  WEIR_ERROR_DEVICE, "partly overwritten when fake 0 failed: the fake died");
    end_with_failure(&scene, "task 1 lacks an input");
    assert_int_equal(gpu->device.redone, 0);
}

static void data_that_lived_only_on_a_lost_gpu_is_not_used(void **state)
{
    (void)state;
    for (enum sides next = ON_CPU; next <= ON_EITHER; next += ON_GPU) {
        struct scene scene;
        struct gate gate;
        struct fake_gpu *gpu = set_scene(&scene);
        gpu->fatal_step[UNIT_KERNEL] = 2;
        gpu->fatal_step[UNIT_DOWNLOAD] = 1;
        gate_close(&gate, start(&scene), ON_CPU, scene.a, SIZE);
        weir_task *first = submit_increment(scene.tasks, ON_GPU, scene.a, scene.a, SIZE);
        weir_task *second = submit_increment(scene.tasks, next, scene.a, scene.a, SIZE);
        weir_task *apart = submit_increment(scene.tasks, ON_CPU, scene.b, scene.c, SIZE);
        gate_open(&gate);
        assert_done(first);
        assert_failed(second, WEIR_ERROR_DEVICE, "the only copy of a buffer was");
        assert_done(apart);
        end_with_failure(&scene, "the fake died");
    }
}

static void a_task_that_does_not_fit_goes_elsewhere(void **state)
{
    (void)state;
    struct scene scene;
    struct fake_gpu *gpu = set_scene(&scene);
    gpu->memory = SIZE;
    assert_done(submit_increment(start(&scene), ON_EITHER, scene.a, scene.b, SIZE));
    assert_failed(submit_increment(scene.tasks, ON_GPU, scene.a, scene.c, SIZE), WEIR_ERROR_DEVICE,
                  "fake 0 is out of memory for the task's 2048 bytes");
    assert_done(submit_increment(scene.tasks, ON_GPU, scene.b, scene.b, SIZE));
    assert_int_equal(scene.b[0], 2);
    end_with_failure(&scene, "out of memory");
    assert_true(gpu->device.taken == 1 && gpu->device.redone == 1 && !gpu->device.has_fault);
}

static weir_status need_second_gpu(const weir_call *call, weir_error *error)
{
    return fake_index(call) == 1 ? WEIR_OK : weir_fail(error, WEIR_ERROR_DEVICE, "no code for it");
}

static void a_kernel_may_refuse_one_gpu(void **state)
{
    (void)state;
    struct fake_fleet fake;
    fake_fleet_init(&fake, 3, 2);
    fake.gpus[2].refuses_to_open = true;
    weir_tasks *tasks = open_on(&fake, WEIR_BACKEND_CUDA, 1);
    for (int i = 0; i < 20; i++)
        weir_task_release(submit(
            tasks, (weir_task_options){.kernel = kernel_on(ON_GPU, "picky", need_second_gpu)}));
    close_on(&fake, tasks);
    assert_int_equal(fake.gpus[1].device.taken, 20);
    assert_false(fake.gpus[0].device.has_fault);
    assert_true(fake.gpus[2].device.has_fault);
}

static void a_refusal_may_have_spoiled_the_only_copy(void **state)
{
    (void)state;
    struct scene scene;
    struct gate gate;
    const struct fake_gpu *gpu = set_scene(&scene);
    gate_close(&gate, start(&scene), ON_CPU, scene.a, SIZE);
    weir_task_release(submit_increment(scene.tasks, ON_GPU, scene.a, scene.a, SIZE));
    weir_task *task = submit(
        scene.tasks, (weir_task_options){{"picky", refuse, need_second_gpu, NULL},
                                         .arguments = &(weir_argument){WEIR_IN_OUT, scene.a, SIZE},
                                         .argument_count = 1});
    gate_open(&gate);
    assert_failed(task, WEIR_ERROR_DEVICE, "its kernel on fake 0 failed: no code for it");
    end_with_failure(&scene, "may have changed");
    assert_false(gpu->device.has_fault);
}

static void opening_fails_if_no_gpu_does(void **state)
{
    (void)state;
    struct scene scene;
    weir_error error;
    set_scene(&scene)->refuses_to_open = true;
    assert_int_equal(tasks_open(&scene.tasks, &scene.fake.fleet, WEIR_BACKEND_CUDA, 1, 0, &error),
                     WEIR_ERROR_DEVICE);
    assert_contains(error.message, "will not open");
    assert_null(scene.tasks);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failure_spoils_only_its_output),
        cmocka_unit_test(a_buffer_is_usable_once_its_failure_is_known),
        cmocka_unit_test(knowing_of_a_failure_does_not_mend_later_damage),
        cmocka_unit_test(an_early_retry_fails_and_keeps_its_refill),
        cmocka_unit_test(a_callback_or_a_state_tells_of_a_failure),
        cmocka_unit_test(an_output_stays_spoiled_until_it_is_refilled),
        cmocka_unit_test(a_dependent_tells_of_its_cause_but_not_of_its_siblings),
        cmocka_unit_test(every_wait_under_way_gets_the_failure),
        cmocka_unit_test(the_task_of_a_lost_gpu_is_redone),
        cmocka_unit_test(a_half_overwritten_input_is_not_used),
        cmocka_unit_test(data_that_lived_only_on_a_lost_gpu_is_not_used),
        cmocka_unit_test(a_task_that_does_not_fit_goes_elsewhere),
        cmocka_unit_test(a_kernel_may_refuse_one_gpu),
        cmocka_unit_test(a_refusal_may_have_spoiled_the_only_copy),
        cmocka_unit_test(opening_fails_if_no_gpu_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
