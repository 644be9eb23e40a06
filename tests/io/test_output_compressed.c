#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "io/encoder_adapter.h"
#include "io/output.h"
#include "tests/support/check.h"

static const struct format {
    const char *name, *tool;
} formats[] = {
    {"out.gz", "gzip"}, {"out.ZST", "zstd"},  {"out.Lz4", "lz4"},
    {"out.xz", "xz"},   {"out.bz2", "bzip2"},
};

static weir_error error;
static uint8_t plain[5 * SLICE_SIZE + 1000];

/* The first slice cannot be compressed, and the rest can. */
static int fill_plain(void **state)
{
    (void)state;
    uint64_t seed = 1;
    random_fill(&seed, plain, sizeof plain);
    for (size_t i = SLICE_SIZE; i < sizeof plain; i++)
        plain[i] &= i % 16 ? 0 : 0xff;
    return 0;
}

static weir_output *open_output(const char *path)
{
    weir_output *output = NULL;
    assert_ok(weir_output_open(&output, path, NULL, &error), &error);
    return output;
}

static void write_file(const char *path, size_t size, uint32_t longest_write, bool complete)
{
    uint64_t seed = size;
    weir_output *output = open_output(path);
    for (size_t done = 0; done < size;) {
        size_t count = random_between(&seed, 0, longest_write);
        count = MIN(count, size - done);
        const struct iovec parts[] = {{plain + done, count / 3},
                                      {plain + done + count / 3, count - count / 3}};
        assert_ok(weir_output_write_parts(output, parts, COUNT_OF(parts), &error), &error);
        done += count;
    }
    assert_ok(weir_output_close(output, complete, &error), &error);
}

/* Decodes more of a stream, which must give exactly `size` bytes of `plain` from `from` on. */
static void expect_decoded(struct decoder *decoder, struct bytes packed, size_t from, size_t size)
{
    static uint8_t decoded[sizeof plain + 1];
    struct codec_buffers buffers = {packed.data, packed.size, decoded, sizeof decoded, false};
    assert_ok(decoder_run(decoder, &buffers, &error), &error);
    assert_int_equal(buffers.in_size, 0);
    assert_int_equal(sizeof decoded - buffers.out_size, size);
    assert_memory_equal(decoded, plain + from, size);
}

static void expect_whole_stream(const char *path, size_t size)
{
    struct bytes packed = read_file(path);
    struct decoder decoder = {0};
    assert_true(codec_recognizes(packed.data, packed.size));
    expect_decoded(&decoder, packed, 0, size);
    assert_ok(decoder_check_end(&decoder, 0, &error), &error);
    free(packed.data);
}

static void test_sizes_around_a_slice(void **state)
{
    (void)state;
    static const size_t sizes[] = {0, 1, SLICE_SIZE, 2 * SLICE_SIZE, 2 * SLICE_SIZE + 1};
    for (size_t f = 0; f < COUNT_OF(formats); f++)
        for (size_t s = 0; s < COUNT_OF(sizes); s++) {
            struct path path = scratch_path(formats[f].name);
            write_file(path.text, sizes[s], 100000, true);
            expect_whole_stream(path.text, sizes[s]);
        }
}

static void expect_tool_decodes(const char *tool, const char *path, size_t size)
{
    enum { SHELL_NOT_FOUND = 127 };
    struct path decoded = scratch_path("decoded");
    char command[3 * sizeof decoded];
    snprintf(command, sizeof command, "%s -dc <'%s' >'%s'", tool, path, decoded.text);
    int status = system(command);
    if (WIFEXITED(status) && WEXITSTATUS(status) == SHELL_NOT_FOUND)
        skip_because("a compression command is missing");
    assert_int_equal(status, 0);

    struct bytes content = read_file(decoded.text);
    assert_int_equal(content.size, size);
    assert_memory_equal(content.data, plain, size);
    free(content.data);
}

static void test_the_standard_commands_read_it(void **state)
{
    (void)state;
    static const size_t sizes[] = {0, sizeof plain};
    for (size_t f = 0; f < COUNT_OF(formats); f++)
        for (size_t s = 0; s < COUNT_OF(sizes); s++) {
            struct path path = scratch_path(formats[f].name);
            write_file(path.text, sizes[s], sizeof plain, true);
            expect_tool_decodes(formats[f].tool, path.text, sizes[s]);
        }
}

static struct bytes write_on(const cpu_set_t *cores, const char *name, size_t size,
                             uint32_t longest_write)
{
    assert_int_equal(sched_setaffinity(0, sizeof *cores, cores), 0);
    write_file(scratch_path(name).text, size, longest_write, true);
    return read_file(scratch_path(name).text);
}

static void test_content_depends_on_neither_cores_nor_writes(void **state)
{
    (void)state;
    cpu_set_t all;
    cpu_set_t one;
    assert_int_equal(sched_getaffinity(0, sizeof all, &all), 0);
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);

    for (size_t f = 0; f < COUNT_OF(formats); f++) {
        struct bytes serial = write_on(&one, formats[f].name, 2 * SLICE_SIZE, 100);
        struct bytes parallel = write_on(&all, formats[f].name, 2 * SLICE_SIZE, sizeof plain);
        assert_in_range(serial.size, SLICE_SIZE, SLICE_SIZE * 3 / 2);
        assert_int_equal(parallel.size, serial.size);
        assert_memory_equal(parallel.data, serial.data, serial.size);
        free(serial.data);
        free(parallel.data);
    }
}

/* Random bytes are stored as they are, so only a checksum can tell that one has changed. */
static void test_a_changed_byte_is_noticed(void **state)
{
    (void)state;
    for (size_t f = 0; f < COUNT_OF(formats); f++) {
        struct path path = scratch_path(formats[f].name);
        write_file(path.text, 1000, 1000, true);
        struct bytes packed = read_file(path.text);
        packed.data[500] ^= 1;

        uint8_t decoded[10000];
        struct decoder decoder = {0};
        struct codec_buffers buffers = {packed.data, packed.size, decoded, sizeof decoded, false};
        assert_int_equal(decoder_run(&decoder, &buffers, &error), WEIR_ERROR_DAMAGED);
        decoder_release(&decoder);
        free(packed.data);
    }
}

static void test_an_incomplete_output_is_a_whole_stream(void **state)
{
    (void)state;
    for (size_t f = 0; f < COUNT_OF(formats); f++) {
        struct path path = scratch_path(formats[f].name);
        char partial[sizeof path + sizeof ".partial"];
        snprintf(partial, sizeof partial, "%s.partial", path.text);
        write_file(path.text, 10, 10, true);

        write_file(path.text, 0, 10, false);
        assert_int_not_equal(access(partial, F_OK), 0);
        write_file(path.text, 5000, 100, false);
        expect_whole_stream(partial, 5000);
        expect_whole_stream(path.text, 10);
    }
}

static struct bytes read_waiting(int descriptor)
{
    static uint8_t waiting[4096];
    ssize_t size = read(descriptor, waiting, sizeof waiting);
    assert_true(size > 0);
    return (struct bytes){.data = waiting, .size = (size_t)size};
}

static void test_a_pipe_gets_each_write_at_once(void **state)
{
    (void)state;
    for (size_t f = 0; f < COUNT_OF(formats); f++) {
        struct path path = scratch_path(formats[f].name);
        unlink(path.text);
        assert_int_equal(mkfifo(path.text, 0600), 0);
        int reader = open(path.text, O_RDONLY | O_NONBLOCK);
        weir_output *output = open_output(path.text);

        struct decoder decoder = {0};
        for (size_t done = 0, size = 1; size <= 1000; done += size, size *= 10) {
            assert_ok(weir_output_write(output, plain + done, size, &error), &error);
            expect_decoded(&decoder, read_waiting(reader), done, size);
        }
        assert_ok(weir_output_close(output, true, &error), &error);
        expect_decoded(&decoder, read_waiting(reader), 0, 0);
        assert_ok(decoder_check_end(&decoder, 0, &error), &error);
        close(reader);
        unlink(path.text);
    }
}

static void test_a_full_disk_is_reported_by_write_or_close(void **state)
{
    (void)state;
    for (size_t f = 0; f < COUNT_OF(formats); f++) {
        struct path path = scratch_path(formats[f].name);
        unlink(path.text);
        assert_int_equal(symlink("/dev/full", path.text), 0);
        assert_int_equal(weir_output_close(open_output(path.text), true, &error),
                         WEIR_ERROR_SYSTEM);
        assert_contains(error.message, "No space left");

        weir_output *output = open_output(path.text);
        assert_int_equal(weir_output_write(output, plain, sizeof plain, &error), WEIR_ERROR_SYSTEM);
        assert_contains(error.message, "No space left");
        assert_ok(weir_output_close(output, false, &error), &error);
        unlink(path.text);
    }
}

static void test_only_the_end_of_the_name_counts(void **state)
{
    (void)state;
    static const char *const names[] = {"gz", "a.gz.pcap", "a.gzip", "folder.gz/a"};
    assert_int_equal(mkdir(scratch_path("folder.gz").text, 0700), 0);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        write_file(scratch_path(names[i]).text, 100, 100, true);
        struct bytes content = read_file(scratch_path(names[i]).text);
        assert_int_equal(content.size, 100);
        free(content.data);
    }
}

static void test_bytes_after_the_end_of_a_stream_begin_another(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        struct path path = scratch_path(formats[i].name);
        weir_output *output = open_output(path.text);
        for (size_t done = 0; done < 2000; done += 1000) {
            assert_ok(weir_output_write(output, plain + done, 1000, &error), &error);
            assert_ok(output_end_stream(output, &error), &error);
        }
        assert_ok(weir_output_close(output, true, &error), &error);
        struct bytes packed = read_file(path.text);
        struct decoder decoder = {0};
        expect_decoded(&decoder, packed, 0, 2000);
        assert_ok(decoder_check_end(&decoder, 0, &error), &error);
        decoder_release(&decoder);
        free(packed.data);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_sizes_around_a_slice),
        cmocka_unit_test(test_the_standard_commands_read_it),
        cmocka_unit_test(test_content_depends_on_neither_cores_nor_writes),
        cmocka_unit_test(test_a_changed_byte_is_noticed),
        cmocka_unit_test(test_an_incomplete_output_is_a_whole_stream),
        cmocka_unit_test(test_a_pipe_gets_each_write_at_once),
        cmocka_unit_test(test_a_full_disk_is_reported_by_write_or_close),
        cmocka_unit_test(test_bytes_after_the_end_of_a_stream_begin_another),
        cmocka_unit_test(test_only_the_end_of_the_name_counts),
    };
    return cmocka_run_group_tests(tests, fill_plain, NULL);
}
