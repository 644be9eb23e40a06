/* An instance's settings and counters, and its independence of others. */
#include <pthread.h>
#include <stdlib.h>

#include "tests/support/judge.h"

static const struct rule default_rule = {.window = DEFAULT_WINDOW};

static void assert_refused(weir_dedup *dedup, weir_dedup_setting setting, uint64_t value)
{
    const uint64_t before = weir_dedup_get(dedup, setting);
    weir_error error = {0};
    assert_int_equal(weir_dedup_set(dedup, setting, value, &error), WEIR_ERROR_ARGUMENT);
    assert_int_equal(error.status, WEIR_ERROR_ARGUMENT);
    assert_int_not_equal(error.message[0], 0);
    assert_int_equal(weir_dedup_get(dedup, setting), before);
}

static void settings_have_defaults_and_ranges(void **state)
{
    (void)state;
    static const struct {
        weir_dedup_setting setting;
        uint64_t at_first, good, bad;
    } cases[] = {
        {WEIR_DEDUP_WINDOW, DEFAULT_WINDOW, YEAR, YEAR + YEAR / 100},
        {WEIR_DEDUP_WINDOW, DEFAULT_WINDOW, 0, UINT64_MAX},
        {WEIR_DEDUP_MEMORY, 1 << 30, 64 << 10, (64 << 10) - 1},
        {WEIR_DEDUP_MEMORY, 1 << 30, UINT64_C(64) << 30, (UINT64_C(64) << 30) + 1},
        {WEIR_DEDUP_KEY_BYTES, 0, 20, 19},
        {WEIR_DEDUP_KEY_BYTES, 0, 0, 1},
        {WEIR_DEDUP_MATCH_FRAME, 0, 1, 2},
        {WEIR_DEDUP_DROP_AMBIGUOUS, 0, 1, 2},
        {WEIR_DEDUP_INNER, 0, 1, 2},
        {WEIR_DEDUP_PER_VLAN, 0, 1, 2},
        {WEIR_DEDUP_IGNORE_L4_CHECKSUM, 0, 1, UINT64_C(1) << 32},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        weir_error error;
        weir_dedup *dedup;
        assert_ok(weir_dedup_create(&dedup, &error), &error);
        assert_int_equal(weir_dedup_get(dedup, cases[i].setting), cases[i].at_first);
        assert_ok(weir_dedup_set(dedup, cases[i].setting, cases[i].good, &error), &error);
        assert_int_equal(weir_dedup_get(dedup, cases[i].setting), cases[i].good);
        assert_refused(dedup, cases[i].setting, cases[i].bad);
        assert_refused(dedup, (weir_dedup_setting)99, 0);
        weir_dedup_destroy(dedup);
    }
    weir_dedup_destroy(NULL);
}

static void whole_frames_exclude_settings_of_the_key(void **state)
{
    (void)state;
    static const struct {
        weir_dedup_setting setting;
        struct rule rule;
    } cases[] = {
        {WEIR_DEDUP_KEY_BYTES, {.key_bytes = 64}},
        {WEIR_DEDUP_INNER, {.inner = true}},
        {WEIR_DEDUP_IGNORE_L4_CHECKSUM, {.ignore_l4_checksum = true}},
    };
    weir_dedup *by_frame = dedup_with(&(struct rule){.match_frame = true});
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        weir_dedup *by_key = dedup_with(&cases[i].rule);
        assert_refused(by_key, WEIR_DEDUP_MATCH_FRAME, 1);
        assert_refused(by_frame, cases[i].setting, weir_dedup_get(by_key, cases[i].setting));
        weir_dedup_destroy(by_key);
    }
    weir_dedup_destroy(by_frame);
}

/* Pairs of a packet and its routed copy. */
static weir_dedup *after_copies(uint32_t pairs, int64_t gap)
{
    weir_dedup *dedup = dedup_with(&default_rule);
    for (uint32_t i = 0; i < pairs; i++) {
        struct traffic traffic = {0};
        struct sighting sighting = {.time = i * SECOND, .layers[0].message.id = (uint16_t)i};
        traffic_render(&traffic, &sighting);
        sighting.time += gap;
        sighting.layers[0].ttl++;
        traffic_render(&traffic, &sighting);
        weir_verdict verdicts[2];
        weir_error error;
        assert_ok(weir_dedup_burst(dedup, traffic.packets, 2, verdicts, &error), &error);
        traffic_free(&traffic);
    }
    return dedup;
}

static void the_first_packet_fixes_the_settings(void **state)
{
    (void)state;
    weir_dedup *dedup = after_copies(1, 0);
    assert_refused(dedup, WEIR_DEDUP_WINDOW, SECOND);
    assert_refused(dedup, WEIR_DEDUP_INNER, 1);
    weir_dedup_destroy(dedup);
}

static void a_refused_burst_leaves_no_trace(void **state)
{
    (void)state;
    static const uint8_t frame[60];
    const weir_packet sound = {frame, 0, sizeof frame, .link_type = 1};
    const weir_packet packets[] = {sound, sound, {frame, .length = WEIR_MAX_RECORD + 1}};
    weir_verdict verdicts[] = {{.is_duplicate = true}, {.is_duplicate = true}, {.distance = 1}};
    weir_error error;
    weir_dedup *dedup = dedup_with(&default_rule);
    assert_ok(weir_dedup_burst(dedup, NULL, 0, NULL, &error), &error);
    assert_int_equal(weir_dedup_burst(dedup, packets, 3, verdicts, &error), WEIR_ERROR_ARGUMENT);
    assert_contains(error.message, "packets[2]");
    assert_memory_equal(verdicts, (weir_verdict[3]){0}, sizeof verdicts);

    assert_ok(weir_dedup_burst(dedup, packets, 2, verdicts, &error), &error);
    assert_int_equal(verdicts[0].kind, WEIR_KIND_UNIQUE);
    assert_int_equal(verdicts[1].distance, 1);
    weir_dedup_destroy(dedup);
}

static void the_window_looks_short_when_copies_come_near_its_end(void **state)
{
    (void)state;
    static const struct {
        uint32_t pairs;
        bool looks_short;
        int64_t gap;
    } cases[] = {
        {0, false, 0},
        {500, false, DEFAULT_WINDOW / 100},
        {500, true, DEFAULT_WINDOW},
        {500, true, -2 * DEFAULT_WINDOW},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        weir_dedup *dedup = after_copies(cases[i].pairs, cases[i].gap);
        assert_int_equal(weir_dedup_window_looks_short(dedup), cases[i].looks_short);
        weir_dedup_destroy(dedup);
    }
}

static void an_engine_starts_a_used_instance_afresh(void **state)
{
    (void)state;
    uint64_t seed = 1;
    struct traffic traffic = {0};
    free(traffic_random(&traffic, &seed, 500, DEFAULT_WINDOW));
    const struct path path = traffic_save(&traffic);
    const struct judgement fresh = judge(&traffic, &default_rule, BURSTS, &seed);
    uint64_t duplicates = 0;
    for (size_t i = 0; i < traffic.count; i++)
        duplicates += fresh.verdicts[i].is_duplicate;

    weir_error error;
    weir_engine *engine;
    weir_dedup *dedup = dedup_with(&default_rule);
    assert_ok(weir_dedup_burst(dedup, traffic.packets, traffic.count, fresh.verdicts, &error),
              &error);
    assert_ok(weir_engine_create(&engine, &error), &error);
    for (int run = 0; run < 2; run++) {
        weir_source *source;
        assert_ok(weir_source_open_file(&source, path.text, NULL, &error), &error);
        assert_ok(weir_engine_dedup(engine, dedup, source, NULL, &error), &error);
        assert_int_equal(weir_dedup_count(dedup, WEIR_DUPLICATES), duplicates);
        weir_source_close(source);
    }
    weir_engine_destroy(engine);
    weir_dedup_destroy(dedup);
    free(fresh.verdicts);
    traffic_free(&traffic);
}

enum { THREADS = 4, PACKETS = 2000, BURST = 20 };

struct worker {
    pthread_t thread;
    struct rule rule;
    const struct traffic *traffic;
    weir_dedup *dedup;
    const weir_dedup *neighbour;
    weir_verdict verdicts[PACKETS];
    weir_error error;
    bool saw_count_fall;
};

static void *work(void *context)
{
    struct worker *worker = context;
    uint64_t seen = 0;
    for (size_t at = 0; at < PACKETS; at += BURST) {
        if (weir_dedup_burst(worker->dedup, worker->traffic->packets + at, BURST,
                             worker->verdicts + at, &worker->error) != WEIR_OK)
            break;
        const uint64_t count = weir_dedup_count(worker->neighbour, WEIR_DUPLICATES);
        worker->saw_count_fall |= count < seen;
        seen = count;
    }
    return NULL;
}

/* All get the same packets, so any shared memory would turn first sightings into copies. */
static void instances_share_nothing_and_any_thread_reads_counters(void **state)
{
    (void)state;
    uint64_t seed = 2;
    struct traffic traffic = {0};
    struct rendered *packets = traffic_random(&traffic, &seed, PACKETS, DEFAULT_WINDOW);
    struct worker *workers = calloc(THREADS, sizeof *workers);
    for (size_t i = 0; i < THREADS; i++) {
        workers[i].rule = i < 2 ? default_rule : model_random_rule(&seed);
        workers[i].traffic = &traffic;
        workers[i].dedup = dedup_with(&workers[i].rule);
        workers[(i + 1) % THREADS].neighbour = workers[i].dedup;
    }
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_join(workers[i].thread, NULL), 0);
    for (size_t i = 0; i < THREADS; i++) {
        assert_ok(workers[i].error.status, &workers[i].error);
        assert_false(workers[i].saw_count_fall);
        weir_verdict *expected = model_verdicts(&workers[i].rule, packets, PACKETS, NULL);
        assert_verdicts(&traffic, &workers[i].rule, workers[i].verdicts, expected);
        free(expected);
        weir_dedup_destroy(workers[i].dedup);
    }
    free(workers);
    free(packets);
    traffic_free(&traffic);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(settings_have_defaults_and_ranges),
        cmocka_unit_test(whole_frames_exclude_settings_of_the_key),
        cmocka_unit_test(the_first_packet_fixes_the_settings),
        cmocka_unit_test(a_refused_burst_leaves_no_trace),
        cmocka_unit_test(the_window_looks_short_when_copies_come_near_its_end),
        cmocka_unit_test(an_engine_starts_a_used_instance_afresh),
        cmocka_unit_test(instances_share_nothing_and_any_thread_reads_counters),
    };
    return run_chosen_tests(tests, argc, argv);
}
