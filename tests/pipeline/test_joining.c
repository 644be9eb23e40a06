/* When `auto` brings in a GPU. */
#include <unistd.h>

#include "pipeline/joining.h"
#include "tests/support/check.h"

#define GIB (UINT64_C(1) << 30)

/* The first tenth of a second on 16 threads, at that many GB/s for each, with that share of their
 * time in steps that a GPU can take. */
static struct progress trial(double rate, double movable, uint64_t batch_size, uint64_t size)
{
    enum { THREADS = 16, ELAPSED = 100000000 };
    const uint64_t bytes = (uint64_t)(rate * THREADS * ELAPSED);
    return (struct progress){
        .elapsed = ELAPSED,
        .batches = bytes / batch_size,
        .bytes = bytes,
        .bytes_left = size - bytes,
        .threads = THREADS,
        .movable = (uint64_t)(movable * THREADS * ELAPSED),
        .start_cost = GPU_START_NANOSECONDS,
    };
}

static bool pays(struct progress progress)
{
    return gpu_will_pay(&progress);
}

static void it_pays_for_slow_work_that_outlasts_its_start(void **state)
{
    (void)state;
    assert_true(pays(trial(0.3, 0.9, 4 << 20, 16 * GIB)));
    assert_false(pays(trial(0.3, 0.9, 4 << 20, 2 * GIB)));

    struct progress started = trial(0.3, 0.9, 4 << 20, 2 * GIB);
    started.start_cost = GPU_START_NANOSECONDS / 50;
    assert_true(pays(started));
}

static void it_does_not_pay_where_it_cannot_help(void **state)
{
    (void)state;
    const struct progress good = trial(2.8, 0.4, 4 << 20, 1024 * GIB);
    assert_true(pays(good));
    assert_false(pays(trial(2.8, 0.4, 256 << 10, 1024 * GIB)));
    assert_false(pays(trial(2.8, 0.05, 4 << 20, 1024 * GIB)));

    struct progress slow_sink = good;
    slow_sink.delivering = good.elapsed;
    assert_false(pays(slow_sink));
    struct progress slow_pipe = good;
    slow_pipe.reading = good.elapsed;
    assert_false(pays(slow_pipe));
}

/* Notes batches of a slow stage until the GPU is called, and gives the nanoseconds that took. */
static uint64_t time_until_called(uint64_t size)
{
    enum { BATCH_SIZE = 4 << 20, MICROSECONDS = 10000 };
    struct fleet fleet = {.gpu_count = 1};
    weir_source source = {.size = size, .is_sequential = true};
    const struct job job = {&source, &fleet, .backend = WEIR_BACKEND_AUTO, .threads = 1};
    weir_batch batch = {&job, .block = &(struct block){.input_bytes = BATCH_SIZE}};
    struct joining joining;
    joining_start(&joining, &job, 1, 0);
    joining.progress.start_cost = GPU_START_NANOSECONDS;
    do {
        const uint64_t start = nanoseconds_now();
        usleep(MICROSECONDS);
        batch.effort.movable = nanoseconds_now() - start;
    } while (!joining_note(&joining, &batch));
    assert_false(joining_note(&joining, &batch));
    return nanoseconds_now() - joining.run_start;
}

static void it_is_called_once_and_not_on_first_impressions(void **state)
{
    (void)state;
    alarm(60);
    assert_true(time_until_called(1024 * GIB) > GPU_START_NANOSECONDS / 5);
    assert_true(time_until_called(0) > GPU_START_NANOSECONDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_pays_for_slow_work_that_outlasts_its_start),
        cmocka_unit_test(it_does_not_pay_where_it_cannot_help),
        cmocka_unit_test(it_is_called_once_and_not_on_first_impressions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
