/* Tasks on a real GPU. */
#include <stdlib.h>
#include <string.h>

#include "io/memory.h"
#include "pipeline/tasks/tasks.h"
#include "tests/support/judge.h"
#include "tests/tasks/kernels.h"
#include "tests/tasks/support.h"

#ifndef WEIR_WITH_CUDA /* Every test skips before it would call these. */
#define stir_on_gpu NULL
#define increment_kernel() ((weir_kernel){0})
#define trap_kernel() ((weir_kernel){0})
#define pin_range(memory, size) ((void)(size), false)
#define unpin_range(memory) (void)(memory)
#endif

struct rig {
    weir_engine *engine;
    weir_tasks *tasks;
};

/* The first GPU is opened that many times. */
static struct rig open_rig(weir_backend backend, size_t gpus)
{
    way_of(&(void *){&(struct way){.backend = WEIR_BACKEND_CUDA}});
    struct rig rig;
    weir_error error;
    assert_ok(weir_engine_create(&rig.engine, &error), &error);
    assert_ok(weir_engine_set(rig.engine, WEIR_BACKEND, backend, &error), &error);
    assert_ok(weir_engine_set_gpus(rig.engine, (uint32_t[]){0, 0}, gpus, &error), &error);
    assert_ok(weir_tasks_open(&rig.tasks, rig.engine, &error), &error);
    return rig;
}

static weir_device_use use_of(struct rig rig, size_t device)
{
    weir_device_use use;
    assert_true(weir_engine_device_use(rig.engine, device, &use));
    return use;
}

static void close_rig(struct rig rig)
{
    weir_error error;
    assert_ok(weir_tasks_close(rig.tasks, &error), &error);
    assert_no_fault(rig.engine);
    assert_true(use_of(rig, 1).taken > 0);
    assert_int_equal(use_of(rig, 1).redone, 0);
    weir_engine_destroy(rig.engine);
}

static void check_graphs_on(weir_backend backend, size_t gpus)
{
    const struct rig rig = open_rig(backend, gpus);
    for (uint64_t seed = 0; seed < 2; seed++)
        check_graphs(rig.tasks,
                     (struct graph_plan){seed, 250, stir_on_gpu, ON_EITHER, .has_failures = seed},
                     3);
    assert_true(use_of(rig, gpus).taken > 0);
    close_rig(rig);
}

static void cuda_runs_random_graphs(void **state)
{
    (void)state;
    check_graphs_on(WEIR_BACKEND_CUDA, 1);
    check_graphs_on(WEIR_BACKEND_AUTO, 1);
}

static void cuda_runs_them_on_one_gpu_opened_twice(void **state)
{
    (void)state;
    check_graphs_on(WEIR_BACKEND_CUDA, 2);
    check_graphs_on(WEIR_BACKEND_HYBRID, 2);
}

/* The least size also asks for more shared memory than a kernel gets unasked. */
static weir_task *increment_on_gpu(struct rig rig, const void *from, void *to, uint64_t size,
                                   uint32_t block)
{
    const weir_argument arguments[] = {
        {WEIR_IN, from, size}, {WEIR_OUT, to, size}, {WEIR_SCALAR, &size, sizeof size}};
    return submit(rig.tasks,
                  (weir_task_options){increment_kernel(),
                                      {{.x = 256}, {.x = block}, size == 1 ? 60 << 10 : 0},
                                      .arguments = arguments,
                                      .argument_count = 3});
}

static void check_round_trip(struct rig rig, uint8_t *from, uint8_t *to, size_t size)
{
    memset(to, 0, size + 1);
    weir_task_release(increment_on_gpu(rig, from, to, size, 256));
    assert_done(increment_on_gpu(rig, to, to, size, 256));
    for (size_t i = 0; i < size; i++)
        if (to[i] != (uint8_t)(from[i] + 2))
            fail_msg("byte %zu of %zu is wrong", i, size);
    assert_int_equal(to[size], 0);
}

/* In turn: none is pinned; the ends are, by different calls; all is. */
static void cuda_copies_any_memory(void **state)
{
    (void)state;
    enum { HALF = 24 << 20, END = 2 << 20 };
    static const size_t sizes[] = {1, (1 << 20) + 1, (4 << 20) - 1, (9 << 20) + 5, HALF - 8};
    const struct rig rig = open_rig(WEIR_BACKEND_CUDA, 1);
    uint8_t *memory = memory_map(2 * HALF);
    random_fill(&(uint64_t){1}, memory, HALF);
    for (int pinning = 0; pinning < 3; pinning++) {
        const size_t starts[] = {0, HALF - END, 2 * HALF - END};
        const size_t lengths[] = {pinning == 2 ? 2 * HALF : END, 2 * END, END};
        const size_t ranges = pinning == 1 ? 3 : pinning == 2;
        for (size_t i = 0; i < ranges; i++)
            assert_true(pin_range(memory + starts[i], lengths[i]));
        for (size_t i = 0; i < COUNT_OF(sizes); i++)
            check_round_trip(rig, memory + 1, memory + HALF + 3, sizes[i]);
        for (size_t i = 0; i < ranges; i++)
            unpin_range(memory + starts[i]);
    }
    memory_unmap(memory, 2 * HALF);
    close_rig(rig);
}

/* Pinned copies share a stream each way. The second pass repeats calls whose times are known. */
static void cuda_overlaps_pinned_tasks(void **state)
{
    (void)state;
    enum { BUFFERS = 48, SIZE = 1 << 20, HALF = BUFFERS * SIZE };
    const struct rig rig = open_rig(WEIR_BACKEND_CUDA, 1);
    uint8_t *memory = memory_map(2 * HALF);
    weir_error error;
    assert_true(pin_range(memory, 2 * HALF));
    for (uint64_t pass = 0; pass < 2; pass++) {
        random_fill(&(uint64_t){pass}, memory, HALF);
        for (size_t at = 0; at < HALF; at += SIZE)
            weir_task_release(increment_on_gpu(rig, memory + at, memory + HALF + at, SIZE, 256));
        assert_ok(weir_tasks_wait(rig.tasks, &error), &error);
        for (size_t i = 0; i < HALF; i++)
            if (memory[HALF + i] != (uint8_t)(memory[i] + 1))
                fail_msg("byte %zu is wrong", i);
    }
    unpin_range(memory);
    memory_unmap(memory, 2 * HALF);
    close_rig(rig);
}

static void cuda_spills_from_a_small_pool(void **state)
{
    (void)state;
    enum { BUFFERS = 12, SIZE = 5 << 20, PASSES = 3 };
    const struct rig rig = open_rig(WEIR_BACKEND_CUDA, 1);
    struct gpu *gpu = rig.tasks->gpus[0];
    tasks_lock(rig.tasks);
    gpu->capacity = gpu->runner->capacity = 3 * SIZE;
    tasks_unlock(rig.tasks);
    uint8_t *memory = calloc(BUFFERS, SIZE);
    for (size_t i = 0; i < PASSES * BUFFERS; i++) {
        uint8_t *buffer = memory + i % BUFFERS * SIZE;
        weir_task_release(increment_on_gpu(rig, buffer, buffer, SIZE, 256));
    }
    weir_error error;
    assert_ok(weir_tasks_wait(rig.tasks, &error), &error);
    assert_true(gpu->arena.size <= 3 * SIZE);
    close_rig(rig);
    assert_int_equal(memory[0], PASSES);
    assert_int_equal(memcmp(memory, memory + 1, (size_t)BUFFERS * SIZE - 1), 0);
    free(memory);
}

static void cuda_survives_bad_launches(void **state)
{
    (void)state;
    const struct rig rig = open_rig(WEIR_BACKEND_CUDA, 1);
    uint8_t bytes[4] = {0};
    weir_error error;
    assert_failed(increment_on_gpu(rig, bytes, bytes + 1, 1, 4096), WEIR_ERROR_ARGUMENT,
                  "CUDA refused the launch");
    weir_argument arguments[] = {{WEIR_IN, bytes, 4}, {WEIR_IN, bytes, 4}, {WEIR_SCALAR, bytes, 4}};
    weir_task_options options = {increment_kernel(), .arguments = arguments, .argument_count = 2};
    assert_failed(submit(rig.tasks, options), WEIR_ERROR_ARGUMENT, "takes 3 arguments, not 2");
    options.argument_count = 3;
    assert_failed(submit(rig.tasks, options), WEIR_ERROR_ARGUMENT,
                  "has 4 bytes, and the kernel takes 8");
    arguments[2] = (weir_argument){WEIR_SCRATCH, NULL, 8};
    assert_failed(submit(rig.tasks, options), WEIR_ERROR_ARGUMENT, "takes no pointer there");
    arguments[2].size = UINT64_C(1) << 44;
    assert_failed(submit(rig.tasks, options), WEIR_ERROR_DEVICE, "is out of memory");
    assert_int_equal(weir_tasks_wait(rig.tasks, &error), WEIR_ERROR_ARGUMENT);
    assert_done(increment_on_gpu(rig, bytes, bytes, 4, 32));
    assert_int_equal(bytes[3], 1);
    close_rig(rig);
}

/* This one comes last, since CUDA cannot be used after it. */
static void cuda_leaves_its_tasks_to_the_cpu_when_it_fails(void **state)
{
    (void)state;
    const struct rig rig = open_rig(WEIR_BACKEND_CUDA, 1);
    weir_task *trap = submit(rig.tasks, (weir_task_options){.kernel = trap_kernel()});
    assert_failed(trap, WEIR_ERROR_DEVICE, "the GPU failed");
    weir_error error;
    assert_int_equal(weir_tasks_wait(rig.tasks, &error), WEIR_ERROR_DEVICE);
    check_graphs(rig.tasks, (struct graph_plan){1, 100, stir_on_gpu, .only = ON_CPU}, 1);
    assert_ok(weir_tasks_close(rig.tasks, &error), &error);
    assert_non_null(use_of(rig, 1).fault);
    assert_int_equal(use_of(rig, 0).taken, 100);
    weir_engine_destroy(rig.engine);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cuda_runs_random_graphs),
        cmocka_unit_test(cuda_runs_them_on_one_gpu_opened_twice),
        cmocka_unit_test(cuda_copies_any_memory),
        cmocka_unit_test(cuda_overlaps_pinned_tasks),
        cmocka_unit_test(cuda_spills_from_a_small_pool),
        cmocka_unit_test(cuda_survives_bad_launches),
        cmocka_unit_test(cuda_leaves_its_tasks_to_the_cpu_when_it_fails),
    };
    return run_chosen_tests(tests, argc, argv);
}
