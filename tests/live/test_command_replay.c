/* `weir replay`, with tcpdump as the receiver. A busy machine can only make a pace slower, so the
 * tests ask no more than that it was not too fast. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/background.h"
#include "tests/support/mirrored.h"
#include "tests/support/same_frames.h"

#define REPLAY(path) "replay", "--tx", "out", "--stats-json=-", "-r", path

static void make_link(void)
{
    net_enter();
    net_add_pair("out", "monitor", 1500);
}

/* 50 frames of 1,000 bytes, a millisecond apart. */
static struct path steady_trace(void)
{
    struct path path = scratch_path("steady.pcap");
    run_ok(ARGS("generate", "-c50", "--sizes=1000", "--rate=1000", "-w", path.text));
    return path;
}

static double real_of(const json_t *stats, const char *key)
{
    return json_real_value(json_object_get(stats, key));
}

static void every_frame_arrives_in_order(void **state)
{
    const struct mirrored *trace = *state;
    make_link();
    struct path seen = scratch_path("seen.pcap");
    pid_t monitor = net_start_tcpdump("monitor", seen.text, MIRRORED_PACKETS);
    struct outcome outcome = run_ok(ARGS(REPLAY(trace->all.text), "--top-speed"));
    net_finish(monitor);
    expect_same_frames(seen.text, trace->all.text);
    assert_int_equal(stats_number(stats_of(outcome), "packets_out"), MIRRORED_PACKETS);
    assert_contains(outcome.err, "12,000 packets sent");
    assert_contains(outcome.err, "pps, ");
}

static void filter_count_and_loop_choose_the_packets(void **state)
{
    (void)state;
    make_link();
    const json_t *stats = stats_of(run_ok(ARGS(REPLAY(SAMPLE_TRACE), "--top-speed", "--loop=0",
                                               "--preload", "-f", "less 500", "-c1000")));
    assert_int_equal(net_received("monitor"), 1000);
    assert_int_equal(stats_number(stats, "packets_in"),
                     1000 + stats_number(stats, "packets_filtered"));
    assert_true(stats_number(stats, "packets_filtered") > 0);
}

static void no_pace_is_faster_than_asked(void **state)
{
    (void)state;
    static const struct {
        const char *flag;
        double seconds;
    } cases[] = {
        {NULL, 0.049},
        {"--speed=0.5", 0.098},
        {"--rate=500pps", 0.098},
        {"--rate=0.5 kpps", 0.098},
        {"--rate=0.0005Mpps", 0.098},
        {"--rate=4Mbit/s", 0.098},
        {"--rate=0.004Gbps", 0.098},
    };
    make_link();
    struct path trace = steady_trace();
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        const json_t *stats =
            stats_of(run_ok(ARGS(REPLAY(trace.text), "--duration=20s", cases[at].flag)));
        assert_int_equal(stats_number(stats, "packets_sent"), 50);
        assert_true(real_of(stats, "run_seconds") > 0.99 * cases[at].seconds);
        assert_true(real_of(stats, "bits_per_second") < 1.01 * 8 * 50000 / cases[at].seconds);
    }
}

static void a_short_trace_repeats_more_slowly_than_the_window(void **state)
{
    (void)state;
    make_link();
    struct path trace = steady_trace();
    const json_t *stats = stats_of(run_ok(ARGS(REPLAY(trace.text), "--loop=3", "-c101")));
    assert_true(real_of(stats, "run_seconds") > 0.99 * 2 * 0.1);
}

static void frames_that_cannot_be_sent_fail_the_run_even_quietly(void **state)
{
    (void)state;
    make_link();
    struct path trace = scratch_path("some-long.pcap");
    run_ok(ARGS("generate", "-c100", "--sizes=1000-2000", "-w", trace.text));
    struct outcome outcome = run_command(ARGS(REPLAY(trace.text), "-q"));
    assert_int_equal(outcome.status, 1);
    assert_contains(outcome.err, "over the output's MTU");
    const json_t *stats = stats_of(outcome);
    assert_in_range(stats_number(stats, "unfit_drops"), 1, 99);
    assert_int_equal(stats_number(stats, "unfit_drops") + net_received("monitor"), 100);
}

static void frames_that_the_capture_cut_are_reported(void **state)
{
    (void)state;
    make_link();
    struct bytes file = read_file(steady_trace().text);
    const uint32_t wire_length = 1400;
    memcpy(file.data + SPLIT_FILE_HEADER + SPLIT_RECORD_HEADER - sizeof wire_length, &wire_length,
           sizeof wire_length);
    struct path cut = scratch_file("cut.pcap", file.data, file.size);
    free(file.data);
    struct outcome outcome = run_command(ARGS(REPLAY(cut.text), "-q", "--top-speed"));
    expect_failure(outcome, 0, "1 packet cut short");
    assert_int_equal(stats_number(stats_of(outcome), "packets_cut"), 1);
}

static void a_stop_counts_what_was_waiting_and_succeeds(void **state)
{
    (void)state;
    make_link();
    struct path trace = steady_trace();
    struct background *run = start_background(
        (struct redirects){0}, ARGS("replay", "-r", trace.text, "--tx=out", "--rate=0.001pps"));
    wait_until(metric(run, "packets_written_total", "") == 1);
    assert_int_equal(stats_number(stop_background(run, SIGINT, 0), "stopped_drops"), 49);
    assert_contains(run->printed, "49 packets not sent");

    const json_t *stats =
        stats_of(run_ok(ARGS(REPLAY(trace.text), "--rate=0.001pps", "--duration=50ms")));
    assert_true(stats_number(stats, "packets_sent") <= 1);
}

static void a_stop_while_the_link_is_down_is_counted_and_succeeds(void **state)
{
    (void)state;
    make_link();
    net_run("ip link set dev monitor down");
    struct path trace = steady_trace();
    struct outcome outcome = run_ok(ARGS(REPLAY(trace.text), "--top-speed", "--duration=300ms"));
    const json_t *stats = stats_of(outcome);
    assert_int_equal(stats_number(stats, "packets_sent"), 0);
    assert_int_equal(stats_number(stats, "transmit_drops"), stats_number(stats, "packets_in"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_frame_arrives_in_order),
        cmocka_unit_test(filter_count_and_loop_choose_the_packets),
        cmocka_unit_test(no_pace_is_faster_than_asked),
        cmocka_unit_test(a_short_trace_repeats_more_slowly_than_the_window),
        cmocka_unit_test(frames_that_cannot_be_sent_fail_the_run_even_quietly),
        cmocka_unit_test(frames_that_the_capture_cut_are_reported),
        BACKGROUND_TEST(a_stop_counts_what_was_waiting_and_succeeds),
        cmocka_unit_test(a_stop_while_the_link_is_down_is_counted_and_succeeds),
    };
    return cmocka_run_group_tests(tests, mirrored_setup, mirrored_teardown);
}
