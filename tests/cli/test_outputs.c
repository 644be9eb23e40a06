/* That no output harms another file, whether the run succeeds or fails. */
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/command.h"
#include "tests/support/mirrored.h"

enum { DATA, DUPS, EXPLAIN, REPORT, OUTPUTS };

static const char *const flags[OUTPUTS] = {"-w", "--dups", "--explain", "--stats-json"};

static struct path symbolic_link(const char *name, const char *target)
{
    struct path path = scratch_path(name);
    assert_int_equal(symlink(target, path.text), 0);
    return path;
}

static size_t count_files(const char *pattern)
{
    glob_t found = {0};
    size_t count = glob(scratch_path(pattern).text, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

static void no_output_is_an_input_or_the_config_by_any_name(void **state)
{
    (void)state;
    struct path input = copy_to_scratch("input.pcap", SAMPLE_TRACE, 0);
    struct path config = scratch_file("kept.ini", "quiet = yes\n", 12);
    struct path hard = scratch_path("hard.pcap");
    assert_int_equal(link(input.text, hard.text), 0);
    const struct path names[] = {input, scratch_path("./input.pcap"), hard,
                                 symbolic_link("soft.pcap", "input.pcap"), config};
    struct path other = scratch_path("never");
    for (size_t output = 0; output < OUTPUTS; output++)
        for (size_t name = 0; name < COUNT_OF(names); name++)
            expect_failure(run_command(ARGS("dedup", "-r", SAMPLE_TRACE, input.text, "--config",
                                            config.text, flags[(output + 1) % OUTPUTS], other.text,
                                            flags[output], names[name].text)),
                           2, "is the same file as");
    expect_same_content(input.text, SAMPLE_TRACE);
    expect_content(config.text, "quiet = yes\n");
    assert_false(file_exists(other.text));
    assert_int_equal(count_files("*.partial"), 0);
}

static void no_two_outputs_are_one_file_even_a_new_one(void **state)
{
    (void)state;
    struct path fresh = scratch_path("fresh");
    struct path older = scratch_file("older", "older", 5);
    struct path fifo = scratch_path("fifo");
    assert_int_equal(mkfifo(fifo.text, 0600), 0);
    symbolic_link("here", ".");
    const struct path pairs[][2] = {
        {fresh, fresh},
        {fresh, scratch_path("./fresh")},
        {fresh, scratch_path("here/fresh")},
        {fresh, symbolic_link("dangling", "fresh")},
        {symbolic_link("chain", "dangling"), symbolic_link("absolute", fresh.text)},
        {older, symbolic_link("to-older", "older")},
        {fifo, fifo},
    };
    for (size_t at = 0; at < COUNT_OF(pairs); at++)
        for (size_t first = 0; first < OUTPUTS; first++)
            expect_failure(
                run_command(ARGS("dedup", "-r", SAMPLE_TRACE, flags[first], pairs[at][0].text,
                                 flags[(first + 1 + at % 3) % OUTPUTS], pairs[at][1].text)),
                2, "are the same file");
    expect_failure(run_command(ARGS("dedup", "-r", fresh.text, "-w", fresh.text)), 2, "same file");
    assert_false(file_exists(fresh.text));
    expect_content(older.text, "older");

    struct path partial = scratch_path("older.partial");
    expect_failure(
        run_command(ARGS("dedup", "-r", SAMPLE_TRACE, "-w", older.text, "--dups", partial.text)), 2,
        "same file");
    expect_content(older.text, "older");
    assert_false(file_exists(partial.text));
}

static void redirected_streams_count_as_their_files(void **state)
{
    (void)state;
    struct path file = copy_to_scratch("redirected.pcap", SAMPLE_TRACE, 0);
    int descriptor = open(file.text, O_RDWR | O_APPEND | O_CLOEXEC);
    const struct {
        struct redirects redirects;
        const char *const *arguments;
    } cases[] = {
        {{.in = descriptor}, ARGS("dedup", "-r-", "-w", file.text)},
        {{.out = descriptor}, ARGS("dedup", "-r", file.text, "-w-")},
        {{.out = descriptor}, ARGS("dedup", "-r", file.text, "--explain=/dev/fd/1")},
        {{.out = descriptor}, ARGS("dedup", "-r", SAMPLE_TRACE, "-w", file.text, "--stats-json=-")},
        {{.in = descriptor, .out = descriptor}, ARGS("dedup", "-r-", "-w-")},
    };
    for (size_t at = 0; at < COUNT_OF(cases); at++)
        expect_failure(finish_command(start_command(cases[at].redirects, cases[at].arguments)), 2,
                       "same file");
    close(descriptor);
    expect_same_content(file.text, SAMPLE_TRACE);
}

/* A path for each output. */
struct paths {
    struct path of[OUTPUTS];
};

/* Each holds "older". */
static struct paths older_files(const char *stem, const char *extension)
{
    struct paths paths;
    for (size_t output = 0; output < OUTPUTS; output++) {
        char name[64];
        snprintf(name, sizeof name, "%s%zu%s", stem, output, extension);
        paths.of[output] = scratch_file(name, "older", 5);
    }
    return paths;
}

static pid_t start_with(const char *input, const struct paths *paths, struct redirects redirects)
{
    return start_command(redirects,
                         ARGS("dedup", "-qr", input, flags[DATA], paths->of[DATA].text, flags[DUPS],
                              paths->of[DUPS].text, flags[EXPLAIN], paths->of[EXPLAIN].text,
                              flags[REPORT], paths->of[REPORT].text));
}

static void expect_older(const struct paths *paths)
{
    for (size_t output = 0; output < OUTPUTS; output++)
        expect_content(paths->of[output].text, "older");
}

static void a_whole_run_replaces_every_older_file(void **state)
{
    const struct mirrored *trace = *state;
    struct paths paths = older_files("whole", "");
    struct outcome outcome =
        finish_command(start_with(trace->all.text, &paths, (struct redirects){0}));
    assert_int_equal(outcome.status, 0);
    expect_same_content(paths.of[DATA].text, trace->originals.text);
    expect_same_content(paths.of[DUPS].text, trace->copies.text);
    json_t *report = json_load_file(paths.of[REPORT].text, 0, NULL);
    assert_int_equal(stats_number(report, "duplicates"), trace->copy_count);
    json_decref(report);
    assert_int_equal(count_files("whole*"), OUTPUTS);
}

static void one_failed_output_spares_the_older_files_of_the_others(void **state)
{
    const struct mirrored *trace = *state;
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    close(ends[0]);
    const struct {
        struct path path;
        const char *cause;
    } failures[] = {
        {{"/dev/full"}, "No space left"},
        {symbolic_link("full.zst", "/dev/full"), "No space left"},
        {{"-"}, "Broken pipe"},
        {scratch_path("no/folder"), "No such file"},
    };
    const struct paths older = older_files("spared", "");
    for (size_t at = 0; at < COUNT_OF(failures); at++)
        for (size_t output = 0; output < OUTPUTS; output++) {
            struct paths paths = older;
            paths.of[output] = failures[at].path;
            pid_t process = start_with(trace->all.text, &paths, (struct redirects){.out = ends[1]});
            expect_failure(finish_command(process), 1, failures[at].cause);
            expect_older(&older);
        }
    close(ends[1]);
}

static struct outcome run_with_size_limit(const char *input, const struct paths *paths, rlim_t size)
{
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){size, limit.rlim_max}), 0);
    pid_t process = start_with(input, paths, (struct redirects){0});
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
    return finish_command(process);
}

/* A compressed file's last bytes are written only as it is closed. */
static void a_size_limit_spares_them_all_even_at_the_last_byte(void **state)
{
    const struct mirrored *trace = *state;
    static const char *const extensions[] = {".pcap", ".gz", ".zst", ".lz4"};
    for (size_t at = 0; at < COUNT_OF(extensions); at++) {
        struct paths paths = older_files("limited", extensions[at]);
        assert_int_equal(run_with_size_limit(trace->all.text, &paths, 1 << 30).status, 0);
        struct stat whole;
        assert_int_equal(stat(paths.of[DATA].text, &whole), 0);

        paths = older_files("limited", extensions[at]);
        expect_failure(run_with_size_limit(trace->all.text, &paths, (rlim_t)whole.st_size - 1), 1,
                       "File too large");
        expect_older(&paths);
    }
}

/* The packets that stay fit, and the other output fails only as its stream ends. */
static void a_late_failure_of_a_compressed_output_spares_the_others(void **state)
{
    (void)state;
    struct path input = scratch_path("copies-of-one.pcap");
    run_ok(ARGS("generate", "-c2000", "--sizes=64", "--duplicates=100%", "-w", input.text));
    for (size_t failing = DUPS; failing <= EXPLAIN; failing++) {
        struct paths paths = older_files("late", ".lz4");
        const struct paths older = paths;
        paths.of[DUPS + EXPLAIN - failing] = (struct path){"/dev/null"};
        expect_failure(run_with_size_limit(input.text, &paths, 4096), 1, "File too large");
        expect_older(&older);
    }
}

static void a_report_that_fails_part_way_spares_the_others(void **state)
{
    (void)state;
    struct path input = copy_to_scratch("few.pcap", SAMPLE_TRACE, 0);
    assert_int_equal(truncate(input.text, SPLIT_FILE_HEADER), 0);
    static const char *const extensions[] = {"", ".gz"};
    for (size_t at = 0; at < COUNT_OF(extensions); at++) {
        struct paths paths = older_files("long-report", extensions[at]);
        /* Every output but the report has room. */
        assert_int_equal(run_with_size_limit(input.text, &paths, 200).status, 1);
        expect_older(&paths);
    }
}

static void a_cut_input_gives_its_whole_packets_and_says_where(void **state)
{
    const struct mirrored *trace = *state;
    struct path cut = copy_to_scratch("cut.pcap", trace->all.text, 5);
    struct path whole = save_run_of_records("uncut.pcap", &trace->pcap, 0, MIRRORED_PACKETS - 1);
    struct path expected = scratch_path("expected.pcap");
    run_ok(ARGS("dedup", "-r", whole.text, "-w", expected.text));

    struct paths paths = older_files("cut", "");
    struct outcome outcome = finish_command(start_with(cut.text, &paths, (struct redirects){0}));
    expect_failure(outcome, 1, cut.text);
    static const char *const partials[] = {"cut0.partial", "cut1.partial", "cut2.partial",
                                           "cut3.partial"};
    for (size_t output = 0; output < OUTPUTS; output++)
        assert_contains(outcome.err, scratch_path(partials[output]).text);
    expect_older(&paths);
    expect_same_content(scratch_path(partials[DATA]).text, expected.text);

    struct path fresh = scratch_path("cut-fresh.pcap");
    struct path empty = scratch_file("cut-empty.json", "", 0);
    outcome =
        run_command(ARGS("dedup", "-r", cut.text, "-w", fresh.text, flags[REPORT], empty.text));
    assert_int_equal(outcome.status, 1);
    assert_contains(outcome.err, "11,999 packets in");
    assert_contains(outcome.err, fresh.text);
    expect_same_content(fresh.text, expected.text);
    json_t *report = json_load_file(empty.text, 0, NULL);
    assert_contains(stats_text(report, "error"), cut.text);
    json_decref(report);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_output_is_an_input_or_the_config_by_any_name),
        cmocka_unit_test(no_two_outputs_are_one_file_even_a_new_one),
        cmocka_unit_test(redirected_streams_count_as_their_files),
        cmocka_unit_test(a_whole_run_replaces_every_older_file),
        cmocka_unit_test(one_failed_output_spares_the_older_files_of_the_others),
        cmocka_unit_test(a_size_limit_spares_them_all_even_at_the_last_byte),
        cmocka_unit_test(a_late_failure_of_a_compressed_output_spares_the_others),
        cmocka_unit_test(a_report_that_fails_part_way_spares_the_others),
        cmocka_unit_test(a_cut_input_gives_its_whole_packets_and_says_where),
    };
    return cmocka_run_group_tests(tests, mirrored_setup, mirrored_teardown);
}
