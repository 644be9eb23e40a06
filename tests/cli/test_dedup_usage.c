/* The options of `weir dedup`. */
#include <string.h>

#include "tests/support/command.h"

#define ON_SAMPLE(...) ARGS("dedup", "-r", SAMPLE_TRACE, __VA_ARGS__)

static void help_lists_the_options(void **state)
{
    (void)state;
    assert_contains(run_ok(ARGS("--help")).out, "dedup");
    const char *help = run_ok(ARGS("dedup", "--help")).out;
    assert_contains(help, "--format pcap|pcapng");
    assert_contains(help, "--window TIME");
    assert_null(strstr(help, "--select-bits"));
}

static void a_file_under_the_wrong_flag_gets_a_hint(void **state)
{
    (void)state;
    expect_failure(run_command(ON_SAMPLE(scratch_path("clean.pcap").text)), 1,
                   "No such file or directory; to write it, name it with -w");
    expect_failure(run_command(ARGS("dedup", "-i", SAMPLE_TRACE)), 1,
                   "; to read a file, name it with -r");
}

static void times_are_exact_in_every_unit(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        uint64_t nanoseconds;
    } cases[] = {
        {"0", 0},
        {"0.0", 0},
        {"0s", 0},
        {"7ns", 7},
        {"1.001us", 1001},
        {"5\u00b5s", 5000},
        {"5\u03bcs", 5000},
        {"50 MS", 50000000},
        {".5s", 500000000},
        {"2.s", 2000000000},
        {"0.29s", 290000000},
        {"1.000000001000s", 1000000001},
        {"1.5min", 90000000000},
        {"0.25h", 900000000000},
        {"31535999.999999999s", 31535999999999999},
    };
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        const json_t *stats =
            stats_of(run_ok(ON_SAMPLE("--window", cases[at].text, "--stats-json=-")));
        assert_int_equal(stats_number(stats, "window_ns"), cases[at].nanoseconds);
    }
}

static void wrong_usage_gives_status_2_and_touches_no_file(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"--window=0.5", NULL, "--window 0.5: a time needs its unit, as in 0.5s"},
        {"--window=50", NULL, "needs its unit"},
        {"--window=5m", NULL, "expected a time"},
        {"--window=-1ms", NULL, "expected a time"},
        {"--window=1,5ms", NULL, "expected a time"},
        {"--window=1.2.3s", NULL, "expected a time"},
        {"--window=1e3ms", NULL, "expected a time"},
        {"--window=.s", NULL, "expected a time"},
        {"--window=", NULL, "expected a time"},
        {"--window=0.5ns", NULL, "finer than a nanosecond"},
        {"--window=9000h", NULL, "--window 9000h: "},
        {"--window=5124096h", NULL, "too large"},
        {"--window=18446744073.709551616s", NULL, "too large"},
        {"--memory=1024", NULL, "unit"},
        {"--memory=1KiB", NULL, "--memory 1KiB: "},
        {"--key-bytes=19", NULL, "--key-bytes 19: "},
        {"--match=all", NULL, "expected one of packet|frame"},
        {"--ambiguous=yes", NULL, "expected one of keep|drop"},
        {"--format=text", NULL, "expected one of pcap|pcapng"},
        {"--match=frame", "--inner", "--inner"},
        {"--match=frame", "--key-bytes=64", "--key-bytes 64: "},
        {"--match=frame", "--ignore-l4-checksum", "--ignore-l4-checksum"},
        {"--mark", "--format=pcap", "--format pcap cannot hold"},
        {"--threads=2000", NULL, "--threads 2000: "},
        {"--filter=tcp and and", NULL, "syntax error"},
        {"--scope=frame", NULL, "unknown option --scope"},
        {"--dups=/dev/null", "--dups=/dev/null", "only once"},
        {"--dups=-", "--explain=/dev/stdout", "--dups and --explain cannot both go to standard"},
    };
    struct path output = scratch_path("never.pcap");
    struct path report = scratch_path("never.json");
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        expect_failure(run_command(ON_SAMPLE("-w", output.text, "--stats-json", report.text,
                                             cases[at][0], cases[at][1])),
                       2, cases[at][2]);
        assert_false(file_exists(output.text) || file_exists(report.text));
    }
    expect_failure(run_command(ON_SAMPLE("--mark")), 2, "--mark needs");
    expect_failure(run_command(ARGS("dedup")), 2, "dedup needs a capture");
    expect_failure(run_command(ARGS("dedup", SAMPLE_TRACE, output.text)), 2,
                   "usage: weir dedup -r");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(help_lists_the_options),
        cmocka_unit_test(a_file_under_the_wrong_flag_gets_a_hint),
        cmocka_unit_test(times_are_exact_in_every_unit),
        cmocka_unit_test(wrong_usage_gives_status_2_and_touches_no_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
