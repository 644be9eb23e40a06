/* The ready-made fingerprints: packets against the engine, and plain bytes against the definition.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tests/algorithms/support.h"
#include "tests/support/frames.h"
#include "tests/support/random_captures.h"
#include "tests/support/settings.h"

static void expect_hits(struct rig rig, weir_fingerprint_options options, struct bytes expected,
                        size_t capacity)
{
    uint64_t seed = capacity;
    const size_t found = expected.size / sizeof(weir_hit);
    weir_hit_count count = {77, 77};
    options.hits = random_bytes(&seed, capacity * sizeof(weir_hit));
    options.hit_capacity = capacity;
    options.hit_count = &count;
    weir_error error;
    assert_ok(weir_tasks_fingerprint(rig.tasks, &options, NULL, &error), &error);
    rig_wait(rig);

    assert_int_equal(count.found, found);
    assert_int_equal(count.stored, MIN(found, capacity));
    for (size_t i = 0; i < capacity; i++) {
        const weir_hit hit = i < found ? ((const weir_hit *)expected.data)[i] : (weir_hit){0};
        if (memcmp(&options.hits[i], &hit, sizeof hit) != 0)
            fail_msg("hit %zu of %zu is wrong, with room for %zu", i, found, capacity);
    }
    free(options.hits);
}

/* Frees `expected`. */
static void expect_hits_in_any_room(struct rig rig, weir_fingerprint_options options,
                                    struct bytes expected)
{
    const size_t found = expected.size / sizeof(weir_hit);
    const size_t capacities[] = {found + 300, found, found - (found > 0), found / 2, 0};
    for (size_t i = 0; i < COUNT_OF(capacities); i++)
        expect_hits(rig, options, expected, capacities[i]);
    free(expected.data);
}

static uint64_t remainder_of(const uint8_t *window, const struct rabin_settings *settings)
{
    uint64_t remainder = 0;
    for (uint32_t bit = 0; bit < 8 * settings->window; bit++) {
        remainder = remainder << 1 | (uint64_t)(window[bit / 8] >> (7 - bit % 8) & 1);
        remainder = MIN(remainder, remainder ^ settings->polynomial);
    }
    return remainder;
}

static void add_plain_hits(struct bytes *hits, const struct rabin_settings *settings,
                           const uint8_t *bytes, uint32_t size, uint32_t range)
{
    uint32_t left = settings->max_per_packet ? settings->max_per_packet : UINT32_MAX;
    for (uint32_t at = 0; at + settings->window <= size && left > 0; at++) {
        const weir_hit hit = {remainder_of(bytes + at, settings), range, at};
        if (hit.fingerprint % (UINT64_C(1) << settings->select_bits) == 0) {
            bytes_append(hits, &hit, sizeof hit);
            left--;
        }
    }
}

static void check_plain(struct rig rig, const struct rabin_settings *settings, uint32_t size)
{
    uint64_t seed = size;
    uint8_t *data = random_bytes(&seed, size);
    struct bytes expected = {0};
    add_plain_hits(&expected, settings, data, size, 0);
    expect_hits_in_any_room(rig, (weir_fingerprint_options){.data = data, .size = size}, expected);
    free(data);
}

static void every_small_size_follows_the_definition(void **state)
{
    const struct rabin_settings settings = {RABIN_DEFAULT_POLYNOMIAL, 32, 2, 0, false};
    const struct rig rig = rig_open_with(state, WEIR_ISA_AUTO, &settings);
    for (uint32_t size = 0; size <= 340; size += size < 70 ? 1 : 9)
        check_plain(rig, &settings, size);
    rig_close(rig);
}

/* Every window is a hit, so one that is lost or repeated where the buffer is cut would show. */
static void a_long_buffer_has_no_seams(void **state)
{
    static const uint32_t limits[] = {0, 5, 70000};
    static const uint32_t sizes[] = {65536 + 15, 65536 + 16, 200000};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        const struct rabin_settings settings = {RABIN_DEFAULT_POLYNOMIAL, 16, 0, limits[i], false};
        const struct rig rig = rig_open_with(state, WEIR_ISA_AUTO, &settings);
        for (size_t j = 0; j < COUNT_OF(sizes); j++)
            check_plain(rig, &settings, sizes[j]);
        rig_close(rig);
    }
}

static void ranges_may_overlap_and_come_in_any_order(void **state)
{
    enum { SIZE = 3000, RANGES = 60 };
    uint64_t seed = 1;
    uint8_t data[SIZE];
    for (uint32_t round = 0; round < 24; round++) {
        const struct rabin_settings settings = random_settings(&seed, round);
        const struct rig rig =
            rig_open_with(state, round % 4 ? WEIR_ISA_AUTO : WEIR_ISA_SCALAR, &settings);
        fill_with_zero_runs(&seed, data, SIZE);
        uint32_t offset[RANGES];
        uint32_t length[RANGES];
        struct bytes expected = {0};
        for (uint32_t i = 0; i < RANGES; i++) {
            offset[i] = random_between(&seed, 0, SIZE);
            length[i] = random_between(&seed, 0, MIN(SIZE - offset[i], i % 3 ? 80 : 900));
            add_plain_hits(&expected, &settings, data + offset[i], length[i], i);
        }
        const weir_fingerprint_options options = {data, SIZE, offset, length, .count = RANGES};
        expect_hits_in_any_room(rig, options, expected);
        const weir_fingerprint_options none = {data, SIZE, offset, length, .count = 0};
        expect_hits(rig, none, (struct bytes){0}, 3);
        rig_close(rig);
    }
}

/* All that an engine delivered, as one batch. */
struct delivered {
    struct bytes data, offset, length, link_type, hits;
    uint32_t count;
};

static weir_status gather(void *context, const weir_results *results, const void *rendered,
                          size_t rendered_size, weir_error *error)
{
    (void)rendered, (void)rendered_size, (void)error;
    struct delivered *all = context;
    const weir_packets *packets = results->packets;
    for (uint32_t i = 0; results->part == 0 && i < packets->count; i++, all->count++) {
        bytes_append(&all->offset, &(uint32_t){(uint32_t)all->data.size}, sizeof(uint32_t));
        bytes_append(&all->length, &packets->length[i], sizeof(uint32_t));
        bytes_append(&all->link_type, &packets->link_type[i], sizeof(uint16_t));
        bytes_append(&all->data, packets->data + packets->offset[i], packets->length[i]);
    }
    for (size_t i = 0; i < results->hit_count; i++) {
        weir_hit hit = results->hits[i];
        hit.packet += all->count - packets->count;
        bytes_append(&all->hits, &hit, sizeof hit);
    }
    return WEIR_OK;
}

/* Gives the count of hits. */
static size_t check_capture(struct rig rig, const struct rabin_settings *settings, const char *path)
{
    struct delivered all = {0};
    weir_error error;
    weir_source *source;
    weir_engine *engine = engine_with(WEIR_BACKEND_CPU, WEIR_ISA_AUTO, settings);
    assert_ok(weir_source_open_file(&source, path, NULL, &error), &error);
    const weir_sink sink = {.context = &all, .deliver = gather};
    if (weir_engine_run(engine, source, &sink, &error) != WEIR_OK)
        assert_int_equal(error.status, WEIR_ERROR_DAMAGED);
    weir_source_close(source);
    weir_engine_destroy(engine);

    uint8_t *exact = random_bytes(&(uint64_t){0}, all.data.size);
    if (exact)
        memcpy(exact, all.data.data, all.data.size);
    const weir_fingerprint_options options = {
        .data = exact,
        .size = all.data.size,
        .offset = (const uint32_t *)all.offset.data,
        .length = (const uint32_t *)all.length.data,
        .link_type = (const uint16_t *)all.link_type.data,
        .count = all.count,
    };
    expect_hits_in_any_room(rig, options, all.hits);
    free(exact);
    free(all.link_type.data);
    free(all.length.data);
    free(all.offset.data);
    free(all.data.data);
    return all.hits.size / sizeof(weir_hit);
}

static void add_built_frame(const struct built_frame *frame, void *capture)
{
    put_section(capture, false);
    put_interface(capture, &(struct built_interface){frame->link_type, .time_resolution = 6});
    const struct packet_facts facts = {.length = frame->length, .wire_length = frame->length};
    put_packet_block(capture, ENHANCED_PACKET_BLOCK, facts, 0, frame->bytes);
}

static void every_kind_of_frame_gives_the_engines_hits(void **state)
{
    const struct rabin_settings settings = {RABIN_DEFAULT_POLYNOMIAL, 16, 1, 0, false};
    const struct rig rig = rig_open_with(state, WEIR_ISA_AUTO, &settings);
    struct built_capture capture = {0};
    for_each_built_frame(add_built_frame, &capture);
    assert_true(check_capture(rig, &settings, save_capture(&capture).text) > 0);
    built_capture_free(&capture);
    rig_close(rig);
}

static void any_settings_give_the_engines_hits(void **state)
{
    uint64_t seed = 2;
    size_t hits = 0;
    for (uint32_t round = 0; round < 24; round++) {
        const struct rabin_settings settings = random_settings(&seed, round);
        const struct rig rig =
            rig_open_with(state, round % 4 ? WEIR_ISA_AUTO : WEIR_ISA_SCALAR, &settings);
        struct built_capture capture = random_capture(&seed, round, round * round * 3);
        hits += check_capture(rig, &settings, save_capture(&capture).text);
        built_capture_free(&capture);
        rig_close(rig);
    }
    assert_true(hits > 0);
}

static void check_corpus_capture(const struct corpus_capture *capture, void *state)
{
    const struct rig rig = rig_open(state);
    check_capture(rig, &default_settings, capture->path.text);
    rig_close(rig);
}

static void the_corpus_gives_the_engines_hits(void **state)
{
    rig_close(rig_open(state)); /* skips before the corpus is opened */
    for_each_capture(check_corpus_capture, state);
}

static void bad_options_are_named(void **state)
{
    static const uint8_t data[100];
    const uint32_t zeros[] = {0, 0};
    const uint32_t ones[] = {0, UINT32_MAX};
    const uint32_t lengths[] = {100, 101};
    const uint32_t huge[] = {1 << 30, 1};
    const uint16_t links[] = {1, 1};
    weir_hit_count count;
    const struct {
        weir_fingerprint_options options;
        const char *cause;
    } cases[] = {
        {{NULL, 100, .hit_count = &count}, "`data` is NULL"},
        {{data, 100, .hit_count = NULL}, "`hit_count` is NULL"},
        {{data, 100, .hit_capacity = 1, .hit_count = &count}, "`hits` is NULL"},
        {{data, 100, .hit_capacity = SIZE_MAX, .hit_count = &count}, "no array holds"},
        {{data, 100, .count = 2, .hit_count = &count}, "`offset` is NULL"},
        {{data, 100, zeros, .count = 2, .hit_count = &count}, "`length` is NULL"},
        {{data, 100, zeros, lengths, .count = 2, .hit_count = &count}, "range 1 ends at 101"},
        {{data, 100, ones, lengths, .count = 2, .hit_count = &count}, "range 1 ends at 4294967396"},
        {{data, (1 << 30) + 1, .hit_count = &count}, "bytes of data are over the limit"},
        {{data, 1 << 30, zeros, huge, .count = 2, .hit_count = &count}, "bytes of ranges are over"},
        {{data, 1 << 30, zeros, huge, links, 2, .hit_count = &count}, "limit of 16 MiB"},
    };
    const struct rig rig = rig_open(state);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        weir_error error;
        assert_int_equal(weir_tasks_fingerprint(rig.tasks, &cases[i].options, NULL, &error),
                         WEIR_ERROR_ARGUMENT);
        assert_contains(error.message, cases[i].cause);
    }
    rig_close(rig);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST_ON_BOTH(every_small_size_follows_the_definition),
        TEST_ON_BOTH(a_long_buffer_has_no_seams),
        TEST_ON_BOTH(ranges_may_overlap_and_come_in_any_order),
        TEST_ON_BOTH(every_kind_of_frame_gives_the_engines_hits),
        TEST_ON_BOTH(any_settings_give_the_engines_hits),
        TEST_ON_BOTH(the_corpus_gives_the_engines_hits),
        TEST_ON("bad_options_are_named", bad_options_are_named, WEIR_BACKEND_CPU),
    };
    choose_tests(argc, argv);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
