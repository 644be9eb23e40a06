/* Retransmissions, by sequence numbers. */
#include <stdlib.h>
#include <string.h>

#include "pipeline/analysis/flows.h"
#include "tests/support/analyses.h"
#include "tests/support/judge.h"

#define AT(first, bytes, ...)                                                                      \
    {                                                                                              \
        .sequence = (first), .size = (bytes), __VA_ARGS__                                          \
    }
#define SYN .flags = TH_SYN

static const struct {
    const char *name;
    uint64_t segments, bytes;
    struct scripted packets[6]; /* up to one with no size and no flags */
} cases[] = {
    {"in order", 0, 0, {AT(0, 100, ), AT(100, 100, )}},
    {"again", 2, 200, {AT(0, 100, ), AT(0, 100, ), AT(0, 100, )}},
    {"in part", 1, 30, {AT(0, 100, ), AT(70, 100, )}},
    {"a hole filled", 0, 0, {AT(0, 100, ), AT(200, 100, ), AT(100, 100, )}},
    {"over a hole", 1, 70, {AT(0, 100, ), AT(200, 100, ), AT(50, 170, )}},
    {"before the first", 0, 0, {AT(500, 100, ), AT(400, 100, )}},
    {"wrapped", 2, 110, {AT(-50U, 100, ), AT(50, 100, ), AT(-10U, 100, ), AT(140, 20, )}},
    {"other direction", 0, 0, {AT(0, 100, ), AT(0, 100, .from = 80, .to = 40000)}},
    {"other host", 0, 0, {AT(0, 100, ), AT(0, 100, .host = 1), AT(0, 100, .is_ipv6 = true)}},
    {"IPv6",
     1,
     100,
     {AT(0, 100, .is_ipv6 = true), AT(0, 100, .is_ipv6 = true, .host = 1),
      AT(0, 100, .is_ipv6 = true)}},
    {"ports reused", 0, 0, {AT(0, 0, SYN), AT(1, 100, ), AT(20, 0, SYN), AT(21, 100, )}},
    {"reused after a FIN",
     0,
     0,
     {AT(1, 100, ), AT(101, 0, .flags = TH_FIN), AT(0, 0, SYN), AT(1, 100, )}},
    {"reused with no SYN", 1, 10, {AT(0, 100, ), AT(1U << 31, 10, ), AT(1U << 31, 10, )}},
    {"a late SYN", 1, 100, {AT(0, 0, SYN), AT(1, 100, ), AT(0, 0, SYN), AT(1, 100, )}},
    {"data on a SYN", 2, 200, {AT(0, 100, SYN), AT(0, 100, SYN), AT(1, 100, ), AT(101, 9, )}},
    {"after a FIN", 1, 100, {AT(0, 100, .flags = TH_FIN), AT(0, 100, .flags = TH_FIN)}},
    {"keep-alives", 0, 0, {AT(0, 100, ), AT(99, 1, ), AT(99, 1, )}},
    {"a keystroke", 1, 1, {AT(0, 1, .flags = TH_PUSH), AT(0, 1, .flags = TH_PUSH)}},
    {"a reset's remark", 0, 0, {AT(0, 100, ), AT(0, 20, .flags = TH_RST)}},
    {"cut", 2, 40, {AT(0, 1000, .cut = 960), AT(500, 100, .cut = 60), AT(900, 50, .cut = 56)}},
    {"cut with no IP length", 1, 50, {AT(0, 90000, .cut = 89000), AT(89950, 100, )}},
};

static void counts_each_case(void **state)
{
    (void)state;
    struct analyzer analyzer = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct script script = {0};
        uint64_t cut = 0;
        for (const struct scripted *at = cases[i].packets; at->size || at->flags; at++) {
            script_add(&script, *at);
            cut += at->cut > 0;
        }
        const weir_analysis_report *report = analyze_file(&analyzer, script_save(&script));
        if (report->total.retransmitted_segments != cases[i].segments ||
            report->total.retransmitted_bytes != cases[i].bytes)
            fail_msg("%s: %ju segments, %ju bytes", cases[i].name,
                     (uintmax_t)report->total.retransmitted_segments,
                     (uintmax_t)report->total.retransmitted_bytes);
        assert_int_equal(report->cut_packets, cut);
    }
    analyzer_close(&analyzer);
}

enum { MODEL_FLOWS = 24, MODEL_BYTES = 1 << 16, GRAIN = 400 };

/* A mark for each byte of a connection. */
struct model {
    uint32_t origin, front;
    bool carried[MODEL_BYTES];
};

static uint32_t model_carry(struct model *model, uint32_t begin, uint32_t size)
{
    uint32_t repeated = 0;
    for (uint32_t at = begin; at < begin + size; at++) {
        repeated += model->carried[at];
        model->carried[at] = true;
    }
    return repeated;
}

/* Segments fall within so short a span of the front that all its holes can be remembered. */
static void agrees_with_a_mark_for_each_byte(void **state)
{
    (void)state;
    uint64_t seed = 1;
    struct model *models = calloc(MODEL_FLOWS, sizeof *models);
    assert_non_null(models);
    struct script script = {0};
    weir_tally expected = {0};
    for (uint32_t i = 0; i < 20000; i++) {
        const uint32_t flow = random_between(&seed, 0, MODEL_FLOWS - 1);
        struct model *model = &models[flow];
        struct scripted packet = {.host = (uint8_t)(flow / 2), .is_ipv6 = flow % 2};
        if (model->front + 12 * GRAIN > MODEL_BYTES) {
            *model = (struct model){.origin = model->origin - random_between(&seed, 1, 9000)};
            packet.flags = TH_SYN;
            packet.sequence = model->origin - 1;
        } else {
            const uint32_t begin = model->front + random_between(&seed, 0, 8 * GRAIN);
            model->front += random_between(&seed, 0, 4 * GRAIN);
            packet.sequence = model->origin + begin;
            packet.size = random_between(&seed, GRAIN, 3 * GRAIN);
            const uint32_t repeated = model_carry(model, begin, packet.size);
            expected.retransmitted_segments += repeated > 0;
            expected.retransmitted_bytes += repeated;
        }
        script_add(&script, packet);
    }
    struct analyzer analyzer = {0};
    const weir_tally found = analyze_file(&analyzer, script_save(&script))->total;
    assert_in_range(expected.retransmitted_segments, 5000, 15000);
    assert_int_equal(found.retransmitted_segments, expected.retransmitted_segments);
    assert_int_equal(found.retransmitted_bytes, expected.retransmitted_bytes);
    analyzer_close(&analyzer);
    free(models);
}

static uint32_t carry(struct flows *flows, struct segment segment)
{
    struct resent resent = {0};
    flows_carry(flows, &segment, 1, &(bool){false}, &resent);
    uint32_t bytes = 0;
    for (uint32_t i = 0; i < resent.count; i++)
        bytes += resent.ranges[i].end - resent.ranges[i].begin;
    return bytes;
}

static void too_many_holes_invent_nothing(void **state)
{
    (void)state;
    struct flows flows;
    assert_true(flows_open(&flows, 4));
    for (uint32_t i = 0; i < 100; i++)
        assert_int_equal(carry(&flows, (struct segment){1, 20 * i, .size = 10}), 0);
    for (uint32_t i = 0; i < 50; i++)
        assert_int_equal(carry(&flows, (struct segment){1, 20 * i + 10, .size = 10}), 0);
    assert_int_equal(carry(&flows, (struct segment){1, .size = 2000}), 10 * FLOW_RANGES);
    flows_close(&flows);
}

static void a_second_lap_of_the_numbers_is_new(void **state)
{
    (void)state;
    struct flows flows;
    assert_true(flows_open(&flows, 4));
    const uint32_t size = WEIR_MAX_RECORD;
    for (uint32_t i = 0; i < 1000; i++) {
        assert_int_equal(carry(&flows, (struct segment){1, i * size, .size = size}), 0);
        if (i >= 60)
            assert_int_equal(carry(&flows, (struct segment){1, (i - 60) * size, .size = 9}), 9);
    }
    flows_close(&flows);
}

static void a_full_table_keeps_the_busy_and_counts_the_rest(void **state)
{
    (void)state;
    enum { BITS = 6, BUSY = 8, IDLE = 5000 };
    uint64_t seed = 2;
    struct flows flows;
    assert_true(flows_open(&flows, BITS));
    for (uint32_t i = 0; i < IDLE; i++) {
        assert_int_equal(carry(&flows, (struct segment){i % BUSY, .size = 10}), i < BUSY ? 0 : 10);
        assert_int_equal(carry(&flows, (struct segment){random_next(&seed), .size = 10}), 0);
        carry(&flows, (struct segment){random_next(&seed), .flags = TH_SYN});
    }
    assert_int_equal(flows_evicted(&flows), BUSY + IDLE - (1 << BITS));

    /* Those that have ended are no loss. */
    for (uint32_t i = 0; i < IDLE; i++)
        carry(&flows, (struct segment){random_next(&seed), .size = 10, .flags = TH_FIN});
    assert_int_equal(flows_evicted(&flows), BUSY + IDLE);
    flows_close(&flows);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_each_case),
        cmocka_unit_test(agrees_with_a_mark_for_each_byte),
        cmocka_unit_test(too_many_holes_invent_nothing),
        cmocka_unit_test(a_second_lap_of_the_numbers_is_new),
        cmocka_unit_test(a_full_table_keeps_the_busy_and_counts_the_rest),
    };
    return run_chosen_tests(tests, argc, argv);
}
