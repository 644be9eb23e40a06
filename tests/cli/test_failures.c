/* Messages, exit statuses, and what a failed run leaves behind. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/command.h"

#define ON_SAMPLE(...) ARGS("fingerprint", "-r", SAMPLE_TRACE, __VA_ARGS__)

static void help_and_version_succeed(void **state)
{
    (void)state;
    assert_contains(run_ok(ARGS("--help")).out, "fingerprint");
    assert_contains(run_ok(ARGS("fingerprint", "--help")).out, "-r, --read FILE");
    assert_contains(run_ok(ARGS("generate", "--help")).out, "--duplicates SHARE");
    assert_contains(run_ok(ARGS("devices", "--help")).out, "Usage: weir devices");
    assert_contains(run_ok(ARGS("help", "replay")).out, "\nPace:\n      --speed X");
    assert_contains(run_ok(ARGS("--version")).out, "weir ");
    struct outcome bare = run_command(ARGS(NULL));
    assert_int_equal(bare.status, 2);
    assert_contains(bare.err, "Usage:");
}

static void wrong_usage_gives_status_2(void **state)
{
    (void)state;
    const struct {
        const char *const *arguments;
        const char *cause;
    } cases[] = {
        {ARGS("fingerprints"), "unknown command 'fingerprints'"},
        {ARGS("help", "dedupe"), "unknown command 'dedupe'"},
        {ARGS("replay", "-i", "eth1", SAMPLE_TRACE), "name the output with --tx"},
        {ARGS("fingerprint"), "-r FILE"},
        {ARGS("fingerprint", SAMPLE_TRACE), "unexpected argument"},
        {ARGS("fingerprint", "-r"), "-r needs a value"},
        {ARGS("fingerprint", "-r", ""), "expected a file name"},
        {ARGS("fingerprint", SAMPLE_TRACE, "-r", SAMPLE_TRACE), "unexpected argument"},
        {ARGS("generate", "-c1", "--", "out.pcap"), "unexpected argument"},
        {ON_SAMPLE("-r", "-", "-"), "standard input can be read only once"},
        {ON_SAMPLE("-f", "tcp", "-f", "udp"), "--filter can be given only once"},
        {ON_SAMPLE("-xq"), "unknown option -x"},
        {ON_SAMPLE("--seed", "1"), "unknown option --seed"},
        {ON_SAMPLE("--quiet=yes"), "--quiet takes no value"},
        {ON_SAMPLE("-w", "-", "--stats-json", "-"), "standard output"},
        {ON_SAMPLE("-f", "tcp and and"), "syntax error"},
        {ON_SAMPLE("--scope", "all"), "--scope all: expected one of payload|frame"},
        {ON_SAMPLE("--rabin-window", "65"), "--rabin-window 65: "},
        {ON_SAMPLE("--polynomial", "0x8000000000000001"), "reducible"},
        {ON_SAMPLE("--polynomial", "0x"), "hexadecimal"},
        {ON_SAMPLE("--polynomial", "1bfe6b8a5bf378d83"), "too large"},
        {ON_SAMPLE("-c", "0"), "at least 1"},
        {ON_SAMPLE("-c", "-1"), "whole number"},
        {ON_SAMPLE("-c", "+1"), "whole number"},
        {ON_SAMPLE("-c", " 1"), "whole number"},
        {ON_SAMPLE("-c", "1e3"), "whole number"},
        {ON_SAMPLE("-c", "18446744073709551616"), "too large"},
        {ON_SAMPLE("--batch-size", "4096"), "unit"},
        {ON_SAMPLE("--batch-size", "4M"), "unit"},
        {ON_SAMPLE("--batch-size", "16777217TiB"), "too large"},
        {ARGS("generate"), "-c COUNT or --size SIZE"},
        {ARGS("generate", "--size", "10B"), "--size 10B: "},
        {ARGS("generate", "-c1", "--sizes", "59"), "--sizes 59: "},
        {ARGS("generate", "-c1", "--sizes", "200-100"), "smaller size first"},
        {ARGS("generate", "-c1", "--sizes", "100-"), "MIN-MAX"},
        {ARGS("generate", "-c1", "--flows", "0"), "--flows 0: "},
        {ARGS("generate", "-c1", "--duplicates", "10"), "--duplicates 10: "},
        {ARGS("generate", "-c1", "--repeats", "nan"), "10% or 0.1"},
        {ARGS("generate", "-c1", "--repeats", "0,1"), "10% or 0.1"},
    };
    for (size_t at = 0; at < COUNT_OF(cases); at++)
        expect_failure(run_command(cases[at].arguments), 2, cases[at].cause);
}

static void a_bad_input_creates_no_output(void **state)
{
    (void)state;
    static const char prose[] = "These bytes are not a capture, in any format.\n";
    struct path inputs[] = {scratch_file("prose", prose, strlen(prose)), scratch_path("missing")};
    struct path hits = scratch_path("never.tsv");
    struct path stats = scratch_path("never.json");
    for (size_t at = 0; at < COUNT_OF(inputs); at++) {
        expect_failure(run_command(ARGS("fingerprint", "-r", inputs[at].text, "-w", hits.text,
                                        "--stats-json", stats.text)),
                       1, inputs[at].text);
        assert_false(file_exists(hits.text) || file_exists(stats.text));
    }
}

static void a_bad_report_path_fails_before_the_run(void **state)
{
    (void)state;
    struct path stats = scratch_path("no/such/folder.json");
    struct outcome outcome = run_command(ON_SAMPLE("-w", "-", "--stats-json", stats.text));
    expect_failure(outcome, 1, stats.text);
    assert_string_equal(outcome.out, "");
}

static void a_cut_file_keeps_its_whole_packets_and_the_older_output(void **state)
{
    (void)state;
    uint64_t packets = stats_number(stats_of(run_ok(ON_SAMPLE("--stats-json", "-"))), "packets_in");
    struct path cut = copy_to_scratch("cut.pcap", SAMPLE_TRACE, 5);
    struct path hits = scratch_file("hits.tsv", "older", 5);
    struct outcome outcome =
        run_command(ARGS("fingerprint", "-r", cut.text, "-w", hits.text, "--stats-json", "-"));
    assert_int_equal(outcome.status, 1);
    const json_t *stats = stats_of(outcome);
    assert_int_equal(stats_number(stats, "packets_in"), packets - 1);
    assert_contains(stats_text(stats, "error"), cut.text);

    const char *after_summary = strstr(outcome.err, " fingerprints\n");
    assert_non_null(after_summary);
    assert_contains(after_summary, cut.text);
    assert_contains(after_summary, "hits.tsv.partial");
    expect_content(hits.text, "older");

    outcome = run_command(ARGS("fingerprint", "-r", cut.text, "-w", "-"));
    expect_content(scratch_path("hits.tsv.partial").text, outcome.out);

    /* With no fingerprints, there is no partial file to speak of. */
    outcome = run_command(ARGS("fingerprint", "-r", cut.text, "-f", "udp", "-w", hits.text));
    assert_null(strstr(outcome.err, ".partial"));
}

static void odd_names_are_escaped_in_messages_and_reports(void **state)
{
    (void)state;
    struct path cut = copy_to_scratch("\033[2J\n\xff\xc2\x9b-\xc3\xa9.pcap", SAMPLE_TRACE, 5);
    struct outcome outcome = run_command(ARGS("fingerprint", "-qr", cut.text, "--stats-json", "-"));
    static const char shown[] = "\\x1b[2J\\x0a\\xff\\xc2\\x9b-\xc3\xa9.pcap";
    expect_failure(outcome, 1, shown);
    assert_contains(stats_text(stats_of(outcome), "error"), shown);
}

static void cuda_without_a_gpu_is_refused(void **state)
{
    (void)state;
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    expect_failure(run_command(ON_SAMPLE("--backend", "cuda")), 1, "CUDA");
    assert_contains(run_ok(ARGS("devices")).out, "cuda        unusable");
}

static void outputs_never_replace_the_other_files(void **state)
{
    (void)state;
    struct path input = copy_to_scratch("input.pcap", SAMPLE_TRACE, 0);
    struct path alias = scratch_path("alias.pcap");
    struct path config = scratch_file("kept.ini", "quiet = yes\n", 12);
    struct path both = scratch_path("both");
    assert_int_equal(symlink(input.text, alias.text), 0);

    const char *const *cases[] = {
        ARGS("fingerprint", "-r", input.text, "-w", input.text),
        ARGS("fingerprint", "-r", input.text, "-w", alias.text),
        ARGS("fingerprint", "-r", input.text, "--stats-json", input.text),
        ARGS("fingerprint", "-r", input.text, "--config", config.text, "-w", config.text),
        ARGS("fingerprint", "-r", input.text, "-w", both.text, "--stats-json", both.text),
        ARGS("generate", "-c1", "--config", config.text, "-w", config.text),
    };
    for (size_t at = 0; at < COUNT_OF(cases); at++)
        expect_failure(run_command(cases[at]), 2, scratch_path("").text);
    run_ok(ARGS("fingerprint", "-r", input.text));
    expect_content(config.text, "quiet = yes\n");
}

static void a_full_disk_gives_status_1(void **state)
{
    (void)state;
    expect_failure(run_command(ON_SAMPLE("-w", "/dev/full")), 1, "No space left");
    expect_failure(run_command(ON_SAMPLE("-q", "--stats-json", "/dev/full")), 1, "No space left");
    expect_failure(run_command(ARGS("generate", "-c9", "-w", "/dev/full")), 1, "No space left");
}

static void a_closed_pipe_gives_status_1(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    close(ends[0]);
    struct redirects closed = {.out = ends[1]};
    expect_failure(finish_command(start_command(closed, ON_SAMPLE("-w", "-"))), 1, "Broken pipe");
    expect_failure(finish_command(start_command(closed, ARGS("--help"))), 1, "Broken pipe");
    close(ends[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(help_and_version_succeed),
        cmocka_unit_test(wrong_usage_gives_status_2),
        cmocka_unit_test(a_bad_input_creates_no_output),
        cmocka_unit_test(a_bad_report_path_fails_before_the_run),
        cmocka_unit_test(a_cut_file_keeps_its_whole_packets_and_the_older_output),
        cmocka_unit_test(odd_names_are_escaped_in_messages_and_reports),
        cmocka_unit_test(cuda_without_a_gpu_is_refused),
        cmocka_unit_test(outputs_never_replace_the_other_files),
        cmocka_unit_test(a_full_disk_gives_status_1),
        cmocka_unit_test(a_closed_pipe_gives_status_1),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
