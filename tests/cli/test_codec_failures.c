/* What `weir encode` and `weir decode` refuse, and what they leave when they fail. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "tests/support/command.h"
#include "tests/support/compress.h"
#include "tests/support/net.h"

static struct path original, encoded;

static int make_stream(void **state)
{
    (void)state;
    original = scratch_path("original.pcap");
    encoded = scratch_path("good.weir");
    run_ok(ARGS("generate", "--size=3MB", "--repeats=30%", "-w", original.text));
    run_ok(ARGS("encode", "-r", original.text, "-w", encoded.text));
    return 0;
}

static void wrong_usage_is_named(void **state)
{
    (void)state;
    static const struct {
        const char *cause;
        const char *arguments[6];
    } cases[] = {
        {"encode needs an input", {"encode"}},
        {"decode needs an input", {"decode", "-w", "/dev/null"}},
        {"takes one input, but 2", {"encode", "-r", SAMPLE_TRACE, SAMPLE_TRACE}},
        {"takes one input, but 2", {"decode", "-r", "a", "-r", "b"}},
        {"-f does not apply", {"encode", "-r", SAMPLE_TRACE, "-f", "tcp"}},
        {"-c does not apply", {"encode", "-r", SAMPLE_TRACE, "-c5"}},
        {"-i does not apply", {"decode", "-i", "none"}},
        {"--loop=2 does not apply", {"encode", "-r", SAMPLE_TRACE, "--loop=2"}},
        {"--cache 1KiB: must be from 64KiB", {"encode", "-r", SAMPLE_TRACE, "--cache=1KiB"}},
        {"--cache 1TiB: must be from 64KiB", {"encode", "-r", SAMPLE_TRACE, "--cache=1TiB"}},
        {"--cache 1000000: expected", {"encode", "-r", SAMPLE_TRACE, "--cache=1000000"}},
        {"from 4 to 8", {"encode", "-r", SAMPLE_TRACE, "--select-bits=0"}},
        {"from 4 to 8", {"encode", "-r", SAMPLE_TRACE, "--select-bits=4294967301"}},
        {"unknown option --cache", {"decode", "-r", "a", "--cache=1GiB"}},
        {"cannot both go to standard output",
         {"encode", "-r", SAMPLE_TRACE, "-w-", "--stats-json=-"}},
    };
    for (size_t at = 0; at < COUNT_OF(cases); at++)
        expect_failure(run_command(cases[at].arguments), 2, cases[at].cause);
}

static void the_wrong_kind_of_input_creates_nothing(void **state)
{
    (void)state;
    struct path out = scratch_path("never");
    expect_failure(run_command(ARGS("encode", "-r", "LICENSE", "-w", out.text)), 1, "--raw");
    expect_failure(run_command(ARGS("encode", "-r-", "-w", out.text)), 1, "--raw");
    expect_failure(run_command(ARGS("decode", "-r", SAMPLE_TRACE, "-w", out.text)), 1,
                   "not a weir stream");
    struct outcome missing = run_command(ARGS("decode", "-r", "missing", "-w", out.text));
    expect_failure(missing, 1, "No such file");
    assert_null(strstr(missing.err, "--memory"));
    assert_false(file_exists(out.text));
}

static void an_input_is_never_written_over(void **state)
{
    (void)state;
    struct path copy = copy_to_scratch("copy.weir", encoded.text, 0);
    struct path link = scratch_path("link.weir");
    assert_int_equal(symlink(copy.text, link.text), 0);
    expect_failure(run_command(ARGS("encode", "--raw", "-r", copy.text, "-w", link.text)), 2,
                   "same file");
    expect_failure(run_command(ARGS("decode", "-r", link.text, "-w", copy.text)), 2, "same file");
    expect_same_content(copy.text, encoded.text);
}

static void expect_refused(const struct bytes *stream, size_t size, const struct bytes *right)
{
    struct path bad = scratch_file("bad.weir", stream->data, size);
    struct outcome outcome = run_command(ARGS("decode", "-r", bad.text, "-w-"));
    expect_failure(outcome, 1, "bad.weir");
    assert_in_range(outcome.out_size, 0, right->size);
    assert_memory_equal(outcome.out, right->data, outcome.out_size);
    expect_failure(run_command(ARGS("decode", "-r", bad.text)), 1, "bad.weir");
}

static void damage_fails_with_no_wrong_byte_written(void **state)
{
    (void)state;
    struct bytes right = read_file(original.text);
    struct bytes stream = read_file(encoded.text);
    const size_t places[] = {0, 9, 17, 33, 70, stream.size / 2, stream.size - 30, stream.size - 1};
    for (size_t at = 0; at < COUNT_OF(places); at++) {
        expect_refused(&stream, places[at], &right);
        stream.data[places[at]] ^= 0x10;
        expect_refused(&stream, stream.size, &right);
        stream.data[places[at]] ^= 0x10;
    }
    free(stream.data);
    free(right.data);
}

static void an_older_file_survives_a_failed_decode(void **state)
{
    (void)state;
    struct path cut = copy_to_scratch("cut.weir", encoded.text, 1000);
    struct path older = scratch_file("older.pcap", "old", 3);
    struct outcome outcome =
        run_command(ARGS("decode", "-r", cut.text, "-w", older.text, "--stats-json=-"));
    expect_failure(outcome, 1, "older.pcap.partial");
    assert_contains(stats_text(stats_of(outcome), "error"), "cut");
    expect_content(older.text, "old");
    run_ok(ARGS("decode", "-r", encoded.text, "-w", older.text));
    expect_same_content(older.text, original.text);
}

static void a_failed_encode_spares_the_older_file_and_leaves_no_whole_stream(void **state)
{
    (void)state;
    struct bytes plain = read_file(original.text);
    struct bytes packed = compress_as("gzip", plain.data, plain.size);
    struct path cut = scratch_file("cut.pcap.gz", packed.data, packed.size / 2);
    struct path older = scratch_file("older.weir", "old", 3);
    expect_failure(run_command(ARGS("encode", "-r", cut.text, "-w", older.text)), 1,
                   "older.weir.partial");
    expect_content(older.text, "old");
    expect_failure(run_command(ARGS("decode", "-r", scratch_path("older.weir.partial").text)), 1,
                   "cut");
    free(packed.data);
    free(plain.data);
}

static void a_closed_standard_input_is_a_failure(void **state)
{
    (void)state;
    expect_failure(
        finish_command(start_command((struct redirects){.in = -1}, ARGS("decode", "-r-"))), 1,
        "cannot open standard input");
}

static void a_full_disk_is_a_failure(void **state)
{
    (void)state;
    expect_failure(run_command(ARGS("encode", "-r", original.text, "-w/dev/full")), 1, "No space");
    expect_failure(run_command(ARGS("decode", "-r", encoded.text, "-w/dev/full")), 1, "No space");
}

static void a_cache_over_the_memory_is_refused_at_once(void **state)
{
    (void)state;
    struct path out = scratch_path("never");
    expect_failure(run_command(ARGS("decode", "-r", encoded.text, "--memory=1MB", "-w", out.text)),
                   1, "--memory");
    assert_false(file_exists(out.text));
    run_ok(ARGS("decode", "-r", encoded.text, "--memory=3MB"));
}

static struct outcome run_with_config(const char *command, const char *input, const char *text)
{
    struct path config = scratch_file("test.ini", text, strlen(text));
    return run_command(ARGS(command, "-r", input, "--config", config.text, "--stats-json=-"));
}

static void decode_passes_over_what_is_set_for_other_commands(void **state)
{
    (void)state;
    struct outcome outcome = run_with_config("decode", encoded.text,
                                             "backend = cuda\nstreams = 4\nisa = avx512\nmemory = "
                                             "1MB\nwindow = 1s\ncache = 2GiB\nraw\nthreads = 3\n");
    assert_int_equal(outcome.status, 0);
    assert_string_equal(stats_text(stats_of(outcome), "backend"), "cpu");
    assert_int_equal(stats_number(stats_of(outcome), "threads"), 3);
    run_ok(ARGS("decode", "-r", encoded.text, "--backend=cuda"));

    expect_failure(run_with_config("decode", encoded.text, "[decode]\nmemory = 1MB\n"), 1,
                   "--memory");
    expect_failure(run_with_config("decode", encoded.text, "threds = 2\n"), 2, "unknown key");
    expect_failure(run_with_config("decode", encoded.text, "[decode]\nraw = yes\n"), 2, "[encode]");
}

static void encode_takes_its_keys(void **state)
{
    (void)state;
    struct outcome outcome =
        run_with_config("encode", "LICENSE", "cache = 2MiB\n[encode]\nraw = yes\n");
    assert_int_equal(stats_number(stats_of(outcome), "cache"), 2 << 20);
    expect_failure(run_with_config("encode", SAMPLE_TRACE, "select-bits = 9\n"), 2,
                   "test.ini:1: select-bits = 9");
    expect_failure(run_with_config("encode", SAMPLE_TRACE, "filter = tcp\n"), 2,
                   "no option 'filter'");
    run_ok(ARGS("encode", "--config=configs/archive.ini", "-r", SAMPLE_TRACE));
    run_ok(ARGS("decode", "--config=configs/archive.ini", "-r", encoded.text));
    run_ok(ARGS("analyze", "--config=configs/archive.ini", "-r", SAMPLE_TRACE));
}

static bool is_drained(int pipe)
{
    int waiting = 0;
    return ioctl(pipe, FIONREAD, &waiting) == 0 && waiting == 0;
}

/* Sends SIGINT once the command has read `path` from a pipe that stays open. */
static struct outcome interrupt_pipe(const char *path, const char *const *arguments)
{
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    pid_t process = start_command((struct redirects){.in = ends[0]}, arguments);
    close(ends[0]);
    struct bytes input = read_file(path);
    assert_int_equal(write(ends[1], input.data, input.size), input.size);
    free(input.data);
    wait_until(is_drained(ends[1]));
    assert_int_equal(kill(process, SIGINT), 0);
    struct outcome outcome = finish_command(process);
    close(ends[1]);
    return outcome;
}

static void a_signal_ends_the_stream_of_a_pipe_whole(void **state)
{
    (void)state;
    struct path stream = scratch_path("signal.weir");
    struct path decoded = scratch_path("signal.pcap");
    struct outcome outcome =
        interrupt_pipe(original.text, ARGS("encode", "-r-", "-w", stream.text));
    assert_int_equal(outcome.status, 0);
    assert_contains(outcome.err, "only the input so far");
    run_ok(ARGS("decode", "-r", stream.text, "-w", decoded.text));
    expect_same_content(decoded.text, original.text);
}

static void a_signal_fails_a_decode_even_of_a_pipe(void **state)
{
    (void)state;
    struct path start = copy_to_scratch("start.weir", encoded.text, 1000);
    struct path older = scratch_file("stopped.pcap", "old", 3);
    expect_failure(interrupt_pipe(start.text, ARGS("decode", "-r-", "-w", older.text)), 1,
                   "SIGINT");
    expect_content(older.text, "old");
    expect_failure(interrupt_pipe(start.text, ARGS("decode", "-r-")), 1, "SIGINT");
}

int main(void)
{
    signal(SIGPIPE, SIG_IGN);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wrong_usage_is_named),
        cmocka_unit_test(the_wrong_kind_of_input_creates_nothing),
        cmocka_unit_test(an_input_is_never_written_over),
        cmocka_unit_test(damage_fails_with_no_wrong_byte_written),
        cmocka_unit_test(an_older_file_survives_a_failed_decode),
        cmocka_unit_test(a_failed_encode_spares_the_older_file_and_leaves_no_whole_stream),
        cmocka_unit_test(a_closed_standard_input_is_a_failure),
        cmocka_unit_test(a_full_disk_is_a_failure),
        cmocka_unit_test(a_cache_over_the_memory_is_refused_at_once),
        cmocka_unit_test(decode_passes_over_what_is_set_for_other_commands),
        cmocka_unit_test(encode_takes_its_keys),
        cmocka_unit_test(a_signal_ends_the_stream_of_a_pipe_whole),
        cmocka_unit_test(a_signal_fails_a_decode_even_of_a_pipe),
    };
    return cmocka_run_group_tests(tests, make_stream, NULL);
}
