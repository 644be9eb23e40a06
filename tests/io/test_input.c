#include "io/input.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <zlib.h>

#include "tests/support/check.h"
#include "tests/support/compress.h"

enum { SAMPLE_SIZE = 600000, SMALL_SIZE = 3000, MAGIC_SIZE = 4 };

static const char *const codecs[] = {"gzip", "zstd", "lz4", "xz", "bzip2"};

/* Stretches of noise, which codecs store as they are, between stretches that compress. */
static uint8_t sample[SAMPLE_SIZE];
static struct bytes packed_samples[COUNT_OF(codecs)];
static uint64_t seed;
static weir_error error;

static int make_samples(void **state)
{
    (void)state;
    random_fill(&seed, sample, sizeof sample);
    for (size_t i = 100; i < sizeof sample; i++)
        if (i / 150000 % 2 == 0 && i % 32 > 7)
            sample[i] = sample[i - 100];
    for (size_t i = 0; i < COUNT_OF(codecs); i++)
        packed_samples[i] = compress_as(codecs[i], sample, sizeof sample);
    return 0;
}

static int free_samples(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(codecs); i++)
        free(packed_samples[i].data);
    return 0;
}

static int reseed(void **state)
{
    (void)state;
    seed = 1;
    return 0;
}

static struct input *open_bytes(const void *data, size_t size)
{
    struct input *input = NULL;
    assert_ok(input_open(&input, scratch_file("input", data, size).text, &error), &error);
    return input;
}

/* Opens "-" while standard input is `descriptor`. */
static struct input *open_descriptor(int descriptor)
{
    int saved = dup(STDIN_FILENO);
    dup2(descriptor, STDIN_FILENO);
    close(descriptor);
    struct input *input = NULL;
    assert_ok(input_open(&input, "-", &error), &error);
    assert_string_equal(input_name(input), "standard input");
    dup2(saved, STDIN_FILENO);
    close(saved);
    return input;
}

struct outcome {
    weir_status status;
    size_t size;
    size_t matching; /* leading bytes that equal the sample's */
};

/* Reads to the end in pieces of random size, and closes the input. */
static struct outcome read_all(struct input *input)
{
    static uint8_t piece[1 << 20];
    struct outcome outcome = {0};
    for (struct input_read read = {0}; !read.ended && outcome.status == WEIR_OK;) {
        size_t capacity = random_between(&seed, 1, 1U << random_between(&seed, 0, 20));
        outcome.status = input_read(input, outcome.size, piece, capacity, &read, &error);
        assert_in_range(read.size, read.ended ? 0 : 1, capacity);
        for (size_t i = 0; i < read.size; i++, outcome.size++)
            if (outcome.matching == outcome.size && outcome.size < SAMPLE_SIZE)
                outcome.matching += piece[i] == sample[outcome.size];
    }
    input_close(input);
    return outcome;
}

static void assert_reads(struct input *input, size_t size, weir_status status)
{
    struct outcome outcome = read_all(input);
    assert_int_equal(outcome.status, status);
    assert_int_equal(outcome.size, size);
    assert_int_equal(outcome.matching, size);
}

static void append_member(struct bytes *stream, const char *codec, size_t from, size_t to)
{
    struct bytes member = compress_as(codec, sample + from, to - from);
    bytes_append(stream, member.data, member.size);
    free(member.data);
}

static void test_plain_files(void **state)
{
    (void)state;
    static const size_t sizes[] = {0, 1, 3, 4, 5, SAMPLE_SIZE};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct input *input = open_bytes(sample, sizes[i]);
        assert_true(input_is_seekable(input));
        assert_int_equal(input_size(input), sizes[i]);
        assert_reads(input, sizes[i], WEIR_OK);
    }
}

static void *read_backwards(void *input)
{
    uint8_t piece[1000];
    for (size_t end = SAMPLE_SIZE; end > 0; end -= sizeof piece) {
        size_t offset = end - sizeof piece;
        struct input_read read;
        weir_error own_error;
        if (input_read(input, offset, piece, sizeof piece, &read, &own_error) != WEIR_OK ||
            memcmp(piece, sample + offset, sizeof piece) != 0)
            return NULL;
    }
    return input;
}

static void test_threads_share_a_plain_file(void **state)
{
    (void)state;
    struct input *input = open_bytes(sample, SAMPLE_SIZE);
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, read_backwards, input), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        void *succeeded = NULL;
        pthread_join(threads[i], &succeeded);
        assert_non_null(succeeded);
    }
    input_close(input);
}

static void test_a_file_that_shrinks_is_damaged(void **state)
{
    (void)state;
    struct input *input = open_bytes(sample, SAMPLE_SIZE);
    assert_int_equal(truncate(scratch_path("input").text, SMALL_SIZE), 0);
    assert_reads(input, SMALL_SIZE, WEIR_ERROR_DAMAGED);
    assert_contains(error.message, "shrank");
}

static void test_failures_to_open(void **state)
{
    (void)state;
    struct input *input = NULL;
    assert_int_equal(input_open(&input, scratch_path("missing").text, &error), WEIR_ERROR_SYSTEM);
    assert_contains(error.message, "missing: No such file");
    assert_int_equal(input_open(&input, scratch_path("").text, &error), WEIR_ERROR_SYSTEM);
    assert_contains(error.message, "Is a directory");
    assert_null(input);
}

static void test_standard_input_counts_from_its_position(void **state)
{
    (void)state;
    for (int compressed = 0; compressed <= 1; compressed++) {
        struct bytes file = {0};
        bytes_append(&file, "skipped", 7);
        if (compressed)
            append_member(&file, "gzip", 0, SMALL_SIZE);
        else
            bytes_append(&file, sample, SMALL_SIZE);
        int descriptor = open(scratch_file("input", file.data, file.size).text, O_RDONLY);
        assert_int_equal(lseek(descriptor, 7, SEEK_SET), 7);
        struct input *input = open_descriptor(descriptor);
        assert_int_equal(input_size(input), compressed ? 0 : SMALL_SIZE);
        assert_reads(input, SMALL_SIZE, WEIR_OK);
        assert_int_not_equal(fcntl(STDIN_FILENO, F_GETFD), -1);
        free(file.data);
    }
}

struct feeder {
    int descriptor;
    const uint8_t *data;
    size_t size;
};

static void *feed_in_random_pieces(void *argument)
{
    const struct feeder *feeder = argument;
    uint64_t own_seed = feeder->size;
    for (size_t at = 0, size = 0; at < feeder->size; at += size) {
        size = random_between(&own_seed, 1, at < 20 ? 2 : 20000);
        size = size < feeder->size - at ? size : feeder->size - at;
        if (write(feeder->descriptor, feeder->data + at, size) != (ssize_t)size)
            break;
        usleep(50);
    }
    close(feeder->descriptor);
    return NULL;
}

static void check_through_pipe(const uint8_t *data, size_t size, int flags, size_t expected)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(fcntl(ends[0], F_SETFL, flags), 0);
    struct feeder feeder = {ends[1], data, size};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, feed_in_random_pieces, &feeder), 0);
    struct input *input = open_descriptor(ends[0]);
    assert_false(input_is_seekable(input));
    assert_reads(input, expected, WEIR_OK);
    pthread_join(thread, NULL);
}

static void test_pipes(void **state)
{
    (void)state;
    for (size_t size = 0; size <= MAGIC_SIZE + 1; size++)
        check_through_pipe(sample, size, 0, size);
    check_through_pipe(sample, SAMPLE_SIZE, O_NONBLOCK, SAMPLE_SIZE);
    for (size_t i = 0; i < COUNT_OF(codecs); i++)
        check_through_pipe(packed_samples[i].data, packed_samples[i].size, i % 2 ? O_NONBLOCK : 0,
                           SAMPLE_SIZE);
}

static void ignore_signal(int number)
{
    (void)number;
}

struct waiting_reader {
    pthread_t thread;
    struct input *input;
};

static void *signal_then_interrupt(void *argument)
{
    const struct waiting_reader *reader = argument;
    usleep(5000);
    pthread_kill(reader->thread, SIGUSR1);
    usleep(5000);
    input_interrupt(reader->input);
    return NULL;
}

static void check_paused_pipe(const uint8_t *data, size_t size)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], data, size), size);
    struct waiting_reader reader = {pthread_self(), open_descriptor(ends[0])};
    uint8_t bytes[2 * SMALL_SIZE];
    struct input_read read;
    assert_ok(input_read(reader.input, 0, bytes, sizeof bytes, &read, &error), &error);
    assert_int_equal(read.size, SMALL_SIZE);
    assert_false(read.ended);

    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, signal_then_interrupt, &reader), 0);
    for (int round = 0; round < 2; round++) {
        assert_ok(input_read(reader.input, 0, bytes, sizeof bytes, &read, &error), &error);
        assert_true(read.size == 0 && read.ended);
    }
    pthread_join(thread, NULL);
    input_close(reader.input);
    close(ends[1]);
}

static void test_a_paused_pipe_gives_what_it_has_and_can_be_interrupted(void **state)
{
    (void)state;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore_signal}, NULL);
    check_paused_pipe(sample, SMALL_SIZE);
    for (size_t i = 0; i < COUNT_OF(codecs); i++) {
        struct bytes packed = compress_as(codecs[i], sample, SMALL_SIZE);
        check_paused_pipe(packed.data, packed.size - 1);
        free(packed.data);
    }
}

static void test_members_join(void **state)
{
    (void)state;
    static const char skippable_frame[] = "\x50\x2a\x4d\x18\x04\0\0\0skip";
    for (size_t i = 0; i < COUNT_OF(codecs); i++) {
        struct bytes stream = {0};
        for (size_t at = 0; at < SMALL_SIZE; at += 1000) {
            if (strcmp(codecs[i], "zstd") == 0 || strcmp(codecs[i], "lz4") == 0)
                bytes_append(&stream, skippable_frame, sizeof skippable_frame - 1);
            append_member(&stream, codecs[i], at, at + 1000);
            append_member(&stream, codecs[i], 0, 0);
        }
        assert_reads(open_bytes(stream.data, stream.size), SMALL_SIZE, WEIR_OK);
        free(stream.data);
    }
}

static void test_what_may_follow_a_member(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(codecs); i++) {
        for (size_t zeros = 0; zeros <= 8; zeros++) {
            struct bytes stream = compress_as(codecs[i], sample, 100);
            bytes_append(&stream, &(uint64_t){0}, zeros);
            assert_reads(open_bytes(stream.data, stream.size), 100, WEIR_OK);

            size_t padded_size = stream.size;
            bytes_append(&stream, "stray bytes", 1 + zeros);
            assert_reads(open_bytes(stream.data, stream.size), 100, WEIR_ERROR_DAMAGED);

            stream.size = padded_size;
            append_member(&stream, codecs[i], 100, 200);
            bool joins = zeros == 0 || (strcmp(codecs[i], "xz") == 0 && zeros % 4 == 0);
            assert_reads(open_bytes(stream.data, stream.size), joins ? 200 : 100,
                         joins ? WEIR_OK : WEIR_ERROR_DAMAGED);
            free(stream.data);
        }
    }
}

static size_t size_before_cut(const struct bytes *packed, size_t cut)
{
    struct outcome outcome = read_all(open_bytes(packed->data, cut));
    assert_int_equal(outcome.status, WEIR_ERROR_DAMAGED);
    assert_contains(error.message, "cut short");
    assert_int_equal(outcome.matching, outcome.size);
    return outcome.size;
}

static void test_a_cut_gives_all_that_can_be_decoded(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(codecs); i++) {
        const struct bytes *packed = &packed_samples[i];
        assert_int_equal(size_before_cut(packed, packed->size - 1), SAMPLE_SIZE);
        for (int round = 0; round < 6; round++) {
            size_t cut = random_between(&seed, MAGIC_SIZE, (uint32_t)packed->size - 1);
            size_t size = size_before_cut(packed, cut);
            /* Only an unfinished block may be lost, whatever the sizes of the reads. */
            assert_true(size + (132 << 10) >= cut);
            assert_int_equal(size_before_cut(packed, cut), size);
        }
    }
}

/* Damage cannot spoil what a cut at the same place would have left. */
static void check_flip(struct bytes *packed, size_t at, size_t plain_size)
{
    size_t decodable = size_before_cut(packed, at);
    uint8_t original = packed->data[at];
    packed->data[at] ^= (uint8_t)random_between(&seed, 1, 255);
    struct outcome outcome = read_all(open_bytes(packed->data, packed->size));
    packed->data[at] = original;
    assert_true(outcome.matching >= decodable);
    if (outcome.status == WEIR_OK)
        assert_true(outcome.size == plain_size && outcome.matching == plain_size);
}

static void test_flipped_bytes_never_pass(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(codecs); i++) {
        struct bytes small = compress_as(codecs[i], sample, 200);
        for (size_t at = MAGIC_SIZE; at < small.size; at++)
            check_flip(&small, at, 200);
        free(small.data);

        struct bytes *large = &packed_samples[i];
        check_flip(large, large->size - 2, SAMPLE_SIZE);
        for (int round = 0; round < 4; round++)
            check_flip(large, random_between(&seed, MAGIC_SIZE, (uint32_t)large->size - 1),
                       SAMPLE_SIZE);
    }
}

static void test_windows_stop_at_256_mib(void **state)
{
    (void)state;
    for (uint8_t over = 0; over <= 1; over++) {
        weir_status expected = over ? WEIR_ERROR_FORMAT : WEIR_OK;
        /* Magic, no flags, a window of 2^(10 + 18) bytes or an eighth more, one empty block. */
        const uint8_t zstd[] = {0x28, 0xb5, 0x2f, 0xfd, 0, (uint8_t)(18 << 3 | over), 1, 0, 0};
        assert_reads(open_bytes(zstd, sizeof zstd), 0, expected);

        /* The dictionary size is the last byte before the block header's padding and CRC. */
        struct bytes xz = compress_as("xz", sample, 100);
        uint8_t *header = xz.data + 12;
        uInt checked_size = header[0] * 4U;
        size_t dictionary = checked_size - 1;
        while (header[dictionary] == 0)
            dictionary--;
        header[dictionary] = (uint8_t)(32 + over);
        uint32_t crc = htole32((uint32_t)crc32(0, header, checked_size));
        memcpy(header + checked_size, &crc, sizeof crc);
        assert_reads(open_bytes(xz.data, xz.size), over ? 0 : 100, expected);
        free(xz.data);
    }
    assert_contains(error.message, "more than 256 MiB");
}

static void test_a_missing_dictionary_is_no_damage(void **state)
{
    (void)state;
    /* Magic, a dictionary ID of one byte, the least window, the ID, one empty block. */
    const uint8_t zstd[] = {0x28, 0xb5, 0x2f, 0xfd, 1, 0, 7, 1, 0, 0};
    assert_reads(open_bytes(zstd, sizeof zstd), 0, WEIR_ERROR_FORMAT);
    assert_contains(error.message, "needs a dictionary");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(test_plain_files, reseed),
        cmocka_unit_test_setup(test_threads_share_a_plain_file, reseed),
        cmocka_unit_test_setup(test_a_file_that_shrinks_is_damaged, reseed),
        cmocka_unit_test_setup(test_failures_to_open, reseed),
        cmocka_unit_test_setup(test_standard_input_counts_from_its_position, reseed),
        cmocka_unit_test_setup(test_pipes, reseed),
        cmocka_unit_test_setup(test_a_paused_pipe_gives_what_it_has_and_can_be_interrupted, reseed),
        cmocka_unit_test_setup(test_members_join, reseed),
        cmocka_unit_test_setup(test_what_may_follow_a_member, reseed),
        cmocka_unit_test_setup(test_a_cut_gives_all_that_can_be_decoded, reseed),
        cmocka_unit_test_setup(test_flipped_bytes_never_pass, reseed),
        cmocka_unit_test_setup(test_windows_stop_at_256_mib, reseed),
        cmocka_unit_test_setup(test_a_missing_dictionary_is_no_damage, reseed),
    };
    return cmocka_run_group_tests(tests, make_samples, free_samples);
}
