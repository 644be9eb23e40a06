/* The command on DPDK's net_pcap ports, which read and write files and need no privilege. */
#include <sched.h>
#include <stdio.h>
#include <string.h>

#include "tests/support/background.h"
#include "tests/support/judge.h"
#include "tests/support/mirrored.h"
#include "tests/support/same_frames.h"

#define EAL "--eal", "--no-pci --no-huge --no-shconf --no-telemetry -m 256"
#define BOUNDED_WITH_STATS "--duration=60s", "--stats-json=-"

struct port {
    char name[sizeof(struct path) + 64];
};

static struct port port_of(const char *device, const char *key, const char *path)
{
    struct port port;
    snprintf(port.name, sizeof port.name, "dpdk:%s,%s=%s", device, key, path);
    return port;
}

static struct outcome run_with_dpdk(const char *const *arguments)
{
    struct outcome outcome = run_command(arguments);
    if (strstr(outcome.err, "with libdpdk-dev"))
        skip_because("weir was built without DPDK");
    return outcome;
}

static const json_t *stats_with_dpdk(const char *const *arguments)
{
    struct outcome outcome = run_with_dpdk(arguments);
    if (outcome.status != 0)
        fail_msg("exit status %d, after: %s", outcome.status, outcome.err);
    return stats_of(outcome);
}

static void check_inline(const struct mirrored *trace, const char *backend)
{
    struct path sent = scratch_path("sent.pcap");
    struct path kept = scratch_path("kept.pcap");
    struct port in = port_of("net_pcap0", "rx_pcap", trace->all.text);
    struct port out = port_of("net_pcap1", "tx_pcap", sent.text);
    const json_t *stats =
        stats_with_dpdk(ARGS("dedup", "-i", in.name, "--tx", out.name, "-w", kept.text,
                             "--overwrite", backend, EAL, BOUNDED_WITH_STATS));
    assert_int_equal(stats_number(stats, "packets_received"), MIRRORED_PACKETS);
    assert_int_equal(stats_number(stats, "packets_sent"), MIRRORED_PACKETS - trace->copy_count);
    expect_same_frames(sent.text, trace->originals.text);
    expect_same_frames(kept.text, trace->originals.text);
}

/* Each frame takes several mbufs. */
static void check_fingerprints(const char *backend)
{
    struct path trace = scratch_path("jumbos.pcap");
    struct path expected = scratch_path("expected.tsv");
    struct path found = scratch_path("found.tsv");
    run_ok(ARGS("generate", "-c500", "--sizes=60-9000", "-w", trace.text));
    run_ok(ARGS("fingerprint", "-r", trace.text, "-w", expected.text));
    struct port in = port_of("net_pcap0", "rx_pcap", trace.text);
    stats_with_dpdk(ARGS("fingerprint", "-i", in.name, "-w", found.text, "--overwrite", backend,
                         "--mbuf-size=2KiB", "--mbufs=8191", EAL, BOUNDED_WITH_STATS));
    expect_same_content(found.text, expected.text);
}

static void dedup_runs_from_port_to_port(void **state)
{
    check_inline(*state, "--backend=cpu");
}

static void fingerprints_equal_the_file(void **state)
{
    (void)state;
    check_fingerprints("--backend=cpu");
}

static void cuda_dedup_runs_from_port_to_port(void **state)
{
    require_device("cuda 0");
    check_inline(*state, "--backend=cuda");
}

static void cuda_fingerprints_equal_the_file(void **state)
{
    (void)state;
    require_device("cuda 0");
    check_fingerprints("--backend=cuda");
}

static void replay_sends_on_a_port(void **state)
{
    const struct mirrored *trace = *state;
    struct path sent = scratch_path("replayed.pcap");
    struct port out = port_of("net_pcap0", "tx_pcap", sent.text);
    stats_with_dpdk(
        ARGS("replay", "-r", trace->all.text, "--tx", out.name, EAL, BOUNDED_WITH_STATS));
    expect_same_frames(sent.text, trace->all.text);
}

static void the_engine_leaves_a_core_to_the_queue(void **state)
{
    (void)state;
    struct port in = port_of("net_pcap0", "rx_pcap", SAMPLE_TRACE);
    const json_t *stats = stats_with_dpdk(ARGS("dedup", "-i", in.name, EAL, BOUNDED_WITH_STATS));
    cpu_set_t set;
    assert_int_equal(sched_getaffinity(0, sizeof set, &set), 0);
    assert_in_range(stats_number(stats, "threads"), 1,
                    CPU_COUNT(&set) > 1 ? CPU_COUNT(&set) - 1 : 1);
    stats = stats_with_dpdk(ARGS("dedup", "-i", in.name, "--threads=3", EAL, BOUNDED_WITH_STATS));
    assert_int_equal(stats_number(stats, "threads"), 3);
}

static void the_summarys_time_leaves_out_the_start_of_dpdk(void **state)
{
    (void)state;
    struct port in = port_of("net_pcap0", "rx_pcap", SAMPLE_TRACE);
    struct outcome outcome = run_with_dpdk(ARGS("dedup", "-i", in.name, EAL, BOUNDED_WITH_STATS));
    const double seconds = json_real_value(json_object_get(stats_of(outcome), "run_seconds"));
    char time[32];
    snprintf(time, sizeof time, seconds < 1 ? ": %.1f ms, " : ": %.2f s, ",
             seconds < 1 ? seconds * 1000 : seconds);
    assert_contains(outcome.err, time);
}

static void a_bad_device_is_named_and_no_file_is_made(void **state)
{
    (void)state;
    struct path never = scratch_path("never.pcap");
    struct outcome outcome = run_with_dpdk(
        ARGS("dedup", "-i", "dpdk:net_absent0", "-w", never.text, EAL, BOUNDED_WITH_STATS));
    assert_in_range(outcome.status, 1, 2);
    assert_contains(outcome.err, "net_absent0");
    assert_false(file_exists(never.text));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dedup_runs_from_port_to_port),
        cmocka_unit_test(fingerprints_equal_the_file),
        cmocka_unit_test(cuda_dedup_runs_from_port_to_port),
        cmocka_unit_test(cuda_fingerprints_equal_the_file),
        cmocka_unit_test(replay_sends_on_a_port),
        cmocka_unit_test(the_engine_leaves_a_core_to_the_queue),
        cmocka_unit_test(the_summarys_time_leaves_out_the_start_of_dpdk),
        cmocka_unit_test(a_bad_device_is_named_and_no_file_is_made),
    };
    choose_tests(argc, argv);
    return cmocka_run_group_tests(tests, mirrored_setup, mirrored_teardown);
}
