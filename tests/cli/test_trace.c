/* --trace, and the step that limited a run. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/background.h"
#include "tests/support/judge.h"

#define ON_SAMPLE(command, ...) ARGS(command, "-r", SAMPLE_TRACE, __VA_ARGS__)

/* Expects whole JSON, and counts its spans of time whose names hold `step`. */
static size_t spans_in(const char *text, const char *step)
{
    json_error_t error;
    json_t *trace = json_loads(text, 0, &error);
    if (!trace)
        fail_msg("the trace is not JSON: %s", error.text);
    const json_t *events = json_is_array(trace) ? trace : json_object_get(trace, "traceEvents");
    assert_true(json_is_array(events));
    size_t count = 0;
    for (size_t at = 0; at < json_array_size(events); at++) {
        const json_t *event = json_array_get(events, at);
        count +=
            strcmp(stats_text(event, "ph"), "X") == 0 && strstr(stats_text(event, "name"), step);
    }
    json_decref(trace);
    return count;
}

static size_t spans_in_file(const char *path, const char *step)
{
    struct bytes text = read_file(path);
    const size_t count = spans_in((const char *)text.data, step);
    free(text.data);
    return count;
}

static void each_command_that_runs_an_engine_has_a_trace(void **state)
{
    (void)state;
    const struct path encoded = scratch_path("sample.weir");
    const char *const *commands[] = {
        ON_SAMPLE("dedup", "--trace=-"),
        ON_SAMPLE("analyze", "--trace=-"),
        ON_SAMPLE("fingerprint", "--trace=-"),
        ON_SAMPLE("encode", "--trace=-", "-w", encoded.text),
        ARGS("decode", "-r", encoded.text, "--trace=-"),
    };
    for (size_t at = 0; at < COUNT_OF(commands); at++) {
        const struct outcome outcome = run_ok(commands[at]);
        assert_true(spans_in(outcome.out, "read") > 0);
        assert_contains(outcome.err, "; limited by ");
    }
    const char *chain = run_ok(ON_SAMPLE("run", "--stages=dedup,fingerprint", "--trace=-")).out;
    assert_true(spans_in(chain, "dedup") > 0);
    assert_true(spans_in(chain, "fingerprint") > 0);
}

static void the_report_names_the_limit(void **state)
{
    (void)state;
    const struct outcome outcome = run_ok(ON_SAMPLE("dedup", "--stats-json=-"));
    const json_t *limit = json_object_get(stats_of(outcome), "limit");
    assert_contains(strstr(outcome.err, "limited by "), stats_text(limit, "step"));
    const double share = json_real_value(json_object_get(limit, "share"));
    assert_true(share > 0 && share <= 1);
}

static void a_trace_follows_the_rules_for_outputs(void **state)
{
    (void)state;
    const struct path input = copy_to_scratch("input.pcap", SAMPLE_TRACE, 0);
    expect_failure(run_command(ARGS("dedup", "-r", input.text, "--trace", input.text)), 2,
                   "is the same file as the input");
    expect_same_content(input.text, SAMPLE_TRACE);
    const struct path both = scratch_path("both");
    expect_failure(run_command(ON_SAMPLE("dedup", "-w", both.text, "--trace", both.text)), 2,
                   "are the same file");
    expect_failure(run_command(ON_SAMPLE("dedup", "--stats-json=-", "--trace=-")), 2,
                   "cannot both go to standard output");
    expect_failure(run_command(ON_SAMPLE("dedup", "--trace=/dev/full")), 1, "No space left");
}

static void a_suffix_compresses_it(void **state)
{
    (void)state;
    const struct path packed = scratch_path("trace.json.gz");
    run_ok(ON_SAMPLE("fingerprint", "--trace", packed.text));
    const struct path plain = scratch_path("trace.json");
    net_run("gzip -d %s", packed.text);
    assert_true(spans_in_file(plain.text, "fingerprint") > 0);
}

static void a_failed_run_completes_it_and_spares_an_older_one(void **state)
{
    (void)state;
    const struct path cut = copy_to_scratch("cut.pcap", SAMPLE_TRACE, 10);
    const struct path older = scratch_file("older.json", "old", 3);
    const struct outcome outcome =
        run_command(ARGS("dedup", "-r", cut.text, "--trace", older.text));
    assert_int_equal(outcome.status, 1);
    assert_contains(outcome.err, "older.json.partial");
    expect_content(older.text, "old");
    assert_true(spans_in_file(scratch_path("older.json.partial").text, "dedup") > 0);
}

static void a_signal_completes_it(void **state)
{
    (void)state;
    const struct path trace = scratch_path("stopped.json");
    struct background *run = start_background(
        (struct redirects){0}, ON_SAMPLE("fingerprint", "--loop=0", "--trace", trace.text));
    wait_until(metric(run, "fingerprints_total", "") > 0);
    stop_background(run, SIGINT, 0);
    assert_true(spans_in_file(trace.text, "fingerprint") > 0);
}

static void cuda_trace_has_the_five_steps_of_a_stream(void **state)
{
    (void)state;
    require_device("cuda 0");
    static const char *const steps[] = {"metadata copy", "sort", "payload copy", "kernel",
                                        "result copy"};
    const char *trace = run_ok(ON_SAMPLE("fingerprint", "--backend=cuda", "--trace=-")).out;
    for (size_t at = 0; at < COUNT_OF(steps); at++)
        if (spans_in(trace, steps[at]) == 0)
            fail_msg("the trace has no %s", steps[at]);
}

static void cuda_chain_uploads_each_batch_once(void **state)
{
    (void)state;
    require_device("cuda 0");
#define ON_THE_GPU "--backend=cuda", "--batch-size=16KiB", "--trace=-"
    const size_t alone = spans_in(run_ok(ON_SAMPLE("fingerprint", ON_THE_GPU)).out, "payload copy");
    assert_true(alone > 1);
    const char *chain = run_ok(ON_SAMPLE("run", "--stages=dedup,fingerprint", ON_THE_GPU)).out;
    assert_int_equal(spans_in(chain, "payload copy"), alone);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_command_that_runs_an_engine_has_a_trace),
        cmocka_unit_test(the_report_names_the_limit),
        cmocka_unit_test(a_trace_follows_the_rules_for_outputs),
        cmocka_unit_test(a_suffix_compresses_it),
        cmocka_unit_test(a_failed_run_completes_it_and_spares_an_older_one),
        BACKGROUND_TEST(a_signal_completes_it),
        cmocka_unit_test(cuda_trace_has_the_five_steps_of_a_stream),
        cmocka_unit_test(cuda_chain_uploads_each_batch_once),
    };
    return run_chosen_tests(tests, argc, argv);
}
