/* What `weir fingerprint` writes when all goes well. */
#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/command.h"

#define ON_SAMPLE(...) ARGS("fingerprint", "-r", SAMPLE_TRACE, __VA_ARGS__)
#define SAMPLE_STATS(...) stats_of(run_ok(ON_SAMPLE("--stats-json", "-", __VA_ARGS__)))

struct record {
    uint64_t packet, fingerprint;
    uint32_t offset, zero;
};

static void text_binary_and_stats_agree(void **state)
{
    (void)state;
    struct path path = scratch_path("hits.bin");
    const json_t *stats = SAMPLE_STATS("--format", "binary", "-w", path.text);
    struct bytes binary = read_file(path.text);
    assert_true(binary.size > 0);
    assert_int_equal(binary.size, stats_number(stats, "fingerprints") * sizeof(struct record));

    struct bytes text = {0};
    uint64_t combined = 0;
    for (size_t at = 0; at < binary.size; at += sizeof(struct record)) {
        struct record record;
        memcpy(&record, binary.data + at, sizeof record);
        assert_int_equal(record.zero, 0);
        combined ^= le64toh(record.fingerprint);
        char line[64];
        snprintf(line, sizeof line, "%" PRIu64 "\t%" PRIu32 "\t%016" PRIx64 "\n",
                 le64toh(record.packet), le32toh(record.offset), le64toh(record.fingerprint));
        bytes_append(&text, line, strlen(line));
    }
    assert_int_equal(combined, stats_xor(stats));
    assert_string_equal(run_ok(ON_SAMPLE("-w", "-")).out, text.data);
    assert_int_equal(stats_xor(SAMPLE_STATS("-q")), combined);
    free(binary.data);
    free(text.data);
}

static void the_summary_is_on_stderr_unless_quiet(void **state)
{
    (void)state;
    struct outcome outcome = run_ok(ON_SAMPLE("-c", "7", "--isa", "scalar", "--threads", "1"));
    assert_string_equal(outcome.out, "");
    assert_contains(outcome.err, "7 packets, ");
    assert_contains(outcome.err, " fingerprints\ncpu scalar, 1 thread: ");
    assert_string_equal(run_ok(ON_SAMPLE("-q")).err, "");
}

static void the_report_names_the_settings(void **state)
{
    (void)state;
    const json_t *stats = SAMPLE_STATS("--backend", "cpu", "--isa", "scalar", "--threads", "3");
    assert_string_equal(stats_text(stats, "backend"), "cpu");
    assert_string_equal(stats_text(stats, "isa"), "scalar");
    assert_int_equal(stats_number(stats, "threads"), 3);
    assert_null(json_object_get(stats, "error"));
    double run = json_real_value(json_object_get(stats, "run_seconds"));
    assert_true(run > 0 && run <= json_real_value(json_object_get(stats, "seconds")));

    assert_int_equal(stats_number(SAMPLE_STATS("--batch-size", "512KiB"), "batch_size"), 524288);
    assert_int_equal(stats_number(SAMPLE_STATS("--batch-size", "64KB"), "batch_size"), 64000);
    assert_int_equal(stats_number(SAMPLE_STATS("--batch-size", "100B"), "batch_size"), 100);
}

static void rabin_options_reach_the_kernel(void **state)
{
    (void)state;
    const json_t *stats = SAMPLE_STATS("--select-bits", "0", "--rabin-window", "16");
    uint64_t packets = stats_number(stats, "packets_in");
    assert_int_equal(stats_number(stats, "fingerprints"),
                     stats_number(stats, "payload_bytes") - 15 * packets);
    stats = SAMPLE_STATS("--select-bits", "0", "--max-per-packet", "2", "--scope", "frame");
    assert_int_equal(stats_number(stats, "fingerprints"), 2 * packets);

    uint64_t usual = stats_xor(SAMPLE_STATS("-q"));
    assert_int_equal(stats_xor(SAMPLE_STATS("--polynomial", "0xBFE6B8A5BF378D83")), usual);
    assert_int_equal(stats_xor(SAMPLE_STATS("--polynomial", "bfe6b8a5bf378d83")), usual);
    assert_int_not_equal(stats_xor(SAMPLE_STATS("--polynomial", "8000000000000003")), usual);
}

static void the_count_covers_packets_that_pass_the_filter(void **state)
{
    (void)state;
    assert_int_equal(stats_number(SAMPLE_STATS("-c", "10"), "packets_in"), 10);

    const json_t *stats = SAMPLE_STATS("-f", "greater 1000", "-c", "10");
    uint64_t filtered = stats_number(stats, "packets_filtered");
    assert_true(filtered > 0);
    assert_int_equal(stats_number(stats, "packets_in"), 10 + filtered);

    struct outcome outcome = run_ok(ON_SAMPLE("-f", "udp", "-w", "-"));
    assert_string_equal(outcome.out, "");
    assert_contains(outcome.err, "filtered out): 0 fingerprints");
}

static void standard_input_may_be_a_file_or_a_pipe(void **state)
{
    (void)state;
    char *expected = strdup(run_ok(ON_SAMPLE("-w", "-")).out);
    const char *const *arguments = ARGS("fingerprint", "-r", "-", "-w", "-");

    int file = open(SAMPLE_TRACE, O_RDONLY | O_CLOEXEC);
    pid_t process = start_command((struct redirects){.in = file}, arguments);
    close(file);
    assert_string_equal(finish_command(process).out, expected);

    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    process = start_command((struct redirects){.in = ends[0]}, arguments);
    close(ends[0]);
    struct bytes capture = read_file(SAMPLE_TRACE);
    assert_int_equal(write(ends[1], capture.data, capture.size), capture.size);
    close(ends[1]);
    assert_string_equal(finish_command(process).out, expected);
    free(capture.data);
    free(expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_binary_and_stats_agree),
        cmocka_unit_test(the_summary_is_on_stderr_unless_quiet),
        cmocka_unit_test(the_report_names_the_settings),
        cmocka_unit_test(rabin_options_reach_the_kernel),
        cmocka_unit_test(the_count_covers_packets_that_pass_the_filter),
        cmocka_unit_test(standard_input_may_be_a_file_or_a_pipe),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
