/* --backend and --devices. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/background.h"
#include "tests/support/judge.h"

#define ON_SAMPLE(...)                                                                             \
    ARGS("run", "--stages=dedup,fingerprint", "-r", SAMPLE_TRACE, "--stats-json=-", __VA_ARGS__)

static char *visible_gpus;

static int hide_gpus(void **state)
{
    (void)state;
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    visible_gpus = visible ? strdup(visible) : NULL;
    return setenv("CUDA_VISIBLE_DEVICES", "", 1);
}

static int show_gpus(void **state)
{
    (void)state;
    const int failure = visible_gpus ? setenv("CUDA_VISIBLE_DEVICES", visible_gpus, 1)
                                     : unsetenv("CUDA_VISIBLE_DEVICES");
    free(visible_gpus);
    return failure;
}

#define WITHOUT_GPUS(test) cmocka_unit_test_setup_teardown(test, hide_gpus, show_gpus)

static const json_t *device_of(const json_t *stats, size_t at)
{
    return json_array_get(json_object_get(stats, "devices"), at);
}

static void lists_are_checked_and_the_cpu_ignores_them(void **state)
{
    (void)state;
    static const char *const good[] = {"all", "ALL", "0", "0,2", "3, 1", "9 9"};
    for (size_t at = 0; at < COUNT_OF(good); at++) {
        const struct outcome outcome = run_ok(ON_SAMPLE("--backend=cpu", "--devices", good[at]));
        const json_t *stats = stats_of(outcome);
        assert_string_equal(stats_text(device_of(stats, 0), "name"), "cpu");
        assert_true(stats_number(device_of(stats, 0), "batches") > 0);
        assert_null(device_of(stats, 1));
        assert_null(strstr(outcome.err, "batches:"));
    }
    static const char *const bad[] = {"",    ",",   "0,",    "0,,1",      "-1",
                                      "0-2", "1.5", "all,0", "4294967296"};
    for (size_t at = 0; at < COUNT_OF(bad); at++)
        expect_failure(run_command(ON_SAMPLE("--devices", bad[at])), 2, "numbers such as 0,2");
    expect_failure(run_command(ON_SAMPLE("--devices=0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0")), 2,
                   "at most 16");
    expect_failure(run_command(ON_SAMPLE("--devices=0", "--devices=1")), 2, "only once");
}

/* This one needs no GPU, but means most where there is one to hide. */
static void cuda_hidden_is_refused_by_name_and_passed_over_by_auto(void **state)
{
    (void)state;
    expect_failure(run_command(ON_SAMPLE("--backend=cuda", "--devices=all")), 1, "CUDA");
    expect_failure(run_command(ON_SAMPLE("--backend=hybrid")), 1, "CUDA");
    assert_string_equal(stats_text(stats_of(run_ok(ON_SAMPLE("--devices=all"))), "backend"), "cpu");
}

static void decoding_needs_no_gpu_whatever_encoded(void **state)
{
    (void)state;
    static const char settings[] = "backend = hybrid\ndevices = 0,2\n";
    const struct path config = scratch_file("gpus.ini", settings, strlen(settings));
    const struct path encoded = scratch_path("sample.weir");
    const struct path decoded = scratch_path("sample.pcap");
    run_ok(ARGS("encode", "-r", SAMPLE_TRACE, "-w", encoded.text));
    run_ok(ARGS("decode", "-r", encoded.text, "--backend=hybrid", "--devices=all"));
    run_ok(ARGS("decode", "-r", encoded.text, "--config", config.text, "-w", decoded.text));
    expect_same_content(decoded.text, SAMPLE_TRACE);
}

static void cuda_number_that_does_not_exist_is_named(void **state)
{
    (void)state;
    require_device("cuda 0");
    const struct path never = scratch_path("never.pcap");
    const struct outcome outcome =
        run_command(ON_SAMPLE("--backend=cuda", "--devices=0,99", "-w", never.text));
    assert_in_range(outcome.status, 1, 2);
    assert_contains(outcome.err, "99");
    assert_false(file_exists(never.text));
}

#define LONG_RUN(...) ON_SAMPLE("--loop=2000", "--preload", "--batch-size=64KiB", __VA_ARGS__)

static void check_shared_work(const char *backend, const char *devices, size_t first_busy,
                              const char *last_name)
{
    require_device("cuda 0");
    const uint64_t expected =
        stats_number(stats_of(run_ok(LONG_RUN("--backend=cpu"))), "fingerprints");
    const struct outcome outcome = run_ok(LONG_RUN("--backend", backend, "--devices", devices));
    const json_t *stats = stats_of(outcome);
    assert_int_equal(stats_number(stats, "fingerprints"), expected);
    assert_true(stats_number(stats, "streams") > 0);
    assert_int_equal(stats_number(stats, "batches_redone"), 0);
    for (size_t at = first_busy; at < first_busy + 2; at++)
        assert_true(stats_number(device_of(stats, at), "batches") > 0);
    assert_string_equal(stats_text(device_of(stats, first_busy + 1), "name"), last_name);
    assert_contains(outcome.err, "\nbatches: ");
}

static void cuda_and_the_cpu_both_take_batches(void **state)
{
    (void)state;
    check_shared_work("hybrid", "0", 0, "cuda 0");
}

static void cuda_opened_twice_takes_batches_twice(void **state)
{
    (void)state;
    check_shared_work("cuda", "0,0", 1, "cuda 0 #2");
}

static void cuda_serves_two_processes_at_once(void **state)
{
    (void)state;
    require_device("cuda 0");
    const uint64_t expected = stats_xor(stats_of(run_ok(ON_SAMPLE("--backend=cpu"))));
    struct background *other =
        start_background((struct redirects){0},
                         ARGS("fingerprint", "-r", SAMPLE_TRACE, "--loop=0", "--backend=cuda"));
    wait_until(metric(other, "batches_total", "device=\"cuda") > 0);

    const json_t *stats = stats_of(run_ok(ON_SAMPLE("--backend=cuda", "--devices=all")));
    assert_int_equal(stats_xor(stats), expected);
    assert_int_equal(stats_number(device_of(stats, 0), "batches"), 0);

    stats = stop_background(other, SIGINT, 0);
    assert_string_equal(stats_text(stats, "signal"), "SIGINT");
    assert_int_equal(stats_number(stats, "batches_redone"), 0);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_are_checked_and_the_cpu_ignores_them),
        WITHOUT_GPUS(cuda_hidden_is_refused_by_name_and_passed_over_by_auto),
        WITHOUT_GPUS(decoding_needs_no_gpu_whatever_encoded),
        cmocka_unit_test(cuda_number_that_does_not_exist_is_named),
        cmocka_unit_test(cuda_and_the_cpu_both_take_batches),
        cmocka_unit_test(cuda_opened_twice_takes_batches_twice),
        BACKGROUND_TEST(cuda_serves_two_processes_at_once),
    };
    return run_chosen_tests(tests, argc, argv);
}
