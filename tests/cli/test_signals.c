/* Signals and --duration, on files and pipes. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/background.h"
#include "tests/support/mirrored.h"

enum { SMALL_PIPE = 4096, SOME_PACKETS = 1000 };

/* A run that waits for its explanations to be read, far from the end of its input. */
struct stalled {
    struct background *run;
    int explanations;
};

static struct stalled stall(const struct mirrored *trace, const char *flag, const char *value)
{
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    /* The pipe is full from the start, so the first duplicate holds the run up. */
    const int room = fcntl(ends[0], F_SETPIPE_SZ, SMALL_PIPE);
    static const char filling[1 << 16];
    assert_in_range(room, 1, sizeof filling);
    assert_int_equal(write(ends[1], filling, (size_t)room), room);
    struct background *run = start_background(
        (struct redirects){.out = ends[1]}, ARGS("dedup", "-r", trace->all.text, "--threads=2",
                                                 "--batch-size=16KiB", "--explain=-", flag, value));
    close(ends[1]);
    wait_until(metric(run, "duplicates_total", "") > 0);
    return (struct stalled){run, ends[0]};
}

static const json_t *interrupt(struct stalled stalled, int signal, int status)
{
    signal_stalled(stalled.run, signal);
    free(drain(stalled.explanations).data);
    return finish_background(stalled.run, status);
}

static size_t packets_in_file(const char *path)
{
    struct split_pcap pcap = split_pcap(path);
    size_t count = pcap.count;
    split_pcap_free(&pcap);
    return count;
}

static void files_cut_short_fail_and_spare_the_older_output(void **state)
{
    struct path older = scratch_file("files.pcap", "old", 3);
    struct path partial = scratch_path("files.pcap.partial");
    struct stalled stalled = stall(*state, "-w", older.text);
    const json_t *stats = interrupt(stalled, SIGTERM, 1);
    assert_contains(stalled.run->printed, "stopped by SIGTERM before the end of the input");
    assert_contains(stalled.run->printed, partial.text);
    assert_contains(stalled.run->printed, " packets in, ");
    assert_contains(stats_text(stats, "error"), "SIGTERM");
    assert_in_range(stats_number(stats, "packets_in"), 1, MIRRORED_PACKETS - 1);
    assert_int_equal(packets_in_file(partial.text), stats_number(stats, "packets_out"));
    expect_content(older.text, "old");
}

static void a_loop_ends_well_on_either_signal(void **state)
{
    static const int signals[] = {SIGINT, SIGTERM};
    for (size_t at = 0; at < COUNT_OF(signals); at++) {
        struct stalled stalled = stall(*state, "--loop", "0");
        const json_t *stats = interrupt(stalled, signals[at], 0);
        assert_null(json_object_get(stats, "error"));
        assert_string_equal(stats_text(stats, "signal"), at == 0 ? "SIGINT" : "SIGTERM");
        assert_contains(stalled.run->printed, "only the input so far");
        assert_contains(stalled.run->printed, " packets in, ");
    }
}

static void hangups_drain_the_run_unless_they_are_ignored(void **state)
{
    signal(SIGHUP, SIG_IGN);
    struct stalled stalled = stall(*state, NULL, NULL);
    signal(SIGHUP, SIG_DFL);
    assert_int_equal(stats_number(interrupt(stalled, SIGHUP, 0), "packets_in"), MIRRORED_PACKETS);

    stalled = stall(*state, NULL, NULL);
    signal_stalled(stalled.run, SIGHUP);
    signal_stalled(stalled.run, SIGHUP);
    assert_contains(stats_text(interrupt(stalled, SIGHUP, 1), "error"), "stopped by SIGHUP");
}

static void a_second_signal_ends_a_stuck_run(void **state)
{
    struct stalled stalled = stall(*state, NULL, NULL);
    signal_stalled(stalled.run, SIGINT);
    stop_background(stalled.run, SIGTERM, 128 + SIGTERM);
    close(stalled.explanations);
}

static void a_pipe_ends_well_but_spares_older_outputs(void **state)
{
    const struct mirrored *trace = *state;
    struct path older = scratch_file("pipe.pcap", "old", 3);
    struct path report = scratch_file("pipe.json", "old", 3);
    struct path fresh = scratch_path("pipe-dups.pcap");
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    struct background *run = start_background((struct redirects){.in = ends[0]},
                                              ARGS("dedup", "-q", "-r-", "-w", older.text, "--dups",
                                                   fresh.text, "--stats-json", report.text));
    close(ends[0]);
    /* The pipe stays open, in the middle of a record. */
    size_t size = (size_t)(trace->pcap.records[SOME_PACKETS].frame - trace->pcap.file.data);
    assert_int_equal(write(ends[1], trace->pcap.file.data, size), size);
    wait_for_packets(run, SOME_PACKETS);
    stop_background(run, SIGINT, 0);
    close(ends[1]);

    expect_content(older.text, "old");
    expect_content(report.text, "old");
    assert_contains(run->printed, "pipe.pcap.partial");
    assert_contains(run->printed, "pipe.json.partial");
    assert_int_equal(packets_in_file(scratch_path("pipe.pcap.partial").text) +
                         packets_in_file(fresh.text),
                     SOME_PACKETS);
}

static void a_signal_ends_a_start_that_waits(void **state)
{
    (void)state;
    struct path output = scratch_path("never.pcap");
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    struct background *run = start_background((struct redirects){.in = ends[0]},
                                              ARGS("dedup", "-r-", "-w", output.text));
    /* Once it has read the first byte, it is past blocking the signals. */
    assert_int_equal(write(ends[1], "\xd4", 1), 1);
    wait_until(poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, 0) == 0);
    stop_background(run, SIGTERM, 128 + SIGTERM);
    assert_false(file_exists(output.text));
    close(ends[0]);
    close(ends[1]);
}

static void the_end_of_a_duration_is_a_success(void **state)
{
    (void)state;
    struct path older = scratch_file("timed.pcap", "old", 3);
    /* The filter keeps the output small. */
    run_ok(ARGS("dedup", "-r", SAMPLE_TRACE, "--loop=0", "--duration=30ms", "-f", "less 1", "-w",
                older.text));
    assert_int_equal(packets_in_file(older.text), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BACKGROUND_TEST(files_cut_short_fail_and_spare_the_older_output),
        BACKGROUND_TEST(a_loop_ends_well_on_either_signal),
        BACKGROUND_TEST(hangups_drain_the_run_unless_they_are_ignored),
        BACKGROUND_TEST(a_second_signal_ends_a_stuck_run),
        BACKGROUND_TEST(a_pipe_ends_well_but_spares_older_outputs),
        BACKGROUND_TEST(a_signal_ends_a_start_that_waits),
        BACKGROUND_TEST(the_end_of_a_duration_is_a_success),
    };
    return cmocka_run_group_tests(tests, mirrored_setup, mirrored_teardown);
}
