/* An interface as an output, with tcpdump as the receiver. */
#include <unistd.h>

#include "io/live/driver.h"
#include "tests/support/net_listener.h"
#include "tests/support/net_trace.h"

enum { NOBODY = 65534, FEW = 100 };

static struct path few;

static void set_up(unsigned output_mtu)
{
    net_enter();
    net_add_pair("far", "near", 9050);
    net_add_pair("out", "monitor", output_mtu);
    few = net_plain_trace("few.pcap", FEW, 100);
}

static struct listener *start_stage(const char *input, const char *output)
{
    return listener_start_stage(input, output, weir_live_defaults().max_delay);
}

static struct listener *start_replay(const char *path)
{
    struct listener *replay = listener_open_file(path, NULL);
    listener_send_to(replay, "out");
    return listener_start(replay, ONLY_COUNTS);
}

static uint64_t count_of(const struct listener *stage, weir_transmit_counter counter)
{
    return weir_transmitter_count(stage->transmitter, counter);
}

static struct net_frame original_frame(uint32_t place)
{
    static const uint32_t lengths[] = {60, 1514, 1522, 9014};
    return (struct net_frame){place, lengths[place % COUNT_OF(lengths)], place % TAGGINGS};
}

static struct net_frame doubled_frame(uint32_t place)
{
    return original_frame(place / 2);
}

static void a_stage_sends_the_originals_unchanged(void **state)
{
    (void)state;
    set_up(9050);
    const struct path seen = scratch_path("seen.pcap");
    const pid_t receiver = net_start_tcpdump("monitor", seen.text, 500);
    struct listener *stage = start_stage("near", "out");
    net_replay("far", net_trace("doubled.pcap", 1000, doubled_frame).text);
    listener_stop(stage);
    net_finish(receiver);
    assert_int_equal(count_of(stage, WEIR_PACKETS_SENT), 500);
    assert_int_equal(net_received("monitor"), 500);
    listener_free(stage);

    struct listener *reader = listener_start(listener_open_file(seen.text, NULL), FINDS_COPIES);
    listener_join(reader);
    assert_heard_capture(reader, net_trace("originals.pcap", 500, original_frame).text);
    listener_free(reader);
}

/* Two of each four fit an MTU of 1,500. */
static struct net_frame borderline_frame(uint32_t place)
{
    static const uint32_t lengths[] = {1514, 1519, 1518, 9000};
    return (struct net_frame){place, lengths[place % 4], place % 4 ? CUSTOMER_TAG : UNTAGGED};
}

static void frames_over_either_end_s_mtu_are_counted(void **state)
{
    (void)state;
    static const char *const ends[] = {"out", "monitor"};
    for (size_t at = 0; at < COUNT_OF(ends); at++) {
        set_up(9000);
        net_run("ip link set dev %s mtu 1500", ends[at]);
        struct listener *replay = start_replay(net_trace("edge.pcap", 200, borderline_frame).text);
        listener_join(replay);
        assert_ok(replay->status, &replay->error);
        assert_int_equal(count_of(replay, WEIR_PACKETS_SENT), 100);
        assert_int_equal(count_of(replay, WEIR_UNFIT_DROPS), 100);
        assert_int_equal(net_received("monitor"), 100);
        listener_free(replay);
    }
}

static enum refusal refusal_of_frame(struct outlet *outlet, uint32_t length)
{
    uint8_t frame[LONGEST_NET_FRAME];
    net_build_frame((struct net_frame){0, LONGEST_NET_FRAME, UNTAGGED}, frame);
    enum refusal refusal = REFUSED_FULL;
    weir_error error;
    const weir_packet packet = {.data = frame, .length = length};
    assert_int_equal(outlet->ops->send(outlet, &packet, 1, &refusal, &error), 0);
    return refusal;
}

/* The public counters do not tell all of these apart. */
static void each_refusal_has_its_class(void **state)
{
    (void)state;
    set_up(1500);
    struct outlet *outlet;
    weir_error error;
    assert_ok(libpcap_driver.open_outlet(&outlet, "out", (struct inlets){0}, NULL, &error), &error);
    assert_int_equal(outlet->link_type, ETHERNET);
    /* The kernel lists a packet socket's protocol, and 0000 takes nothing. */
    assert_contains(net_run("cat /proc/self/net/packet"), " 0000 ");

    assert_int_equal(refusal_of_frame(outlet, 0), REFUSED_UNFIT);
    assert_int_equal(refusal_of_frame(outlet, 13), REFUSED_UNFIT);
    assert_int_equal(refusal_of_frame(outlet, 1515), REFUSED_UNFIT);
    net_run("ip link set dev monitor down");
    assert_int_equal(refusal_of_frame(outlet, 60), REFUSED_DOWN);
    net_run("ip link set dev out down");
    assert_int_equal(refusal_of_frame(outlet, 60), REFUSED_DOWN);
    net_run("ip link delete dev out");
    assert_int_equal(refusal_of_frame(outlet, 60), REFUSED_FOR_GOOD);
    outlet->ops->close(outlet);
}

static void nothing_counts_as_sent_unless_it_left(void **state)
{
    (void)state;
    set_up(1500);
    /* This would drop all but the first few. */
    net_run("tc qdisc add dev out root tbf rate 8kbit burst 1600 limit 1600");
    net_run("ip link set dev monitor down");
    struct listener *stage = start_stage("near", "out");
    net_replay("far", few.text);
    wait_until(count_of(stage, WEIR_TRANSMIT_DROPS) == FEW);
    assert_int_equal(count_of(stage, WEIR_PACKETS_SENT), 0);

    net_bring_up("monitor");
    net_replay("far", net_plain_trace("longer.pcap", FEW, 1000).text);
    listener_stop(stage);
    assert_int_equal(count_of(stage, WEIR_PACKETS_SENT), FEW);
    assert_int_equal(net_received("monitor"), FEW);
    listener_free(stage);
}

static void a_file_waits_for_the_link(void **state)
{
    (void)state;
    set_up(1500);
    net_run("ip link set dev out down");
    net_run("ip link set dev monitor down");
    struct listener *replay = start_replay(few.text);
    net_run("ip link set dev out up");
    assert_int_equal(count_of(replay, WEIR_PACKETS_SENT), 0);
    net_bring_up("monitor");
    listener_join(replay);
    assert_int_equal(count_of(replay, WEIR_PACKETS_SENT), FEW);
    assert_int_equal(net_received("monitor"), FEW);
    listener_free(replay);
}

static void a_deleted_output_ends_the_run(void **state)
{
    (void)state;
    set_up(1500);
    struct listener *stage = start_stage("near", "out");
    net_run("ip link delete dev out");
    net_replay("far", few.text);
    listener_join(stage);
    assert_int_equal(stage->status, WEIR_ERROR_SYSTEM);
    assert_contains(stage->error.message, "out was deleted");
    listener_free(stage);
}

static void the_input_can_be_the_output(void **state)
{
    (void)state;
    set_up(1500);
    weir_live_options options = weir_live_defaults();
    for (unsigned shape = 0; shape < 2; shape++) {
        options.forwards = shape;
        const uint64_t expected = net_received("far") + FEW;
        struct listener *stage = listener_open(NAMES("near"), &options);
        listener_send_to(stage, "near");
        listener_start(stage, FINDS_COPIES);
        net_replay("far", few.text);
        wait_until(net_received("far") == expected);
        listener_stop(stage);
        assert_int_equal(stage->count, FEW);
        listener_free(stage);
    }
}

static const char *refusal_of_output(const char *input, const char *output, uid_t user)
{
    static weir_error error;
    struct listener *stage = listener_open(NAMES(input), NULL);
    weir_transmitter *transmitter;
    assert_int_equal(seteuid(user), 0);
    const weir_status status = weir_transmitter_open(&transmitter, stage->source, output,
                                                     &(weir_transmit_options){0}, &error);
    assert_int_equal(seteuid(0), 0);
    assert_int_not_equal(status, WEIR_OK);
    listener_free(stage);
    return error.message;
}

static void bad_outputs_say_what_to_do(void **state)
{
    (void)state;
    set_up(1500);
    assert_contains(refusal_of_output("near", "far", 0), "on far would be read back from near");
    assert_contains(refusal_of_output("lo", "lo", 0), "on lo would be read back from lo");
    assert_contains(refusal_of_output("any", "out", 0), "would be read back from any");
    assert_contains(refusal_of_output("near", "absent", 0), "no interface named absent");
    assert_contains(refusal_of_output("near", "out", NOBODY), "no permission to send on out");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stage_sends_the_originals_unchanged),
        cmocka_unit_test(frames_over_either_end_s_mtu_are_counted),
        cmocka_unit_test(each_refusal_has_its_class),
        cmocka_unit_test(nothing_counts_as_sent_unless_it_left),
        cmocka_unit_test(a_file_waits_for_the_link),
        cmocka_unit_test(a_deleted_output_ends_the_run),
        cmocka_unit_test(the_input_can_be_the_output),
        cmocka_unit_test(bad_outputs_say_what_to_do),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
