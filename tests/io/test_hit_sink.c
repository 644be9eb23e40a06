#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <weir/output.h>

#include "tests/support/check.h"

enum { GUARD_SIZE = 32, GUARD_BYTE = 0xa5 };

static void append_line(struct bytes *text, uint64_t number, weir_hit hit)
{
    char line[64];
    int size = snprintf(line, sizeof line, "%" PRIu64 "\t%" PRIu32 "\t%016" PRIx64 "\n", number,
                        hit.offset, hit.fingerprint);
    bytes_append(text, line, (size_t)size);
}

static void append_little_endian(struct bytes *record, uint64_t value, unsigned size)
{
    for (unsigned i = 0; i < size; i++)
        bytes_append(record, &(uint8_t){(uint8_t)(value >> 8 * i)}, 1);
}

static void append_record(struct bytes *records, uint64_t number, weir_hit hit)
{
    append_little_endian(records, number, 8);
    append_little_endian(records, hit.fingerprint, 8);
    append_little_endian(records, hit.offset, 4);
    append_little_endian(records, 0, 4);
}

static void check_format(weir_hit_format format, const weir_results *results)
{
    struct bytes expected = {0};
    for (size_t i = 0; i < results->hit_count; i++) {
        weir_hit hit = results->hits[i];
        uint64_t number = results->packets->first_number + hit.packet;
        (format == WEIR_HITS_TEXT ? append_line : append_record)(&expected, number, hit);
    }

    weir_sink sink = weir_hit_sink(NULL, format);
    size_t room = results->hit_count * sink.bytes_per_hit;
    uint8_t *rendered = malloc(room + GUARD_SIZE);
    assert_non_null(rendered);
    memset(rendered + room, GUARD_BYTE, GUARD_SIZE);

    assert_int_equal(sink.render(sink.context, results, rendered), expected.size);
    assert_memory_equal(rendered, expected.data, expected.size);
    for (size_t i = 0; i < GUARD_SIZE; i++)
        assert_int_equal(rendered[room + i], GUARD_BYTE);
    free(rendered);
    free(expected.data);
}

static void check_hits(uint64_t first_number, const weir_hit *hits, size_t count)
{
    weir_packets packets = {.first_number = first_number};
    weir_results results = {.packets = &packets, .hits = hits, .hit_count = count};
    check_format(WEIR_HITS_TEXT, &results);
    check_format(WEIR_HITS_BINARY, &results);
}

static uint64_t random_of_any_width(uint64_t *seed, uint32_t bits_max)
{
    uint32_t bits = random_between(seed, 1, bits_max);
    return random_next(seed) >> (64 - bits);
}

static void test_random_hits_match_printf(void **state)
{
    (void)state;
    uint64_t seed = 1;
    weir_hit hits[40];
    for (int round = 0; round < 2000; round++) {
        size_t count = random_between(&seed, 0, COUNT_OF(hits));
        uint32_t packet = 0;
        for (size_t i = 0; i < count; i++) {
            packet += random_between(&seed, 0, 1);
            hits[i].packet = packet;
            hits[i].offset = (uint32_t)random_of_any_width(&seed, 32);
            hits[i].fingerprint = random_of_any_width(&seed, 64);
        }
        check_hits(random_of_any_width(&seed, 64), hits, count);
    }
}

static void test_numbers_that_gain_a_digit(void **state)
{
    (void)state;
    uint64_t power = 1;
    for (int digits = 1; digits <= 20; digits++, power *= 10) {
        weir_hit hits[] = {{.packet = 0, .offset = (uint32_t)power - 1},
                           {.packet = 1, .offset = (uint32_t)power}};
        check_hits(power - 1, hits, COUNT_OF(hits));
    }
}

static void test_every_group_of_four_digits(void **state)
{
    (void)state;
    for (uint32_t group = 0; group < 10000; group++)
        check_hits(1, &(weir_hit){.offset = group * 10001}, 1);
}

static void test_the_longest_line_fits(void **state)
{
    (void)state;
    weir_hit hit = {.fingerprint = UINT64_MAX, .packet = UINT32_MAX, .offset = UINT32_MAX};
    check_hits(UINT64_MAX - UINT32_MAX, &hit, 1);
}

static void test_delivery_writes_the_lines(void **state)
{
    (void)state;
    struct path path = scratch_path("hits.tsv");
    weir_output *output = NULL;
    weir_error error;
    assert_ok(weir_output_open(&output, path.text, NULL, &error), &error);

    weir_packets packets = {.first_number = 7};
    weir_hit hit = {.fingerprint = 0x123456789abcdef, .packet = 3, .offset = 54};
    weir_results results = {.packets = &packets, .hits = &hit, .hit_count = 1};
    weir_sink sink = weir_hit_sink(output, WEIR_HITS_TEXT);
    char rendered[64];
    size_t size = sink.render(sink.context, &results, rendered);
    assert_ok(sink.deliver(sink.context, &results, rendered, size, &error), &error);
    assert_ok(weir_output_close(output, true, &error), &error);

    struct bytes written = read_file(path.text);
    assert_string_equal(written.data, "10\t54\t0123456789abcdef\n");
    free(written.data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_random_hits_match_printf),
        cmocka_unit_test(test_numbers_that_gain_a_digit),
        cmocka_unit_test(test_every_group_of_four_digits),
        cmocka_unit_test(test_the_longest_line_fits),
        cmocka_unit_test(test_delivery_writes_the_lines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
