/* Cut and damaged captures: every whole packet before the damage, then an error that places it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/collect.h"
#include "tests/support/compress.h"
#include "tests/support/random_captures.h"

enum { PACKETS = 30, LENGTH = 100, LITTLE_ENDIAN_PCAP = 0, HEADER_SIZE = 24 };

static struct built_capture even_capture(uint32_t dialect)
{
    uint64_t seed = dialect;
    struct built_capture capture = {0};
    start_capture(&capture, dialect);
    for (int i = 0; i < PACKETS; i++) {
        uint8_t frame[LENGTH];
        random_fill(&seed, frame, sizeof frame);
        add_packet(&capture, frame, sizeof frame);
    }
    return capture;
}

/* The record after the first `whole` packets is reported, with this cause. */
static void assert_stops(const struct built_capture *capture, size_t whole, const char *cause,
                         uint64_t *seed)
{
    struct path path = save_capture(capture);
    struct collection found = collect(path.text, random_shape(seed));
    char place[600];
    snprintf(place, sizeof place, "%s: offset %zu: ", path.text,
             built_record_end(capture, whole - 1));
    assert_int_equal(found.status, WEIR_ERROR_DAMAGED);
    assert_contains(found.error.message, place);
    assert_contains(found.error.message, cause);
    assert_first_packets(&found, capture, whole);
    collection_free(&found);
}

static void a_cut_anywhere_in_a_record_is_reported(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (uint32_t dialect = 0; dialect < CAPTURE_DIALECTS; dialect++) {
        struct built_capture capture = even_capture(dialect);
        const size_t whole = random_between(&seed, 1, PACKETS - 1);
        for (capture.file.size = built_record_end(&capture, whole) - 1;
             capture.file.size > built_record_end(&capture, whole - 1); capture.file.size--)
            assert_stops(&capture, whole, "cut short", &seed);
        built_capture_free(&capture);
    }
}

static void each_kind_of_damage_is_named(void **state)
{
    (void)state;
    static const struct {
        uint32_t dialect, at, value;
        const char *cause;
    } cases[] = {
        {LITTLE_ENDIAN_PCAP, 8, WEIR_MAX_RECORD + 1, "16777217 bytes is over the limit of 16 MiB"},
        {LITTLE_ENDIAN_PCAP, 8, UINT32_MAX, "over the limit"},
        {FIRST_PCAPNG_DIALECT, 4, WEIR_MAX_RECORD + 4, "over the limit of 16 MiB"},
        {FIRST_PCAPNG_DIALECT, 4, 0, "cannot be 0 bytes long"},
        {FIRST_PCAPNG_DIALECT, 4, 118, "cannot be 118 bytes long"},
        {FIRST_PCAPNG_DIALECT, 12 + LENGTH, 120, "116 at its start and 120 at its end"},
        {FIRST_PCAPNG_DIALECT, 8, LENGTH + 1, "101 bytes does not fit its block"},
        {FIRST_PCAPNG_DIALECT, 0, ENHANCED_PACKET_BLOCK, "interface 100, which is not described"},
        {FIRST_PCAPNG_DIALECT, 0, 0x0a0d0d0a, "no byte-order magic"},
        {FIRST_PCAPNG_DIALECT, 0, 1, "option runs past the end"},
    };
    uint64_t seed = 2;
    for (size_t round = 0; round < 10 * COUNT_OF(cases); round++) {
        size_t i = round % COUNT_OF(cases);
        struct built_capture capture = even_capture(cases[i].dialect);
        const size_t whole = random_between(&seed, 1, PACKETS - 1);
        uint8_t *field = capture.file.data + built_record_end(&capture, whole - 1) + cases[i].at;
        for (uint32_t byte = 0; byte < 4; byte++)
            field[byte] = (uint8_t)(cases[i].value >> 8 * byte);
        assert_stops(&capture, whole, cases[i].cause, &seed);
        built_capture_free(&capture);
    }
}

static void damage_past_the_limit_is_not_an_error(void **state)
{
    (void)state;
    struct built_capture capture = even_capture(LITTLE_ENDIAN_PCAP);
    capture.file.size--;
    const uint64_t limit = PACKETS - 1;
    struct collection found =
        collect(save_capture(&capture).text,
                (struct collect_options){.threads = 2, .batch_size = 8192, .limit = &limit});
    assert_ok(found.status, &found.error);
    assert_first_packets(&found, &capture, limit);
    collection_free(&found);
    built_capture_free(&capture);
}

static void any_damage_gives_the_same_result_in_every_shape(void **state)
{
    (void)state;
    uint64_t seed = 3;
    size_t failures = 0;
    for (uint32_t round = 0; round < 400; round++) {
        struct built_capture capture =
            random_capture(&seed, round % 2 ? round / 2 : 6 + round / 2 % 2, 25);
        size_t record = built_record_end(&capture, random_between(&seed, 0, 23));
        capture.file.data[record + random_between(&seed, 0, 15)] ^= (uint8_t)(1 << round / 16 % 8);
        struct path path = save_capture(&capture);
        struct collection whole =
            collect(path.text, (struct collect_options){.threads = 1, .batch_size = 1 << 17});
        struct collection split = collect(path.text, random_shape(&seed));
        assert_int_equal(split.status, whole.status);
        assert_bytes_equal(split.packets, whole.packets);
        if (whole.status != WEIR_OK)
            assert_string_equal(split.error.message, whole.error.message);
        failures += whole.status != WEIR_OK;
        collection_free(&whole);
        collection_free(&split);
        built_capture_free(&capture);
    }
    assert_in_range(failures, 100, 350);
}

static void a_cut_compressed_file_gives_the_packets_before_the_cut(void **state)
{
    (void)state;
    struct built_capture capture = even_capture(LITTLE_ENDIAN_PCAP);
    struct bytes packed = compress_as("gzip", capture.file.data, capture.file.size);
    struct collection found = collect(scratch_file("cut.gz", packed.data, packed.size - 50).text,
                                      (struct collect_options){.threads = 2, .batch_size = 1000});
    assert_int_equal(found.status, WEIR_ERROR_DAMAGED);
    assert_contains(found.error.message, "cut.gz: offset 3388 after decompression: ");
    assert_first_packets(&found, &capture, PACKETS - 1);
    collection_free(&found);
    free(packed.data);
    built_capture_free(&capture);
}

static void assert_refused(const void *bytes, size_t size, weir_status status, const char *message)
{
    weir_source *source;
    weir_error error;
    assert_int_equal(
        weir_source_open_file(&source, scratch_file("odd", bytes, size).text, NULL, &error),
        status);
    assert_null(source);
    assert_contains(error.message, message);
}

static void a_file_that_is_no_capture_is_refused(void **state)
{
    (void)state;
    const char text[] = "This is a letter, and long enough to have a header.";
    assert_refused(text, sizeof text, WEIR_ERROR_FORMAT, "odd: not a pcap or pcapng capture");
    assert_refused(text, 0, WEIR_ERROR_FORMAT, "it is empty");

    struct built_capture capture = even_capture(LITTLE_ENDIAN_PCAP);
    assert_refused(capture.file.data, HEADER_SIZE - 1, WEIR_ERROR_DAMAGED, "inside its header");
    capture.file.data[4] = 3;
    assert_refused(capture.file.data, capture.file.size, WEIR_ERROR_FORMAT,
                   "version 3.4 is not supported");
    capture.file.data[4] = 2;
    capture.file.data[22] = 0x24;
    assert_refused(capture.file.data, capture.file.size, WEIR_ERROR_FORMAT,
                   "0x240001, has reserved bits set");
    built_capture_free(&capture);

    capture = even_capture(FIRST_PCAPNG_DIALECT);
    capture.file.data[14] = 1;
    assert_refused(capture.file.data, capture.file.size, WEIR_ERROR_FORMAT,
                   "pcapng version 1.1 is not supported");
    built_capture_free(&capture);
}

static void doubtful_time_options_are_damage(void **state)
{
    (void)state;
    enum { RESOLUTION = 9, OFFSET = 14 };
    static const struct {
        uint16_t code, size;
        const char *cause;
    } cases[] = {
        {RESOLUTION, 4, "time resolution cannot be 4 bytes long"},
        {OFFSET, 4, "time offset cannot be 4 bytes long"},
        {RESOLUTION, 1, "two time resolutions"},
        {OFFSET, 8, "two time offsets"},
    };
    uint64_t seed = 4;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct built_capture capture = even_capture(FIRST_PCAPNG_DIALECT + i % 2);
        put_interface(&capture, &(struct built_interface){ETHERNET, 0, 6, 0});
        add_number_option(&capture, cases[i].code, cases[i].size, 9);
        add_number_option(&capture, cases[i].code, cases[i].size, 3);
        assert_stops(&capture, PACKETS, cases[i].cause, &seed);
        built_capture_free(&capture);
    }
}

struct shrinker {
    weir_sink inner;
    const char *path;
    off_t size;
};

static weir_status shrink(void *context, const weir_results *results, const void *rendered,
                          size_t rendered_size, weir_error *error)
{
    struct shrinker *shrinker = context;
    if (truncate(shrinker->path, shrinker->size) != 0)
        return weir_fail_errno(error, "cannot shrink the file");
    return shrinker->inner.deliver(shrinker->inner.context, results, rendered, rendered_size,
                                   error);
}

/* The new end is between two records, so only the old size tells that packets are missing. */
static void a_file_that_shrinks_is_reported(void **state)
{
    (void)state;
    struct built_capture capture = even_capture(LITTLE_ENDIAN_PCAP);
    struct path path = save_capture(&capture);
    struct collection found = {0};
    struct shrinker shrinker = {collecting_sink(&found), path.text,
                                (off_t)built_record_end(&capture, 19)};

    weir_error error;
    weir_engine *engine;
    weir_source *source;
    assert_ok(weir_engine_create(&engine, &error), &error);
    assert_ok(weir_engine_set(engine, WEIR_BATCH_SIZE, 128, &error), &error);
    assert_ok(weir_engine_set(engine, WEIR_THREADS, 2, &error), &error);
    assert_ok(weir_source_open_file(&source, path.text, NULL, &error), &error);
    const weir_sink sink = {.context = &shrinker, .deliver = shrink};
    assert_int_equal(weir_engine_run(engine, source, &sink, &error), WEIR_ERROR_DAMAGED);
    assert_contains(error.message, "offset 2344: the file shrank");
    assert_first_packets(&found, &capture, 20);

    weir_source_close(source);
    weir_engine_destroy(engine);
    collection_free(&found);
    built_capture_free(&capture);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cut_anywhere_in_a_record_is_reported),
        cmocka_unit_test(each_kind_of_damage_is_named),
        cmocka_unit_test(damage_past_the_limit_is_not_an_error),
        cmocka_unit_test(any_damage_gives_the_same_result_in_every_shape),
        cmocka_unit_test(a_cut_compressed_file_gives_the_packets_before_the_cut),
        cmocka_unit_test(doubtful_time_options_are_damage),
        cmocka_unit_test(a_file_that_is_no_capture_is_refused),
        cmocka_unit_test(a_file_that_shrinks_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
