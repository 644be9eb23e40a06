/* `weir run` gives what the commands of its stages give one after the other. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/background.h"
#include "tests/support/judge.h"
#include "tests/support/mirrored.h"

#define RUN_ON_TRACE(stages, ...)                                                                  \
    ARGS("run", "--stages", stages, "-r", trace->all.text, __VA_ARGS__)
#define STATS(stages, ...) stats_of(run_ok(RUN_ON_TRACE(stages, "--stats-json=-", __VA_ARGS__)))

static struct path output_of(const char *name, const char *const *arguments)
{
    const struct outcome outcome = run_ok(arguments);
    return scratch_file(name, outcome.out, outcome.out_size);
}

/* Those of a capture of the originals alone, with each packet's number in the whole trace. */
static struct path fingerprints_of_originals(const struct mirrored *trace)
{
    size_t numbers[MIRRORED_PACKETS + 1] = {0};
    for (size_t at = 0, count = 0; at < MIRRORED_PACKETS; at++)
        if (!trace->is_copy[at])
            numbers[++count] = at + 1;
    const struct path path = scratch_path("originals.tsv");
    FILE *file = fopen(path.text, "we");
    const char *line = run_ok(ARGS("fingerprint", "-r", trace->originals.text, "-w-")).out;
    while (*line) {
        char *rest = NULL;
        const size_t number = numbers[strtoul(line, &rest, 10)];
        line = strchr(rest, '\n') + 1;
        fprintf(file, "%zu%.*s", number, (int)(line - rest), rest);
    }
    assert_true(ftell(file) > 0);
    fclose(file);
    return path;
}

static void check_chains(const struct mirrored *trace, const char *backend, const char *devices)
{
    const struct path of_originals = fingerprints_of_originals(trace);
    const struct path of_all =
        output_of("all.tsv", ARGS("fingerprint", "-r", trace->all.text, "-w-"));
    const struct path reasons =
        output_of("reasons.tsv", ARGS("dedup", "-r", trace->all.text, "--explain=-"));
    const struct {
        const char *stages, *threads, *batch_size, *fingerprints;
    } cases[] = {
        {"dedup,fingerprint", "0", "256KiB", of_originals.text},
        {"dedup,fingerprint", "5", "9KB", of_originals.text},
        {"fingerprint,dedup", "3", "64KiB", of_all.text},
    };
    const struct path kept = scratch_path("kept.pcap");
    const struct path dups = scratch_path("dups.pcap");
    const struct path why = scratch_path("why.tsv");
    const struct path hits = scratch_path("hits.tsv");
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        const json_t *stats =
            STATS(cases[at].stages, "-w", kept.text, "--dups", dups.text, "--explain", why.text,
                  "--fingerprints", hits.text, "--backend", backend, "--devices", devices,
                  "--threads", cases[at].threads, "--batch-size", cases[at].batch_size);
        assert_string_equal(stats_text(stats, "backend"), backend);
        assert_int_equal(stats_number(stats, "batches_redone"), 0);
        expect_same_content(kept.text, trace->originals.text);
        expect_same_content(dups.text, trace->copies.text);
        expect_same_content(why.text, reasons.text);
        expect_same_content(hits.text, cases[at].fingerprints);
    }
}

static void either_order_equals_the_commands(void **state)
{
    check_chains(*state, "cpu", "7");
}

static void cuda_chains_equal_the_commands(void **state)
{
    require_device("cuda 0");
    check_chains(*state, "cuda", "0");
}

static void cuda_and_the_cpu_share_a_chain(void **state)
{
    require_device("cuda 0");
    check_chains(*state, "hybrid", "all");
}

static void cuda_opened_twice_shares_a_chain(void **state)
{
    require_device("cuda 0");
    check_chains(*state, "cuda", "0,0");
}

static void each_stage_runs_alone_and_none_forwards(void **state)
{
    const struct mirrored *trace = *state;
    expect_same_content(output_of("got", RUN_ON_TRACE("dedup", "-w-")).text, trace->originals.text);
    expect_same_content(output_of("got", RUN_ON_TRACE("none", "-w-")).text, trace->all.text);

    const struct path hits = scratch_path("alone.bin");
    const struct path packets = output_of(
        "got", RUN_ON_TRACE("fingerprint", "-w-", "--fingerprints", hits.text,
                            "--fingerprint-format=binary", "--scope=frame", "--max-per-packet=2"));
    expect_same_content(packets.text, trace->all.text);
    const struct path expected =
        output_of("expected", ARGS("fingerprint", "-r", trace->all.text, "-w-", "--format=binary",
                                   "--scope=frame", "--max-per-packet=2"));
    expect_same_content(hits.text, expected.text);
}

/* With every window selected, a batch's hits come in many parts. */
static void check_parts(const char *backend)
{
    static const char *const outputs[][3] = {
        {"-w-"}, {"--dups=-"}, {"--explain=-"}, {"-w-", "--mark"}, {"-w-", "--format=pcapng"}};
    static const char *const chains[] = {"dedup,fingerprint", "fingerprint,dedup"};
    for (size_t at = 0; at < COUNT_OF(outputs); at++) {
        const struct path expected =
            output_of("expected", ARGS("dedup", "-r", SAMPLE_TRACE, "-f", "greater 300",
                                       outputs[at][0], outputs[at][1]));
        const struct path found =
            output_of("found", ARGS("run", "--stages", chains[at % 2], "-r", SAMPLE_TRACE, "-f",
                                    "greater 300", "--select-bits=0", "--fingerprints=/dev/null",
                                    "--batch-size=32KiB", backend, outputs[at][0], outputs[at][1]));
        expect_same_content(found.text, expected.text);
    }
}

static void many_hits_repeat_no_packet(void **state)
{
    (void)state;
    check_parts("--backend=cpu");
}

static void cuda_many_hits_repeat_no_packet(void **state)
{
    (void)state;
    require_device("cuda 0");
    check_parts("--backend=cuda");
}

static void the_report_has_the_keys_of_each_stage(void **state)
{
    const struct mirrored *trace = *state;
#define FILTERED "-f", "greater 200", "--stats-json=-"
    json_t *expected = json_deep_copy(
        stats_of(run_ok(ARGS("fingerprint", "-r", trace->originals.text, FILTERED))));
    json_object_update(expected,
                       (json_t *)stats_of(run_ok(ARGS("dedup", "-r", trace->all.text, FILTERED))));
    const json_t *stats = stats_of(run_ok(RUN_ON_TRACE("dedup, fingerprint", FILTERED)));
    static const char *const keys[] = {"packets_in",    "packets_filtered",   "packets_out",
                                       "duplicates",    "duplicates_by_kind", "gaps",
                                       "payload_bytes", "fingerprints",       "fingerprints_xor"};
    for (size_t at = 0; at < COUNT_OF(keys); at++)
        if (!json_equal(json_object_get(stats, keys[at]), json_object_get(expected, keys[at])))
            fail_msg("%s differs", keys[at]);
    json_decref(expected);
    assert_true(stats_number(stats, "packets_filtered") > 0);
    assert_int_equal(stats_number(stats, "packets_filtered") + stats_number(stats, "duplicates") +
                         stats_number(stats, "packets_out"),
                     MIRRORED_PACKETS);
    assert_string_equal(json_string_value(json_array_get(json_object_get(stats, "stages"), 1)),
                        "fingerprint");

    stats = STATS("none", "-q");
    assert_int_equal(stats_number(stats, "packets_out"), MIRRORED_PACKETS);
    assert_null(json_object_get(stats, "duplicates"));
    assert_null(json_object_get(stats, "fingerprints"));
}

static void the_summary_says_what_each_stage_saw(void **state)
{
    (void)state;
    const char *summary = run_ok(ARGS("run", "--stages=dedup,fingerprint", "-r", SAMPLE_TRACE)).err;
    assert_contains(summary, "122 packets in, 97.4 KB: 111 would stay, 11 duplicates (9.0%)\n");
    assert_contains(summary, " fingerprints in 81.7 KB of 111 packets\n");
    assert_contains(run_ok(ARGS("run", "--stages=fingerprint,dedup", "-r", SAMPLE_TRACE)).err,
                    " of 122 packets\n");
    assert_contains(run_ok(ARGS("run", "--stages=none", "-r", SAMPLE_TRACE, "-w/dev/null")).err,
                    "122 packets in, 97.4 KB: 122 out\ncpu, ");
}

static void the_metrics_cover_each_stage(void **state)
{
    const struct mirrored *trace = *state;
    struct background *run =
        start_background((struct redirects){0}, RUN_ON_TRACE("dedup,fingerprint", "-q"));
    const json_t *stats = finish_background(run, 0);
    assert_int_equal(metric(run, "packets_received_total", "command=\"run\""), MIRRORED_PACKETS);
    assert_int_equal(metric(run, "duplicates_total", ""), trace->copy_count);
    assert_int_equal(metric(run, "fingerprints_total", ""), stats_number(stats, "fingerprints"));
}

static void every_pass_of_a_preloaded_loop_starts_with_all_its_packets(void **state)
{
    const struct mirrored *trace = *state;
    const uint64_t once = stats_number(STATS("dedup,fingerprint", "-q"), "fingerprints");
    const json_t *stats = STATS("dedup,fingerprint", "--preload", "--loop=3");
    assert_int_equal(stats_number(stats, "duplicates"), 3 * trace->copy_count);
    assert_int_equal(stats_number(stats, "packets_filtered"), 0);
    assert_int_equal(stats_number(stats, "fingerprints"), 3 * once);
}

static void captures_rotate_and_fingerprints_do_not(void **state)
{
    const struct mirrored *trace = *state;
    const struct path series = scratch_path("series.pcap");
    const struct path hits = scratch_path("series.tsv");
    const json_t *stats = STATS("dedup,fingerprint", "-w", series.text, "--rotate-size=1MB",
                                "--fingerprints", hits.text);
    glob_t found;
    assert_int_equal(glob(scratch_path("series.*.pcap").text, 0, NULL, &found), 0);
    assert_true(found.gl_pathc > 1);
    assert_int_equal(stats_number(stats, "files_written"), found.gl_pathc);
    size_t packets = 0;
    for (size_t at = 0; at < found.gl_pathc; at++) {
        struct split_pcap pcap = split_pcap(found.gl_pathv[at]);
        packets += pcap.count;
        split_pcap_free(&pcap);
    }
    globfree(&found);
    assert_int_equal(packets, MIRRORED_PACKETS - trace->copy_count);
    expect_same_content(hits.text, fingerprints_of_originals(trace).text);
}

static void sections_and_flags_describe_the_same_chain(void **state)
{
    const struct mirrored *trace = *state;
    const struct path hits = scratch_path("sections.bin");
    char text[2048];
    snprintf(text, sizeof text,
             "select-bits = 4\n[Fingerprint]\nselect_bits = 6\nformat = binary\nwrite = %s\n"
             "[dedup]\nwindow = 2us\nformat = pcapng\nwrite = -\n[generate]\ncount = 1\n"
             "[run]\nstages = Dedup fingerprint ; in order\nread = %s\n",
             hits.text, trace->all.text);
    const struct path config = scratch_file("chain.ini", text, strlen(text));
    const struct path packets = output_of("sections.pcapng", ARGS("run", "--config", config.text));

    const struct path flag_hits = scratch_path("flags.bin");
    const struct path flag_packets =
        output_of("flags.pcapng", RUN_ON_TRACE("dedup,fingerprint", "--select-bits=6", "-w-",
                                               "--window=2us", "--format=pcapng", "--fingerprints",
                                               flag_hits.text, "--fingerprint-format=binary"));
    expect_same_content(packets.text, flag_packets.text);
    expect_same_content(hits.text, flag_hits.text);
}

static void mistakes_name_their_line(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"[dedup]\nwindow = 1ms\n", "run needs a chain"},
        {"\nstages = dedup, sort\n", "bad.ini:2: stages = dedup, sort: expected the stages"},
        {"stages = encode\n", "bad.ini:1: stages = encode: expected the stages"},
        {"stages = dedup,\n", "bad.ini:1: stages = dedup,: expected the stages"},
        {"stages = none, dedup\n", "bad.ini:1: stages = none, dedup: expected the stages"},
        {"stages =\n", "bad.ini:1: stages = : expected the stages"},
        {"stages = dedup fingerprint dedup\n", "bad.ini:1: stages = dedup fingerprint dedup: a "
                                               "stage can be in the chain only once"},
        {"stages = dedup\nscope = frame\n",
         "bad.ini:2: scope = frame: the chain has no fingerprint"},
        {"[dedup]\ninner\n[run]\nstages = none\n",
         "bad.ini:2: inner = yes: the chain has no dedup"},
        {"stages = none\n[dedup]\nwrite = -\n", "bad.ini:3: write = -: the chain has no dedup"},
        {"stages = dedup\n[fingerprint]\nwrite = -\n",
         "bad.ini:3: fingerprints = -: the chain has"},
        {"[fingerprint]\nfilter = tcp\n", "bad.ini:2: 'filter' applies to the whole chain"},
        {"[dedup]\nscope = frame\n", "bad.ini:2: dedup has no option 'scope'; put it under [fing"},
        {"[run]\nwindow = 1s\n[dedup]\nwindow = 2s\n",
         "bad.ini:4: 'window' is already set on line 2"},
        {"stages = fingerprint\n[fingerprint]\nselect-bits = 40\n",
         "bad.ini:3: select-bits = 40: "},
    };
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        const struct path config = scratch_file("bad.ini", cases[at][0], strlen(cases[at][0]));
        expect_failure(run_command(ARGS("run", "-r", SAMPLE_TRACE, "--config", config.text)), 2,
                       cases[at][1]);
    }
}

static void the_flag_may_leave_out_a_stage_of_the_file(void **state)
{
    const struct mirrored *trace = *state;
    static const char text[] = "stages = dedup, fingerprint\n[dedup]\nexplain = -\n"
                               "[fingerprint]\nselect-bits = 6\nwrite = -\n";
    const struct path config = scratch_file("both.ini", text, strlen(text));
    const struct path reasons =
        output_of("reasons.tsv", ARGS("dedup", "-r", trace->all.text, "--explain=-"));
    const struct path found =
        output_of("found.tsv", RUN_ON_TRACE("dedup", "--config", config.text));
    expect_same_content(found.text, reasons.text);
    run_ok(RUN_ON_TRACE("none", "--config", config.text));
}

static void flags_are_refused_likewise(void **state)
{
    const struct mirrored *trace = *state;
    expect_failure(run_command(RUN_ON_TRACE("fingerprint", "--explain=-")), 2,
                   "--explain -: the chain has no dedup stage");
    expect_failure(run_command(RUN_ON_TRACE("dedup", "--stages=fingerprint")), 2, "only once");
    expect_failure(run_command(RUN_ON_TRACE("fingerprint", "-w-", "--fingerprints=-")), 2,
                   "cannot both go to standard output");
    expect_failure(run_command(RUN_ON_TRACE("fingerprint", "--fingerprints", trace->all.text)), 2,
                   "is the same file as the input");
}

static void a_full_disk_for_one_stage_spares_the_older_file_of_another(void **state)
{
    const struct mirrored *trace = *state;
    const struct path older = scratch_file("older.pcap", "old", 3);
    expect_failure(run_command(RUN_ON_TRACE("dedup,fingerprint", "-w", older.text,
                                            "--fingerprints=/dev/full")),
                   1, "No space left");
    expect_content(older.text, "old");
}

static void the_example_runs(void **state)
{
    (void)state;
    const json_t *stats =
        stats_of(run_ok(ARGS("run", "--config=configs/chain.ini", "-r", SAMPLE_TRACE, "-w/dev/null",
                             "--explain=/dev/null", "--fingerprints=/dev/null", "--stats-json=-")));
    assert_int_equal(stats_number(stats, "window_ns"), 100000000);
    assert_true(stats_number(stats, "fingerprints") > 0);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(either_order_equals_the_commands),
        cmocka_unit_test(cuda_chains_equal_the_commands),
        cmocka_unit_test(cuda_and_the_cpu_share_a_chain),
        cmocka_unit_test(cuda_opened_twice_shares_a_chain),
        cmocka_unit_test(each_stage_runs_alone_and_none_forwards),
        cmocka_unit_test(many_hits_repeat_no_packet),
        cmocka_unit_test(cuda_many_hits_repeat_no_packet),
        cmocka_unit_test(the_report_has_the_keys_of_each_stage),
        cmocka_unit_test(the_summary_says_what_each_stage_saw),
        BACKGROUND_TEST(the_metrics_cover_each_stage),
        cmocka_unit_test(every_pass_of_a_preloaded_loop_starts_with_all_its_packets),
        cmocka_unit_test(captures_rotate_and_fingerprints_do_not),
        cmocka_unit_test(sections_and_flags_describe_the_same_chain),
        cmocka_unit_test(mistakes_name_their_line),
        cmocka_unit_test(the_flag_may_leave_out_a_stage_of_the_file),
        cmocka_unit_test(flags_are_refused_likewise),
        cmocka_unit_test(a_full_disk_for_one_stage_spares_the_older_file_of_another),
        cmocka_unit_test(the_example_runs),
    };
    choose_tests(argc, argv);
    return cmocka_run_group_tests(tests, mirrored_setup, mirrored_teardown);
}
