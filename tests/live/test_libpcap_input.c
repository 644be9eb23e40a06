/* What an interface gives, with tcpreplay as the sender. */
#include <fcntl.h>
#include <linux/if.h>
#include <linux/if_tun.h>
#include <pcap/dlt.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "tests/support/net_listener.h"
#include "tests/support/net_trace.h"

enum { JUMBO_MTU = 9050, ETHERNET_HEADER = 14, SLL2_HEADER = 20 };

static void set_up(void)
{
    net_enter();
    net_add_pair("far", "near", JUMBO_MTU);
}

static int64_t wall_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Every tagging at every size. Each seventh is a copy of the frame five before it. */
static struct net_frame varied_frame(uint32_t place)
{
    static const uint32_t lengths[] = {60, 61, 594, 1514, 1518, 1522, 4097, 9000, 9014};
    const uint32_t number = place % 7 == 6 ? place - 5 : place;
    return (struct net_frame){number, lengths[number % COUNT_OF(lengths)], number % TAGGINGS};
}

static struct listener *hear_replay(const char *path, const weir_live_options *options,
                                    enum listener_job job)
{
    struct listener *listener = listener_start(listener_open(NAMES("near"), options), job);
    net_replay("far", path);
    listener_stop(listener);
    return listener;
}

static void frames_come_as_on_the_wire(void **state)
{
    (void)state;
    set_up();
    const struct path trace = net_trace("varied.pcap", 450, varied_frame);
    static const uint64_t delays[] = {100000, 100000, 1000000, 500000000};
    for (size_t at = 0; at < COUNT_OF(delays); at++) {
        weir_live_options options = weir_live_defaults();
        options.max_delay = delays[at];
        options.forwards = at == 0; /* which gives a ring of fixed slots */
        const int64_t start = wall_clock();
        struct listener *listener = hear_replay(trace.text, &options, FINDS_COPIES);
        assert_heard_capture(listener, trace.text);
        assert_int_equal(weir_source_count(listener->source, WEIR_PACKETS_CUT), 0);

        bool has_nanoseconds = false;
        for (size_t packet = 0; packet < listener->count; packet++) {
            const struct packet_facts *facts = &listener->heard[packet].facts;
            assert_int_equal(facts->link_type, ETHERNET);
            assert_in_range(facts->time, start, wall_clock());
            has_nanoseconds |= facts->time % 1000 != 0;
        }
        assert_true(has_nanoseconds);
        listener_free(listener);
    }
}

/* Gives how many packets were kept and had a result. */
static size_t compare_with_file(const char *path, const char *filter, enum listener_job job)
{
    weir_live_options options = weir_live_defaults();
    options.filter = filter;
    struct listener *live = hear_replay(path, &options, job);
    struct listener *file = listener_start(listener_open_file(path, filter), job);
    listener_join(file);
    assert_int_equal(live->count, file->count);
    size_t results = 0;
    for (size_t at = 0; at < file->count; at++) {
        const struct heard *found = &live->heard[at];
        const struct heard *expected = &file->heard[at];
        assert_int_equal(found->keep, expected->keep);
        assert_int_equal(found->fingerprints_xor, expected->fingerprints_xor);
        assert_int_equal(found->verdict.is_duplicate, expected->verdict.is_duplicate);
        assert_int_equal(found->verdict.kind, expected->verdict.kind);
        assert_int_equal(found->verdict.differences, expected->verdict.differences);
        assert_int_equal(found->verdict.distance, expected->verdict.distance);
        results += found->keep && (found->fingerprints_xor || found->verdict.is_duplicate);
    }
    listener_free(live);
    listener_free(file);
    return results;
}

static void results_equal_those_from_a_file(void **state)
{
    (void)state;
    set_up();
    const struct path trace = net_trace("varied.pcap", 700, varied_frame);
    assert_int_equal(compare_with_file(trace.text, NULL, FINDS_COPIES), 100);
    assert_in_range(compare_with_file(trace.text, NULL, FINDS_FINGERPRINTS), 400, 700);

    static const char *const filters[] = {"udp", "vlan 100 and udp", "vlan 200 and vlan 100",
                                          "ether[12:2] == 0x88a8", "greater 9000"};
    for (size_t at = 0; at < COUNT_OF(filters); at++)
        assert_in_range(compare_with_file(trace.text, filters[at], FINDS_COPIES), 1, 99);
}

static void queues_share_flows_and_merge_by_time(void **state)
{
    (void)state;
    set_up();
    const struct path trace = net_trace("varied.pcap", 2100, varied_frame);
    weir_live_options options = weir_live_defaults();
    options.queues = 3;
    /* A second group on the interface must get every packet too. */
    struct listener *other = listener_start(listener_open(NAMES("near"), &options), FINDS_COPIES);
    struct listener *listener = hear_replay(trace.text, &options, FINDS_COPIES);
    listener_stop(other);
    assert_heard_capture(listener, trace.text);
    assert_heard_capture(other, trace.text);
    assert_int_equal(weir_dedup_count(listener->dedup, WEIR_DUPLICATES), 300);
    listener_free(listener);
    listener_free(other);
}

static void copies_are_found_across_interfaces(void **state)
{
    (void)state;
    enum { PACKETS = 3000 };
    set_up();
    net_add_pair("far2", "near2", 1500);
    const struct path trace = net_plain_trace("plain.pcap", PACKETS, 200);
    weir_live_options options = weir_live_defaults();
    options.queues = 2;
    struct listener *listener =
        listener_start(listener_open(NAMES("near", "near2"), &options), FINDS_COPIES);
    /* One sender, which takes the two files' packets in turn. */
    net_run("tcpreplay --quiet --topspeed --dualfile -i far -I far2 %s %s", trace.text, trace.text);
    listener_stop(listener);

    assert_int_equal(listener->count, 2 * PACKETS);
    size_t from_second = 0;
    for (size_t at = 0; at < listener->count; at++) {
        const struct heard *heard = &listener->heard[at];
        assert_true(at == 0 || heard[-1].facts.time <= heard->facts.time);
        assert_int_equal(heard->verdict.is_duplicate, at % 2);
        assert_int_equal(heard->verdict.differences, at % 2 ? WEIR_DIFFERS_INTERFACE : 0);
        from_second += heard->facts.interface;
    }
    assert_int_equal(from_second, PACKETS);
    listener_free(listener);
}

static void promiscuity_lasts_while_the_source_is_open(void **state)
{
    (void)state;
    set_up();
    weir_live_options options = weir_live_defaults();
    struct listener *listener = listener_open(NAMES("near"), &options);
    assert_contains(net_run("ip -details link show dev near"), "promiscuity 1");
    listener_free(listener);
    options.promiscuous = false;
    listener = listener_open(NAMES("near"), &options);
    assert_contains(net_run("ip -details link show dev near"), "promiscuity 0");
    listener_free(listener);
}

static void any_gives_cooked_frames(void **state)
{
    (void)state;
    set_up();
    const struct path trace = net_plain_trace("plain.pcap", 50, 100);
    struct listener *listener = listener_start(listener_open(NAMES("any"), NULL), FINDS_COPIES);
    net_replay("far", trace.text);
    net_replay("lo", trace.text);
    listener_stop(listener);
    /* As they leave one end, as they reach the other, and once on the loopback. */
    assert_int_equal(listener->count, 3 * 50);
    assert_int_equal(listener_drops(listener), 0);
    assert_int_equal(weir_dedup_count(listener->dedup, WEIR_DUPLICATES), 2 * 50);
    for (size_t at = 0; at < listener->count; at++) {
        assert_int_equal(listener->heard[at].facts.link_type, DLT_LINUX_SLL2);
        assert_int_equal(listener->heard[at].facts.length, 100 - ETHERNET_HEADER + SLL2_HEADER);
    }
    listener_free(listener);
}

static void loopback_is_not_seen_twice(void **state)
{
    (void)state;
    net_enter();
    const struct path trace = net_plain_trace("plain.pcap", 200, 100);
    weir_live_options options = weir_live_defaults();
    for (options.queues = 1; options.queues <= 2; options.queues++) {
        struct listener *listener =
            listener_start(listener_open(NAMES("lo"), &options), FINDS_COPIES);
        net_replay("lo", trace.text);
        listener_stop(listener);
        assert_int_equal(listener->count, 200);
        assert_int_equal(listener_drops(listener), 0);
        listener_free(listener);
    }
}

static void a_tunnel_gives_raw_ip_and_cannot_be_forwarded(void **state)
{
    (void)state;
    net_enter();
    const int tunnel = open("/dev/net/tun", O_RDWR | O_CLOEXEC);
    struct ifreq request = {.ifr_name = "tunnel", .ifr_flags = IFF_TUN | IFF_NO_PI};
    if (tunnel < 0 || ioctl(tunnel, TUNSETIFF, &request) != 0)
        skip_because("there is no /dev/net/tun");
    net_run("ip link set dev tunnel mtu 1000 up"); /* too small for IPv6 and its chatter */

    struct listener *listener = listener_start(listener_open(NAMES("tunnel"), NULL), FINDS_COPIES);
    uint8_t frame[LONGEST_NET_FRAME];
    net_build_frame((struct net_frame){0, ETHERNET_HEADER + 86, UNTAGGED}, frame);
    assert_int_equal(write(tunnel, frame + ETHERNET_HEADER, 86), 86);
    listener_stop(listener);
    assert_int_equal(listener->count, 1);
    assert_int_equal(listener->heard->facts.link_type, RAW_IP);
    assert_int_equal(listener->heard->facts.checksum, checksum_of(frame + ETHERNET_HEADER, 86));
    listener_free(listener);

    weir_live_options options = weir_live_defaults();
    options.forwards = true;
    assert_contains(refusal_of_input("tunnel", &options), "name an Ethernet interface");
    assert_contains(refusal_of_input("any", &options), "name an Ethernet interface");
    close(tunnel);
}

static void forwarding_leaves_out_what_this_host_sends(void **state)
{
    (void)state;
    set_up();
    const struct path trace = net_plain_trace("plain.pcap", 100, 100);
    for (unsigned shape = 0; shape < 4; shape++) {
        weir_live_options options = weir_live_defaults();
        options.forwards = shape % 2;
        options.queues = 1 + shape / 2;
        struct listener *listener =
            listener_start(listener_open(NAMES("near"), &options), FINDS_COPIES);
        net_replay("near", trace.text);
        net_replay("far", trace.text);
        listener_stop(listener);
        assert_int_equal(listener->count, options.forwards ? 100 : 200);
        assert_int_equal(listener_drops(listener), 0);
        listener_free(listener);
    }
}

static void forwarding_refuses_gro_with_a_command_that_mends_it(void **state)
{
    (void)state;
    set_up();
    net_run("ethtool -K near gro on");
    weir_live_options options = weir_live_defaults();
    listener_free(listener_open(NAMES("near"), &options));
    options.forwards = true;
    assert_contains(refusal_of_input("near", &options), "`ethtool -K near gro off`");
    net_run("ethtool -K near gro off");
    listener_free(listener_open(NAMES("near"), &options));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_come_as_on_the_wire),
        cmocka_unit_test(results_equal_those_from_a_file),
        cmocka_unit_test(queues_share_flows_and_merge_by_time),
        cmocka_unit_test(copies_are_found_across_interfaces),
        cmocka_unit_test(promiscuity_lasts_while_the_source_is_open),
        cmocka_unit_test(any_gives_cooked_frames),
        cmocka_unit_test(loopback_is_not_seen_twice),
        cmocka_unit_test(a_tunnel_gives_raw_ip_and_cannot_be_forwarded),
        cmocka_unit_test(forwarding_leaves_out_what_this_host_sends),
        cmocka_unit_test(forwarding_refuses_gro_with_a_command_that_mends_it),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
