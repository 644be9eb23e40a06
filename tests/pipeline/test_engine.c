/* The public engine's own rules. */
#include "tests/support/collect.h"
#include "tests/support/random_captures.h"

static weir_engine *new_engine(void)
{
    weir_error error;
    weir_engine *engine;
    assert_ok(weir_engine_create(&engine, &error), &error);
    return engine;
}

static void settings_keep_to_their_ranges(void **state)
{
    (void)state;
    static const struct {
        weir_setting setting;
        uint64_t good, bad;
    } cases[] = {
        {WEIR_BACKEND, WEIR_BACKEND_HYBRID, 4},
        {WEIR_ISA, WEIR_ISA_AVX512, 4},
        {WEIR_THREADS, 1024, 1025},
        {WEIR_STREAMS, 64, 65},
        {WEIR_BATCH_SIZE, 64, 63},
        {WEIR_BATCH_SIZE, 1 << 30, (1 << 30) + 1},
        {WEIR_RABIN_WINDOW, 16, 15},
        {WEIR_RABIN_WINDOW, 64, 65},
        {WEIR_SELECT_BITS, 0, 33},
        {WEIR_POLYNOMIAL, 0x104c11db7, 0x104c11db6},
        {WEIR_POLYNOMIAL, 0x104c11db7, 0},
        {WEIR_MAX_PER_PACKET, UINT32_MAX, UINT64_C(1) << 32},
        {WEIR_SCOPE, WEIR_SCOPE_FRAME, 2},
    };
    weir_error error;
    weir_engine *engine = new_engine();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_ok(weir_engine_set(engine, cases[i].setting, cases[i].good, &error), &error);
        assert_int_equal(weir_engine_set(engine, cases[i].setting, cases[i].bad, &error),
                         WEIR_ERROR_ARGUMENT);
        assert_int_equal(weir_engine_get(engine, cases[i].setting), cases[i].good);
    }
    assert_int_equal(weir_engine_set(engine, (weir_setting)99, 0, &error), WEIR_ERROR_ARGUMENT);
    weir_engine_destroy(engine);
}

static void activation_shows_the_choices_and_fixes_them(void **state)
{
    (void)state;
    weir_error error;
    weir_engine *engine = new_engine();
    assert_ok(weir_engine_activate(engine, &error), &error);
    assert_int_equal(weir_engine_get(engine, WEIR_BACKEND), WEIR_BACKEND_CPU);
    assert_int_not_equal(weir_engine_get(engine, WEIR_ISA), WEIR_ISA_AUTO);
    assert_int_not_equal(weir_engine_get(engine, WEIR_THREADS), 0);
    assert_int_equal(weir_engine_set(engine, WEIR_THREADS, 1, &error), WEIR_ERROR_ARGUMENT);
    weir_engine_destroy(engine);
}

static void an_engine_runs_many_sources_and_each_once(void **state)
{
    (void)state;
    uint64_t seed = 1;
    weir_error error;
    weir_engine *engine = new_engine();
    for (uint32_t round = 0; round < 3; round++) {
        struct built_capture capture = random_capture(&seed, round, 50);
        struct path path = save_capture(&capture);
        struct collection expected = collect(path.text, random_shape(&seed));
        struct collection found = {0};
        const weir_sink sink = collecting_sink(&found);
        weir_source *source;
        assert_ok(weir_source_open_file(&source, path.text, NULL, &error), &error);
        assert_ok(weir_engine_run(engine, source, &sink, &error), &error);
        assert_bytes_equal(found.hits, expected.hits);
        for (weir_counter counter = 0; counter < WEIR_STARTUP_NANOSECONDS; counter++)
            assert_int_equal(weir_engine_counter(engine, counter), expected.counter[counter]);

        assert_int_equal(weir_engine_run(engine, source, NULL, &error), WEIR_ERROR_ARGUMENT);
        assert_contains(error.message, "only once");
        weir_source_close(source);
        collection_free(&found);
        collection_free(&expected);
        built_capture_free(&capture);
    }
    weir_engine_destroy(engine);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(settings_keep_to_their_ranges),
        cmocka_unit_test(activation_shows_the_choices_and_fixes_them),
        cmocka_unit_test(an_engine_runs_many_sources_and_each_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
