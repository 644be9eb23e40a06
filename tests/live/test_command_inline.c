/* `weir dedup -i A --tx B`, between outside programs. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/background.h"
#include "tests/support/mirrored.h"
#include "tests/support/same_frames.h"

#define INLINE "dedup", "-i", "in", "--tx", "out", "--window=60s"

enum { PATIENCE_MS = 30000, BULK_BYTES = 16 << 20 };

static void make_links(unsigned input_mtu)
{
    net_enter();
    net_add_pair("mirror", "in", input_mtu);
    net_add_pair("out", "monitor", 1500);
}

static void the_monitor_and_the_file_get_each_packet_once(void **state)
{
    const struct mirrored *trace = *state;
    make_links(1500);
    struct path seen = scratch_path("seen.pcap");
    struct path kept = scratch_path("kept.pcap");
    pid_t monitor = net_start_tcpdump("monitor", seen.text, MIRRORED_PACKETS - trace->copy_count);
    struct background *run = start_listening(ARGS(INLINE, "-w", kept.text));
    net_replay("mirror", trace->all.text);
    net_finish(monitor);
    const json_t *stats = stop_background(run, SIGTERM, 0);

    expect_same_frames(seen.text, trace->originals.text);
    expect_same_frames(kept.text, trace->originals.text);
    assert_int_equal(stats_number(stats, "packets_received"), MIRRORED_PACKETS);
    assert_int_equal(stats_number(stats, "packets_sent"), net_received("monitor"));
    assert_int_equal(metric(run, "packets_written_total", "sink=\"tx\""), net_received("monitor"));
}

static void a_stray_frame_over_the_mtu_is_counted(void **state)
{
    const struct mirrored *trace = *state;
    make_links(9000);
    struct path jumbo = scratch_path("jumbo.pcap");
    run_ok(ARGS("generate", "-c1", "--sizes=9000", "--seed=7", "-w", jumbo.text));
    struct background *run = start_listening(ARGS(INLINE));
    net_replay("mirror", jumbo.text);
    net_replay("mirror", trace->originals.text);
    const json_t *stats = stop_background(run, SIGINT, 0);
    assert_int_equal(stats_number(stats, "unfit_drops"), 1);
    assert_int_equal(metric(run, "drops_total", "cause=\"transmit\""), 1);
    assert_int_equal(net_received("monitor"), MIRRORED_PACKETS - trace->copy_count);
    assert_contains(run->printed, "1 packet not sent: over the output's MTU");
}

static void an_input_that_merges_frames_is_refused_with_the_cure(void **state)
{
    (void)state;
    make_links(1500);
    net_run("ethtool -K in gro on");
    struct path never = scratch_path("never.pcap");
    struct outcome outcome = run_command(ARGS(INLINE, "--duration=1s", "-w", never.text));
    assert_int_not_equal(outcome.status, 0);
    assert_contains(outcome.err, "ethtool -K in gro off");
    assert_false(file_exists(never.text));
    run_ok(ARGS("dedup", "-i", "in", "--duration=1ms"));
}

static void an_output_that_feeds_the_input_is_refused(void **state)
{
    (void)state;
    make_links(1500);
    expect_failure(run_command(ARGS("dedup", "-i", "in", "--tx", "mirror", "--duration=1s")), 2,
                   "mirror");
}

static int current_namespace(void)
{
    int descriptor = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
    assert_true(descriptor >= 0);
    return descriptor;
}

/* Gives the interface a host of its own, which lasts as long as the socket that is returned. */
static int socket_behind(const char *interface, const char *address)
{
    int home = current_namespace();
    assert_int_equal(unshare(CLONE_NEWNET), 0);
    int host = current_namespace();
    assert_int_equal(setns(home, CLONE_NEWNET), 0);
    net_run("ip link set dev %s netns /proc/%d/fd/%d", interface, getpid(), host);

    assert_int_equal(setns(host, CLONE_NEWNET), 0);
    net_run("ip address add %s/24 dev %s", address, interface);
    net_bring_up(interface);
    int end = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    assert_int_equal(setns(home, CLONE_NEWNET), 0);
    close(home);
    close(host);
    return end;
}

/* Each end sends all of `data`, and checks what it gets. */
static void exchange(const int ends[2], const uint8_t *data)
{
    size_t sent[2] = {0};
    size_t received[2] = {0};
    while (received[0] + received[1] < 2 * BULK_BYTES) {
        struct pollfd waits[2];
        for (size_t at = 0; at < 2; at++)
            waits[at] =
                (struct pollfd){ends[at], sent[at] < BULK_BYTES ? POLLIN | POLLOUT : POLLIN, 0};
        assert_true(poll(waits, 2, PATIENCE_MS) > 0);
        for (size_t at = 0; at < 2; at++) {
            assert_false(waits[at].revents & (POLLERR | POLLHUP));
            ssize_t size = send(ends[at], data + sent[at], BULK_BYTES - sent[at], MSG_NOSIGNAL);
            sent[at] += size > 0 ? (size_t)size : 0;
            uint8_t piece[1 << 16];
            size = recv(ends[at], piece, sizeof piece, 0);
            if (size <= 0)
                continue;
            assert_int_equal(memcmp(piece, data + received[at], (size_t)size), 0);
            received[at] += (size_t)size;
        }
    }
}

static void bulk_tcp_crosses_both_ways_with_no_loss(void **state)
{
    (void)state;
    make_links(1500);
    int client = socket_behind("mirror", "192.0.2.1");
    int listener = socket_behind("monitor", "192.0.2.2");
    net_bring_up("in");
    net_bring_up("out");
    struct background *runs[] = {start_listening(ARGS("dedup", "-i", "in", "--tx", "out")),
                                 start_listening(ARGS("dedup", "-i", "out", "--tx", "in"))};

    struct sockaddr_in address = {AF_INET, htons(5001), {inet_addr("192.0.2.2")}, {0}};
    assert_int_equal(bind(listener, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(listen(listener, 1), 0);
    assert_int_equal(connect(client, (struct sockaddr *)&address, sizeof address), -1);
    int server = -1;
    wait_until((server = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0);
    static uint8_t data[BULK_BYTES];
    random_fill(&(uint64_t){1}, data, sizeof data);
    exchange((int[]){client, server}, data);

    for (size_t at = 0; at < COUNT_OF(runs); at++) {
        const json_t *stats = stop_background(runs[at], SIGINT, 0);
        assert_true(stats_number(stats, "bytes_sent") > BULK_BYTES);
        assert_int_equal(stats_number(stats, "packets_sent"),
                         stats_number(stats, "packets_received"));
    }
    close(client);
    close(server);
    close(listener);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BACKGROUND_TEST(the_monitor_and_the_file_get_each_packet_once),
        BACKGROUND_TEST(a_stray_frame_over_the_mtu_is_counted),
        BACKGROUND_TEST(an_input_that_merges_frames_is_refused_with_the_cure),
        BACKGROUND_TEST(an_output_that_feeds_the_input_is_refused),
        BACKGROUND_TEST(bulk_tcp_crosses_both_ways_with_no_loss),
    };
    return cmocka_run_group_tests(tests, mirrored_setup, mirrored_teardown);
}
