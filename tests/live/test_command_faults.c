/* What the command says of a GPU that fails. The command here is faulty_weir, which pretends so. */
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/background.h"

#define FAULT "CUDA: out of memory"

static void the_summary_and_the_report_tell_of_it(void **state)
{
    (void)state;
    static const char line[] =
        "weir: cuda 0 #2 failed, and 3 batches were redone elsewhere: " FAULT "\n";
    assert_string_equal(run_ok(ARGS("dedup", "-r", SAMPLE_TRACE, "-q")).err, line);

    const struct outcome outcome = run_ok(ARGS("dedup", "-r", SAMPLE_TRACE, "--stats-json=-"));
    assert_contains(outcome.err, "\nbatches: 25.0% on cpu, 50.0% on cuda 0, 25.0% on cuda 0 #2\n");
    assert_contains(outcome.err, line);
    const json_t *stats = stats_of(outcome);
    const json_t *devices = json_object_get(stats, "devices");
    assert_null(json_object_get(stats, "error"));
    assert_int_equal(stats_number(stats, "batches_redone"), 3);
    assert_null(json_object_get(json_array_get(devices, 1), "fault"));
    assert_string_equal(stats_text(json_array_get(devices, 2), "fault"), FAULT);
}

static void a_live_run_tells_once_and_at_once(void **state)
{
    (void)state;
    static const char line[] = "weir: cuda 0 #2 has failed, and the run goes on without it: " FAULT;
    net_enter();
    net_add_pair("mirror", "in", 1500);
    struct background *run = start_listening(ARGS("dedup", "-i", "in"));
    assert_int_equal(metric(run, "device_failed", ""), 0);
    net_replay("mirror", SAMPLE_TRACE);
    wait_until(has_printed(run, line));
    wait_until(metric(run, "device_failed", "device=\"cuda 0 #2\"") == 1);
    assert_int_equal(metric(run, "batches_redone_total", ""), 3);
    stop_background(run, SIGINT, 0);
    assert_null(strstr(strstr(run->printed, line) + 1, line));
}

int main(int argc, char **argv)
{
    (void)argc;
    struct path program;
    const char *emulator = getenv("EMULATOR");
    snprintf(program.text, sizeof program.text, "%s/faulty_weir%s", dirname(argv[0]),
             emulator && *emulator ? ".emulated" : "");
    setenv("WEIR", program.text, 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_summary_and_the_report_tell_of_it),
        BACKGROUND_TEST(a_live_run_tells_once_and_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
