/* Loops give the same packets at later times, from memory or from the files. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "io/loop.h"
#include "tests/support/compress.h"
#include "tests/support/random_captures.h"
#include "tests/support/rewrite.h"

static const uint8_t frame[60] = {1};
static weir_error error;

/* Small files are preloaded whatever is asked, so rereading must be chosen directly. */
static weir_source *open_loop(const char *path, size_t count, weir_loop_options options)
{
    const char *paths[] = {path, path};
    weir_source *source;
    assert_ok(
        options.preloads
            ? weir_source_open_loop(&source, paths, count, NULL, &options, &error)
            : loop_reread(&source, (struct loop_inputs){paths, count, NULL}, &options, &error),
        &error);
    return source;
}

static struct collection forward(weir_source *source, uint64_t batch_size)
{
    struct collection seen = forward_all(source, batch_size);
    weir_source_close(source);
    return seen;
}

static void assert_passes(struct bytes found, struct bytes pass, size_t passes)
{
    const size_t count = count_facts(pass);
    assert_int_equal(count_facts(found), passes * count);
    int64_t period = 0;
    int64_t latest = INT64_MIN;
    for (size_t i = 0; count > 0 && i < passes * count; i++) {
        struct packet_facts expected = facts_in(pass)[i % count];
        const struct packet_facts *packet = &facts_in(found)[i];
        if (expected.time != WEIR_NO_TIME) {
            if (i >= count && period == 0)
                period = packet->time - expected.time;
            expected.time += (int64_t)(i / count) * period;
            if (i >= count)
                assert_true(expected.time > latest);
            else if (expected.time > latest)
                latest = expected.time;
        }
        assert_memory_equal(packet, &expected, sizeof expected);
    }
}

static void columns_and_records_move_on_together(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (uint32_t round = 0; round < 200; round++) {
        struct built_capture capture = random_capture(
            &seed, round % 2 ? round / 2 : FIRST_PCAPNG_DIALECT + round / 2 % 2, round % 23);
        const bool is_compressed = random_between(&seed, 0, 3) == 0;
        struct bytes packed = compress_as("gzip", capture.file.data, capture.file.size);
        const struct path path = is_compressed ? scratch_file("packed", packed.data, packed.size)
                                               : save_capture(&capture);
        const size_t count = 1 + (random_between(&seed, 0, 3) == 0);
        const weir_loop_options options = {.passes = random_between(&seed, 1, 3),
                                           .preloads = random_between(&seed, 0, 1)};
        struct rewritten once =
            rewrite_all((const char *[]){path.text, path.text}, count, plain_rewrite(&seed));
        struct rewritten looped =
            rewrite_source(open_loop(path.text, count, options), plain_rewrite(&seed));
        assert_ok(looped.seen.status, &looped.seen.error);
        assert_passes(looped.seen.packets, once.seen.packets, options.passes);
        assert_holds(looped.path.text, looped.seen.packets);
        assert_memory_equal(looped.file.data, once.file.data, once.file.size);
        if (looped.source_size > 0 && built_count(&capture) > 0)
            assert_int_equal(looped.seen.counter[WEIR_INPUT_BYTES], looped.source_size);

        struct collection parallel = forward(open_loop(path.text, count, options), 4096);
        assert_bytes_equal(parallel.packets, looped.seen.packets);
        collection_free(&parallel);
        rewritten_free(&once);
        rewritten_free(&looped);
        free(packed.data);
        built_capture_free(&capture);
    }
}

static void the_period_is_whole_ticks(void **state)
{
    (void)state;
    const struct {
        uint8_t resolution;
        uint64_t gap, min_period;
        int64_t period;
    } cases[] = {{6, 0, 0, 2 * NANOSECONDS},
                 {6, 1, 0, NANOSECONDS + 1000},
                 {6, 1, 5 * NANOSECONDS, 5 * NANOSECONDS},
                 {12, 1, 0, NANOSECONDS + 1},
                 {0x80 | 20, 1, 0, NANOSECONDS + NANOSECONDS / 512}};
    uint64_t seed = 2;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const uint8_t resolution = cases[i].resolution;
        uint64_t second = 1;
        for (int exponent = 0; exponent < resolution % 0x80; exponent++)
            second *= resolution & 0x80 ? 2 : 10;
        struct built_capture capture = {0};
        put_section(&capture, false);
        put_interface(&capture, &(struct built_interface){ETHERNET, 0, resolution, 0});
        for (uint32_t k = 0; k < 2; k++)
            put_packet_block(&capture, ENHANCED_PACKET_BLOCK,
                             (struct packet_facts){k * NANOSECONDS, sizeof frame, sizeof frame,
                                                   .link_type = ETHERNET},
                             k * second, frame);
        const weir_loop_options options = {
            .passes = 3, .gap = cases[i].gap, .min_period = cases[i].min_period, .preloads = i % 2};
        struct rewritten result = rewrite_source(open_loop(save_capture(&capture).text, 1, options),
                                                 plain_rewrite(&seed));
        assert_int_equal(facts_in(result.seen.packets)[4].time, 2 * cases[i].period);
        assert_holds(result.path.text, result.seen.packets);
        assert_int_equal(count_text(result.file, "\n\r\r\n"), 1);
        rewritten_free(&result);
        built_capture_free(&capture);
    }
}

static void many_passes_cross_the_stored_cycle(void **state)
{
    (void)state;
    enum { PASSES = 12345 };
    struct built_capture capture = spaced_capture(FIRST_PCAPNG_DIALECT, 0, 10);
    const struct path path = save_capture(&capture);
    for (uint64_t passes = 0; passes <= PASSES; passes += PASSES) {
        weir_source *source;
        assert_ok(weir_source_open_loop(&source, (const char *[]){path.text}, 1, NULL,
                                        &(weir_loop_options){.passes = passes}, &error),
                  &error);
        if (passes == 0)
            weir_source_set_limit(source, 10 * PASSES);
        struct collection seen = forward(source, 100 << 10);
        assert_ok(seen.status, &seen.error);
        assert_passes(seen.packets, capture.packets, PASSES);
        collection_free(&seen);
    }
    built_capture_free(&capture);
}

static void assert_endless_loop_ends(struct built_capture capture, uint64_t gap, weir_status status,
                                     size_t count)
{
    for (int preloads = 0; preloads < 2; preloads++) {
        struct collection seen =
            forward(open_loop(save_capture(&capture).text, 1,
                              (weir_loop_options){.gap = gap, .preloads = preloads}),
                    4096);
        assert_int_equal(seen.status, status);
        assert_int_equal(count_facts(seen.packets), count);
        collection_free(&seen);
    }
    built_capture_free(&capture);
}

static void emptiness_damage_and_overflow_end_an_endless_loop(void **state)
{
    (void)state;
    for (uint32_t dialect = 0; dialect < CAPTURE_DIALECTS; dialect++) {
        assert_endless_loop_ends(spaced_capture(dialect, 0, 0), 0, WEIR_OK, 0);
        assert_endless_loop_ends(spaced_capture(dialect, 0, 2), INT64_MAX / 3, WEIR_ERROR_ARGUMENT,
                                 6);
        assert_endless_loop_ends(spaced_capture(dialect, 0, 2), UINT64_MAX, WEIR_ERROR_ARGUMENT, 2);
        struct built_capture cut = spaced_capture(dialect, 0, 100);
        cut.file.size--;
        assert_endless_loop_ends(cut, 0, WEIR_ERROR_DAMAGED, 99);
    }
}

static void pcap_refuses_times_past_its_last(void **state)
{
    (void)state;
    uint64_t seed = 3;
    struct built_capture capture = spaced_capture(0, UINT32_MAX * NANOSECONDS, 1);
    const weir_loop_options options = {.passes = 2, .gap = NANOSECONDS};
    struct rewritten result =
        rewrite_source(open_loop(save_capture(&capture).text, 1, options), plain_rewrite(&seed));
    assert_int_equal(result.seen.status, WEIR_ERROR_FORMAT);
    assert_contains(result.seen.error.message, "packet 2");
    rewritten_free(&result);
    built_capture_free(&capture);
}

static void notices_a_file_that_grows(void **state)
{
    (void)state;
    struct built_capture capture = spaced_capture(0, 0, 10);
    weir_source *source = open_loop(save_capture(&capture).text, 1, (weir_loop_options){0});
    built_capture_free(&capture);
    capture = spaced_capture(0, 0, 1000);
    save_capture(&capture);
    struct collection seen = forward(source, 4096);
    assert_contains(seen.error.message, "changed");
    collection_free(&seen);
    built_capture_free(&capture);
}

static void a_pipe_loops_only_from_memory(void **state)
{
    (void)state;
    struct built_capture capture = spaced_capture(0, 0, 10);
    int ends[2];
    char name[32];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], capture.file.data, capture.file.size), capture.file.size);
    close(ends[1]);
    snprintf(name, sizeof name, "/dev/fd/%d", ends[0]);
    weir_source *source;
    assert_int_equal(weir_source_open_loop(&source, (const char *[]){name}, 1, NULL,
                                           &(weir_loop_options){0}, &error),
                     WEIR_ERROR_ARGUMENT);
    assert_contains(error.message, "preload");
    struct collection seen =
        forward(open_loop(name, 1, (weir_loop_options){.passes = 3, .preloads = true}), 4096);
    assert_passes(seen.packets, capture.packets, 3);
    close(ends[0]);
    collection_free(&seen);
    built_capture_free(&capture);
}

static void preloads_no_more_than_there_is_room_for(void **state)
{
    (void)state;
    struct built_capture capture = spaced_capture(0, 0, 100);
    const struct path path = save_capture(&capture);
    const char *paths[] = {path.text};
    const weir_loop_options options = {.preloads = true};
    weir_source *source;
    assert_ok(loop_preload(&source, (struct loop_inputs){paths, 1, NULL}, &options,
                           capture.file.size, &error),
              &error);
    assert_null(source);
    built_capture_free(&capture);

    if (truncate(path.text, INT64_C(15) << 40) != 0)
        skip_because("the scratch folder cannot hold a huge sparse file");
    assert_int_equal(weir_source_open_loop(&source, paths, 1, NULL, &options, &error),
                     WEIR_ERROR_SYSTEM);
    assert_contains(error.message, "cannot preload");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(columns_and_records_move_on_together),
        cmocka_unit_test(the_period_is_whole_ticks),
        cmocka_unit_test(many_passes_cross_the_stored_cycle),
        cmocka_unit_test(emptiness_damage_and_overflow_end_an_endless_loop),
        cmocka_unit_test(pcap_refuses_times_past_its_last),
        cmocka_unit_test(notices_a_file_that_grows),
        cmocka_unit_test(a_pipe_loops_only_from_memory),
        cmocka_unit_test(preloads_no_more_than_there_is_room_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
