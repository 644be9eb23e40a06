/* Where data and tasks go, as counted by fake GPUs. */
#include <stdlib.h>
#include <string.h>

#include "tests/tasks/support.h"

enum { SIZE = 4096 };

static void assert_all(const uint8_t *bytes, size_t size, uint8_t value)
{
    for (size_t i = 0; i < size; i++)
        if (bytes[i] != value)
            fail_msg("byte %zu is %d, not %d", i, bytes[i], value);
}

static void a_chain_crosses_the_link_once(void **state)
{
    (void)state;
    struct fake_fleet fake;
    struct gate gate;
    uint8_t data[SIZE] = {0};
    fake_fleet_init(&fake, 1, 4);
    weir_tasks *tasks = open_on(&fake, WEIR_BACKEND_CUDA, 1);
    gate_close(&gate, tasks, ON_CPU, data, SIZE);
    for (int i = 0; i < 20; i++)
        weir_task_release(submit_increment(tasks, ON_GPU, data, data, SIZE));
    gate_open(&gate);
    close_on(&fake, tasks);
    assert_all(data, SIZE, 20);
    assert_int_equal(fake.gpus[0].bytes[UNIT_UPLOAD], SIZE);
    assert_int_equal(fake.gpus[0].bytes[UNIT_DOWNLOAD], SIZE);
    assert_int_equal(fake.gpus[0].slabs, 1);
}

static void readers_share_one_upload(void **state)
{
    (void)state;
    enum { READERS = 12 };
    struct fake_fleet fake;
    struct gate gate;
    static uint8_t data[1 + READERS][SIZE];
    fake_fleet_init(&fake, 1, 4);
    fake.gpus[0].jitter = 300;
    weir_tasks *tasks = open_on(&fake, WEIR_BACKEND_CUDA, 1);
    gate_close(&gate, tasks, ON_CPU, data[0], SIZE);
    for (int i = 1; i <= READERS; i++)
        weir_task_release(submit_increment(tasks, ON_GPU, data[0], data[i], SIZE));
    gate_open(&gate);
    close_on(&fake, tasks);
    for (int i = 1; i <= READERS; i++)
        assert_all(data[i], SIZE, 1);
    assert_int_equal(fake.gpus[0].bytes[UNIT_UPLOAD], SIZE);
}

static void the_program_may_change_a_buffer_between_tasks(void **state)
{
    (void)state;
    struct fake_fleet fake;
    uint8_t from[SIZE];
    uint8_t to[SIZE];
    fake_fleet_init(&fake, 1, 2);
    weir_tasks *tasks = open_on(&fake, WEIR_BACKEND_CUDA, 1);
    for (uint8_t value = 0; value < 50; value++) {
        memset(from, value, SIZE);
        assert_done(submit_increment(tasks, ON_GPU, from, to, SIZE));
        assert_all(to, SIZE, value + 1);
    }
    close_on(&fake, tasks);
}

/* Each pass leaves its buffers on the GPU, which holds only three of them. */
static void a_large_working_set_spills(void **state)
{
    (void)state;
    enum { BUFFERS = 16 };
    struct fake_fleet fake;
    struct gate gate;
    static uint8_t data[BUFFERS][SIZE];
    fake_fleet_init(&fake, 1, 4);
    fake.gpus[0].memory = 3 * SIZE;
    weir_tasks *tasks = open_on(&fake, WEIR_BACKEND_CUDA, 1);
    gate_close(&gate, tasks, ON_CPU, data, sizeof data);
    for (int pass = 0; pass < 3; pass++) {
        for (int i = 0; i < BUFFERS; i++) {
            weir_task_release(submit_increment(tasks, ON_GPU, data[i], data[i], SIZE));
            if (i == BUFFERS - 1)
                weir_task_release(submit_increment(tasks, ON_CPU, data, data, sizeof data));
        }
    }
    gate_open(&gate);
    close_on(&fake, tasks);
    assert_all(data[0], sizeof data, 6);
    assert_int_equal(fake.gpus[0].device.taken, 3 * BUFFERS);
}

static void a_task_may_exceed_the_pool_alone(void **state)
{
    (void)state;
    struct fake_fleet fake;
    static uint8_t data[8 * SIZE];
    fake_fleet_init(&fake, 1, 2);
    fake.gpus[0].capacity = 2 * SIZE;
    fake.gpus[0].memory = sizeof data;
    weir_tasks *tasks = open_on(&fake, WEIR_BACKEND_CUDA, 1);
    assert_done(submit_increment(tasks, ON_GPU, data, data, SIZE));
    assert_done(submit_increment(tasks, ON_GPU, data, data, sizeof data));
    close_on(&fake, tasks);
    assert_all(data, SIZE, 2);
    assert_all(data + SIZE, sizeof data - SIZE, 1);
}

static void idle_streams_help_with_unpinned_memory(void **state)
{
    (void)state;
    const size_t size = (9 << 20) + 3;
    for (int is_pinned = 0; is_pinned < 2; is_pinned++) {
        struct fake_fleet fake;
        uint8_t *data = calloc(2, size);
        fake_fleet_init(&fake, 1, 4);
        fake.gpus[0].is_pinned = is_pinned;
        fake.gpus[0].link_rate = 0.05;
        weir_tasks *tasks = open_on(&fake, WEIR_BACKEND_CUDA, 1);
        assert_done(submit_increment(tasks, ON_GPU, data, data + size, size));
        close_on(&fake, tasks);
        assert_all(data + size, size, 1);
        assert_int_equal(fake.gpus[0].bytes[UNIT_UPLOAD], size);
        assert_int_equal(__builtin_popcount(fake.gpus[0].streams_that_copied) > 1, !is_pinned);
        free(data);
    }
}

static weir_status spend_by_grid(const weir_call *call, weir_error *error)
{
    (void)error;
    fake_spend(call, call->launch.grid.x);
    return WEIR_OK;
}

static void a_slow_gpu_takes_less(void **state)
{
    (void)state;
    struct fake_fleet fake;
    fake_fleet_init(&fake, 2, 2);
    fake.gpus[0].speed = 1.0 / 32;
    weir_tasks *tasks = open_on(&fake, WEIR_BACKEND_CUDA, 1);
    for (int i = 0; i < 200; i++)
        weir_task_release(
            submit(tasks, (weir_task_options){kernel_on(ON_GPU, "spend", spend_by_grid),
                                              .launch.grid.x = 2000000}));
    weir_error error;
    assert_ok(weir_tasks_wait(tasks, &error), &error);
    const uint64_t slow_share = fake.gpus[0].device.taken;
    assert_true(fake.gpus[1].device.taken > 2 * slow_share);

    /* Now it is known to be slow, so it stays idle rather than end one of these late. */
    weir_task_options few[4];
    for (size_t i = 0; i < COUNT_OF(few); i++)
        few[i] = (weir_task_options){kernel_on(ON_GPU, "spend", spend_by_grid),
                                     .launch.grid.x = 2000000};
    assert_ok(weir_tasks_submit(tasks, few, COUNT_OF(few), NULL, &error), &error);
    close_on(&fake, tasks);
    assert_int_equal(fake.gpus[0].device.taken, slow_share);
}

static weir_status note_turn(const weir_call *call, weir_error *error)
{
    (void)error;
    **(uint32_t **)call->arguments[1] = (*(atomic_uint *)call->context)++;
    return WEIR_OK;
}

/* Those that upload are all submitted before those that download. */
static void uploads_and_downloads_are_interleaved(void **state)
{
    (void)state;
    enum { EACH = 16, LARGE = 256 << 10 };
    struct fake_fleet fake;
    atomic_uint turns = 0;
    uint8_t *memory = calloc(2 * EACH, LARGE);
    uint32_t turn[2 * EACH];
    weir_argument arguments[2 * EACH][2];
    weir_task_options options[2 * EACH];
    for (size_t i = 0; i < 2 * EACH; i++) {
        arguments[i][0] = (weir_argument){i < EACH ? WEIR_IN : WEIR_OUT, memory + i * LARGE, LARGE};
        arguments[i][1] = (weir_argument){WEIR_OUT, &turn[i], sizeof *turn};
        options[i] = (weir_task_options){
            {"turn", NULL, note_turn, &turns}, .arguments = arguments[i], .argument_count = 2};
    }
    fake_fleet_init(&fake, 1, 4);
    fake.gpus[0].link_rate = 0.05;
    fake.gpus[0].capacity = 8 * LARGE;
    weir_tasks *tasks = open_on(&fake, WEIR_BACKEND_CUDA, 1);
    weir_error error;
    assert_ok(weir_tasks_submit(tasks, options, 2 * EACH, NULL, &error), &error);
    close_on(&fake, tasks);
    size_t early_downloads = 0;
    for (size_t i = EACH; i < 2 * EACH; i++)
        early_downloads += turn[i] < EACH;
    assert_in_range(early_downloads, 3, EACH - 3);
    free(memory);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_chain_crosses_the_link_once),
        cmocka_unit_test(readers_share_one_upload),
        cmocka_unit_test(the_program_may_change_a_buffer_between_tasks),
        cmocka_unit_test(a_large_working_set_spills),
        cmocka_unit_test(a_task_may_exceed_the_pool_alone),
        cmocka_unit_test(idle_streams_help_with_unpinned_memory),
        cmocka_unit_test(a_slow_gpu_takes_less),
        cmocka_unit_test(uploads_and_downloads_are_interleaved),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
