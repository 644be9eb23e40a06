/* The transmitter, on an outlet and a clock that the test controls. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <weir/engine.h>

#include "io/live/transmit.h"
#include "io/source.h"
#include "tests/support/collect.h"
#include "tests/support/random_captures.h"

#define MS INT64_C(1000000)
#define SECOND (1000 * MS)
#define YEAR (365 * 24 * 3600 * SECOND)

enum { MOST = 20000, MTU = 1514, FRAME = 125 };
static const uint8_t frame[2 * MTU];
static const struct live_input live_input = {"tap", ETHERNET};
static weir_error error;

static struct rig {
    struct outlet outlet;
    weir_source source;
    weir_transmitter *transmitter;

    uint64_t now, oversleep, stop_at;
    uint64_t refuses_until;
    enum refusal refusal;
    uint32_t most_at_once;

    uint32_t sent, bursts, closes;
    uint64_t sent_at[MOST];
    uint32_t sent_length[MOST];

    int64_t time[MOST];
    uint32_t offset[MOST], length[MOST], wire_length[MOST];
    uint16_t link_type[MOST];
    uint8_t keep[MOST];
    weir_verdict verdicts[MOST];
} rig;

static uint32_t fake_send(struct outlet *outlet, const weir_packet *packets, uint32_t count,
                          enum refusal *refusal, weir_error *failure)
{
    (void)outlet;
    assert_in_range(count, 1, MAX_BURST);
    rig.bursts++;
    if (rig.now < rig.refuses_until) {
        *refusal = rig.refusal;
        if (rig.refusal == REFUSED_FOR_GOOD)
            weir_fail(failure, WEIR_ERROR_SYSTEM, "it has gone");
        return 0;
    }
    uint32_t i = 0;
    for (; i < count && i < rig.most_at_once && packets[i].length <= MTU; i++) {
        rig.sent_at[rig.sent] = rig.now;
        rig.sent_length[rig.sent++] = packets[i].length;
    }
    if (i < count)
        *refusal = packets[i].length > MTU ? REFUSED_UNFIT : REFUSED_FULL;
    return i;
}

static void fake_close(struct outlet *outlet)
{
    (void)outlet;
    rig.closes++;
}

static uint64_t fake_now(void *context)
{
    (void)context;
    return rig.now;
}

static void fake_wait(void *context, uint64_t deadline)
{
    (void)context;
    rig.now = deadline + rig.oversleep;
    if (rig.now >= rig.stop_at)
        rig.source.is_stopped = true;
}

static void reset(void)
{
    static const struct outlet_ops ops = {fake_send, fake_close};
    weir_transmitter_close(rig.transmitter);
    memset(&rig, 0, sizeof rig);
    rig.outlet = (struct outlet){&ops, ETHERNET};
    rig.stop_at = UINT64_MAX;
    rig.most_at_once = MAX_BURST;
    for (uint32_t i = 0; i < MOST; i++) {
        rig.length[i] = rig.wire_length[i] = FRAME;
        rig.link_type[i] = ETHERNET;
        rig.keep[i] = 1;
    }
}

static weir_status open_for(const weir_source *source, weir_pace pace, double rate)
{
    struct pacer pacer;
    assert_ok(pacer_start(&pacer, pace, rate, &error), &error);
    return transmitter_open_on(&rig.transmitter, source, "out", &rig.outlet, pacer,
                               (struct pace_clock){fake_now, fake_wait, NULL}, &error);
}

static void start(bool is_live, weir_pace pace, double rate)
{
    reset();
    rig.source.live_inputs = is_live ? &live_input : NULL;
    rig.source.live_input_count = is_live;
    assert_ok(open_for(&rig.source, pace, rate), &error);
}

static weir_status deliver(uint32_t first, uint32_t count)
{
    const weir_packets packets = {first + 1,
                                  count,
                                  frame,
                                  rig.offset,
                                  rig.length + first,
                                  rig.wire_length + first,
                                  rig.time + first,
                                  NULL,
                                  rig.link_type + first,
                                  rig.keep + first,
                                  NULL};
    const weir_results results = {.packets = &packets, .verdicts = rig.verdicts + first};
    return weir_transmitter_sink(rig.transmitter)
        .deliver(rig.transmitter, &results, NULL, 0, &error);
}

static void assert_counts(uint64_t sent, uint64_t drops, uint64_t unfit, uint64_t stopped)
{
    assert_int_equal(rig.sent, sent);
    assert_int_equal(weir_transmitter_count(rig.transmitter, WEIR_PACKETS_SENT), sent);
    assert_int_equal(weir_transmitter_count(rig.transmitter, WEIR_TRANSMIT_DROPS), drops);
    assert_int_equal(weir_transmitter_count(rig.transmitter, WEIR_UNFIT_DROPS), unfit);
    assert_int_equal(weir_transmitter_count(rig.transmitter, WEIR_STOPPED_DROPS), stopped);
}

static void sends_the_chosen_packets_in_order(void **state)
{
    (void)state;
    for (uint32_t is_live = 0; is_live < 2; is_live++) {
        start(is_live, WEIR_PACE_NONE, 0);
        rig.most_at_once = 7;
        for (uint32_t i = 0; i < 200; i++)
            rig.length[i] = rig.wire_length[i] = 100 + i;
        rig.keep[0] = 0;
        rig.verdicts[1].is_duplicate = true;
        rig.length[2] = rig.wire_length[2] = MTU + 1;
        rig.wire_length[3]++;
        assert_ok(deliver(0, 200), &error);
        assert_counts(197 - is_live, 1 + is_live, 1 + is_live, 0);
        uint64_t bytes = 0;
        for (uint32_t i = 0; i < rig.sent; bytes += rig.sent_length[i++])
            assert_int_equal(rig.sent_length[i], 103 + is_live + i);
        assert_int_equal(weir_transmitter_count(rig.transmitter, WEIR_BYTES_SENT), bytes);
    }
}

static void a_file_waits_and_fails_only_after_long(void **state)
{
    (void)state;
    for (enum refusal refusal = REFUSED_FULL; refusal <= REFUSED_DOWN; refusal++) {
        start(false, WEIR_PACE_NONE, 0);
        rig.refusal = refusal;
        for (uint32_t round = 1; round <= 3; round++) {
            rig.refuses_until = rig.now + 9 * SECOND;
            assert_ok(deliver(0, 100), &error);
        }
        assert_counts(300, 0, 0, 0);
        const uint64_t before = rig.now;
        rig.refuses_until = UINT64_MAX;
        assert_int_equal(deliver(0, 1), WEIR_ERROR_SYSTEM);
        assert_contains(error.message, refusal == REFUSED_DOWN ? "down for 10 s" : "full for 10 s");
        assert_in_range(rig.now - before, 10 * SECOND, 11 * SECOND);
    }
}

static void the_pace_pauses_while_the_link_is_down(void **state)
{
    (void)state;
    start(false, WEIR_PACE_PACKETS, 1000);
    rig.refusal = REFUSED_DOWN;
    rig.refuses_until = 3 * SECOND;
    assert_ok(deliver(0, 100), &error);
    assert_counts(100, 0, 0, 0);
    for (uint32_t i = 1; i < 100; i++)
        assert_int_equal(rig.sent_at[i] - rig.sent_at[0], i * MS);
}

static void live_packets_wait_briefly_and_never_for_a_link(void **state)
{
    (void)state;
    start(true, WEIR_PACE_NONE, 0);
    rig.refuses_until = 2 * MS;
    assert_ok(deliver(0, 100), &error);
    assert_counts(100, 0, 0, 0);

    rig.refuses_until = UINT64_MAX;
    for (int batch = 0; batch < 50; batch++)
        assert_ok(deliver(0, 100), &error);
    assert_counts(100, 5000, 0, 0);
    assert_in_range(rig.now, 12 * MS, 15 * MS);

    rig.refuses_until = 0;
    assert_ok(deliver(0, 100), &error);
    const uint64_t before = rig.now;
    rig.refuses_until = UINT64_MAX;
    rig.refusal = REFUSED_DOWN;
    assert_ok(deliver(0, 100), &error);
    assert_counts(200, 5100, 0, 0);
    assert_int_equal(rig.now, before);

    rig.refusal = REFUSED_FOR_GOOD;
    assert_int_equal(deliver(0, 1), WEIR_ERROR_SYSTEM);
    assert_string_equal(error.message, "it has gone");
}

static void lateness_does_not_build_up(void **state)
{
    (void)state;
    const struct {
        weir_pace pace;
        double rate;
    } paces[] = {{WEIR_PACE_RECORDED, 3}, {WEIR_PACE_PACKETS, 2000}, {WEIR_PACE_BITS, 2e6}};
    for (size_t p = 0; p < COUNT_OF(paces); p++) {
        start(false, paces[p].pace, paces[p].rate);
        rig.oversleep = 4 * MS;
        for (uint32_t i = 0; i < MOST; i++)
            rig.time[i] = 50 * YEAR + i * (3 * MS / 2);
        for (uint32_t i = 0; i < MOST; i += 1000)
            assert_ok(deliver(i, 1000), &error);
        assert_counts(MOST, 0, 0, 0);
        for (uint32_t i = 0; i < MOST; i++)
            assert_in_range(rig.sent_at[i] + 1, i * MS / 2, i * MS / 2 + 4 * MS + 1);
        assert_in_range(rig.bursts, 1, MOST / 8);
    }
}

static void copes_with_wrong_times(void **state)
{
    (void)state;
    const int64_t steps[][2] = {
        {WEIR_NO_TIME, 0},    {40 * YEAR, 0},
        {10 * MS, 0},         {20 * MS, 10},
        {15 * MS, 10},        {WEIR_NO_TIME, 10},
        {30 * MS, 20},        {INT64_MAX, 20},
        {40 * MS, 30},        {-INT64_MAX, 30},
        {50 * MS, 40},        {-YEAR, 40},
        {-YEAR + 5 * MS, 45}, {-YEAR + 60 * SECOND, 60040},
    };
    start(false, WEIR_PACE_RECORDED, 1);
    for (uint32_t i = 0; i < COUNT_OF(steps); i++) {
        rig.time[i] = steps[i][0];
        assert_ok(deliver(i, 1), &error);
        assert_int_equal(rig.sent_at[i], steps[i][1] * MS);
    }
}

static void an_idle_link_earns_no_burst(void **state)
{
    (void)state;
    start(true, WEIR_PACE_PACKETS, 1000);
    assert_ok(deliver(0, 1), &error);
    rig.now = 100 * SECOND;
    assert_ok(deliver(1, 1000), &error);
    assert_in_range(rig.now - 100 * SECOND, 980 * MS, SECOND);
}

static void a_stop_ends_any_wait(void **state)
{
    (void)state;
    start(false, WEIR_PACE_RECORDED, 1e-30);
    rig.time[2] = SECOND;
    rig.stop_at = SECOND;
    assert_ok(deliver(0, 5), &error);
    assert_ok(deliver(5, 5), &error);
    assert_counts(2, 8, 0, 8);
    assert_in_range(rig.now, SECOND, SECOND + 50 * MS);

    start(false, WEIR_PACE_NONE, 0);
    rig.refuses_until = UINT64_MAX;
    rig.stop_at = SECOND;
    assert_ok(deliver(0, 1000), &error);
    assert_counts(0, 1000, 0, 0);
    assert_in_range(rig.now, SECOND, SECOND + 50 * MS);
}

static void refuses_other_link_types_and_senseless_rates(void **state)
{
    (void)state;
    start(false, WEIR_PACE_NONE, 0);
    rig.link_type[2] = RAW_IP;
    assert_int_equal(deliver(0, 5), WEIR_ERROR_FORMAT);
    assert_contains(error.message, "packet 3 on out: its link type is 101 (Raw IP)");
    assert_counts(2, 0, 0, 0);

    reset();
    rig.source.live_inputs = &(struct live_input){"tun0", RAW_IP};
    rig.source.live_input_count = 1;
    assert_int_equal(open_for(&rig.source, WEIR_PACE_NONE, 0), WEIR_ERROR_ARGUMENT);
    assert_contains(error.message, "tun0");
    struct built_capture capture = {0};
    put_pcap_header(&capture, PCAP_MICROSECONDS, true, RAW_IP);
    assert_int_equal(
        open_for(&(weir_source){.capture_header = capture.file.data}, WEIR_PACE_NONE, 0),
        WEIR_ERROR_ARGUMENT);
    assert_int_equal(rig.closes, 2);
    built_capture_free(&capture);

    const double rates[] = {0, -1, NAN, INFINITY, 1e-320};
    for (size_t i = 0; i < COUNT_OF(rates); i++)
        assert_int_equal(pacer_start(&(struct pacer){0}, WEIR_PACE_BITS, rates[i], &error),
                         WEIR_ERROR_ARGUMENT);
}

/* Every window of zeros is a hit, so fingerprinting delivers each batch in many parts. */
static void sends_each_packet_once_under_any_job(void **state)
{
    (void)state;
    struct built_capture capture = {0};
    start_capture(&capture, 0);
    for (int i = 0; i < 500; i++)
        add_packet(&capture, frame, MTU);
    for (int fingerprints = 0; fingerprints < 2; fingerprints++) {
        reset();
        weir_engine *engine;
        weir_source *source;
        assert_ok(weir_engine_create(&engine, &error), &error);
        assert_ok(weir_source_open_file(&source, save_capture(&capture).text, NULL, &error),
                  &error);
        assert_ok(open_for(source, WEIR_PACE_NONE, 0), &error);
        const weir_sink sink = weir_transmitter_sink(rig.transmitter);
        assert_ok(
            (fingerprints ? weir_engine_run : weir_engine_forward)(engine, source, &sink, &error),
            &error);
        assert_counts(500, 0, 0, 0);
        reset();
        weir_source_close(source);
        weir_engine_destroy(engine);
    }
    built_capture_free(&capture);
}

static void the_system_clock_never_returns_early(void **state)
{
    (void)state;
    for (uint64_t wait = 1; wait < 2 * MS; wait *= 10) {
        const uint64_t deadline = system_clock.now(NULL) + wait;
        system_clock.wait_until(NULL, deadline);
        assert_true(system_clock.now(NULL) >= deadline);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sends_the_chosen_packets_in_order),
        cmocka_unit_test(a_file_waits_and_fails_only_after_long),
        cmocka_unit_test(the_pace_pauses_while_the_link_is_down),
        cmocka_unit_test(live_packets_wait_briefly_and_never_for_a_link),
        cmocka_unit_test(lateness_does_not_build_up),
        cmocka_unit_test(copes_with_wrong_times),
        cmocka_unit_test(an_idle_link_earns_no_burst),
        cmocka_unit_test(a_stop_ends_any_wait),
        cmocka_unit_test(refuses_other_link_types_and_senseless_rates),
        cmocka_unit_test(sends_each_packet_once_under_any_job),
        cmocka_unit_test(the_system_clock_never_returns_early),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
