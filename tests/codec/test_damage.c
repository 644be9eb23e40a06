/* A stream that is damaged, or that makes no sense, gives the good frames before the fault and then
 * an error. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "io/weir_format.h"
#include "tests/support/built_stream.h"
#include "tests/support/coding.h"
#include "tests/support/random_captures.h"
#include "tests/support/reference_decoder.h"

static const struct stream_shape small = {200, 3, 150}, large = {300000, 24, 150000};

static weir_engine *engine;

/* Expects the bytes before `fault`, and gives the error. */
static weir_error expect_damage(enum carrier carrier, struct bytes damaged, struct bytes content,
                                struct border fault)
{
    struct coded decoded = decode_bytes(engine, carrier, damaged);
    assert_int_equal(decoded.error.status, WEIR_ERROR_DAMAGED);
    assert_prefix(decoded.output, content, fault.position);
    free(decoded.output.data);
    char place[48] = ": offset ";
    if (fault.offset > 0)
        snprintf(place, sizeof place, ": offset %zu: ", fault.offset);
    assert_contains(decoded.error.message, place);
    return decoded.error;
}

static void expect_refusal(struct bytes damaged, struct bytes content, struct border fault,
                           const char *cause)
{
    for (enum carrier carrier = IN_FILE; carrier <= IN_PIPE; carrier++) {
        const weir_error error = expect_damage(carrier, damaged, content, fault);
        assert_contains(error.message, cause);
    }
    struct reference reference = reference_decode(damaged);
    assert_false(reference.is_valid);
    assert_int_equal(reference.content.size, fault.position);
    free(reference.content.data);
}

static void expect_flip_found(const struct built_stream *stream, size_t bit, enum carrier carrier)
{
    stream->file.data[bit / 8] ^= (uint8_t)(1 << bit % 8);
    expect_damage(carrier, stream->file, stream->content, border_before(stream, bit / 8));
    stream->file.data[bit / 8] ^= (uint8_t)(1 << bit % 8);
}

static void expect_cut_found(const struct built_stream *stream, size_t size)
{
    expect_refusal((struct bytes){stream->file.data, size, 0}, stream->content,
                   border_before(stream, size), "the stream is cut");
}

static void every_flip_and_cut_of_a_small_stream_is_found(void **state)
{
    (void)state;
    uint64_t seed = 2;
    struct built_stream stream = random_stream(&seed, small);
    struct reference reference = reference_decode(stream.file);
    assert_true(reference.is_valid && reference.matches >= 3);
    free(reference.content.data);
    for (size_t bit = 0; bit < 8 * stream.file.size; bit++)
        expect_flip_found(&stream, bit, bit % 9 == 0 ? IN_PIPE : IN_FILE);
    for (size_t size = 1; size < stream.file.size; size++)
        expect_cut_found(&stream, size);
    built_stream_free(&stream);
}

/* Later batches are in flight as the fault is found. Half of the places are in headers and lists.
 */
static void flips_and_cuts_of_a_large_stream_are_found(void **state)
{
    (void)state;
    uint64_t seed = 1;
    struct built_stream stream = random_stream(&seed, large);
    for (uint32_t round = 0; round < 160; round++) {
        size_t offset = random_between(&seed, 1, (uint32_t)stream.file.size - 100);
        if (round % 2)
            offset = border_before(&stream, offset).offset + random_between(&seed, 1, 50);
        expect_flip_found(&stream, 8 * offset + round % 8, round % 3 ? IN_FILE : IN_PIPE);
        if (round % 5 == 0)
            expect_cut_found(&stream, offset);
    }
    built_stream_free(&stream);
}

static void append_frames(struct bytes *file, const struct built_stream *stream, size_t first,
                          size_t end)
{
    const size_t begin = border_of(stream, first).offset;
    bytes_append(file, stream->file.data + begin, border_of(stream, end).offset - begin);
}

/* Frames of one size, so that only their checks can tell where they belong. */
static struct built_stream even_stream(uint64_t seed)
{
    struct built_stream stream = start_stream(STREAM_VERSION, 1000);
    for (int frame = 0; frame < 4; frame++) {
        uint8_t bytes[100];
        random_fill(&seed, bytes, sizeof bytes);
        const struct bytes content = {bytes, sizeof bytes, 0};
        put_frame(&stream, content, (struct bytes){0}, content);
    }
    put_end(&stream);
    return stream;
}

static void frames_dropped_swapped_or_repeated_are_found(void **state)
{
    (void)state;
    static const struct {
        const char *order;
        size_t good;
    } cases[] = {{"123", 0}, {"013", 2}, {"012", 3}, {"0213", 1}, {"01123", 2}, {"01233", 4}};
    struct built_stream stream = even_stream(1);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct bytes file = {0};
        bytes_append(&file, stream.file.data, sizeof(struct stream_header));
        for (const char *frame = cases[i].order; *frame; frame++)
            append_frames(&file, &stream, (size_t)(*frame - '0'), (size_t)(*frame - '0') + 1);
        bytes_append(&file, stream.file.data + border_of(&stream, 4).offset,
                     sizeof(struct frame_header));
        expect_refusal(file, stream.content, border_of(&stream, cases[i].good), "out of place");
        free(file.data);
    }
    built_stream_free(&stream);
}

/* The last frame repeats the second if `copies` is set. The second is then another stream's. */
static struct built_stream spliced_stream(bool copies)
{
    struct built_stream stream = even_stream(1);
    struct built_stream other = even_stream(2);
    const struct border begin = border_of(&stream, 1);
    if (copies) {
        uint8_t content[100];
        memcpy(content, stream.content.data + begin.position, sizeof content);
        stream.file.size -= sizeof(struct frame_header);
        put_frame(&stream, (struct bytes){content, sizeof content, 0},
                  (struct bytes){(uint8_t[]){0, 100, 0xd8, 0x04}, 4, 0}, (struct bytes){0});
        put_end(&stream);
        expect_decodes(engine, IN_FILE, stream.file, stream.content);
    }
    memcpy(stream.file.data + begin.offset, other.file.data + begin.offset,
           border_of(&stream, 2).offset - begin.offset);
    built_stream_free(&other);
    return stream;
}

/* One that keeps its position is sound in itself, so only the digest can tell. */
static void a_frame_of_another_stream_leaves_no_wrong_bytes(void **state)
{
    (void)state;
    for (int round = 0; round < 3; round++) {
        struct built_stream stream = spliced_stream(round == 2);
        struct coded decoded = decode_bytes(engine, round == 1 ? IN_PIPE : IN_FILE, stream.file);
        assert_int_equal(decoded.error.status, WEIR_ERROR_DAMAGED);
        assert_contains(decoded.error.message, "not all of one stream, so nothing is kept");
        assert_int_equal(decoded.output.size, 0);
        free(decoded.output.data);
        built_stream_free(&stream);
    }
}

static void bytes_that_cannot_be_taken_back_are_disowned(void **state)
{
    (void)state;
    struct built_stream stream = spliced_stream(false);
    const struct path path = scratch_file("spliced", stream.file.data, stream.file.size);
    weir_error error;
    weir_source *source;
    weir_output *output;
    assert_ok(weir_source_open_encoded(&source, path.text, 0, &error), &error);
    assert_ok(weir_output_open(&output, "/dev/null", NULL, &error), &error);
    assert_int_equal(weir_engine_decode(engine, source, output, &error), WEIR_ERROR_DAMAGED);
    assert_contains(error.message, "any of the decoded bytes may be wrong");
    assert_ok(weir_output_close(output, false, &error), &error);
    weir_source_close(source);
    built_stream_free(&stream);
}

static void bytes_after_the_end_are_refused(void **state)
{
    (void)state;
    struct built_stream stream = even_stream(1);
    const struct border end = {stream.file.size, stream.content.size};
    bytes_append(&stream.file, "", 1);
    expect_refusal(stream.file, stream.content, end, "bytes follow the stream's end");
    built_stream_free(&stream);
}

static void a_file_that_shrinks_is_damaged(void **state)
{
    (void)state;
    struct built_stream stream = even_stream(1);
    const struct path path = scratch_file("shrinks", stream.file.data, stream.file.size);
    weir_error error;
    weir_source *source;
    assert_ok(weir_source_open_encoded(&source, path.text, 0, &error), &error);
    assert_int_equal(truncate(path.text, (off_t)border_of(&stream, 3).offset - 1), 0);
    struct coded decoded = decode_source(engine, source);
    assert_int_equal(decoded.error.status, WEIR_ERROR_DAMAGED);
    assert_contains(decoded.error.message, "shrank");
    assert_prefix(decoded.output, stream.content, border_of(&stream, 2).position);
    free(decoded.output.data);
    built_stream_free(&stream);
}

static uint8_t zeros[MAX_FRAME_SIZE + 1];

static struct bytes zeros_of(size_t size)
{
    return (struct bytes){zeros, size, 0};
}

/* A frame of 100 zeros, and then the one given. */
static struct built_stream after_zeros(uint64_t reach, size_t size, struct bytes list,
                                       size_t literal_size)
{
    struct built_stream stream = start_stream(STREAM_VERSION, reach);
    put_frame(&stream, zeros_of(100), (struct bytes){0}, zeros_of(100));
    put_frame(&stream, zeros_of(size), list, zeros_of(literal_size));
    put_end(&stream);
    return stream;
}

static void nonsense_with_valid_checks_is_refused(void **state)
{
    (void)state;
    const uint64_t huge = INT64_MAX;
    const struct {
        const char *cause;
        uint64_t reach;
        size_t size, literal_size, count;
        uint64_t numbers[6];
    } cases[] = {
        {"distance is not", 1000, 60, 10, 3, {10, 50, 0}},
        {"distance is not", 1000, 60, 10, 3, {10, 50, 1}},
        {"distance is not", 1000, 60, 10, 6, {10, 20, 2 * 5, 0, 30, 2 * 5 - 1}},
        {"distance is not", 1000, 60, 10, 3, {10, 50, huge}},
        {"distance is not", 1000, 60, 10, 3, {10, 50, huge - 1}},
        {"distance is not", 80, 60, 10, 3, {10, 50, 2 * 81}},
        {"distance is not", 0, 60, 10, 3, {10, 50, 2}},
        {"before the stream's start", 1000, 60, 10, 3, {10, 50, 2 * 111}},
        {"no length", 1000, 60, 10, 6, {10, 0, 2, 0, 50, 0}},
        {"do not add up", 1000, 60, 10, 3, {11, 49, 2}},
        {"do not add up", 1000, 60, 10, 3, {10, 49, 2}},
        {"do not add up", 1000, 60, 10, 3, {10, 51, 2}},
        {"do not add up", 1000, 60, 10, 3, {huge, 50, 2}},
        {"do not add up", 1000, 60, 10, 3, {10, (UINT64_C(1) << 32) + 50, 2}},
        {"do not add up", 1000, 60, 10, 0, {0}},
        {"unfinished or too long", 1000, 60, 10, 2, {10, 50}},
        {"unfinished or too long", 1000, 60, 10, 3, {10, 50, huge + 1}},
        {"impossible sizes", 1000, 60, 61, 0, {0}},
        {"impossible sizes", 1000, 60, 58, 3, {58, 2, 2}},
        {"impossible sizes", 1000, 0, 1, 0, {0}},
        {"impossible sizes", 1000, MAX_FRAME_SIZE + 1, 0, 3, {0, MAX_FRAME_SIZE + 1, 2}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct bytes list = {0};
        for (size_t number = 0; number < cases[i].count; number++)
            append_varint(&list, cases[i].numbers[number]);
        struct built_stream stream =
            after_zeros(cases[i].reach, cases[i].size, list, cases[i].literal_size);
        expect_refusal(stream.file, stream.content, border_of(&stream, 1), cases[i].cause);
        built_stream_free(&stream);
        free(list.data);
    }
}

static void random_lists_are_judged_as_the_reference_does(void **state)
{
    (void)state;
    enum { ROUNDS = 1000 };
    uint64_t seed = 1;
    uint32_t valid = 0;
    for (uint32_t round = 0; round < ROUNDS; round++) {
        uint8_t list[] = {5, 20, 0xd2, 0x01, 0, 30, 9, 3, 2, 40};
        list[random_between(&seed, 0, sizeof list - 1)] = (uint8_t)random_next(&seed);
        struct built_stream stream = after_zeros(140, 62, (struct bytes){list, sizeof list, 0}, 10);
        struct reference reference = reference_decode(stream.file);
        if (reference.is_valid)
            expect_decodes(engine, IN_FILE, stream.file, stream.content);
        else
            expect_damage(IN_FILE, stream.file, stream.content, border_of(&stream, 1));
        valid += reference.is_valid;
        free(reference.content.data);
        built_stream_free(&stream);
    }
    assert_in_range(valid, ROUNDS / 20, ROUNDS / 2);
}

static void a_header_with_nonsense_is_refused(void **state)
{
    (void)state;
    struct built_stream streams[] = {
        start_stream(STREAM_VERSION, WEIR_MAX_CACHE + 1),
        start_stream(STREAM_VERSION, UINT64_MAX),
        start_stream(0, 1000),
    };
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        put_end(&streams[i]);
        expect_refusal(streams[i].file, streams[i].content, (struct border){0}, "the header");
        built_stream_free(&streams[i]);
    }
}

static void expect_other_format(struct bytes file, const char *cause)
{
    const struct coded decoded = decode_bytes(engine, IN_FILE, file);
    assert_int_equal(decoded.error.status, WEIR_ERROR_FORMAT);
    assert_contains(decoded.error.message, cause);
}

static void other_files_are_named_for_what_they_are(void **state)
{
    (void)state;
    expect_other_format(zeros_of(0), "not a weir stream: it is empty");
    expect_other_format(zeros_of(3), "not a weir stream");
    expect_other_format(zeros_of(1000), "not a weir stream");
    for (uint32_t dialect = 0; dialect < CAPTURE_DIALECTS; dialect++) {
        struct built_capture capture = spaced_capture(dialect, 0, dialect % 2);
        expect_other_format(capture.file, "not a weir stream: it looks like a capture");
        built_capture_free(&capture);
    }
    struct built_stream newer = start_stream(7, 1000);
    expect_other_format(newer.file, "format version 7");
    built_stream_free(&newer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_flip_and_cut_of_a_small_stream_is_found),
        cmocka_unit_test(flips_and_cuts_of_a_large_stream_are_found),
        cmocka_unit_test(frames_dropped_swapped_or_repeated_are_found),
        cmocka_unit_test(a_frame_of_another_stream_leaves_no_wrong_bytes),
        cmocka_unit_test(bytes_that_cannot_be_taken_back_are_disowned),
        cmocka_unit_test(bytes_after_the_end_are_refused),
        cmocka_unit_test(a_file_that_shrinks_is_damaged),
        cmocka_unit_test(nonsense_with_valid_checks_is_refused),
        cmocka_unit_test(random_lists_are_judged_as_the_reference_does),
        cmocka_unit_test(a_header_with_nonsense_is_refused),
        cmocka_unit_test(other_files_are_named_for_what_they_are),
    };
    engine = cpu_engine(3, MAX_FRAME_SIZE);
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    weir_engine_destroy(engine);
    return failures;
}
