/* What is remembered and forgotten over long inputs, whose verdicts are known as they are made. */
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/captures.h"
#include "tests/support/judge.h"

enum { PACKETS = 400000, LEAST_MEMORY = 64 << 10, BYTES_FOR_A_PACKET = 128 };

#define START (57 * YEAR)

struct segment {
    uint32_t source, sequence;
    bool has_data, has_hopped;
};

/* TCP in IPv4 with no ID, and with no link header. */
static void add_segment(struct traffic *traffic, int64_t time, struct segment segment)
{
    const uint8_t length = 40 + segment.has_data;
    uint8_t frame[41] = {0x45,
                         [3] = length,
                         [8] = 64 - segment.has_hopped,
                         IPPROTO_TCP,
                         [16] = 198,
                         51,
                         100,
                         1,
                         [32] = 0x50,
                         TCP_ACK};
    memcpy(frame + 12, &segment.source, sizeof segment.source);
    memcpy(frame + 24, &segment.sequence, sizeof segment.sequence);
    traffic_add(traffic, (weir_packet){frame, time, length, .link_type = RAW_IP});
}

/* The time of packet `i`, where a sound clock would say `steady`. */
typedef int64_t clock_function(uint32_t i, int64_t steady);

static int64_t steps_back(uint32_t i, int64_t steady)
{
    return steady - i / 30011 * (DEFAULT_WINDOW / 5) - i / 170003 * (3600 * SECOND);
}

static int64_t has_strays(uint32_t i, int64_t steady)
{
    static const int64_t strays[] = {START + 30 * YEAR, 0, INT64_MAX, START + YEAR};
    /* They fall on the first packet, and at each place in a run of 4,096. */
    const bool is_stray = i % 4099 == 0 || i % 16384 == 16383;
    return is_stray ? strays[i % COUNT_OF(strays)] : steady;
}

/* So many that any sample of the times has some, and no two are within a window. */
static int64_t has_many_strays(uint32_t i, int64_t steady)
{
    return i % 11 == 0 ? steady + (i % 2 ? 1 : -1) * (YEAR + i * SECOND) : steady;
}

static int64_t is_two_clocks(uint32_t i, int64_t steady)
{
    return i % 7 < 3 ? steady : steady + 3600 * SECOND;
}

static int64_t stands_still(uint32_t i, int64_t steady)
{
    (void)i, (void)steady;
    return START;
}

struct long_input {
    struct traffic traffic;
    weir_verdict *expected;
    uint64_t copies;
};

/* Up to a fifth are routed copies, of a packet that is within the window and up to `reach` back. */
static struct long_input long_input(clock_function *clock, int64_t spacing, uint32_t reach,
                                    uint64_t *seed)
{
    struct long_input input = {.expected = calloc(PACKETS, sizeof(weir_verdict))};
    for (uint32_t i = 0; i < PACKETS; i++) {
        const int64_t time = clock(i, START + i * spacing);
        const uint32_t distance = random_between(seed, 1, i % 2 ? reach : 100);
        struct segment segment = {.sequence = i};
        if (i % 5 == 0 && distance <= i && !input.expected[i - distance].is_duplicate) {
            const int64_t gap = time - clock(i - distance, START + (i - distance) * spacing);
            if (llabs(gap) <= DEFAULT_WINDOW) {
                segment = (struct segment){.sequence = i - distance, .has_hopped = true};
                input.expected[i] =
                    (weir_verdict){true, WEIR_KIND_OTHER_POINT, WEIR_DIFFERS_TTL, distance, gap};
                input.copies++;
            }
        }
        add_segment(&input.traffic, time, segment);
    }
    assert_true(input.copies > PACKETS / 20);
    return input;
}

static void long_input_free(struct long_input *input)
{
    traffic_free(&input->traffic);
    free(input->expected);
}

static void expect_every_copy(struct way way, clock_function *clock, int64_t spacing,
                              uint64_t memory)
{
    uint64_t seed = 1 + memory;
    const struct rule rule = {DEFAULT_WINDOW, .memory = memory};
    struct long_input input =
        long_input(clock, spacing, (uint32_t)(DEFAULT_WINDOW / spacing), &seed);
    expect_verdicts(&input.traffic, &rule, way, &seed, input.expected);
    long_input_free(&input);
}

static clock_function *const moving_clocks[] = {steps_back, has_strays, has_many_strays,
                                                is_two_clocks};

/* The window holds 125,000 packets, which is more than are remembered whatever their times. */
static void odd_clocks_lose_no_copy(void **state)
{
    const struct way way = way_of(state);
    for (size_t i = 0; i < COUNT_OF(moving_clocks); i++)
        expect_every_copy(way, moving_clocks[i], 400, 0);
    expect_every_copy(way, stands_still, 400, 0);
}

/* The memory holds six windows, and a twelfth of the input. */
static void odd_clocks_do_not_fill_the_memory(void **state)
{
    const struct way way = way_of(state);
    for (size_t i = 0; i < COUNT_OF(moving_clocks); i++)
        expect_every_copy(way, moving_clocks[i], 10 * MICROSECOND, 4 << 20);
}

static void a_full_memory_forgets_the_oldest_and_counts_them(void **state)
{
    const struct way way = way_of(state);
    static const uint32_t memories[] = {LEAST_MEMORY, 1000000};
    uint64_t seed = 2;
    struct long_input input = long_input(stands_still, 0, 20000, &seed);
    for (size_t m = 0; m < COUNT_OF(memories); m++) {
        const struct rule rule = {DEFAULT_WINDOW, .memory = memories[m]};
        const uint32_t room = memories[m] / BYTES_FOR_A_PACKET;
        const struct judgement found = judge_like_bursts(&input.traffic, &rule, way, &seed);
        uint64_t kept = 0;
        for (size_t i = 0; i < PACKETS; i++) {
            const weir_verdict *expected = &input.expected[i];
            kept += !found.verdicts[i].is_duplicate;
            if (expected->distance < room / 4 &&
                memcmp(&found.verdicts[i], expected, sizeof *expected) != 0)
                fail_msg("packet %zu has the wrong verdict", i + 1);
        }
        assert_true(kept > PACKETS - input.copies);
        assert_in_range(found.evicted, kept - 2 * room, kept - room / 4);
        free(found.verdicts);
    }
    long_input_free(&input);
}

static void expect_only_misses(struct way way, clock_function *clock)
{
    const struct rule rule = {DEFAULT_WINDOW, .memory = 1 << 20};
    uint64_t seed = 5;
    struct long_input input = long_input(clock, MICROSECOND, 20000, &seed);
    const struct judgement found = judge_like_bursts(&input.traffic, &rule, way, &seed);
    uint64_t missed = 0;
    for (size_t i = 0; i < PACKETS; i++) {
        if (!input.expected[i].is_duplicate)
            assert_int_equal(found.verdicts[i].kind, WEIR_KIND_UNIQUE);
        missed += input.expected[i].is_duplicate && !found.verdicts[i].is_duplicate;
    }
    assert_in_range(missed, 1, input.copies / 2);
    assert_in_range(found.evicted, missed, PACKETS);
    free(found.verdicts);
    long_input_free(&input);
}

static void odd_clocks_and_a_full_memory_drop_no_real_packet(void **state)
{
    const struct way way = way_of(state);
    expect_only_misses(way, steps_back);
    expect_only_misses(way, has_many_strays);
}

static void any_traffic_and_rule_forget_alike_every_way(void **state)
{
    enum { ROUNDS = 8, COUNT = 6000 };
    const struct way way = way_of(state);
    uint64_t seed = 6 + way.interface;
    uint64_t evicted = 0;
    for (uint32_t round = 0; round < ROUNDS; round++) {
        struct rule rule = model_random_rule(&seed);
        rule.memory = random_between(&seed, LEAST_MEMORY, 4 * LEAST_MEMORY);
        struct traffic traffic = {0};
        /* Gaps that suit a shorter window crowd this one. */
        free(traffic_random(&traffic, &seed, COUNT, round % 2 ? rule.window : rule.window / 1000));
        const struct judgement found = judge_like_bursts(&traffic, &rule, way, &seed);
        evicted += found.evicted;
        free(found.verdicts);
        traffic_free(&traffic);
    }
    assert_true(evicted > 0);
}

/* More sightings than 16 bits count, first of a proven packet and then of one that relies on it. */
static void one_key_can_repeat_very_often(void **state)
{
    enum { REPEATS = 70000, TOTAL = 2 * REPEATS + 2 };
    const struct way way = way_of(state);
    struct traffic traffic = {0};
    weir_verdict *expected = calloc(TOTAL, sizeof *expected);
    for (uint32_t i = 0; i < TOTAL; i++) {
        const bool has_data = i < REPEATS;
        const uint32_t distance = i % REPEATS;
        add_segment(&traffic, START, (struct segment){.has_data = has_data});
        if (distance > 0)
            expected[i] = (weir_verdict){true, has_data ? WEIR_KIND_IMMEDIATE : WEIR_KIND_LEARNED,
                                         .distance = distance};
    }
    expected[2 * REPEATS] = (weir_verdict){false, WEIR_KIND_AMBIGUOUS, .distance = REPEATS};
    uint64_t seed = 3;
    expect_verdicts(&traffic, &(struct rule){.window = DEFAULT_WINDOW}, way, &seed, expected);
    free(expected);
    traffic_free(&traffic);
}

/* Only even sources are proven to be doubled. Each sends a pair of ACKs `delay` sources later. */
static struct traffic many_pairs(uint32_t sources, uint32_t delay)
{
    struct traffic traffic = {0};
    for (uint32_t source = delay; source < delay + sources; source++) {
        const int64_t time = START + source * (100 * MICROSECOND);
        for (uint32_t i = 0; i < 2; i++)
            add_segment(&traffic, time, (struct segment){source, source % 2 * i, .has_data = true});
        for (uint32_t i = 0; i < 2; i++)
            add_segment(&traffic, time, (struct segment){.source = source - delay});
    }
    return traffic;
}

/* Gives how many of the second ACKs were dropped. */
static uint32_t count_learned(struct way way, uint64_t memory, uint32_t sources, uint32_t delay)
{
    uint64_t seed = 4 + delay;
    const struct rule rule = {MILLISECOND, .memory = memory};
    struct traffic traffic = many_pairs(sources, delay);
    const struct judgement found = judge_like_bursts(&traffic, &rule, way, &seed);
    uint32_t learned = 0;
    for (size_t i = 0; i < sources; i++) {
        const weir_verdict *four = &found.verdicts[4 * i];
        const bool is_doubled = i % 2 == 0;
        assert_int_equal(four[0].kind, WEIR_KIND_UNIQUE);
        assert_int_equal(four[1].kind, is_doubled ? WEIR_KIND_IMMEDIATE : WEIR_KIND_UNIQUE);
        assert_int_equal(four[2].kind, WEIR_KIND_UNIQUE);
        if (is_doubled && i >= delay && four[3].kind == WEIR_KIND_LEARNED)
            learned++;
        else
            assert_int_equal(four[3].kind, WEIR_KIND_AMBIGUOUS);
    }
    assert_int_equal(found.evicted, 0);
    free(found.verdicts);
    traffic_free(&traffic);
    return learned;
}

static void evidence_never_passes_to_other_addresses(void **state)
{
    enum { SOURCES = 20000, FAR = 10000 };
    const struct way way = way_of(state);
    assert_int_equal(count_learned(way, 0, SOURCES, FAR), (SOURCES - FAR) / 2);
    assert_int_equal(count_learned(way, LEAST_MEMORY, SOURCES, 0), SOURCES / 2);
    assert_true(count_learned(way, LEAST_MEMORY, SOURCES, FAR) < (SOURCES - FAR) / 2);
}

static void copies_that_outlast_the_history_still_show_a_short_window(void **state)
{
    (void)state;
    enum { LAG = 250000, SPACING = 2000 };
    for (int has_late_copies = 0; has_late_copies < 2; has_late_copies++) {
        struct traffic traffic = {0};
        for (uint32_t i = 0; i < 2 * LAG; i++)
            add_segment(&traffic, START + (int64_t)i * SPACING,
                        (struct segment){1, has_late_copies ? i % LAG : i, true, i >= LAG});
        weir_dedup *dedup = dedup_with(&(struct rule){.window = DEFAULT_WINDOW});
        weir_verdict *verdicts = calloc(traffic.count, sizeof *verdicts);
        weir_error error;
        assert_ok(weir_dedup_burst(dedup, traffic.packets, traffic.count, verdicts, &error),
                  &error);
        assert_int_equal(weir_dedup_count_kind(dedup, WEIR_KIND_LATE), 0);
        assert_int_equal(weir_dedup_window_looks_short(dedup), has_late_copies);
        weir_dedup_destroy(dedup);
        free(verdicts);
        traffic_free(&traffic);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST_EVERY_WAY(odd_clocks_lose_no_copy),
        TEST_EVERY_WAY(odd_clocks_do_not_fill_the_memory),
        TEST_BY_BATCHES(a_full_memory_forgets_the_oldest_and_counts_them),
        TEST_BY_BATCHES(odd_clocks_and_a_full_memory_drop_no_real_packet),
        TEST_BY_BATCHES(any_traffic_and_rule_forget_alike_every_way),
        cmocka_unit_test(copies_that_outlast_the_history_still_show_a_short_window),
        TEST_EVERY_WAY(one_key_can_repeat_very_often),
        TEST_BY_BATCHES(evidence_never_passes_to_other_addresses),
    };
    return run_chosen_tests(tests, argc, argv);
}
