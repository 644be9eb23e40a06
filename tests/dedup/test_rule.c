/* The library gives the model's verdicts, by every interface. An argument picks the tests whose
 * names start with it, such as "cuda", here and in the other programs of this folder. */
#include <netinet/in.h>
#include <stdlib.h>

#include "tests/support/judge.h"

enum { ROUNDS = 60, MOST_PACKETS = 1000, DIFFERENCES = 8 };

struct round {
    struct rule rule;
    struct traffic traffic;
    weir_verdict *expected;
};

static struct round random_round(uint64_t *seed, bool (*is_filtered)(const weir_packet *packet))
{
    struct round round = {.rule = model_random_rule(seed)};
    /* This holds a whole round, but in parts so small that matches reach from one to another. */
    round.rule.memory = random_between(seed, 0, 1) ? 512 << 10 : 0;
    const size_t count = random_between(seed, 1, random_between(seed, 0, 3) ? MOST_PACKETS : 50);
    struct rendered *packets = traffic_random(&round.traffic, seed, count, round.rule.window);
    round.expected = model_verdicts(&round.rule, packets, count, is_filtered);
    free(packets);
    return round;
}

static void round_free(struct round *round)
{
    traffic_free(&round->traffic);
    free(round->expected);
}

static void compare_rounds(struct way way, uint32_t rounds,
                           bool (*is_filtered)(const weir_packet *packet))
{
    uint64_t seed = 1 + way.interface + 8 * rounds;
    while (rounds-- > 0) {
        struct round round = random_round(&seed, is_filtered);
        expect_verdicts(&round.traffic, &round.rule, way, &seed, round.expected);
        round_free(&round);
    }
}

static void agrees_with_the_model(void **state)
{
    const struct way way = way_of(state);
    compare_rounds(way, way.interface == BY_BURST ? 4 * ROUNDS : ROUNDS, NULL);
}

static bool has_length_in_fours(const weir_packet *packet)
{
    return packet->wire_length % 4 == 0;
}

static void agrees_under_a_filter(void **state)
{
    struct way way = way_of(state);
    way.filter = "len & 3 != 0";
    compare_rounds(way, ROUNDS / 2, has_length_in_fours);
}

/* Otherwise agreement would prove little. */
static void traffic_reaches_every_kind_and_each_difference_alone(void **state)
{
    (void)state;
    uint64_t seed = 1;
    uint32_t kinds[WEIR_KIND_LATE + 1] = {0};
    uint32_t differences[1 << DIFFERENCES] = {0};
    for (uint32_t i = 0; i < ROUNDS; i++) {
        struct round round = random_round(&seed, NULL);
        for (size_t packet = 0; packet < round.traffic.count; packet++) {
            kinds[round.expected[packet].kind]++;
            differences[round.expected[packet].differences]++;
        }
        round_free(&round);
    }
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++)
        assert_in_range(kinds[kind], 100, UINT32_MAX);
    for (size_t bit = 0; bit < DIFFERENCES; bit++)
        assert_in_range(differences[1 << bit], 20, UINT32_MAX);
}

enum { DATA, ACK, WITH_ID };

/* Steps with the same content and number are the same packet. */
struct step {
    int64_t time;
    uint8_t content, number, hops;
    weir_kind kind;
};

/* The kinds are written out, so this checks the model too. */
static void follow(void **state, const struct step *steps, size_t count)
{
    const struct way way = way_of(state);
    const struct rule rule = {.window = DEFAULT_WINDOW};
    struct traffic traffic = {0};
    struct rendered *packets = calloc(count, sizeof *packets);
    for (size_t i = 0; i < count; i++) {
        struct sighting sighting = {.time = steps[i].time};
        sighting.layers[0].ttl = 64 - steps[i].hops;
        sighting.layers[0].message = (struct message){
            .id = steps[i].content == WITH_ID,
            .protocol = IPPROTO_TCP,
            .tcp_flags = TCP_ACK,
            .payload_size = steps[i].content == DATA,
            .payload_seed = steps[i].number,
        };
        packets[i] = traffic_render(&traffic, &sighting);
        /* This stands for the captured length. */
        traffic.packets[i].wire_length *= i % 2;
    }
    weir_verdict *expected = model_verdicts(&rule, packets, count, NULL);
    for (size_t i = 0; i < count; i++)
        if (expected[i].kind != steps[i].kind)
            fail_msg("the model makes step %zu %s", i + 1, weir_kind_name(expected[i].kind));
    uint64_t seed = count;
    expect_verdicts(&traffic, &rule, way, &seed, expected);
    free(expected);
    free(packets);
    traffic_free(&traffic);
}

static void limits_are_inclusive_both_ways(void **state)
{
    static const struct step steps[] = {
        {0, ACK, 1, 0, WEIR_KIND_UNIQUE},
        {DEFAULT_WINDOW, ACK, 1, 1, WEIR_KIND_OTHER_POINT},
        {-DEFAULT_WINDOW, ACK, 1, 1, WEIR_KIND_OTHER_POINT},
        {DEFAULT_WINDOW + 1, ACK, 1, 1, WEIR_KIND_LATE},
        {0, ACK, 1, 0, WEIR_KIND_LATE},
        {SECOND, ACK, 1, 1, WEIR_KIND_LATE},
        {-1, ACK, 1, 0, WEIR_KIND_UNIQUE},

        {0, DATA, 2, 0, WEIR_KIND_UNIQUE},
        {MILLISECOND + 1, DATA, 2, 0, WEIR_KIND_AMBIGUOUS},
        {0, DATA, 2, 0, WEIR_KIND_AMBIGUOUS},
        {MILLISECOND, DATA, 2, 0, WEIR_KIND_IMMEDIATE},
        {-MILLISECOND, DATA, 2, 0, WEIR_KIND_IMMEDIATE},
    };
    follow(state, steps, COUNT_OF(steps));
}

static void evidence_counts_sightings_and_lapses_unused(void **state)
{
    static const struct step steps[] = {
        {0, WITH_ID, 1, 0, WEIR_KIND_UNIQUE},
        {0, WITH_ID, 1, 1, WEIR_KIND_OTHER_POINT},
        {0, WITH_ID, 1, 0, WEIR_KIND_SAME_ID},

        {60 * SECOND, ACK, 2, 0, WEIR_KIND_UNIQUE},
        {60 * SECOND, ACK, 2, 0, WEIR_KIND_LEARNED},
        {60 * SECOND, ACK, 2, 0, WEIR_KIND_LEARNED},
        {60 * SECOND, ACK, 2, 0, WEIR_KIND_AMBIGUOUS},
        {60 * SECOND, ACK, 2, 0, WEIR_KIND_LEARNED},

        {120 * SECOND + 1, ACK, 3, 0, WEIR_KIND_UNIQUE},
        {120 * SECOND + 1, ACK, 3, 0, WEIR_KIND_AMBIGUOUS},
        {120 * SECOND, ACK, 3, 0, WEIR_KIND_LEARNED},

        {60 * SECOND - 1, ACK, 4, 0, WEIR_KIND_UNIQUE},
        {60 * SECOND - 1, ACK, 4, 0, WEIR_KIND_AMBIGUOUS},
        {60 * SECOND, ACK, 4, 0, WEIR_KIND_LEARNED},

        {60 * SECOND, DATA, 5, 0, WEIR_KIND_UNIQUE},
        {60 * SECOND, DATA, 5, 0, WEIR_KIND_IMMEDIATE},
        {60 * SECOND, ACK, 4, 0, WEIR_KIND_AMBIGUOUS},
    };
    follow(state, steps, COUNT_OF(steps));
}

static void extreme_times_do_not_wrap(void **state)
{
    static const struct step steps[] = {
        {INT64_MAX, WITH_ID, 1, 0, WEIR_KIND_UNIQUE},
        {INT64_MAX - DEFAULT_WINDOW, WITH_ID, 1, 0, WEIR_KIND_SAME_ID},
        {INT64_MAX, WITH_ID, 1, 0, WEIR_KIND_SAME_ID},
        {-INT64_MAX, ACK, 2, 0, WEIR_KIND_UNIQUE},
        {-INT64_MAX, ACK, 2, 0, WEIR_KIND_AMBIGUOUS},
        {-INT64_MAX, WITH_ID, 1, 0, WEIR_KIND_UNIQUE},
        {WEIR_NO_TIME, WITH_ID, 1, 0, WEIR_KIND_UNIQUE},
        {WEIR_NO_TIME, WITH_ID, 1, 0, WEIR_KIND_UNIQUE},
        {-INT64_MAX + 1, WITH_ID, 1, 0, WEIR_KIND_SAME_ID},
        {-INT64_MAX, ACK, 2, 0, WEIR_KIND_LEARNED},
        {INT64_MAX, WITH_ID, 1, 1, WEIR_KIND_UNIQUE},
        {-1, WITH_ID, 1, 0, WEIR_KIND_UNIQUE},
        {INT64_MAX, WITH_ID, 1, 0, WEIR_KIND_UNIQUE},
        {INT64_MAX - SECOND, WITH_ID, 1, 0, WEIR_KIND_LATE},
    };
    follow(state, steps, COUNT_OF(steps));
}

/* A hash that merely adds the two would let a step in the address undo a step in the VLAN. */
static void evidence_stays_with_its_addresses_and_vlan(void **state)
{
    enum { STEPS = 16, COUNT = 2 * STEPS * STEPS };
    static const enum family families[] = {IS_ARP, IS_IPV4, IS_IPV6};
    const struct way way = way_of(state);
    const struct rule rule = {DEFAULT_WINDOW, .per_vlan = true};
    uint64_t seed = 1;
    for (size_t family = 0; family < COUNT_OF(families); family++) {
        struct traffic traffic = {0};
        weir_verdict expected[COUNT] = {0};
        for (uint32_t i = 0; i < COUNT; i++) {
            /* The first half is doubled at once, and the rest are real repeats. */
            const bool is_doubled = i < COUNT / 2;
            const int64_t gap = is_doubled ? 0 : 2 * MILLISECOND;
            struct sighting sighting = {.time = i % 2 * gap};
            struct layer *layer = sighting.layers;
            layer->link = (struct link_fields){.vlan_count = 1, .vlans = {1 + i / 2 % STEPS}};
            layer->message = (struct message){families[family], .protocol = IPPROTO_UDP};
            layer->link.addresses[6] = layer->message.source[0] = (uint8_t)(i / 2 / STEPS);
            traffic_render(&traffic, &sighting);
            if (i % 2)
                expected[i] = (weir_verdict){
                    is_doubled, is_doubled ? WEIR_KIND_IMMEDIATE : WEIR_KIND_AMBIGUOUS, 0, 1, gap};
        }
        expect_verdicts(&traffic, &rule, way, &seed, expected);
        traffic_free(&traffic);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(traffic_reaches_every_kind_and_each_difference_alone),
        TEST_EVERY_WAY(limits_are_inclusive_both_ways),
        TEST_EVERY_WAY(evidence_counts_sightings_and_lapses_unused),
        TEST_EVERY_WAY(evidence_stays_with_its_addresses_and_vlan),
        TEST_EVERY_WAY(extreme_times_do_not_wrap),
        TEST_EVERY_WAY(agrees_with_the_model),
        TEST_BY_ENGINES(agrees_under_a_filter),
    };
    return run_chosen_tests(tests, argc, argv);
}
