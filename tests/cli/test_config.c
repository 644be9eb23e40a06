/* INI files, as people save them. */
#include <stdlib.h>
#include <string.h>

#include "tests/support/command.h"

#define STATS_ON_SAMPLE(...) ARGS("fingerprint", "-r", SAMPLE_TRACE, "--stats-json=-", __VA_ARGS__)

static struct path write_config(const char *text)
{
    return scratch_file("test.ini", text, strlen(text));
}

static struct outcome run_with_config(const char *text)
{
    struct path config = write_config(text);
    return run_command(STATS_ON_SAMPLE("--config", config.text));
}

static uint64_t result_of(const char *const *arguments)
{
    return stats_xor(stats_of(run_ok(arguments)));
}

static void every_spelling_gives_the_same_result(void **state)
{
    (void)state;
    static const char *const spellings[] = {
        "select-bits = 6\nscope = frame\nfilter = greater 500\n",
        "select-bits=6\r\nscope=frame\r\nfilter=greater 500",
        "# old Mac line ends\rselect-bits = 6\rscope = frame\rfilter = greater 500\r",
        "\xef\xbb\xbf[fingerprint]\nselect-bits = 6\nscope = frame\nfilter = greater 500\n",
        "\xef\xbb\xbfselect-bits: 6\n\n\nscope: frame\nfilter: greater 500\n",
        "; a\nselect-bits = 6 ; b\n  # c\nscope = frame\t#d\nfilter = greater 500 # it's e\n",
        " [ Fingerprint ] ; a\n  SELECT_BITS = 6\n\tScope\t=\tFRAME  \n    filter = greater 500\n",
        "select-bits = '6'\nscope = \"frame\" ; a\nfilter = \"greater 500\"\nquiet # b\n",
        "select-bits=6\nscope=frame\nfilter=greater 500\n[generate]\ncount=1\n",
        "count=1\nselect-bits=6\nfilter=len>499\n[fingerprint]\nscope=frame\ncount=999\n",
    };
    uint64_t expected =
        result_of(STATS_ON_SAMPLE("--select-bits=6", "--scope=frame", "-f", "greater 500"));
    for (size_t at = 0; at < COUNT_OF(spellings); at++)
        assert_int_equal(stats_xor(stats_of(run_with_config(spellings[at]))), expected);
}

static struct outcome run_with_long_filter(size_t padding)
{
    struct bytes text = {0};
    bytes_append(&text, "filter = tcp", 12);
    for (size_t at = 0; at < padding; at++)
        bytes_append(&text, " ", 1);
    bytes_append(&text, "and greater 500\n", 16);
    struct outcome outcome = run_with_config((const char *)text.data);
    free(text.data);
    return outcome;
}

static void a_long_line_is_read_whole_or_refused(void **state)
{
    (void)state;
    uint64_t expected = result_of(STATS_ON_SAMPLE("-f", "greater 500"));
    assert_int_equal(stats_xor(stats_of(run_with_long_filter(60000))), expected);
    expect_failure(run_with_long_filter(70000), 2, "test.ini:1: the line is longer");
}

static void flags_win_wherever_they_stand(void **state)
{
    (void)state;
    struct path config = write_config("read = missing.pcap\nselect-bits = 4\nscope = frame\n");
    uint64_t expected = result_of(STATS_ON_SAMPLE("--select-bits=6", "--scope=frame"));
    assert_int_equal(result_of(STATS_ON_SAMPLE("--select-bits=6", "--config", config.text)),
                     expected);
    assert_int_equal(result_of(STATS_ON_SAMPLE("--config", config.text, "--select-bits=6")),
                     expected);
}

static void switches_turn_on_and_off(void **state)
{
    (void)state;
    assert_string_equal(run_with_config("quiet = True\n").err, "");
    assert_contains(run_with_config("quiet = off\n").err, "packets");
}

static void quotes_keep_comment_marks(void **state)
{
    (void)state;
    struct path config = write_config("read = \"take #2 ; b.pcap\" # c\n");
    expect_failure(run_command(ARGS("fingerprint", "--config", config.text)), 1,
                   "take #2 ; b.pcap");
}

static void mistakes_name_the_file_and_the_line(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\n# a\nthreds = 2\nbad = too\n", "test.ini:3: unknown key 'threds'"},
        {"seed = 2\n", "test.ini:1: fingerprint has no option 'seed'; put it under [generate]"},
        {"window = 5ms\n", "test.ini:1: fingerprint has no option 'window'; put it under [dedup]"},
        {"[dedup]\nwindow = 0.5\n", "test.ini:2: window = 0.5: a time needs its unit"},
        {"[generate]\nsede = 2\n", "test.ini:2: unknown key 'sede'"},
        {"[generate]\nseed = x\n", "test.ini:2: seed = x: "},
        {"\r\n[engine]\r\n", "test.ini:2: unknown section [engine]"},
        {"[fingerprint\n", "test.ini:1: expected [SECTION]"},
        {"[fingerprint] threads = 2\n", "test.ini:1: expected [SECTION]"},
        {"threads 2\n", "test.ini:1: expected KEY = VALUE"},
        {"filter = tcp\n  and port 80\n", "test.ini:2: expected KEY = VALUE"},
        {"threads =\n", "test.ini:1: threads = : expected a whole number"},
        {"\nrabin-window = 8\n", "test.ini:2: rabin-window = 8: "},
        {"quiet = maybe\n", "test.ini:1: quiet = maybe: expected yes or no"},
        {"filter = \"tcp\n", "test.ini:1: the quote is not closed"},
        {"filter = \"tcp\" or udp\n", "test.ini:1: text follows the closing quote"},
        {"read = take #2.pcap\n", "test.ini:1: '#' may start a comment"},
        {"read = a.pcap; the input\n", "test.ini:1: ';' may start a comment"},
        {"read = a.pcap# the input\n", "test.ini:1: '#' may start a comment"},
        {"read = \u201ca.pcap\u201d\n", "test.ini:1: the quotes are curly"},
        {"read = a.pcap\"\n", "test.ini:1: a quote stands within the file name"},
        {"read := a.pcap\n", "test.ini:1: expected one '='"},
        {"read = a.pcap\u200b\n", "test.ini:1: the line holds an invisible space"},
        {"quiet\n\ufeff[dedup]\n", "test.ini:2: the line holds a byte-order mark"},
        {"filter = tcp\nfilter = udp\n", "test.ini:2: 'filter' is already set on line 1"},
        {"\nfilter = tcp and\n", "test.ini:2: filter = tcp and: "},
        {"filter = tcp\xc2\xa0or udp\n", "test.ini:1: a no-break space"},
        {"threads\xc2\xa0= 2\n", "test.ini:1: a no-break space"},
        {"config = other.ini\n", "test.ini:1: 'config' works only on the command line"},
    };
    for (size_t at = 0; at < COUNT_OF(cases); at++)
        expect_failure(run_with_config(cases[at][0]), 2, cases[at][1]);
}

static void unreadable_files_are_refused(void **state)
{
    (void)state;
    struct path wide = scratch_file("wide.ini", "\xff\xfe#\0\n\0", 6);
    expect_failure(run_command(STATS_ON_SAMPLE("--config", wide.text)), 2, "UTF-16");
    expect_failure(run_command(STATS_ON_SAMPLE("--config", "missing.ini")), 1, "missing.ini");
    expect_failure(run_command(STATS_ON_SAMPLE("--config", "configs")), 1, "Is a directory");
}

static void the_examples_run(void **state)
{
    (void)state;
    run_ok(STATS_ON_SAMPLE("--config", "configs/first-twelve.ini"));
    /* The flag lets this one run where there is no GPU. */
    run_ok(STATS_ON_SAMPLE("--config", "configs/gpu.ini", "--backend=cpu"));

    struct path trace = scratch_path("mirror.pcap");
    run_ok(ARGS("generate", "--config", "configs/mirror-port.ini", "-w", trace.text));
    run_ok(ARGS("fingerprint", "--config", "configs/mirror-port.ini", "-r", trace.text));
}

static void the_dedup_example_runs(void **state)
{
    (void)state;
    const json_t *stats = stats_of(run_ok(
        ARGS("dedup", "--config", "configs/two-taps.ini", "-r", SAMPLE_TRACE, "-w", "/dev/null",
             "--dups", "/dev/null", "--explain", "/dev/null", "--stats-json=-")));
    assert_int_equal(stats_number(stats, "window_ns"), 100000000);
    assert_true(stats_number(stats, "duplicates") > 0);
}

static uint64_t packets_read(struct outcome outcome)
{
    return stats_number(stats_of(outcome), "packets_in");
}

static void read_keys_add_up_but_a_section_or_a_flag_starts_anew(void **state)
{
    (void)state;
#define READ "read = " SAMPLE_TRACE "\n"
    static const struct {
        const char *text;
        uint64_t inputs;
    } cases[] = {
        {READ READ READ, 3},
        {"[dedup]\n" READ "[generate]\n[dedup]\n" READ, 2},
        {"read = missing.pcap\n[dedup]\n" READ READ, 2},
        {READ READ "[fingerprint]\nread = missing.pcap\nread = absent.pcap\n", 2},
    };
    uint64_t each = packets_read(run_ok(STATS_ON_SAMPLE("-q")));
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        struct path config = write_config(cases[at].text);
        assert_int_equal(
            packets_read(run_ok(ARGS("dedup", "--config", config.text, "--stats-json=-"))),
            cases[at].inputs * each);
        assert_int_equal(packets_read(run_ok(ARGS("dedup", "--config", config.text, "-r",
                                                  SAMPLE_TRACE, "--stats-json=-"))),
                         each);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_gives_the_same_result),
        cmocka_unit_test(a_long_line_is_read_whole_or_refused),
        cmocka_unit_test(flags_win_wherever_they_stand),
        cmocka_unit_test(switches_turn_on_and_off),
        cmocka_unit_test(quotes_keep_comment_marks),
        cmocka_unit_test(mistakes_name_the_file_and_the_line),
        cmocka_unit_test(unreadable_files_are_refused),
        cmocka_unit_test(the_examples_run),
        cmocka_unit_test(the_dedup_example_runs),
        cmocka_unit_test(read_keys_add_up_but_a_section_or_a_flag_starts_anew),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
