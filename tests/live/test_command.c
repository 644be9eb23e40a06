/* The command on live interfaces, with tcpreplay as the sender. */
#include <fcntl.h>
#include <glob.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/background.h"
#include "tests/support/judge.h"
#include "tests/support/mirrored.h"
#include "tests/support/same_frames.h"

/* The sender's timing then changes no verdict. */
#define DEDUP_ON_IN "dedup", "-i", "in", "--window=60s"

static void make_link(void)
{
    net_enter();
    net_add_pair("mirror", "in", 1500);
}

static const json_t *feed_and_stop(struct background *run, const struct mirrored *trace, int signal)
{
    net_replay("mirror", trace->all.text);
    const json_t *stats = stop_background(run, signal, 0);
    assert_int_equal(stats_number(stats, "packets_in"), MIRRORED_PACKETS);
    assert_int_equal(stats_number(stats, "packets_received"), MIRRORED_PACKETS);
    return stats;
}

static void check_dedup(const struct mirrored *trace, const char *backend)
{
    make_link();
    struct path kept = scratch_file("kept.pcap", "old", 3);
    struct path dups = scratch_file("dups.pcap", "old", 3);
    struct background *run = start_listening(
        ARGS(DEDUP_ON_IN, backend, "-w", kept.text, "--dups", dups.text, "--overwrite"));
    feed_and_stop(run, trace, SIGINT);
    expect_same_frames(kept.text, trace->originals.text);
    expect_same_frames(dups.text, trace->copies.text);
    assert_contains(run->printed, "\n12,000 received = ");
    assert_contains(run->printed, "latency p50");
}

static void check_fingerprints(const struct mirrored *trace, const char *backend)
{
    make_link();
    struct path expected = scratch_path("expected.tsv");
    struct path found = scratch_path("found.tsv");
    run_ok(ARGS("fingerprint", "-r", trace->all.text, "-f", "greater 200", "-w", expected.text));
    feed_and_stop(start_listening(ARGS("fingerprint", "-i", "in", backend, "-f", "greater 200",
                                       "-w", found.text, "--overwrite")),
                  trace, SIGTERM);
    expect_same_content(found.text, expected.text);
}

static void dedup_drains_on_a_signal_and_equals_the_file(void **state)
{
    check_dedup(*state, "--backend=cpu");
}

static void fingerprints_equal_the_file(void **state)
{
    check_fingerprints(*state, "--backend=cpu");
}

static void cuda_dedup_equals_the_file(void **state)
{
    require_device("cuda 0");
    check_dedup(*state, "--backend=cuda");
}

static void cuda_fingerprints_equal_the_file(void **state)
{
    require_device("cuda 0");
    check_fingerprints(*state, "--backend=cuda");
}

static void copies_are_found_across_interfaces_and_queues(void **state)
{
    const struct mirrored *trace = *state;
    make_link();
    net_add_pair("mirror2", "in2", 1500);
    struct background *run = start_listening(ARGS(DEDUP_ON_IN, "-i", "in2", "--queues=2"));
    net_replay("mirror", trace->originals.text);
    net_replay("mirror2", trace->copies.text);
    const json_t *stats = stop_background(run, SIGINT, 0);
    assert_int_equal(stats_number(stats, "packets_in"), MIRRORED_PACKETS);
    assert_int_equal(stats_number(stats, "duplicates"), trace->copy_count);
}

static void a_count_or_a_duration_ends_the_run(void **state)
{
    const struct mirrored *trace = *state;
    make_link();
    assert_string_equal(run_ok(ARGS(DEDUP_ON_IN, "-q", "--duration=20ms")).err, "");
    struct background *run = start_listening(ARGS(DEDUP_ON_IN, "-c100", "--no-promiscuous"));
    assert_contains(net_run("ip -d link show dev in"), "promiscuity 0");
    net_replay("mirror", trace->all.text);
    assert_int_equal(stats_number(finish_background(run, 0), "packets_in"), 100);
}

static bool is_pcapng(const char *path)
{
    struct bytes file = read_file(path);
    const bool answer = file.size >= 4 && memcmp(file.data, "\n\r\r\n", 4) == 0;
    free(file.data);
    return answer;
}

static void a_name_can_ask_for_pcapng(void **state)
{
    (void)state;
    make_link();
    struct path named = scratch_path("named.pcapng");
    struct path plain = scratch_path("plain.pcap");
    run_ok(ARGS(DEDUP_ON_IN, "--duration=1ms", "-w", named.text, "--dups", plain.text));
    assert_true(is_pcapng(named.text));
    assert_false(is_pcapng(plain.text));
    run_ok(ARGS(DEDUP_ON_IN, "--duration=1ms", "-w", named.text, "--overwrite", "--format=pcap"));
    assert_false(is_pcapng(named.text));
}

static void a_failed_start_does_not_claim_the_older_file(void **state)
{
    (void)state;
    make_link();
    struct path older = scratch_file("older.pcap", "old", 3);
    struct outcome outcome =
        run_command(ARGS(DEDUP_ON_IN, "--duration=1ms", "-w", older.text, "--overwrite", "--dups",
                         scratch_path("absent/dups.pcap").text));
    expect_failure(outcome, 1, "absent/dups.pcap");
    assert_null(strstr(outcome.err, older.text));
    expect_content(older.text, "old");
}

static off_t size_of_file(const char *path)
{
    struct stat file;
    assert_int_equal(stat(path, &file), 0);
    return file.st_size;
}

static void output_and_metrics_keep_up_and_outlive_the_interface(void **state)
{
    const struct mirrored *trace = *state;
    make_link();
    struct path kept = scratch_path("as-it-goes.pcap");
    struct background *run = start_listening(ARGS(DEDUP_ON_IN, "-w", kept.text));
    net_replay("mirror", trace->all.text);
    wait_for_packets(run, MIRRORED_PACKETS);
    assert_int_equal(metric(run, "duplicates_total", "input=\"in\""), trace->copy_count);
    wait_until(size_of_file(kept.text) == size_of_file(trace->originals.text));
    wait_until(has_printed(run, "; 12,000 received = "));

    net_run("ip link delete dev in");
    assert_contains(stats_text(finish_background(run, 1), "error"), kept.text);
    assert_contains(run->printed, "12,000 packets in");
    expect_same_frames(kept.text, trace->originals.text);
}

static void rotation_keeps_the_latest_files_and_spares_earlier_runs(void **state)
{
    const struct mirrored *trace = *state;
    make_link();
    struct path earlier = scratch_file("ring.000001.pcap", "old", 3);
    struct path name = scratch_path("ring.pcap");
    const json_t *stats =
        feed_and_stop(start_listening(ARGS(DEDUP_ON_IN, "-w", name.text, "--rotate-size=200KB",
                                           "--rotate-count=3")),
                      trace, SIGTERM);
    assert_true(stats_number(stats, "files_written") > 10);
    expect_content(earlier.text, "old");

    glob_t files;
    assert_int_equal(glob(scratch_path("ring.*").text, 0, NULL, &files), 0);
    assert_int_equal(files.gl_pathc, 1 + 3);
    for (size_t at = 1; at < files.gl_pathc; at++)
        assert_true(size_of_file(files.gl_pathv[at]) <= 200000);
    struct path joined = scratch_path("joined.pcap");
    run_ok(ARGS("dedup", "-r", files.gl_pathv[1], files.gl_pathv[2], files.gl_pathv[3], "-w",
                joined.text));
    globfree(&files);
    struct split_pcap found = split_pcap(joined.text);
    struct split_pcap all = split_pcap(trace->originals.text);
    expect_same_frames(
        joined.text,
        save_run_of_records("tail.pcap", &all, all.count - found.count, all.count).text);
    split_pcap_free(&found);
    split_pcap_free(&all);
}

static uint64_t private_kilobytes(pid_t process)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/status", process);
    char *status = (char *)read_file(path).data;
    const char *line = strstr(status, "RssAnon:");
    uint64_t kilobytes = line ? strtoull(line + strlen("RssAnon:"), NULL, 10) : 0;
    free(status);
    return kilobytes;
}

static void a_stalled_sink_keeps_memory_flat_and_every_loss_counted(void **state)
{
    (void)state;
    enum { PACKETS = 2000, MOST_ROUNDS = 40, FURTHER_ROUNDS = 3, SLACK_KILOBYTES = 4096 };
    net_enter();
    net_add_pair("mirror", "in", 9000);
    struct path jumbos = scratch_path("jumbos.pcap");
    run_ok(ARGS("generate", "-c2000", "--sizes=9000", "-w", jumbos.text));
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    struct background *run =
        start_background((struct redirects){.out = ends[1]},
                         ARGS(DEDUP_ON_IN, "-q", "--buffer-size=1MiB", "--threads=2", "-w-"));
    close(ends[1]);
    wait_until(metric(run, "running", "") == 1);

    uint64_t rounds = 0;
    for (; metric(run, "drops_total", "cause=\"buffer\"") == 0; rounds++) {
        assert_true(rounds < MOST_ROUNDS);
        net_replay("mirror", jumbos.text);
    }
    uint64_t memory = private_kilobytes(run->process);
    for (unsigned more = 0; more < FURTHER_ROUNDS; more++, rounds++)
        net_replay("mirror", jumbos.text);
    assert_true(private_kilobytes(run->process) <= memory + SLACK_KILOBYTES);

    assert_int_equal(kill(run->process, SIGINT), 0);
    struct bytes written = drain(ends[0]);
    free(written.data);
    const json_t *stats = finish_background(run, 0);
    assert_int_equal(stats_number(stats, "packets_received"), rounds * PACKETS);
    assert_int_equal(metric(run, "packets_received_total", ""), rounds * PACKETS);
    assert_int_equal(written.size, SPLIT_FILE_HEADER + stats_number(stats, "packets_out") *
                                                           (SPLIT_RECORD_HEADER + 9000));
    assert_contains(run->printed, "packets dropped behind a slow");
    assert_null(strstr(run->printed, "listening"));
}

static void expect_every_thread_is(pid_t process, const struct passwd *user)
{
    char wanted[128];
    snprintf(wanted, sizeof wanted, "/proc/%d/task/*/status", process);
    glob_t threads;
    assert_int_equal(glob(wanted, 0, NULL, &threads), 0);
    assert_true(threads.gl_pathc > 2);
    const unsigned uid = user->pw_uid;
    const unsigned gid = user->pw_gid;
    snprintf(wanted, sizeof wanted, "Uid:\t%u\t%u\t%u\t%u\nGid:\t%u\t%u\t%u\t%u\n", uid, uid, uid,
             uid, gid, gid, gid, gid);
    for (size_t at = 0; at < threads.gl_pathc; at++) {
        char *status = (char *)read_file(threads.gl_pathv[at]).data;
        assert_contains(status, wanted);
        assert_contains(status, "CapPrm:\t0000000000000000");
        assert_null(strstr(status, "Groups:\t0 "));
        free(status);
    }
    globfree(&threads);
}

static void root_is_given_up_before_files_are_made(void **state)
{
    const struct mirrored *trace = *state;
    make_link();
    net_add_pair("out", "monitor", 1500);
    const struct passwd *nobody = getpwnam("nobody");
    struct path folder = scratch_path(".");
    if (!nobody || chown(folder.text, nobody->pw_uid, nobody->pw_gid) != 0) {
        skip_because("there is no user nobody to become");
        return;
    }
    struct path kept = scratch_path("unprivileged.pcap");
    struct background *run =
        start_listening(ARGS(DEDUP_ON_IN, "--user=nobody", "--tx=out", "-w", kept.text));
    expect_every_thread_is(run->process, nobody);
    feed_and_stop(run, trace, SIGTERM);
    assert_int_equal(net_received("monitor"), MIRRORED_PACKETS - trace->copy_count);
    struct stat file;
    assert_int_equal(stat(kept.text, &file), 0);
    assert_int_equal(file.st_uid, nobody->pw_uid);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        BACKGROUND_TEST(dedup_drains_on_a_signal_and_equals_the_file),
        BACKGROUND_TEST(fingerprints_equal_the_file),
        BACKGROUND_TEST(cuda_dedup_equals_the_file),
        BACKGROUND_TEST(cuda_fingerprints_equal_the_file),
        BACKGROUND_TEST(copies_are_found_across_interfaces_and_queues),
        BACKGROUND_TEST(a_count_or_a_duration_ends_the_run),
        BACKGROUND_TEST(a_name_can_ask_for_pcapng),
        BACKGROUND_TEST(a_failed_start_does_not_claim_the_older_file),
        BACKGROUND_TEST(output_and_metrics_keep_up_and_outlive_the_interface),
        BACKGROUND_TEST(rotation_keeps_the_latest_files_and_spares_earlier_runs),
        BACKGROUND_TEST(a_stalled_sink_keeps_memory_flat_and_every_loss_counted),
        BACKGROUND_TEST(root_is_given_up_before_files_are_made),
    };
    choose_tests(argc, argv);
    return cmocka_run_group_tests(tests, mirrored_setup, mirrored_teardown);
}
