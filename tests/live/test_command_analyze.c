/* `weir analyze` on live interfaces, with tcpreplay as the sender. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/background.h"
#include "tests/support/judge.h"

/* The kernel takes nearly any bytes for an interface's name. */
#define ODD_NAME "<b>\"&\xff"

enum { PACKETS = 3000 };

static struct path make_trace(void)
{
    struct path trace = scratch_path("trace.pcap");
    run_ok(ARGS("generate", "-c3000", "--duplicates=20%", "--repeats=30%", "-w", trace.text));
    return trace;
}

static void check_against_the_file(const char *option)
{
    net_enter();
    net_add_pair("mirror", "in", 1500);
    struct path trace = make_trace();
    struct path page = scratch_file("live.html", "old", 3);
    struct background *run =
        start_listening(ARGS("analyze", "-i", "in", "--window=60s", option, "--html", page.text));
    net_replay("mirror", trace.text);
    wait_for_packets(run, PACKETS);
    /* The running figures do not wait for the end. */
    wait_until(metric(run, "redundant_bytes_total", "kind=\"other\"") > 0);
    wait_until(has_printed(run, "% to save\n"));
    expect_content(page.text, "old");

    const json_t *live = stop_background(run, SIGINT, 0);
    const json_t *file = stats_of(run_ok(ARGS("analyze", "-r", trace.text, "--stats-json=-")));
    static const char *const exact[] = {"packets_in", "bytes", "duplicates", "payload_bytes"};
    for (size_t at = 0; at < COUNT_OF(exact); at++)
        assert_int_equal(stats_number(live, exact[at]), stats_number(file, exact[at]));
    const uint64_t redundant = stats_number(file, "redundant_bytes");
    assert_in_range(stats_number(live, "redundant_bytes"), redundant * 99 / 100,
                    redundant * 101 / 100);
    assert_contains(run->printed, "\n3,000 received = ");

    struct bytes text = read_file(page.text);
    assert_contains((char *)text.data, " in 3,000 packets.");
    assert_null(strstr((char *)text.data, "only the input before"));
    free(text.data);
}

static void a_live_run_equals_the_file(void **state)
{
    (void)state;
    check_against_the_file("--backend=cpu");
}

static void running_figures_do_not_wait_for_a_long_batch(void **state)
{
    (void)state;
    check_against_the_file("--batch-size=16MiB");
}

static void cuda_live_run_equals_the_file(void **state)
{
    (void)state;
    require_device("cuda 0");
    check_against_the_file("--backend=cuda");
}

static void interfaces_are_told_apart_and_their_names_stay_text(void **state)
{
    (void)state;
    net_enter();
    net_add_pair("mirror", "in", 1500);
    net_add_pair("mirror2", ODD_NAME, 1500);
    struct path trace = make_trace();
    struct path page = scratch_path("names.html");
    struct background *run = start_listening(
        ARGS("analyze", "-i", "in", "-i", ODD_NAME, "--window=60s", "--html", page.text));
    net_replay("mirror", trace.text);
    wait_for_packets(run, PACKETS);
    net_replay("mirror2", trace.text);
    const json_t *stats = stop_background(run, SIGTERM, 0);

    const json_t *second = json_array_get(json_object_get(stats, "by_interface"), 1);
    assert_string_equal(stats_text(second, "name"), "<b>\"&\\xff");
    assert_int_equal(stats_number(second, "packets"), PACKETS);
    assert_int_equal(stats_number(second, "duplicates"), PACKETS);
    assert_null(strchr(run->printed, '\xff'));
    assert_int_equal(metric(run, "packets_received_total", "in <b>\\\"&\\\\xff\""), 2 * PACKETS);
    struct bytes text = read_file(page.text);
    assert_contains((char *)text.data, "<th><bdi>&#60;b&#62;&#34;&#38;\\xff</bdi>");
    assert_null(strstr((char *)text.data, "<b>"));
    free(text.data);
}

static void a_quiet_link_has_nothing_to_analyze(void **state)
{
    (void)state;
    net_enter();
    net_add_pair("mirror", "in", 1500);
    assert_contains(run_ok(ARGS("analyze", "-i", "in", "--duration=20ms")).err,
                    "nothing to analyze");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        BACKGROUND_TEST(a_live_run_equals_the_file),
        BACKGROUND_TEST(running_figures_do_not_wait_for_a_long_batch),
        BACKGROUND_TEST(cuda_live_run_equals_the_file),
        BACKGROUND_TEST(interfaces_are_told_apart_and_their_names_stay_text),
        BACKGROUND_TEST(a_quiet_link_has_nothing_to_analyze),
    };
    choose_tests(argc, argv);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
