/* Round trips through `weir encode` and `weir decode`. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/command.h"
#include "tests/support/compress.h"

#define ENCODED(...) stats_of(run_ok(ARGS("encode", "--stats-json=-", __VA_ARGS__)))

static struct path objects(void)
{
    struct path trace = scratch_path("objects.pcap");
    if (!file_exists(trace.text))
        run_ok(ARGS("generate", "--objects", "--size=6MB", "--object-sizes=20KB-60KB", "-w",
                    trace.text));
    return trace;
}

/* Gives the decoded file. */
static struct path round_trip(const char *path, const char *flag, const char *name)
{
    struct path encoded = scratch_path(name);
    struct path decoded = scratch_path("decoded");
    run_ok(ARGS("encode", "-r", path, "-w", encoded.text, flag));
    run_ok(ARGS("decode", "-r", encoded.text, "-w", decoded.text));
    return decoded;
}

static void expect_round_trip(const char *path, const char *flag)
{
    expect_same_content(round_trip(path, flag, "trip.weir").text, path);
}

static void a_capture_comes_back_under_every_option(void **state)
{
    (void)state;
    static const char *const flags[] = {
        NULL,          "--raw",       "--cache=64KiB",    "--select-bits=4", "--select-bits=8",
        "--threads=1", "--threads=5", "--batch-size=64B", "--isa=scalar",
    };
    for (size_t at = 0; at < COUNT_OF(flags); at++)
        expect_round_trip(objects().text, flags[at]);
}

static void cuda_output_decodes(void **state)
{
    (void)state;
    require_device("cuda 0");
    expect_round_trip(objects().text, "--backend=cuda");
}

static void raw_takes_any_bytes(void **state)
{
    (void)state;
    static uint8_t bytes[1 << 20];
    expect_round_trip(scratch_file("empty", "", 0).text, "--raw");
    expect_round_trip(scratch_file("byte", "x", 1).text, "--raw");
    expect_round_trip(scratch_file("zeros", bytes, sizeof bytes).text, "--raw");
    uint64_t seed = 1;
    random_fill(&seed, bytes, sizeof bytes);
    struct path noise = scratch_file("noise", bytes, sizeof bytes);
    expect_round_trip(noise.text, "--raw");
    assert_in_range(stats_number(ENCODED("--raw", "-r", noise.text), "bytes_out"), sizeof bytes,
                    sizeof bytes + sizeof bytes / 1000);
}

static void a_compressed_capture_comes_back_plain_unless_raw(void **state)
{
    (void)state;
    struct bytes plain = read_file(SAMPLE_TRACE);
    struct bytes packed = compress_as("gzip", plain.data, plain.size);
    struct path path = scratch_file("sample.pcap.gz", packed.data, packed.size);
    expect_same_content(round_trip(path.text, NULL, "trip.weir").text, SAMPLE_TRACE);
    expect_round_trip(path.text, "--raw");
    free(packed.data);
    free(plain.data);
}

static void a_compressed_original_is_not_compressed_again(void **state)
{
    (void)state;
    struct bytes packed = compress_as("gzip", "some text", 9);
    struct path original = scratch_file("text.gz", packed.data, packed.size);
    struct path encoded = scratch_path("text.weir");
    struct path restored = scratch_path("restored.gz");
    run_ok(ARGS("encode", "--raw", "-r", original.text, "-w", encoded.text));
    run_ok(ARGS("decode", "-r", encoded.text, "-w", restored.text));
    expect_same_content(restored.text, original.text);
    free(packed.data);
}

static void a_name_compresses_the_stream(void **state)
{
    (void)state;
    expect_same_content(round_trip(SAMPLE_TRACE, NULL, "trip.weir.zst").text, SAMPLE_TRACE);
    struct bytes packed = read_file(scratch_path("trip.weir.zst").text);
    assert_memory_equal(packed.data, "\x28\xb5\x2f\xfd", 4);
    free(packed.data);
}

/* Feeds the command a file through a pipe, and keeps its output as the scratch file `name`. */
static struct path through_pipe(const char *command, const char *path, const char *name)
{
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    pid_t process = start_command((struct redirects){.in = ends[0]}, ARGS(command, "-r-", "-w-"));
    close(ends[0]);
    struct bytes input = read_file(path);
    const ssize_t written = write(ends[1], input.data, input.size);
    close(ends[1]);
    free(input.data);
    struct outcome outcome = finish_command(process);
    if (outcome.status != 0 || (size_t)written != input.size)
        fail_msg("%s of %s: %s", command, path, outcome.err);
    return scratch_file(name, outcome.out, outcome.out_size);
}

static struct path piped_round_trip(const char *path)
{
    return through_pipe("decode", through_pipe("encode", path, "piped.weir").text, "piped");
}

static void both_work_in_pipes(void **state)
{
    (void)state;
    expect_same_content(piped_round_trip(objects().text).text, objects().text);
}

static void check_capture(const struct corpus_capture *capture, void *context)
{
    (void)context;
    const char *path = capture->path.text;
    struct path decoded = round_trip(path, NULL, "trip.weir");
    expect_same_content(piped_round_trip(path).text, decoded.text);
    if (strncmp(strrchr(path, '.'), ".pcap", strlen(".pcap")) == 0) {
        expect_same_content(decoded.text, path);
        return;
    }
    /* It was compressed. */
    const json_t *stats = stats_of(
        run_ok(ARGS("fingerprint", "-r", decoded.text, "--scope=frame", "--stats-json=-")));
    assert_int_equal(stats_number(stats, "packets_in"), capture->packets);
    assert_int_equal(stats_xor(stats), capture->frame_fingerprints_xor);
    expect_round_trip(path, "--raw");
}

static void the_corpus_comes_back(void **state)
{
    (void)state;
    for_each_capture(check_capture, NULL);
}

static size_t size_of_file(const char *path)
{
    struct bytes file = read_file(path);
    free(file.data);
    return file.size;
}

static void the_figures_are_those_of_the_files(void **state)
{
    (void)state;
    struct path encoded = scratch_path("counted.weir");
    json_t *made = json_deep_copy(ENCODED("-r", objects().text, "-w", encoded.text));
    assert_int_equal(stats_number(made, "bytes_in"), size_of_file(objects().text));
    assert_int_equal(stats_number(made, "bytes_out"), size_of_file(encoded.text));
    assert_int_equal(stats_number(made, "cache"), 1 << 30);
    assert_true(stats_number(made, "redundant_bytes") > stats_number(made, "bytes_in") / 5);
    assert_string_equal(stats_text(made, "backend"), "cpu");
    assert_true(json_is_real(json_object_get(made, "run_seconds")));
    assert_null(json_object_get(made, "packets_in"));

    struct outcome checked = run_ok(ARGS("decode", "-r", encoded.text, "--stats-json=-"));
    assert_contains(checked.err, "6 MB checked");
    const json_t *read = stats_of(checked);
    assert_int_equal(stats_number(read, "bytes_in"), stats_number(made, "bytes_out"));
    assert_int_equal(stats_number(read, "bytes_out"), stats_number(made, "bytes_in"));
    assert_int_equal(stats_number(read, "matches"), stats_number(made, "matches"));
    assert_int_equal(stats_number(read, "redundant_bytes"), stats_number(made, "redundant_bytes"));
    json_decref(made);
}

static void without_an_output_encode_only_counts(void **state)
{
    (void)state;
    struct outcome outcome = run_ok(ARGS("encode", "-r", objects().text));
    assert_int_equal(outcome.out_size, 0);
    assert_contains(outcome.err, " if written: ");
    assert_string_equal(run_ok(ARGS("encode", "-q", "-r", objects().text)).err, "");
}

static void a_small_cache_finds_less(void **state)
{
    (void)state;
    const uint64_t all = stats_number(ENCODED("-r", objects().text), "redundant_bytes");
    const json_t *stats = ENCODED("-r", objects().text, "--cache=256KiB");
    assert_int_equal(stats_number(stats, "cache"), 256 << 10);
    assert_true(stats_number(stats, "redundant_bytes") < all / 2);
}

int main(void)
{
    signal(SIGPIPE, SIG_IGN);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_capture_comes_back_under_every_option),
        cmocka_unit_test(cuda_output_decodes),
        cmocka_unit_test(raw_takes_any_bytes),
        cmocka_unit_test(a_compressed_capture_comes_back_plain_unless_raw),
        cmocka_unit_test(a_compressed_original_is_not_compressed_again),
        cmocka_unit_test(a_name_compresses_the_stream),
        cmocka_unit_test(both_work_in_pipes),
        cmocka_unit_test(the_corpus_comes_back),
        cmocka_unit_test(the_figures_are_those_of_the_files),
        cmocka_unit_test(without_an_output_encode_only_counts),
        cmocka_unit_test(a_small_cache_finds_less),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
