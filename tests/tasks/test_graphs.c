/* Random graphs on every mix of devices give the results of running their tasks in order. */
#include "tests/tasks/support.h"

enum { TASKS = 300, SEEDS = 4 };

static void init_jittery(struct fake_fleet *fake, uint32_t gpus, uint32_t streams)
{
    fake_fleet_init(fake, gpus, streams);
    for (uint32_t i = 0; i < gpus; i++)
        fake->gpus[i].jitter = 100;
}

static void check_on(struct fake_fleet *fake, weir_backend backend, enum sides only, uint64_t seed)
{
    weir_tasks *tasks = open_on(fake, backend, 3);
    const struct graph_plan plan = {seed, TASKS, .only = only, .has_failures = seed % 2};
    assert_int_equal(check_graphs(tasks, plan, (uint32_t)(1 + seed % 3)), 0);
    close_on(fake, tasks);
}

static void on_the_cpu(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 2 * SEEDS; seed++) {
        struct fake_fleet fake;
        fake_fleet_init(&fake, 1, 1);
        check_on(&fake, WEIR_BACKEND_CPU, ON_CPU, seed);
        assert_int_equal(fake.fleet.gpu_count, 0);
    }
}

static void on_gpus_and_the_cpu(void **state)
{
    (void)state;
    static const weir_backend backends[] = {WEIR_BACKEND_CUDA, WEIR_BACKEND_HYBRID,
                                            WEIR_BACKEND_AUTO};
    for (uint32_t i = 0; i < COUNT_OF(backends) * 3 * SEEDS; i++) {
        struct fake_fleet fake;
        const uint32_t gpus = 1 + i / 3 % 3;
        init_jittery(&fake, gpus, 1 + i % 4);
        check_on(&fake, backends[i % 3], i % 5 ? ON_EITHER : ON_GPU, i);
        uint64_t taken = 0;
        for (uint32_t j = 0; j < gpus; j++)
            taken += fake.gpus[j].device.taken;
        assert_true(taken > 0);
    }
}

/* A task needs at most 2,816 bytes, and each graph has 4,096 in many overlapping buffers. */
static void in_little_memory(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 2 * SEEDS; seed++) {
        struct fake_fleet fake;
        init_jittery(&fake, 2, 3);
        fake.gpus[0].capacity = 3072;
        fake.gpus[1].memory = 3072;
        check_on(&fake, WEIR_BACKEND_CUDA, ON_EITHER, seed);
        for (size_t i = 0; i < 2; i++) {
            assert_true(fake.gpus[i].most_allocated <= 3072);
            assert_int_equal(fake.gpus[i].device.redone, 0);
        }
    }
}

static void when_some_tasks_do_not_fit(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct fake_fleet fake;
        init_jittery(&fake, 1, 3);
        fake.gpus[0].memory = 1280;
        check_on(&fake, WEIR_BACKEND_CUDA, 0, seed);
        assert_true(fake.gpus[0].device.taken > 0 && fake.gpus[0].device.redone > 0);
        assert_false(fake.gpus[0].device.has_fault);
    }
}

static void when_gpus_die(void **state)
{
    (void)state;
    size_t faults = 0;
    uint64_t redone = 0;
    for (uint64_t seed = 0; seed < 12 * SEEDS; seed++) {
        struct fake_fleet fake;
        init_jittery(&fake, 1 + seed % 2, 3);
        for (uint32_t i = 0; i < fake.count; i++) {
            fake.gpus[i].fatal_step[(seed + i) % GPU_UNITS] = 1 + seed + 7 * i;
            fake.gpus[i].capacity = seed % 5 ? 1 << 20 : 3072;
        }
        weir_tasks *tasks = open_on(&fake, WEIR_BACKEND_CUDA, 2);
        const struct graph_plan plan = {seed, 100, .only = ON_CPU, .may_lose_inputs = true};
        faults += check_graphs(tasks, plan, 2);
        close_on(&fake, tasks);
        assert_int_equal(fake.gpus[0].device.has_fault, fake.gpus[0].is_dead);
        redone += fake.gpus[0].device.redone;
    }
    assert_true(faults > 0 && redone > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(on_the_cpu),       cmocka_unit_test(on_gpus_and_the_cpu),
        cmocka_unit_test(in_little_memory), cmocka_unit_test(when_some_tasks_do_not_fit),
        cmocka_unit_test(when_gpus_die),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
