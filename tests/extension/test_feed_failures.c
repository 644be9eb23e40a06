/* Users' own sources that fail, are wrong, or are stopped. */
#include <stdlib.h>

#include "tests/extension/support_feed.h"
#include "tests/support/judge.h"

static void a_failure_or_an_early_end_follows_the_packets_before_it(void **state)
{
    (void)state;
    static const size_t ends[] = {0, 1, 333};
    struct sample sample = sample_make(4, 500, false);
    for (enum style style = 0; style < STYLES; style++) {
        for (size_t i = 0; i < 2 * COUNT_OF(ends); i++) {
            const weir_feed feed = feed_of(&sample, style);
            giver.end = ends[i / 2];
            giver.end_status = i % 2 ? WEIR_ERROR_DAMAGED : WEIR_OK;
            struct collection found = forward_feed(feed, 5000);
            const bool falls_short = style < STREAM && giver.end_status == WEIR_OK;
            assert_int_equal(found.status, falls_short ? WEIR_ERROR_ARGUMENT : giver.end_status);
            if (falls_short)
                assert_contains(found.error.message, "of the 500 packets that it states");
            else if (found.status != WEIR_OK)
                assert_string_equal(found.error.message, "the well is dry");
            assert_fed_first(&found, &sample, giver.end);
        }
    }
    sample_free(&sample);
}

static void bad_packets_are_named(void **state)
{
    (void)state;
    struct sample sample = sample_make(5, 500, false);
    const struct {
        weir_packet packet;
        const char *cause;
    } flaws[] = {
        {{sample.memory, .length = WEIR_MAX_RECORD + 1}, "16 MiB"},
        {{.length = 1}, "NULL"},
        {{sample.memory, .length = 1, .direction = 3}, "direction"},
    };
    for (enum style style = 0; style < STYLES; style++) {
        for (size_t i = 0; i < COUNT_OF(flaws); i++) {
            sample.packets[300] = flaws[i].packet;
            struct collection found = forward_feed(feed_of(&sample, style), 5000);
            assert_int_equal(found.status, WEIR_ERROR_ARGUMENT);
            assert_contains(found.error.message, "packet 301");
            assert_contains(found.error.message, flaws[i].cause);
            assert_fed_first(&found, &sample, 300);
        }
    }
    sample_free(&sample);
}

static weir_status overfill(void *context, uint64_t first, weir_packet *packets, size_t room,
                            size_t *count, weir_error *error)
{
    (void)first, (void)packets, (void)error;
    *count = context ? 0 : room + 1;
    return context ? WEIR_ERROR_SYSTEM : WEIR_OK;
}

static void bad_feeds_are_refused(void **state)
{
    const weir_feed feeds[] = {
        {0},
        {.read = overfill, .memory_size = 1},
        {.read = overfill, .memory = state},
        {.read = overfill, .packets = 1},
        {.read = overfill, .packets = 1, .bytes = 1, .interrupt = free},
        {.read = overfill, .filter = "port port"},
    };
    for (size_t i = 0; i < COUNT_OF(feeds); i++) {
        weir_source *source;
        weir_error error;
        assert_int_equal(weir_source_open_feed(&source, &feeds[i], &error), WEIR_ERROR_ARGUMENT);
        assert_null(source);
    }
    struct collection found = forward_feed((weir_feed){.read = overfill}, 5000);
    assert_contains(found.error.message, "with room for");
    assert_fed_first(&found, NULL, 0);
    found = forward_feed((weir_feed){state, .read = overfill}, 5000);
    assert_contains(found.error.message, "gave no reason");
    assert_fed_first(&found, NULL, 0);
}

struct ender {
    weir_source *source; /* to stop, or NULL to fail */
    uint64_t at;
};

static weir_status end_run(void *context, const weir_results *results, const void *rendered,
                           size_t rendered_size, weir_error *error)
{
    (void)rendered, (void)rendered_size;
    const struct ender *ender = context;
    if (results->packets->first_number + results->packets->count <= ender->at)
        return WEIR_OK;
    if (!ender->source)
        return weir_fail(error, WEIR_ERROR_SYSTEM, "the sink is full");
    weir_source_stop(ender->source);
    return WEIR_OK;
}

/* The waiting stream's last packet must reach the sink while its next call waits. */
static void a_stop_or_a_failed_sink_ends_any_feed(void **state)
{
    const struct target target = target_of(state);
    uint64_t seed = 7;
    struct sample sample = sample_make(seed, 5000, false);
    for (size_t i = 0; i < 2 * STYLES; i++) {
        weir_engine *engine = engine_for(target, 2000, &seed);
        weir_source *source = open_feed(feed_of(&sample, (enum style)(i / 2)));
        giver.waits_at_end = giver.style == WAITING_STREAM;
        giver.end = giver.waits_at_end ? 100 : sample.count;
        struct ender ender = {i % 2 ? source : NULL, 100};
        weir_error error;
        assert_int_equal(
            weir_engine_run(engine, source, &(weir_sink){&ender, .deliver = end_run}, &error),
            ender.source ? WEIR_OK : WEIR_ERROR_SYSTEM);
        const uint64_t packets = weir_engine_counter(engine, WEIR_PACKETS_IN);
        assert_true(packets < sample.count);
        assert_no_fault(engine);
        if (ender.source)
            assert_true(weir_source_was_stopped_early(source));
        if (ender.source && giver.style >= STREAM)
            assert_int_equal(packets, giver.given);
        weir_source_close(source);
        weir_engine_destroy(engine);
    }
    sample_free(&sample);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failure_or_an_early_end_follows_the_packets_before_it),
        cmocka_unit_test(bad_packets_are_named),
        cmocka_unit_test(bad_feeds_are_refused),
        TEST_EVERYWHERE(a_stop_or_a_failed_sink_ends_any_feed),
    };
    return run_chosen_tests(tests, argc, argv);
}
