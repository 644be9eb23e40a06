/* Both ends over a simulated link, with a sender that sends again whatever does not arrive. */
#include <weir/generate.h>

#include "pipeline/link/wire.h"
#include "tests/link/simulator.h"
#include "tests/support/check.h"

enum { DELAY = 40, REORDER = 30, REACH = 4 << 20 };

static const weir_match_options roomy = {.cache = 2 * REACH};
static const struct path_model perfect = {.delay = DELAY};

static struct packet_list objects;
static double repeated_share;

static struct path_model lossy(double loss)
{
    return (struct path_model){
        .loss = loss, .repeat = 0.02, .reorder = 0.1, .delay = DELAY, .most_reorder = REORDER};
}

/* It is long enough for short positions to wrap. */
static int generate_objects(void **state)
{
    (void)state;
    weir_object_trace_options options = weir_object_trace_defaults();
    options.file_bytes = 20 << 20;
    options.max_object = 40000;
    options.connections = 4;
    options.reach = REACH;
    const struct path path = scratch_path("objects.pcap");
    weir_error error;
    weir_output *output;
    weir_trace_totals totals;
    assert_ok(weir_output_open(&output, path.text, NULL, &error), &error);
    assert_ok(weir_generate_objects(&options, output, &totals, &error), &error);
    assert_ok(weir_output_close(output, true, &error), &error);
    objects = packet_list_read(path.text);
    assert_int_equal(objects.count, totals.packets);
    repeated_share = (double)totals.repeated_bytes / (double)totals.frame_bytes;
    return 0;
}

static int free_objects(void **state)
{
    (void)state;
    packet_list_free(&objects);
    return 0;
}

/* Checks what must always hold. */
static struct link_totals finish(struct simulator *link)
{
    assert_true(simulator_run(link, link->packets->count));
    const struct link_totals totals = link->totals;
    simulator_destroy(link);
    assert_int_equal(totals.wrong, 0);
    assert_in_range(totals.most_growth, 0, WEIR_LINK_MAX_GROWTH);
    return totals;
}

static void assert_saves(const struct link_totals *totals, double share_of_repeats)
{
    if (link_savings(totals) < share_of_repeats * repeated_share)
        fail_msg("it saves %.3f, and %.3f is repeated", link_savings(totals), repeated_share);
}

static void loss_and_reordering_cost_no_packet_and_few_savings(void **state)
{
    (void)state;
    struct path_model bursts = lossy(0.002);
    bursts.burst = 25;
    const struct path_model models[] = {perfect, lossy(0.001), lossy(0.01), lossy(0.05), bursts};
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        const struct link_totals totals = finish(simulator_create(&objects, &roomy, models[i], i));
        assert_int_equal(totals.lost > 0, models[i].loss > 0);
        assert_int_equal(totals.refused, 0);
        assert_saves(&totals, 0.85);
        assert_true(totals.feedback_bytes < totals.sent_bytes / 250);
    }
}

static void a_retransmission_ahead_of_the_feedback_is_decoded(void **state)
{
    (void)state;
    struct simulator *link = simulator_create(&objects, &roomy, lossy(0.2), 1);
    link->back.model.delay = 10 * DELAY;
    link->timeout = DELAY + REORDER + 1;
    const struct link_totals totals = finish(link);
    assert_int_equal(totals.refused, 0);
    assert_saves(&totals, 0.5);
}

static void losing_half_the_feedback_costs_few_savings(void **state)
{
    (void)state;
    struct simulator *link = simulator_create(&objects, &roomy, lossy(0.05), 2);
    link->back.model.loss = 0.5;
    const struct link_totals totals = finish(link);
    assert_int_equal(totals.refused, 0);
    assert_saves(&totals, 0.8);
}

static void packets_pass_without_any_feedback(void **state)
{
    (void)state;
    struct simulator *link = simulator_create(&objects, &roomy, lossy(0.05), 3);
    link->back.model.loss = 1;
    const struct link_totals totals = finish(link);
    assert_int_equal(totals.refused, 0);
    assert_true(totals.encoded_bytes > totals.sent_bytes);
}

static void only_damaged_packets_are_refused(void **state)
{
    (void)state;
    struct path_model model = lossy(0.01);
    model.damage = 0.03;
    const struct link_totals totals = finish(simulator_create(&objects, &roomy, model, 4));
    assert_true(totals.damaged > 100);
    assert_int_equal(totals.refused, totals.damaged);
    assert_saves(&totals, 0.8);
}

static void an_outage_longer_than_the_cache_costs_no_packet(void **state)
{
    (void)state;
    const weir_match_options small = {.cache = REACH / 2};
    for (uint32_t packets = 1000; packets <= 9000; packets += 2000) {
        struct simulator *link = simulator_create(&objects, &small, lossy(0.01), packets);
        assert_true(simulator_run(link, objects.count / 3));
        link->out.burst_left = packets;
        assert_true(simulator_run(link, objects.count / 2));
        assert_int_equal(link->totals.refused, 0);
        link->totals = (struct link_totals){.wrong = link->totals.wrong};
        const struct link_totals totals = finish(link);
        assert_int_equal(totals.refused, 0);
        assert_saves(&totals, 0.3);
    }
}

static void the_smaller_cache_sets_the_reach(void **state)
{
    (void)state;
    const uint64_t caches[] = {WEIR_MIN_CACHE, 1000003};
    for (size_t i = 0; i < COUNT_OF(caches); i++) {
        const weir_match_options small = {.cache = caches[i]};
        double savings[2];
        for (size_t end = 0; end < 2; end++) {
            struct simulator *link = simulator_create(&objects, &roomy, lossy(0.01), 5);
            (end == 0 ? restart_encoder : restart_decoder)(link, &small);
            const struct link_totals totals = finish(link);
            assert_int_equal(totals.refused, 0);
            savings[end] = link_savings(&totals);
        }
        assert_float_equal(savings[0], savings[1], 0.01);
        assert_true(savings[0] < 0.6 * repeated_share);
        assert_true(i == 0 || savings[0] > 0.1 * repeated_share);
    }
}

static void positions_and_epochs_wrap(void **state)
{
    (void)state;
    const struct link_totals usual = finish(simulator_create(&objects, &roomy, lossy(0.01), 6));
    const uint64_t before_wrap[] = {0, 2000, 5 << 20};
    for (size_t i = 0; i < COUNT_OF(before_wrap); i++) {
        struct simulator *link = simulator_create(&objects, &roomy, lossy(0.01), 6);
        weir_link_encoder_destroy(link->encoder);
        weir_link_decoder_destroy(link->decoder);
        weir_error error;
        assert_ok(
            link_encoder_create(&link->encoder, &roomy, POSITION_MASK - before_wrap[i], &error),
            &error);
        assert_ok(link_decoder_create(&link->decoder, &roomy, UINT32_MAX, &error), &error);
        const struct link_totals totals = finish(link);
        assert_int_equal(totals.refused, 0);
        assert_int_equal(totals.encoded_bytes, usual.encoded_bytes);
    }
}

enum { ENCODER = 1, DECODER = 2 };

static void restart(struct simulator *link, uint64_t ends)
{
    if (ends & ENCODER)
        restart_encoder(link, &roomy);
    if (ends & DECODER)
        restart_decoder(link, &roomy);
}

static void a_restart_is_mended_within_a_round_trip(void **state)
{
    (void)state;
    for (uint64_t run = 0; run < 9; run++) {
        const uint64_t ends = 1 + run % 3;
        const bool is_perfect = run < 3;
        struct simulator *link =
            simulator_create(&objects, &roomy, is_perfect ? perfect : lossy(0.05), run);
        assert_true(simulator_run(link, objects.count / 4));
        restart(link, ends);
        const uint64_t restarted = link->now;
        assert_true(simulator_run(link, objects.count * 2 / 3));
        assert_true(link->last_refusal <= restarted + link->timeout + (is_perfect ? 0 : 10));
        if (is_perfect)
            assert_int_equal(link->totals.refused > 0, ends != ENCODER);

        link->totals = (struct link_totals){.wrong = link->totals.wrong};
        const struct link_totals totals = finish(link);
        assert_int_equal(totals.refused, 0);
        assert_saves(&totals, 0.8);
    }
}

/* Messages of many earlier encoders and decoders are on their way at once. */
static void restarts_in_quick_succession_settle(void **state)
{
    (void)state;
    for (uint64_t run = 0; run < 8; run++) {
        struct path_model model = lossy(0.05);
        model.reorder = 0.3;
        model.most_reorder = 300;
        struct simulator *link = simulator_create(&objects, &roomy, model, run);
        for (size_t restarts = 0; restarts < 30; restarts++) {
            for (uint64_t ticks = draw(link) % 200; ticks > 0; ticks--)
                simulator_tick(link);
            restart(link, 1 + draw(link) % 3);
        }
        assert_true(simulator_run(link, objects.count * 2 / 3));
        link->totals = (struct link_totals){.wrong = link->totals.wrong};
        const struct link_totals totals = finish(link);
        assert_int_equal(totals.refused, 0);
        assert_saves(&totals, 0.7);
    }
}

static void cross_with(const struct corpus_capture *capture, void *saved)
{
    struct packet_list packets = packet_list_read(capture->path.text);
    if (capture->libpcap_reads_whole)
        assert_int_equal(packets.count, capture->packets);
    for (uint32_t bits = 4; bits <= 8; bits += 2) {
        const weir_match_options options = {WEIR_MIN_CACHE << bits, bits};
        const struct link_totals totals =
            finish(simulator_create(&packets, &options, lossy(0.05), bits));
        assert_int_equal(totals.refused, 0);
        *(int64_t *)saved += (int64_t)(totals.sent_bytes - totals.encoded_bytes);
    }
    packet_list_free(&packets);
}

static void real_captures_cross(void **state)
{
    (void)state;
    int64_t saved = 0;
    for_each_capture(cross_with, &saved);
    assert_true(saved > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loss_and_reordering_cost_no_packet_and_few_savings),
        cmocka_unit_test(a_retransmission_ahead_of_the_feedback_is_decoded),
        cmocka_unit_test(losing_half_the_feedback_costs_few_savings),
        cmocka_unit_test(packets_pass_without_any_feedback),
        cmocka_unit_test(only_damaged_packets_are_refused),
        cmocka_unit_test(an_outage_longer_than_the_cache_costs_no_packet),
        cmocka_unit_test(the_smaller_cache_sets_the_reach),
        cmocka_unit_test(positions_and_epochs_wrap),
        cmocka_unit_test(a_restart_is_mended_within_a_round_trip),
        cmocka_unit_test(restarts_in_quick_succession_settle),
        cmocka_unit_test(real_captures_cross),
    };
    return cmocka_run_group_tests(tests, generate_objects, free_objects);
}
