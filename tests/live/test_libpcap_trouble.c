/* An interface under floods, stalls, failing links and missing privileges. */
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/support/net_listener.h"
#include "tests/support/net_trace.h"

enum { NOBODY = 65534, FEW = 100 };

static struct path few;

static void set_up(void)
{
    net_enter();
    net_add_pair("far", "near", 9000);
    few = net_plain_trace("few.pcap", FEW, 100);
}

static struct listener *start_on_near(uint32_t queues, enum listener_job job)
{
    weir_live_options options = weir_live_defaults();
    options.queues = queues;
    return listener_start(listener_open(NAMES("near"), &options), job);
}

static void a_stalled_sink_has_every_loss_counted(void **state)
{
    (void)state;
    enum { PACKETS = 500, LOOPS = 40 }; /* 180 MB, which is more than two rings hold */
    set_up();
    const struct path trace = net_plain_trace("jumbo.pcap", PACKETS, 9000);
    for (unsigned shape = 0; shape < 3; shape++) {
        weir_live_options options = weir_live_defaults();
        options.buffer_size = 1 << 20;
        options.queues = shape == 1 ? 2 : 1;
        options.forwards = shape == 2;
        options.max_delay = shape == 2 ? 100000 : options.max_delay;
        struct listener *listener = listener_open(NAMES("near"), &options);
        listener->is_stalled = true;
        listener_start(listener, ONLY_COUNTS);
        net_run("tcpreplay --quiet --topspeed --loop %d -i far %s", LOOPS, trace.text);
        wait_until(weir_source_count(listener->source, WEIR_BUFFER_DROPS) > 0);
        weir_source_stop(listener->source);
        listener->is_stalled = false;
        listener_stop(listener);
        assert_int_equal(listener_packets(listener) + listener_drops(listener), PACKETS * LOOPS);
        listener_free(listener);
    }
}

static int compare_checksums(const void *a, const void *b)
{
    return (*(const uint32_t *)a > *(const uint32_t *)b) -
           (*(const uint32_t *)a < *(const uint32_t *)b);
}

/* The sender goes round a trace, so with none missed and none doubled, no frame is heard two times
 * more than another. */
static void assert_heard_evenly(const struct listener *listener, size_t distinct)
{
    uint32_t *checksums = calloc(listener->count + 1, sizeof *checksums);
    assert_non_null(checksums);
    for (size_t at = 0; at < listener->count; at++)
        checksums[at] = listener->heard[at].facts.checksum;
    qsort(checksums, listener->count, sizeof *checksums, compare_checksums);
    const size_t rounds = listener->count / distinct;
    for (size_t first = 0, end = 0; first < listener->count; first = end) {
        while (end < listener->count && checksums[end] == checksums[first])
            end++;
        assert_in_range(end - first, rounds, rounds + 1);
    }
    free(checksums);
}

static void queues_that_join_in_a_flood_start_together(void **state)
{
    (void)state;
    enum { DISTINCT = 1000 };
    set_up();
    const struct path trace = net_plain_trace("round.pcap", DISTINCT, 60);
    const pid_t sender =
        net_start("tcpreplay --quiet --pps 100000 --loop 3000 -i far %s", trace.text);
    wait_until(net_received("near") > 0);
    struct listener *listener = start_on_near(4, FINDS_FINGERPRINTS);
    wait_until(listener_packets(listener) > 3 * DISTINCT);
    net_stop(sender);
    listener_stop(listener);
    if (listener_drops(listener) == 0)
        assert_heard_evenly(listener, DISTINCT);
    assert_true(listener->count + listener_drops(listener) < net_received("near"));
    listener_free(listener);
}

static void a_stop_in_a_flood_ends_the_run(void **state)
{
    (void)state;
    set_up();
    struct listener *listener = start_on_near(2, ONLY_COUNTS);
    const pid_t sender =
        net_start("tcpreplay --quiet --topspeed --preload-pcap --loop 400000 -i far %s", few.text);
    wait_until(listener_packets(listener) > 10000);
    /* The last of these may have been counted by the link, and still be on its way. */
    const uint64_t before = net_received("near") - 1;
    listener_stop(listener);
    const uint64_t after = net_received("near") + 1;
    wait_until(net_received("near") > after);
    net_stop(sender);
    assert_in_range(listener_packets(listener) + listener_drops(listener), before, after);
    listener_free(listener);
}

/* A thread that spins never sleeps, so its time is bounded too, and loosely. */
static void assert_at_rest(void)
{
    struct rusage before;
    struct rusage after;
    getrusage(RUSAGE_SELF, &before);
    usleep(500000);
    getrusage(RUSAGE_SELF, &after);
    assert_in_range(after.ru_nvcsw - before.ru_nvcsw, 0, 100);
    const long seconds = after.ru_utime.tv_sec + after.ru_stime.tv_sec - before.ru_utime.tv_sec -
                         before.ru_stime.tv_sec;
    assert_true(seconds * 1000000 + after.ru_utime.tv_usec + after.ru_stime.tv_usec -
                    before.ru_utime.tv_usec - before.ru_stime.tv_usec <
                100000);
}

static void send_few_more(const struct listener *listener)
{
    const uint64_t expected = listener_packets(listener) + FEW;
    net_replay("far", few.text);
    wait_until(listener_packets(listener) == expected);
}

static void an_idle_or_fallen_link_costs_nothing_and_is_survived(void **state)
{
    (void)state;
    set_up();
    struct listener *listener = start_on_near(2, FINDS_COPIES);
    send_few_more(listener);
    assert_at_rest();

    static const char *const ends[] = {"near", "far"};
    for (size_t at = 0; at < COUNT_OF(ends); at++) {
        net_run("ip link set dev %s down", ends[at]);
        assert_at_rest();
        net_bring_up(ends[at]);
        net_bring_up(ends[1 - at]);
        send_few_more(listener);
    }
    net_run("ip link set dev near down");
    listener_stop(listener);
    assert_int_equal(listener->count, 3 * FEW);
    assert_int_equal(listener_drops(listener), 0);
    listener_free(listener);
}

static void a_link_may_have_no_carrier_at_the_start(void **state)
{
    (void)state;
    set_up();
    net_run("ip link set dev far down");
    struct listener *listener = start_on_near(2, FINDS_COPIES);
    net_bring_up("far");
    send_few_more(listener);
    listener_stop(listener);
    listener_free(listener);
}

static void a_deleted_interface_fails_after_its_last_packets(void **state)
{
    (void)state;
    for (unsigned shape = 0; shape < 4; shape++) {
        set_up();
        struct listener *listener = start_on_near(1 + shape / 2, FINDS_COPIES);
        net_replay("far", few.text);
        if (shape % 2) {
            net_run("ip link set dev near down");
            wait_until(listener_packets(listener) == FEW);
        }
        net_run("ip link delete dev near");
        listener_join(listener);
        assert_int_equal(listener->status, WEIR_ERROR_SYSTEM);
        assert_contains(listener->error.message, "near was deleted");
        assert_int_equal(listener->count, FEW);
        listener_free(listener);
    }
}

static void bad_inputs_say_what_to_do(void **state)
{
    (void)state;
    set_up();
    assert_contains(refusal_of_input("absent", NULL), "no interface named absent: `ip link`");
    assert_contains(refusal_of_input("longer-than-any-interface-name", NULL), "no interface named");

    assert_int_equal(seteuid(NOBODY), 0);
    const char *forbidden = refusal_of_input("near", NULL);
    assert_int_equal(seteuid(0), 0);
    assert_contains(forbidden, "no permission to capture on near");
    assert_contains(forbidden, "setcap cap_net_raw");

    net_run("ip link set dev near down");
    assert_contains(refusal_of_input("near", NULL), "`ip link set near up`");
}

static void all_works_once_root_is_dropped(void **state)
{
    (void)state;
    set_up();
    net_add_pair("out", "monitor", 1500);
    weir_live_options options = weir_live_defaults();
    options.queues = 2;
    options.forwards = true;
    struct listener *listener = listener_open(NAMES("near"), &options);
    listener_send_to(listener, "out");
    assert_int_equal(seteuid(NOBODY), 0);
    listener_start(listener, ONLY_COUNTS);
    /* The system call, unlike libc's function, makes only this thread root again. */
    assert_int_equal(syscall(SYS_setresuid, -1, 0, -1), 0);

    send_few_more(listener);
    net_run("ip link set dev near down");
    net_bring_up("near");
    net_bring_up("far");
    net_replay("far", few.text);
    listener_stop(listener);
    assert_int_equal(net_received("monitor"), 2 * FEW);
    listener_free(listener);
}

static int become_root_again(void **state)
{
    (void)state;
    return seteuid(getuid());
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stalled_sink_has_every_loss_counted),
        cmocka_unit_test(queues_that_join_in_a_flood_start_together),
        cmocka_unit_test(a_stop_in_a_flood_ends_the_run),
        cmocka_unit_test(an_idle_or_fallen_link_costs_nothing_and_is_survived),
        cmocka_unit_test(a_link_may_have_no_carrier_at_the_start),
        cmocka_unit_test(a_deleted_interface_fails_after_its_last_packets),
        cmocka_unit_test_teardown(bad_inputs_say_what_to_do, become_root_again),
        cmocka_unit_test_teardown(all_works_once_root_is_dropped, become_root_again),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
