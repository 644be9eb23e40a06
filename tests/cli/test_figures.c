/* Loops, rates, running figures and metrics, on files. */
#include <fcntl.h>
#include <glob.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/background.h"
#include "tests/support/mirrored.h"

static void passes_multiply_the_duplicates_and_make_no_late_ones(void **state)
{
    const struct mirrored *trace = *state;
    static const char *const ways[] = {"--window=50ms", "--window=1h", "--preload"};
    for (size_t at = 0; at < COUNT_OF(ways); at++) {
        struct outcome outcome =
            run_ok(ARGS("dedup", "-r", trace->all.text, "--loop=3", ways[at], "--stats-json=-"));
        const json_t *stats = stats_of(outcome);
        assert_int_equal(stats_number(stats, "packets_in"), 3 * MIRRORED_PACKETS);
        assert_int_equal(stats_number(stats, "duplicates"), 3 * trace->copy_count);
        assert_int_equal(stats_number(stats, "late"), 0);
        assert_contains(outcome.err, "bit/s; latency p50 ");
    }
}

static void preloaded_input_loops_up_to_a_count(void **state)
{
    (void)state;
    const json_t *stats =
        stats_of(run_ok(ARGS("fingerprint", "-r", SAMPLE_TRACE, "--stats-json=-")));
    uint64_t fingerprints = stats_number(stats, "fingerprints");
    char count[32];
    snprintf(count, sizeof count, "-c%u", 3 * (unsigned)stats_number(stats, "packets_in"));
    int input = open(SAMPLE_TRACE, O_RDONLY | O_CLOEXEC);
    stats = stats_of(finish_command(
        start_command((struct redirects){.in = input}, ARGS("fingerprint", "-r-", "--preload",
                                                            "--loop=0", count, "--stats-json=-"))));
    close(input);
    assert_int_equal(stats_number(stats, "fingerprints"), 3 * fingerprints);
}

static void every_report_has_rates_and_latency(void **state)
{
    (void)state;
    struct outcome outcome = run_ok(ARGS("dedup", "-r", SAMPLE_TRACE, "--stats-json=-"));
    assert_null(strstr(outcome.err, "latency"));
    const json_t *stats = stats_of(outcome);
    double seconds = json_real_value(json_object_get(stats, "run_seconds"));
    double packet_rate = json_real_value(json_object_get(stats, "packets_per_second"));
    double bit_rate = json_real_value(json_object_get(stats, "bits_per_second"));
    assert_int_equal(llround(packet_rate * seconds), stats_number(stats, "packets_in"));
    assert_int_equal(llround(bit_rate * seconds), 8 * stats_number(stats, "bytes_in"));
    static const char *const keys[] = {"p50", "p99", "p99_9", "max"};
    uint64_t least = 1;
    for (size_t at = 0; at < COUNT_OF(keys); at++) {
        uint64_t latency = stats_number(json_object_get(stats, "latency_ns"), keys[at]);
        assert_true(latency >= least);
        least = latency;
    }
}

static void running_figures_add_up_and_never_fall(void **state)
{
    const struct mirrored *trace = *state;
    struct background *run = start_background(
        (struct redirects){0}, ARGS("dedup", "-r", trace->all.text, "--loop=0", "-f", "greater 100",
                                    "--stats-interval=1ms", "--batch-size=16KiB"));
    uint64_t kept = 0;
    for (unsigned rises = 0; rises < 20; rises++) {
        uint64_t latest = 0;
        wait_until((latest = metric(run, "packets_written_total", "")) != kept);
        assert_true(latest > kept);
        kept = latest;
    }
    assert_int_equal(metric(run, "running", ""), 1);
    wait_until(has_printed(run, " kept + "));

    const json_t *stats = stop_background(run, SIGINT, 0);
    assert_int_equal(metric(run, "running", ""), 0);
    assert_int_equal(metric(run, "packets_received_total", ""), stats_number(stats, "packets_in"));
    assert_int_equal(metric(run, "packets_written_total", ""), stats_number(stats, "packets_out"));
    assert_int_equal(metric(run, "duplicates_total", ""), stats_number(stats, "duplicates"));
}

static void expect_samples_are_declared(char *page)
{
    char help[64] = "";
    char name[64] = "";
    char type[16] = "";
    for (char *line; (line = strsep(&page, "\n")) && page;) {
        if (sscanf(line, "# HELP %63s", help) == 1 ||
            sscanf(line, "# TYPE %63s %15s", name, type) == 2)
            continue;
        assert_string_equal(help, name);
        assert_int_equal(strcspn(line, "{"), strlen(name));
        assert_memory_equal(line, name, strlen(name));
        assert_string_equal(type, strstr(name, "_total") ? "counter" : "gauge");
    }
}

static void metrics_are_well_formed_whatever_the_input_is_called(void **state)
{
    (void)state;
    struct path input = copy_to_scratch("a\"b\\c\nd\xff.pcap", SAMPLE_TRACE, 0);
    struct path metrics = scratch_file("odd.prom", "old", 3);
    mode_t mask = umask(022);
    run_ok(ARGS("fingerprint", "-r", input.text, "--metrics-file", metrics.text));
    umask(mask);

    char *page = (char *)read_file(metrics.text).data;
    assert_contains(page, "a\\\"b\\\\c\\\\x0ad\\\\xff.pcap\"} ");
    assert_true(sum_samples(page, "fingerprints_total", "") > 0);
    expect_samples_are_declared(page);
    free(page);
    struct stat file;
    assert_int_equal(stat(metrics.text, &file), 0);
    assert_int_equal(file.st_mode & ACCESSPERMS, 0644);
    glob_t drafts;
    assert_int_equal(glob(scratch_path("odd.prom?*").text, 0, NULL, &drafts), GLOB_NOMATCH);
}

static void metrics_that_cannot_be_written_are_reported_once(void **state)
{
    (void)state;
    struct path metrics = scratch_path("absent/weir.prom");
    expect_failure(run_command(ARGS("dedup", "-qr", SAMPLE_TRACE, "--metrics-file", metrics.text)),
                   0, "cannot update");
}

static void metrics_never_take_the_place_of_another_file(void **state)
{
    (void)state;
    struct path input = copy_to_scratch("input.pcap", SAMPLE_TRACE, 0);
    struct path older = scratch_file("taken", "old", 3);
    const struct path names[] = {input, older, scratch_path("taken.partial")};
    for (size_t at = 0; at < COUNT_OF(names); at++)
        expect_failure(run_command(ARGS("dedup", "-r", input.text, "-w", older.text,
                                        "--metrics-file", names[at].text)),
                       2, "same file");
    expect_same_content(input.text, SAMPLE_TRACE);
    expect_content(older.text, "old");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(passes_multiply_the_duplicates_and_make_no_late_ones),
        cmocka_unit_test(preloaded_input_loops_up_to_a_count),
        cmocka_unit_test(every_report_has_rates_and_latency),
        BACKGROUND_TEST(running_figures_add_up_and_never_fall),
        cmocka_unit_test(metrics_are_well_formed_whatever_the_input_is_called),
        cmocka_unit_test(metrics_that_cannot_be_written_are_reported_once),
        cmocka_unit_test(metrics_never_take_the_place_of_another_file),
    };
    return cmocka_run_group_tests(tests, mirrored_setup, mirrored_teardown);
}
