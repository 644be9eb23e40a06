/* `weir run` between a mirror port and a monitor. */
#include <signal.h>
#include <stdio.h>

#include "tests/support/background.h"
#include "tests/support/judge.h"
#include "tests/support/mirrored.h"
#include "tests/support/same_frames.h"

/* The sender's timing then changes no verdict. */
#define CHAIN "run", "--config=configs/chain-live.ini", "--window=60s"

static void make_links(void)
{
    net_enter();
    net_add_pair("mirror", "in", 1500);
    net_add_pair("out", "monitor", 1500);
}

static void check_chain(const struct mirrored *trace, const char *backend)
{
    make_links();
    const struct path expected = scratch_path("expected.bin");
    run_ok(ARGS("run", "--stages=dedup,fingerprint", "-r", trace->all.text, "--max-per-packet=12",
                "--fingerprint-format=binary", "--fingerprints", expected.text));
    const struct path found = scratch_path("found.bin");
    const struct path first_kept = scratch_path("kept.000001.pcap");
    const struct path timeline = scratch_path("timeline.json");
    remove(first_kept.text);
    struct background *run = start_listening(
        ARGS(CHAIN, backend, "-i", "in", "--tx", "out", "-w", scratch_path("kept.pcap").text,
             "--fingerprints", found.text, "--overwrite", "--trace", timeline.text));
    net_replay("mirror", trace->all.text);
    const json_t *stats = stop_background(run, SIGTERM, 0);

    assert_int_equal(stats_number(stats, "packets_received"), MIRRORED_PACKETS);
    assert_int_equal(stats_number(stats, "duplicates"), trace->copy_count);
    assert_int_equal(stats_number(stats, "packets_sent"), MIRRORED_PACKETS - trace->copy_count);
    assert_int_equal(net_received("monitor"), MIRRORED_PACKETS - trace->copy_count);
    assert_int_equal(metric(run, "fingerprints_total", ""), stats_number(stats, "fingerprints"));
    expect_same_frames(first_kept.text, trace->originals.text);
    expect_same_content(found.text, expected.text);
    json_t *events = json_load_file(timeline.text, 0, NULL);
    assert_non_null(events);
    json_decref(events);
}

static void the_example_equals_the_file(void **state)
{
    check_chain(*state, "--backend=cpu");
}

static void cuda_and_the_cpu_run_the_example(void **state)
{
    require_device("cuda 0");
    check_chain(*state, "--backend=hybrid");
}

static void no_stage_forwards_and_records_every_packet(void **state)
{
    const struct mirrored *trace = *state;
    make_links();
    const struct path all = scratch_path("recorded.pcap");
    struct background *run =
        start_listening(ARGS("run", "--stages=none", "-i", "in", "--tx", "out", "-w", all.text));
    net_replay("mirror", trace->all.text);
    stop_background(run, SIGINT, 0);
    assert_contains(run->printed, "\n12,000 received = 12,000 sent + 0 filtered + 0 capture drops");
    assert_int_equal(net_received("monitor"), MIRRORED_PACKETS);
    expect_same_frames(all.text, trace->all.text);
}

static void older_fingerprints_need_overwrite(void **state)
{
    (void)state;
    make_links();
    const struct path older = scratch_file("older.tsv", "old", 3);
    expect_failure(run_command(ARGS("run", "--stages=fingerprint", "-i", "in", "--duration=1s",
                                    "--fingerprints", older.text)),
                   2, "--overwrite");
    expect_content(older.text, "old");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        BACKGROUND_TEST(the_example_equals_the_file),
        BACKGROUND_TEST(cuda_and_the_cpu_run_the_example),
        BACKGROUND_TEST(no_stage_forwards_and_records_every_packet),
        BACKGROUND_TEST(older_fingerprints_need_overwrite),
    };
    choose_tests(argc, argv);
    return cmocka_run_group_tests(tests, mirrored_setup, mirrored_teardown);
}
