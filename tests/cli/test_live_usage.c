/* The options for live traffic, where they are refused before any interface is touched. */
#include <stdio.h>
#include <string.h>

#include "tests/support/command.h"

#define ON_FILE "dedup", "-r", SAMPLE_TRACE
#define ON_WIRE "dedup", "-i", "weir-absent"
#define REPLAY "replay", "-r", SAMPLE_TRACE, "--tx", "weir-absent"

static void options_that_make_no_sense_are_refused_and_touch_no_file(void **state)
{
    (void)state;
    static const struct {
        const char *cause, *words[9];
    } cases[] = {
        {"either files (-r) or interfaces (-i)", {ON_FILE, "-i", "weir-absent"}},
        {"either files (-r) or interfaces (-i)", {ON_WIRE, "-r", SAMPLE_TRACE}},
        {"--queues 2: only for a live input", {ON_FILE, "--queues=2"}},
        {"only for a live input", {ON_FILE, "--max-delay=1ms"}},
        {"only for a live input", {ON_FILE, "--buffer-size=1MiB"}},
        {"--no-promiscuous: only for a live input", {ON_FILE, "--no-promiscuous"}},
        {"only for a live input", {ON_FILE, "--overwrite"}},
        {"only for files", {ON_WIRE, "--loop=2"}},
        {"only for files", {ON_WIRE, "--preload"}},
        {"only for a DPDK port", {ON_WIRE, "--eal=--no-pci"}},
        {"only for a DPDK port", {ON_FILE, "--mbufs=4096"}},
        {"only for a DPDK port", {REPLAY, "--mbuf-size=2KiB"}},
        {"no capture to rotate", {ON_WIRE, "--rotate-size=1MB"}},
        {"no capture to rotate", {ON_WIRE, "--rotate-time=1h", "--explain=-"}},
        {"only with --rotate-size", {ON_WIRE, "--rotate-count=2", "-w/dev/null"}},
        {"only a file can rotate", {ON_WIRE, "--rotate-size=1MB", "-w-"}},
        {"only a file can rotate", {ON_WIRE, "--rotate-size=1MB", "--dups=/dev/null"}},
        {"add --preload", {"dedup", "-r-", "--loop=2"}},
        {"given twice", {ON_WIRE, "-i", "weir-absent"}},
        {"at least 1", {ON_WIRE, "--queues=0"}},
        {"too large", {ON_WIRE, "--queues=4294967297"}},
        {"receive queues", {ON_WIRE, "--queues=65"}},
        {"from 1 MiB", {ON_WIRE, "--buffer-size=1KiB"}},
        {"needs its unit", {ON_WIRE, "--duration=10"}},
        {"above 0", {ON_WIRE, "--duration=0"}},
        {"above 0", {ON_WIRE, "--stats-interval=0s"}},
        {"no such user", {ON_WIRE, "--user=weir-absent"}},
        {"expected a name", {"dedup", "-i", ""}},
        {"only once", {REPLAY, "--tx=other"}},
        {"must be a regular file", {ON_FILE, "--metrics-file=-"}},
        {"must be a regular file", {ON_FILE, "--metrics-file=configs"}},
        {"unknown option --tx", {"fingerprint", "-r", SAMPLE_TRACE, "--tx=weir-absent"}},
        {"unknown option -i", {REPLAY, "-i", "weir-absent"}},
        {"replay needs an output", {"replay", "-r", SAMPLE_TRACE}},
        {"replay needs a capture", {"replay", "--tx=weir-absent"}},
        {"only one of", {REPLAY, "--speed=2", "--top-speed"}},
        {"only one of", {REPLAY, "--speed=2", "--rate=1kpps"}},
        {"above 0", {REPLAY, "--speed=0"}},
        {"expected a number", {REPLAY, "--speed=-1"}},
        {"expected a number", {REPLAY, "--speed=inf"}},
        {"a number and a unit", {REPLAY, "--rate=1000"}},
        {"a number and a unit", {REPLAY, "--rate=10k"}},
        {"a number and a unit", {REPLAY, "--rate=10MBps"}},
        {"a number and a unit", {REPLAY, "--rate=10MB/s"}},
        {"above 0", {REPLAY, "--rate=0pps"}},
    };
    struct path report = scratch_path("never.json");
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        const char *all[COUNT_OF(cases->words) + 3] = {cases[at].words[0], "--stats-json",
                                                       report.text};
        memcpy(all + 3, cases[at].words + 1, sizeof cases->words - sizeof *cases->words);
        expect_failure(run_command(all), 2, cases[at].cause);
        assert_false(file_exists(report.text));
    }
}

static void a_missing_interface_creates_no_file(void **state)
{
    (void)state;
    struct path output = scratch_path("never.pcap");
    struct path metrics = scratch_path("never.prom");
    expect_failure(run_command(ARGS(ON_WIRE, "-w", output.text, "--metrics-file", metrics.text)), 1,
                   "weir-absent");
    expect_failure(run_command(ARGS(ON_FILE, "-w", output.text, "--tx=weir-absent")), 1,
                   "weir-absent");
    assert_false(file_exists(output.text) || file_exists(metrics.text));
}

static void a_live_run_will_not_replace_a_file(void **state)
{
    (void)state;
    struct path older = scratch_file("older", "old", 3);
    expect_failure(run_command(ARGS(ON_WIRE, "--explain", older.text)), 2, "--overwrite");
    expect_failure(run_command(ARGS(ON_WIRE, "-w", older.text, "--overwrite")), 1, "weir-absent");
    expect_content(older.text, "old");
}

static void files_in_a_dpdk_port_s_name_are_spared(void **state)
{
    (void)state;
    struct path file = scratch_file("port.pcap", "old", 3);
    char in[sizeof file + 64];
    char out[sizeof in];
    char eal[sizeof in];
    snprintf(in, sizeof in, "dpdk:net_pcap0,rx_pcap=a,rx_pcap=%s,infinite_rx=1", file.text);
    snprintf(out, sizeof out, "dpdk:net_pcap1,tx_pcap=%s", file.text);
    snprintf(eal, sizeof eal, "--vdev=net_pcap0,rx_pcap=%s --no-pci", file.text);
    const char *const *const cases[] = {
        ARGS("dedup", "--eal=--no-pci", "-i", in, "--stats-json", file.text),
        ARGS("dedup", "--eal=--no-pci", "-i", in, "--tx", out),
        ARGS("dedup", "--eal", eal, "-i", "dpdk:net_pcap0", "--overwrite", "-w", file.text),
        ARGS(ON_FILE, "--eal=--no-pci", "--tx", out, "-w", file.text),
        ARGS("replay", "--eal=--no-pci", "-r", file.text, "--tx", out),
    };
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        expect_failure(run_command(cases[at]), 2, "the same file");
        expect_content(file.text, "old");
    }
}

static void a_flag_takes_the_place_of_the_other_kind_in_a_file(void **state)
{
    (void)state;
    static const char text[] = "[dedup]\ninterface = weir-absent\ninterface = weir-other\n"
                               "[fingerprint]\nread = missing.pcap\n[replay]\nrate = 1 kpps\n";
    struct path config = scratch_file("live.ini", text, strlen(text));
    run_ok(ARGS(ON_FILE, "--config", config.text));
    expect_failure(run_command(ARGS("dedup", "--config", config.text)), 1, "weir-absent");
    expect_failure(run_command(ARGS("fingerprint", "-iweir-absent", "--config", config.text)), 1,
                   "weir-absent");
    expect_failure(run_command(ARGS(REPLAY, "--top-speed", "--config", config.text)), 1,
                   "weir-absent");
}

/* Every key is read and accepted before the user is looked for. */
static void the_deployments_are_well_formed(void **state)
{
    (void)state;
    static const char *const files[] = {"configs/inline-libpcap.ini", "configs/inline-dpdk.ini"};
    for (size_t at = 0; at < COUNT_OF(files); at++)
        expect_failure(run_command(ARGS("dedup", "--config", files[at], "--user=weir-absent")), 2,
                       "no such user");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_that_make_no_sense_are_refused_and_touch_no_file),
        cmocka_unit_test(a_missing_interface_creates_no_file),
        cmocka_unit_test(a_live_run_will_not_replace_a_file),
        cmocka_unit_test(files_in_a_dpdk_port_s_name_are_spared),
        cmocka_unit_test(a_flag_takes_the_place_of_the_other_kind_in_a_file),
        cmocka_unit_test(the_deployments_are_well_formed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
