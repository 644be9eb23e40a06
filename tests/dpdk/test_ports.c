/* net_pcap and net_ring, with weir starting EAL. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/dpdk/support.h"
#include "tests/support/command.h"

enum { COUNT = 3000 };

static struct text file_port(const char *path)
{
    return text_of("dpdk:net_pcap0,rx_pcap=%s", path);
}

static void a_file_port_gives_what_the_file_does(void **state)
{
    const weir_backend backend = way_of(state).backend;
    const struct path path = make_capture("in.pcap", 1, COUNT, JUMBO);
    const struct {
        enum task task;
        const char *filter;
        uint32_t mbufs, mbuf_size;
    } cases[] = {
        {FINGERPRINT, NULL, 0, 0},
        {DEDUPLICATE, NULL, 1, 64},
        {DEDUPLICATE, "udp dst port 53", 0, 16000},
        {FINGERPRINT, "vlan 100 and vlan 7 and greater 3000", 1, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        weir_live_options options = live_options();
        options.filter = cases[i].filter;
        options.dpdk.mbufs = cases[i].mbufs;
        options.dpdk.mbuf_size = cases[i].mbuf_size;
        options.buffer_size = 1 << 20; /* so that bursts are larger than the room */
        struct run run = {.source = open_live(file_port(path.text).text, options),
                          .backend = backend,
                          .task = cases[i].task};
        run_whole(&run);
        expect_like_file(&run, path.text, cases[i].filter, SAME_TIMES);
        run_free(&run);
    }
}

static void queues_and_ports_merge_by_time(void **state)
{
    enum { PARTS = 4 };
    const weir_backend backend = way_of(state).backend;
    const struct path all = make_capture("all.pcap", 2, COUNT, JUMBO);
    struct split_pcap pcap = split_pcap(all.text);
    struct path parts[PARTS];
    uint32_t part_of[COUNT];
    uint64_t seed = 2;
    for (size_t i = 0; i < COUNT; i++)
        part_of[i] = random_between(&seed, 0, PARTS - 1);
    for (uint32_t part = 0; part < PARTS; part++) {
        bool is_here[COUNT];
        for (size_t i = 0; i < COUNT; i++)
            is_here[i] = part_of[i] == part;
        parts[part] = save_flagged_records(text_of("%u.pcap", part).text, &pcap, is_here, true);
    }
    split_pcap_free(&pcap);

    const struct text one =
        text_of("dpdk:net_pcap0,rx_pcap=%s,rx_pcap=%s", parts[0].text, parts[1].text);
    const struct text other =
        text_of("dpdk:net_pcap1,rx_pcap=%s,rx_pcap=%s", parts[2].text, parts[3].text);
    weir_live_options options = live_options();
    options.queues = 2;
    struct run run = {.backend = backend, .task = DEDUPLICATE};
    weir_error error;
    assert_ok(weir_source_open_live(&run.source, ARGS(one.text, other.text), 2, &options, &error),
              &error);
    run_whole(&run);

    struct run file = {.source = open_file(all.text), .task = DEDUPLICATE};
    run_whole(&file);
    assert_int_equal(run.delivered, COUNT);
    for (size_t i = 0; i < COUNT; i++) {
        ((struct packet_facts *)file.seen.packets.data)[i].interface = (uint16_t)(part_of[i] / 2);
        assert_int_equal(((weir_verdict *)run.verdicts.data)[i].is_duplicate,
                         ((weir_verdict *)file.verdicts.data)[i].is_duplicate);
    }
    assert_bytes_equal(run.seen.packets, file.seen.packets);
    run_free(&file);
    run_free(&run);
}

static void one_port_is_both_input_and_output(void **state)
{
    const weir_backend backend = way_of(state).backend;
    const struct path in = make_capture("in.pcap", 3, COUNT, JUMBO);
    const struct path out = scratch_path("out.pcap");
    unlink(out.text);
    weir_live_options options = live_options();
    options.forwards = true;
    struct run run = {.backend = backend, .task = DEDUPLICATE};
    run.source =
        open_live(text_of("%s,tx_pcap=%s", file_port(in.text).text, out.text).text, options);
    run.transmitter = open_transmitter(run.source, "dpdk:net_pcap0", options.dpdk);
    run_whole(&run);
    assert_int_equal(weir_transmitter_count(run.transmitter, WEIR_TRANSMIT_DROPS), 0);
    run_free(&run);
    expect_same_frames(out.text, without_copies(in.text).text);
}

static void a_ring_carries_a_file_to_another_source(void **state)
{
    const weir_backend backend = way_of(state).backend;
    const struct path path = make_capture("in.pcap", 4, COUNT, JUMBO);
    for (enum task task = FINGERPRINT; task <= DEDUPLICATE; task++) {
        weir_live_options options = live_options();
        options.filter = "vlan or udp dst port 53";
        options.dpdk.mbuf_size = task == FINGERPRINT ? 0 : 100;
        struct run reading = {
            .source = open_live("dpdk:net_ring0", options), .backend = backend, .task = task};
        struct run sending = {.source = open_file(path.text)};
        sending.transmitter = open_transmitter(sending.source, "dpdk:net_ring0", options.dpdk);
        run_start(&reading);
        run_whole(&sending);
        run_stop_after(&reading, COUNT);
        expect_like_file(&reading, path.text, options.filter, ANY_TIMES);
        run_free(&reading);
        run_free(&sending);
    }
}

static void a_frame_too_long_to_send_is_counted(void **state)
{
    (void)state;
    const struct path in = make_capture("in.pcap", 5, 1, 20000);
    const struct path out = scratch_path("long.pcap");
    struct run run = {.source = open_file(in.text)};
    run.transmitter = open_transmitter(
        run.source, text_of("dpdk:net_pcap0,tx_pcap=%s", out.text).text, live_options().dpdk);
    run_whole(&run);
    assert_int_equal(weir_transmitter_count(run.transmitter, WEIR_UNFIT_DROPS), 1);
    assert_int_equal(weir_transmitter_count(run.transmitter, WEIR_PACKETS_SENT), 0);
    run_free(&run);
}

static void a_frame_too_long_to_receive_is_counted(void **state)
{
    (void)state;
    const struct path path = make_capture("in.pcap", 6, 1, 70000);
    struct run run = {.source = open_live(file_port(path.text).text, live_options())};
    run_whole(&run);
    assert_int_equal(((struct packet_facts *)run.seen.packets.data)->wire_length, 70000);
    assert_int_equal(weir_source_count(run.source, WEIR_PACKETS_CUT), 1);
    run_free(&run);
}

static void a_file_port_keeps_nanoseconds_and_wire_lengths(void **state)
{
    (void)state;
    struct bytes file = read_file(make_capture("in.pcap", 11, 100, 1500).text);
    uint32_t record[4];
    for (size_t at = 24, i = 0; at < file.size; at += sizeof record + record[2], i++) {
        memcpy(record, file.data + at, sizeof record);
        record[1] += 789;
        record[3] += i % 2 ? 4 : 0;
        memcpy(file.data + at, record, sizeof record);
    }
    const struct path path = scratch_file("snapped.pcap", file.data, file.size);
    free(file.data);
    struct run run = {.source = open_live(file_port(path.text).text, live_options())};
    struct run plain = {.source = open_file(path.text)};
    run_whole(&run);
    run_whole(&plain);
    assert_bytes_equal(run.seen.packets, plain.seen.packets);
    assert_int_equal(weir_source_count(run.source, WEIR_PACKETS_CUT), 50);
    run_free(&run);
    run_free(&plain);
}

static void a_file_that_cannot_grow_fails_the_run(void **state)
{
    (void)state;
    enum { FITTING = 100 };
    const struct path in = make_capture("in.pcap", 12, COUNT, 1500);
    struct split_pcap pcap = split_pcap(in.text);
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    struct rlimit limit = {24 + 1, usual.rlim_max};
    for (size_t i = 0; i < FITTING; i++)
        limit.rlim_cur += 16 + pcap.records[i].length;
    split_pcap_free(&pcap);

    struct run run = {.source = open_file(in.text)};
    const struct text name = text_of("dpdk:net_pcap0,tx_pcap=%s", scratch_path("full.pcap").text);
    run.transmitter = open_transmitter(run.source, name.text, live_options().dpdk);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &limit);
    run_start(&run);
    const weir_status status = run_join(&run);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_int_equal(status, WEIR_ERROR_SYSTEM);
    assert_contains(run.seen.error.message, "full.pcap");
    assert_int_equal(weir_transmitter_count(run.transmitter, WEIR_PACKETS_SENT), FITTING);
    run_free(&run);
}

static void an_endless_port_stops(void **state)
{
    (void)state;
    const struct path path = make_capture("in.pcap", 7, 10000, JUMBO);
    const struct text name = text_of("%s,infinite_rx=1", file_port(path.text).text);
    struct run run = {.source = open_live(name.text, live_options())};
    run_start(&run);
    run_stop_after(&run, 20000);
    assert_true(run.delivered >= 20000);
    run_free(&run);
}

static void the_cut_packets_of_a_looped_file_are_counted(void **state)
{
    (void)state;
    enum { KEPT = 100, LENGTH_AT = SPLIT_FILE_HEADER + 8 };
    struct bytes file = read_file(make_capture("in.pcap", 1, 1, 1500).text);
    memcpy(file.data + LENGTH_AT, &(uint32_t){KEPT}, sizeof(uint32_t));
    const struct path path =
        scratch_file("cut.pcap", file.data, SPLIT_FILE_HEADER + SPLIT_RECORD_HEADER + KEPT);
    free(file.data);
    const struct text name = text_of("%s,infinite_rx=1", file_port(path.text).text);
    struct run run = {.source = open_live(name.text, live_options())};
    run_start(&run);
    run_stop_after(&run, 1);
    assert_int_equal(weir_source_count(run.source, WEIR_PACKETS_CUT), run.delivered);
    assert_int_equal(((struct packet_facts *)run.seen.packets.data)->wire_length, 1500);
    run_free(&run);
}

static void a_cut_file_fails_after_its_whole_packets(void **state)
{
    (void)state;
    const struct path path =
        copy_to_scratch("cut.pcap", make_capture("in.pcap", 8, 100, 1500).text, 5);
    struct run run = {.source = open_live(file_port(path.text).text, live_options())};
    run_start(&run);
    assert_int_equal(run_join(&run), WEIR_ERROR_DAMAGED);
    assert_contains(run.seen.error.message, "dpdk:net_pcap0");
    assert_int_equal(run.delivered, 99);
    run_free(&run);
}

static void bad_inputs_say_what_is_wrong(void **state)
{
    (void)state;
    const struct path path = make_capture("in.pcap", 9, 10, 1500);
    const struct text good = file_port(path.text);
    weir_live_options options = live_options();
    expect_no_input("dpdk:", options, WEIR_ERROR_ARGUMENT, "not a PCI address or a virtual device");
    expect_no_input("dpdk:net_nothing0", options, WEIR_ERROR_ARGUMENT, "Check its name");
    expect_no_input(text_of("%s,colour=red", good.text).text, options, WEIR_ERROR_ARGUMENT,
                    "cannot open dpdk:net_pcap0");
    expect_no_input(file_port("/missing.pcap").text, options, WEIR_ERROR_SYSTEM,
                    "/missing.pcap: No such file");
    expect_no_input(file_port("Makefile").text, options, WEIR_ERROR_FORMAT, "Makefile");
    const uint32_t raw[] = {PCAP_NANOSECONDS, 2 | 4 << 16, 0, 0, 262144, RAW_IP};
    expect_no_input(file_port(scratch_file("raw.pcap", raw, sizeof raw).text).text, options,
                    WEIR_ERROR_FORMAT, "only Ethernet");
    expect_no_input(text_of("dpdk:net_pcap0,tx_pcap=%s", scratch_path("none.pcap").text).text,
                    options, WEIR_ERROR_ARGUMENT, "nothing to read");
    expect_no_input(text_of("%s,rx_pcap=%s", good.text, path.text).text, options,
                    WEIR_ERROR_ARGUMENT, "over 2 queues");
    options.queues = 17;
    expect_no_input(good.text, options, WEIR_ERROR_ARGUMENT, "has 1 receive queue, not 17");
    expect_no_input("dpdk:net_ring0", options, WEIR_ERROR_ARGUMENT, "has 16 receive queues");
    options = live_options();
    options.dpdk.mbuf_size = 1 << 16;
    expect_no_input(good.text, options, WEIR_ERROR_ARGUMENT, "an mbuf holds");

    weir_source *source = open_live(good.text, live_options());
    expect_no_input("dpdk:net_pcap0", live_options(), WEIR_ERROR_ARGUMENT, "already an input");
    weir_source_close(source);
}

static void bad_outputs_say_what_is_wrong(void **state)
{
    (void)state;
    const struct path path = make_capture("in.pcap", 10, 10, 1500);
    weir_source *source = open_live(file_port(path.text).text, live_options());
    expect_no_output(source, "dpdk:net_pcap0", "nowhere to send");
    expect_no_output(source, "dpdk:net_pcap0,tx_pcap=/dev/null", "other arguments");
    expect_no_output(source, text_of("dpdk:net_pcap1,tx_pcap=%s", path.text).text, "write over");
    weir_source_close(source);

    source = open_live("dpdk:net_ring0", live_options());
    expect_no_output(source, "dpdk:net_ring0", "read back");
    weir_source_close(source);
}

static void ports_can_be_opened_again_and_again(void **state)
{
    (void)state;
    weir_live_options options = live_options();
    options.buffer_size = 1 << 20;
    for (int i = 0; i < 40; i++) /* more than DPDK has ports */
        weir_source_close(open_live(text_of("dpdk:net_ring%d", i).text, options));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST_BY_ENGINES(a_file_port_gives_what_the_file_does),
        TEST_BY_ENGINES(queues_and_ports_merge_by_time),
        TEST_BY_ENGINES(one_port_is_both_input_and_output),
        TEST_BY_ENGINES(a_ring_carries_a_file_to_another_source),
        cmocka_unit_test(a_frame_too_long_to_send_is_counted),
        cmocka_unit_test(a_frame_too_long_to_receive_is_counted),
        cmocka_unit_test(a_file_port_keeps_nanoseconds_and_wire_lengths),
        cmocka_unit_test(a_file_that_cannot_grow_fails_the_run),
        cmocka_unit_test(an_endless_port_stops),
        cmocka_unit_test(the_cut_packets_of_a_looped_file_are_counted),
        cmocka_unit_test(a_cut_file_fails_after_its_whole_packets),
        cmocka_unit_test(bad_inputs_say_what_is_wrong),
        cmocka_unit_test(bad_outputs_say_what_is_wrong),
        cmocka_unit_test(ports_can_be_opened_again_and_again),
    };
    return run_chosen_tests(tests, argc, argv);
}
