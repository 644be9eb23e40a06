#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <weir/writer.h>

#include "tests/support/check.h"

#define HEADER "packet\toriginal\tgap_ns\tkind\tdifferences\n"

static weir_error error;

static weir_status explain(weir_output *output, uint64_t first_number, const weir_verdict *verdicts,
                           uint32_t count)
{
    const weir_packets packets = {.first_number = first_number, .count = count};
    const weir_results results = {.packets = &packets, .verdicts = verdicts};
    weir_sink sink = weir_explain_sink(output);
    return sink.deliver(sink.context, &results, NULL, 0, &error);
}

static weir_output *open_explanation(void)
{
    weir_output *output = NULL;
    assert_ok(weir_output_open(&output, scratch_path("why.tsv").text, NULL, &error), &error);
    return output;
}

static void close_and_expect(weir_output *output, const void *expected)
{
    assert_ok(weir_output_close(output, true, &error), &error);
    struct bytes text = read_file(scratch_path("why.tsv").text);
    assert_string_equal(text.data, expected);
    free(text.data);
}

static void test_the_header_comes_once_even_with_no_duplicate(void **state)
{
    (void)state;
    const weir_verdict kept[] = {{0}, {.kind = WEIR_KIND_AMBIGUOUS, .distance = 1}};
    weir_output *output = open_explanation();
    assert_ok(explain(output, 1, NULL, 0), &error);
    assert_ok(explain(output, 1, NULL, 0), &error);
    assert_ok(explain(output, 1, kept, COUNT_OF(kept)), &error);
    close_and_expect(output, HEADER);
}

static void test_known_lines(void **state)
{
    (void)state;
    const weir_verdict verdicts[] = {
        {true, WEIR_KIND_SAME_ID, 0, 1, 0},
        {0},
        {true, WEIR_KIND_OTHER_POINT, WEIR_DIFFERS_LINK | WEIR_DIFFERS_TTL, 9, -1500},
        {true, WEIR_KIND_OTHER_POINT, 0xff, 2, INT64_MIN},
    };
    weir_output *output = open_explanation();
    assert_ok(explain(output, 8, verdicts, COUNT_OF(verdicts)), &error);
    close_and_expect(output, HEADER "8\t7\t0\tsame_id\tnone\n"
                                    "10\t1\t-1500\tother_point\tlink,ttl\n"
                                    "11\t9\t-9223372036854775808\tother_point\t"
                                    "interface,direction,link,tags,tunnel,ttl,dscp,length\n");
}

static void print_line(FILE *text, uint64_t number, weir_verdict verdict)
{
    fprintf(text, "%" PRIu64 "\t%" PRIu64 "\t%" PRId64 "\t%s\t", number, number - verdict.distance,
            verdict.gap, weir_kind_name(verdict.kind));
    for (unsigned bit = 1; bit <= verdict.differences; bit *= 2)
        if (verdict.differences & bit)
            fprintf(text, "%s%s", verdict.differences % bit ? "," : "", weir_difference_name(bit));
    fputs(verdict.differences ? "\n" : "none\n", text);
}

static weir_verdict random_verdict(uint64_t *seed)
{
    unsigned every_difference = 0;
    while (weir_difference_name(every_difference + 1))
        every_difference = every_difference * 2 + 1;
    const unsigned differences[] = {0, every_difference, random_between(seed, 0, every_difference)};

    weir_verdict verdict = {.is_duplicate = random_between(seed, 0, 3) > 0};
    verdict.kind = (uint8_t)random_between(seed, WEIR_KIND_OTHER_POINT, WEIR_KIND_AMBIGUOUS);
    verdict.differences = (uint16_t)differences[random_between(seed, 0, 2)];
    verdict.distance = random_between(seed, 1, 1000);
    verdict.gap = (int64_t)random_next(seed);
    verdict.gap /= INT64_C(1) << random_between(seed, 0, 62);
    return verdict;
}

static void test_large_batches_agree_with_printf(void **state)
{
    (void)state;
    static const uint64_t first_numbers[] = {1001, 99999000, 9999999999999000, UINT64_MAX - 9999};
    static weir_verdict verdicts[5000];
    char *expected = NULL;
    size_t size = 0;
    FILE *text = open_memstream(&expected, &size);
    fputs(HEADER, text);

    uint64_t seed = 1;
    weir_output *output = open_explanation();
    for (size_t batch = 0; batch < COUNT_OF(first_numbers); batch++) {
        for (size_t i = 0; i < COUNT_OF(verdicts); i++) {
            verdicts[i] = random_verdict(&seed);
            if (verdicts[i].is_duplicate)
                print_line(text, first_numbers[batch] + i, verdicts[i]);
        }
        assert_ok(explain(output, first_numbers[batch], verdicts, COUNT_OF(verdicts)), &error);
    }
    fclose(text);
    close_and_expect(output, expected);
    free(expected);
}

static void test_failures_are_passed_on(void **state)
{
    (void)state;
    weir_output *output = NULL;
    assert_ok(weir_output_open(&output, "/dev/full", NULL, &error), &error);
    assert_int_equal(explain(output, 1, NULL, 1), WEIR_ERROR_ARGUMENT);
    assert_int_equal(explain(output, 1, NULL, 0), WEIR_ERROR_SYSTEM);
    assert_contains(error.message, "No space left");
    weir_output_close(output, false, &error);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_header_comes_once_even_with_no_duplicate),
        cmocka_unit_test(test_known_lines),
        cmocka_unit_test(test_large_batches_agree_with_printf),
        cmocka_unit_test(test_failures_are_passed_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
