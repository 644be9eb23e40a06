/* net_af_packet and net_pcap on veth pairs: `in` is fed from `feed`, and `out` leads to `tap`. */
#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "tests/dpdk/support.h"
#include "tests/support/net.h"
#include "tests/support/net_trace.h"

enum { COUNT = 1500, MTU = 9000 };

#define IN "dpdk:net_af_packet0,iface=in"
#define OUT "dpdk:net_af_packet1,iface=out"

static void make_links(void)
{
    net_enter();
    net_add_pair("feed", "in", MTU);
    net_add_pair("out", "tap", MTU);
}

static weir_live_options forwarding(void)
{
    weir_live_options options = live_options();
    options.forwards = true;
    return options;
}

static void an_interface_gives_what_the_file_does(void **state)
{
    const weir_backend backend = way_of(state).backend;
    make_links();
    const struct path path = make_capture("in.pcap", 1, COUNT, JUMBO);
    for (enum task task = FINGERPRINT; task <= DEDUPLICATE; task++) {
        weir_live_options options = live_options();
        options.filter = task == FINGERPRINT ? "udp" : "ether[12:2] = 0x88a8 or udp";
        struct run run = {.source = open_live(IN, options), .backend = backend, .task = task};
        run_start(&run);
        net_replay("feed", path.text);
        run_stop_after(&run, 0); /* what has come is drained */
        expect_like_file(&run, path.text, options.filter, ANY_TIMES);
        run_free(&run);
    }
}

static void several_queues_lose_nothing(void **state)
{
    const weir_backend backend = way_of(state).backend;
    make_links();
    const struct path path = make_capture("in.pcap", 2, COUNT, JUMBO);
    weir_live_options options = live_options();
    options.queues = 3;
    struct run run = {.source = open_live(IN, options), .backend = backend, .task = DEDUPLICATE};
    run_start(&run);
    net_replay("feed", path.text);
    run_stop_after(&run, COUNT);
    struct split_pcap kept = split_pcap(without_copies(path.text).text);
    assert_int_equal(run.delivered, COUNT);
    assert_int_equal(weir_dedup_count(run.dedup, WEIR_DUPLICATES), COUNT - kept.count);
    split_pcap_free(&kept);
    run_free(&run);
}

/* The driver's own sockets would join the first two, and lose the last. */
static void fragments_stay_as_they_are(void **state)
{
    (void)state;
    make_links();
    uint8_t frame[14 + 20 + 48] = {2,  [12] = 8,  0,  0x45,      0,        0,
                                   68, [22] = 64, 17, [26] = 10, [30] = 11};
    const uint8_t ids_and_places[][4] = {{0, 1, 0x20, 0}, {0, 1, 0, 6}, {0, 2, 0x20, 0}};
    struct built_capture capture = {0};
    put_pcap_header(&capture, PCAP_NANOSECONDS, false, ETHERNET);
    for (size_t i = 0; i < COUNT_OF(ids_and_places); i++) {
        memcpy(frame + 18, ids_and_places[i], 4);
        const uint32_t record[] = {1, 0, sizeof frame, sizeof frame};
        bytes_append(&capture.file, record, sizeof record);
        bytes_append(&capture.file, frame, sizeof frame);
    }
    const struct path path = scratch_file("in.pcap", capture.file.data, capture.file.size);
    built_capture_free(&capture);
    weir_live_options options = live_options();
    for (; options.queues <= 2; options.queues++) {
        struct run run = {.source = open_live(IN, options)};
        run_start(&run);
        net_replay("feed", path.text);
        run_stop_after(&run, 0);
        assert_int_equal(run.delivered, COUNT_OF(ids_and_places));
        run_free(&run);
    }
}

static void packets_go_from_in_to_out(void **state)
{
    const weir_backend backend = way_of(state).backend;
    make_links();
    const struct path path = make_capture("in.pcap", 3, COUNT, JUMBO);
    const struct path kept = without_copies(path.text);
    const struct path tapped = scratch_path("tapped.pcap");
    struct split_pcap pcap = split_pcap(kept.text);
    /* The second sends back the way that they came. */
    const char *const ways[][2] = {{OUT, "tap"}, {"dpdk:net_af_packet0", "feed"}};
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        struct run run = {
            .source = open_live(IN, forwarding()), .backend = backend, .task = DEDUPLICATE};
        run.transmitter = open_transmitter(run.source, ways[i][0], live_options().dpdk);
        const pid_t tcpdump = net_start_tcpdump(ways[i][1], tapped.text, pcap.count);
        run_start(&run);
        net_replay("feed", path.text);
        net_finish(tcpdump);
        run_stop_after(&run, COUNT);
        assert_int_equal(run.delivered, COUNT);
        assert_int_equal(weir_transmitter_count(run.transmitter, WEIR_PACKETS_SENT), pcap.count);
        run_free(&run);
        expect_same_frames(tapped.text, kept.text);
    }
    split_pcap_free(&pcap);
}

static void frames_over_the_mtu_are_counted(void **state)
{
    (void)state;
    const char *const outputs[] = {OUT, "dpdk:net_pcap0,tx_iface=out"};
    const struct path path = make_capture("in.pcap", 4, COUNT, 3000);
    for (size_t i = 0; i < COUNT_OF(outputs); i++) {
        net_enter();
        net_add_pair("out", "tap", 1500);
        struct run run = {.source = open_file(path.text)};
        run.transmitter = open_transmitter(run.source, outputs[i], live_options().dpdk);
        run_whole(&run);
        const uint64_t sent = weir_transmitter_count(run.transmitter, WEIR_PACKETS_SENT);
        const uint64_t unfit = weir_transmitter_count(run.transmitter, WEIR_UNFIT_DROPS);
        run_free(&run);
        assert_in_range(unfit, 1, COUNT / 10);
        assert_int_equal(sent + unfit, COUNT);
        assert_int_equal(net_received("tap"), sent);
    }
}

/* The driver leaves such frames in its ring, and calls them sent. */
static void frames_that_a_busy_interface_refuses_are_sent_again(void **state)
{
    (void)state;
    make_links();
    net_run("tc qdisc add dev out root tbf rate 20mbit burst 4k limit 4k");
    struct run run = {.source = open_file(make_capture("in.pcap", 10, COUNT, 1500).text)};
    run.transmitter = open_transmitter(run.source, OUT ",qdisc_bypass=0", live_options().dpdk);
    run_whole(&run);
    assert_int_equal(weir_transmitter_count(run.transmitter, WEIR_PACKETS_SENT), COUNT);
    run_free(&run);
    wait_until(net_received("tap") == COUNT);
}

static void losses_and_cuts_are_counted(void **state)
{
    (void)state;
    enum { MANY = 30000 }; /* for a buffer that is not read meanwhile */
    make_links();
    struct run run = {.source = open_live(IN ",framesz=2048,framecnt=64", live_options())};
    net_replay("feed", make_capture("in.pcap", 5, MANY, JUMBO).text);
    run_start(&run);
    run_stop_after(&run, 0);
    const uint64_t drops = weir_source_count(run.source, WEIR_CAPTURE_DROPS) +
                           weir_source_count(run.source, WEIR_BUFFER_DROPS);
    assert_true(drops > 0);
    assert_int_equal(run.delivered + drops, MANY);
    assert_true(weir_source_count(run.source, WEIR_PACKETS_CUT) > 0);
    assert_int_equal(((struct packet_facts *)run.seen.packets.data)->wire_length, JUMBO);
    run_free(&run);
}

static void what_the_host_sends_is_not_forwarded(void **state)
{
    (void)state;
    make_links();
    const struct path path = make_capture("in.pcap", 6, 10, 1500);
    for (size_t forwards = 0; forwards <= 1; forwards++) {
        struct run run = {.source = open_live(IN, forwards ? forwarding() : live_options())};
        run_start(&run);
        net_replay("in", path.text);
        run_stop_after(&run, 0);
        assert_int_equal(run.delivered, forwards ? 0 : 10);
        run_free(&run);
    }
}

static void a_link_may_return_but_not_be_deleted(void **state)
{
    (void)state;
    make_links();
    struct run run = {.source = open_live(IN, live_options())};
    run_start(&run);
    net_run("ip link set in down");
    net_bring_up("in");
    net_bring_up("feed");
    net_replay("feed", make_capture("in.pcap", 7, 10, 1500).text);
    net_run("ip link del in");
    assert_int_equal(run_join(&run), WEIR_ERROR_SYSTEM);
    assert_contains(run.seen.error.message, "in was deleted");
    assert_int_equal(run.delivered, 10);
    run_free(&run);
}

static void an_output_that_is_down_counts_its_drops(void **state)
{
    (void)state;
    make_links();
    const struct path path = make_capture("in.pcap", 9, 10, 1500);
    struct run run = {.source = open_live(IN, forwarding())};
    run.transmitter = open_transmitter(run.source, OUT, live_options().dpdk);
    run_start(&run);
    net_run("ip link set tap down");
    net_replay("feed", path.text);
    wait_until(run.delivered == 10);
    net_bring_up("tap");
    net_bring_up("out");
    net_replay("feed", path.text);
    run_stop_after(&run, 20);
    assert_int_equal(weir_transmitter_count(run.transmitter, WEIR_TRANSMIT_DROPS), 10);
    assert_int_equal(net_received("tap"), 10);
    run_free(&run);
}

/* The driver would keep the first burst after it until another came. */
static void an_output_that_has_been_down_sends_at_once(void **state)
{
    (void)state;
    make_links();
    struct run run = {.source = open_live(IN, forwarding())};
    run.transmitter = open_transmitter(run.source, OUT, live_options().dpdk);
    run_start(&run);
    net_run("ip link set out down");
    net_bring_up("out");
    net_replay("feed", make_capture("in.pcap", 11, 1, 1500).text);
    wait_until(net_received("tap") == 1);
    run_stop_after(&run, 1);
    run_free(&run);
}

static void frames_that_are_refused_to_the_end_are_not_called_sent(void **state)
{
    (void)state;
    make_links();
    struct run run = {.source = open_live(IN, forwarding())};
    run.transmitter = open_transmitter(run.source, OUT, live_options().dpdk);
    net_run("ip link set tap mtu 68");
    run_start(&run);
    net_replay("feed", make_capture("in.pcap", 12, 1, 1500).text);
    run_stop_after(&run, 1);
    assert_int_equal(weir_transmitter_count(run.transmitter, WEIR_TRANSMIT_DROPS), 1);
    run_free(&run);
    assert_int_equal(net_received("tap"), 0);
}

static void frames_that_wait_in_the_ring_keep_their_times(void **state)
{
    (void)state;
    enum { OVER_THE_BUFFER = 4000 };
    make_links();
    struct run run = {.source = open_live(IN, live_options())};
    net_replay("feed", net_plain_trace("in.pcap", OVER_THE_BUFFER, 1000).text);
    struct timespec sent;
    clock_gettime(CLOCK_REALTIME, &sent);
    run_start(&run);
    run_stop_after(&run, OVER_THE_BUFFER);
    const struct packet_facts *facts = (struct packet_facts *)run.seen.packets.data;
    assert_true(facts[OVER_THE_BUFFER - 1].time <= sent.tv_sec * (int64_t)SECOND + sent.tv_nsec);
    run_free(&run);
}

static void checksums_that_were_left_to_a_nic_are_finished(void **state)
{
    (void)state;
    make_links();
    net_run("ip address add 192.0.2.1/24 dev feed");
    struct run run = {.source = open_live(IN, forwarding())};
    run.transmitter = open_transmitter(run.source, OUT, live_options().dpdk);
    const struct path tapped = scratch_path("tapped.pcap");
    const pid_t tcpdump = net_start_tcpdump("tap", tapped.text, 1);
    run_start(&run);
    const int sender = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    const struct sockaddr_in all = {AF_INET, htons(9), {inet_addr("192.0.2.255")}, {0}};
    assert_int_equal(setsockopt(sender, SOL_SOCKET, SO_BROADCAST, &(int){1}, sizeof(int)), 0);
    assert_int_equal(sendto(sender, "hello", 5, 0, (const struct sockaddr *)&all, sizeof all), 5);
    close(sender);
    net_finish(tcpdump);
    run_stop_after(&run, 1);
    run_free(&run);
    assert_contains(net_run("tcpdump -Z root -nvv -r %s", tapped.text), "udp sum ok");
}

static void net_pcap_gives_its_last_block_and_its_cuts_are_counted(void **state)
{
    (void)state;
    enum { LONG = 17000 };
    net_enter();
    net_add_pair("feed", "in", LONG);
    struct run run = {.source = open_live("dpdk:net_pcap0,rx_iface_in=in", live_options())};
    run_start(&run);
    net_replay("feed", make_capture("in.pcap", 13, 1, LONG).text);
    run_stop_after(&run, 0);
    assert_int_equal(run.delivered, 1);
    assert_int_equal(weir_source_count(run.source, WEIR_PACKETS_CUT), 1);
    assert_int_equal(((struct packet_facts *)run.seen.packets.data)->wire_length, LONG);
    run_free(&run);
}

static void a_deleted_output_ends_the_run(void **state)
{
    (void)state;
    make_links();
    struct run run = {.source = open_file(make_capture("in.pcap", 8, 10, 1500).text)};
    run.transmitter = open_transmitter(run.source, OUT, live_options().dpdk);
    net_run("ip link del out");
    run_start(&run);
    assert_int_equal(run_join(&run), WEIR_ERROR_SYSTEM);
    assert_contains(run.seen.error.message, "out was deleted");
    run_free(&run);
}

static void loops_are_refused(void **state)
{
    (void)state;
    make_links();
    const char *const loops[][3] = {
        {"tap", OUT, "read back from tap"},
        {IN, "feed", "read back from in"},
        {IN, "dpdk:net_af_packet1,iface=feed", "read back from in"},
        {IN, "dpdk:net_af_packet1,iface=in", "already open on in"},
        {"dpdk:net_pcap0,rx_iface=in,tx_iface=in", "dpdk:net_pcap0", "read back"},
        {"dpdk:net_pcap0,iface=in", "dpdk:net_pcap1,tx_iface=in", "read back"},
    };
    for (size_t i = 0; i < COUNT_OF(loops); i++) {
        weir_source *source = open_live(loops[i][0], forwarding());
        expect_no_output(source, loops[i][1], loops[i][2]);
        weir_source_close(source);
    }
}

static void bad_inputs_say_what_is_wrong(void **state)
{
    (void)state;
    make_links();
    const char *const cases[][2] = {
        {"dpdk:net_af_packet0", "iface=NAME"},
        {"dpdk:net_af_packet0,iface=absent", "no interface absent"},
        {IN ",qpairs=2", "over 2 queues"},
        {IN ",framesz=100", "framesz"},
        {IN ",blocksz=16384", "multiple of 20480"},
        {IN ",framecnt=13", "multiple of 12"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_no_input(cases[i][0], live_options(), WEIR_ERROR_ARGUMENT, cases[i][1]);
    net_run("ethtool -K in gro on");
    expect_no_input(IN, forwarding(), WEIR_ERROR_SYSTEM, "ethtool -K in gro off");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST_BY_ENGINES(an_interface_gives_what_the_file_does),
        TEST_BY_ENGINES(several_queues_lose_nothing),
        TEST_BY_ENGINES(packets_go_from_in_to_out),
        cmocka_unit_test(fragments_stay_as_they_are),
        cmocka_unit_test(frames_over_the_mtu_are_counted),
        cmocka_unit_test(frames_that_a_busy_interface_refuses_are_sent_again),
        cmocka_unit_test(losses_and_cuts_are_counted),
        cmocka_unit_test(what_the_host_sends_is_not_forwarded),
        cmocka_unit_test(a_link_may_return_but_not_be_deleted),
        cmocka_unit_test(an_output_that_is_down_counts_its_drops),
        cmocka_unit_test(an_output_that_has_been_down_sends_at_once),
        cmocka_unit_test(frames_that_are_refused_to_the_end_are_not_called_sent),
        cmocka_unit_test(frames_that_wait_in_the_ring_keep_their_times),
        cmocka_unit_test(checksums_that_were_left_to_a_nic_are_finished),
        cmocka_unit_test(net_pcap_gives_its_last_block_and_its_cuts_are_counted),
        cmocka_unit_test(a_deleted_output_ends_the_run),
        cmocka_unit_test(loops_are_refused),
        cmocka_unit_test(bad_inputs_say_what_is_wrong),
    };
    return run_chosen_tests(tests, argc, argv);
}
