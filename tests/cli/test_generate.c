/* That the options of `weir generate` reach the generator. tests/io checks the packets. */
#include <stdlib.h>

#include "tests/support/command.h"

#define GENERATED(...) stats_of(run_ok(ARGS("generate", "--stats-json=-", __VA_ARGS__)))

static void the_sample_is_what_its_readme_says(void **state)
{
    (void)state;
    struct bytes readme = read_file("traces/README.md");
    assert_contains((const char *)readme.data, "generate --size 100KB --seed 1 --flows 8 "
                                               "--duplicates 10% --repeats 20% -w " SAMPLE_TRACE);
    struct outcome outcome =
        run_ok(ARGS("generate", "--size", "100KB", "--seed", "1", "--flows", "8", "--duplicates",
                    "10%", "--repeats", "20%", "-w", "-"));
    struct bytes sample = read_file(SAMPLE_TRACE);
    assert_int_equal(outcome.out_size, sample.size);
    assert_memory_equal(outcome.out, sample.data, sample.size);
    free(sample.data);
    free(readme.data);
}

static void fingerprint_reads_what_generate_reports(void **state)
{
    (void)state;
    struct path trace = scratch_path("zero.pcap");
    json_t *made =
        json_deep_copy(GENERATED("-c300", "--payload=zero", "--duplicates=.2", "-w", trace.text));
    const json_t *found = stats_of(run_ok(ARGS("fingerprint", "-r", trace.text, "--stats-json=-")));
    assert_int_equal(stats_number(found, "packets_in"), stats_number(made, "packets_out"));
    assert_int_equal(stats_number(found, "bytes_in"), stats_number(made, "bytes_out"));
    assert_int_equal(stats_number(found, "input_bytes"), stats_number(made, "output_bytes"));
    uint64_t payload = stats_number(made, "payload_bytes");
    assert_int_equal(stats_number(found, "payload_bytes"), payload);
    assert_int_equal(stats_number(found, "fingerprints"), payload - 300 * 31);
    json_decref(made);
}

static void shares_are_percentages_or_fractions(void **state)
{
    (void)state;
    uint64_t copies = stats_number(GENERATED("-c10000", "--duplicates=10%"), "duplicates");
    assert_in_range(copies, 900, 1100);
    assert_int_equal(stats_number(GENERATED("-c10000", "--duplicates=0.1"), "duplicates"), copies);
    const json_t *stats = GENERATED("-c10000", "--sizes=154", "--repeats=25%");
    assert_in_range(stats_number(stats, "redundant_bytes"), 235000, 265000);
}

static uint64_t mean_frame(const char *sizes)
{
    return stats_number(GENERATED("-c10000", "--sizes", sizes), "bytes_out") / 10000;
}

static void size_mixes_have_their_means(void **state)
{
    (void)state;
    assert_in_range(mean_frame("mixed"), 785, 815);
    assert_in_range(mean_frame("imix"), 345, 375);
    assert_in_range(mean_frame("100-200"), 148, 151);
    assert_int_equal(mean_frame("64"), 64);
}

static void objects_take_their_options(void **state)
{
    (void)state;
    const json_t *stats = GENERATED("--objects", "--size=20MB", "--object-sizes=4KB - 20KB");
    const uint64_t payload = stats_number(stats, "payload_bytes");
    assert_in_range(stats_number(stats, "redundant_bytes"), payload * 28 / 100, payload * 38 / 100);
    assert_in_range(stats_number(stats, "output_bytes"), 19990000, 20000000);
    assert_int_equal(
        stats_number(GENERATED("--objects", "-c9000", "--repeats=0"), "redundant_bytes"), 0);
    assert_int_equal(
        stats_number(GENERATED("--objects", "-c100", "--object-sizes=700B"), "payload_bytes"),
        70000);
    run_ok(ARGS("generate", "--objects", "-c1", "--reach=1MB", "--flows=1"));
}

static void each_workload_refuses_what_it_cannot_do(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"--objects", "--sizes=imix", "does not apply to --objects"},
        {"--objects", "--duplicates=1%", "does not apply to --objects"},
        {"--seed=2", "--reach=1GiB", "only with --objects"},
        {"--objects", "--reach=1MB", "the reach must be at least"},
        {"--objects", "--object-sizes=4-400KB", "and a unit"},
        {"--objects", "--object-sizes=9KB-4KB", "the smaller size first"},
    };
    for (size_t at = 0; at < COUNT_OF(cases); at++)
        expect_failure(run_command(ARGS("generate", "-c1", cases[at][0], cases[at][1])), 2,
                       cases[at][2]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_sample_is_what_its_readme_says),
        cmocka_unit_test(fingerprint_reads_what_generate_reports),
        cmocka_unit_test(shares_are_percentages_or_fractions),
        cmocka_unit_test(size_mixes_have_their_means),
        cmocka_unit_test(objects_take_their_options),
        cmocka_unit_test(each_workload_refuses_what_it_cannot_do),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
