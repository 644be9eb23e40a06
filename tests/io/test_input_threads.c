/* An xz file of many blocks gives the same bytes and errors on several threads as on one. */
#include "io/input.h"

#include <stdlib.h>
#include <string.h>

#include <lzma.h>

#include "tests/support/check.h"

enum { SAMPLE_SIZE = 400000, BLOCK_SIZE = 30000, CAPACITY = 2 * SAMPLE_SIZE };

static uint8_t sample[SAMPLE_SIZE], packed[CAPACITY];
static size_t packed_size;
static uint64_t seed = 1;

static int pack_sample(void **state)
{
    (void)state;
    for (size_t i = 0; i < sizeof sample; i++)
        sample[i] = (uint8_t)random_between(&seed, 0, 15);
    lzma_stream stream = {
        .next_in = sample, .avail_in = sizeof sample, .next_out = packed, .avail_out = CAPACITY};
    const lzma_mt options = {.threads = 1, .block_size = BLOCK_SIZE, .check = LZMA_CHECK_CRC64};
    const bool has_packed = lzma_stream_encoder_mt(&stream, &options) == LZMA_OK &&
                            lzma_code(&stream, LZMA_FINISH) == LZMA_STREAM_END;
    packed_size = CAPACITY - stream.avail_out;
    lzma_end(&stream);
    return !has_packed;
}

struct outcome {
    weir_status status;
    size_t size;
    uint8_t bytes[CAPACITY + 1];
};

static void read_all(const char *path, bool has_threads, struct outcome *outcome)
{
    struct input *input;
    weir_error error;
    assert_ok(input_open(&input, path, &error), &error);
    if (has_threads)
        input_allow_threads(input);
    outcome->size = 0;
    for (struct input_read read = {0}; !read.ended; outcome->size += read.size) {
        const size_t capacity = random_between(&seed, 1, (uint32_t)(CAPACITY + 1 - outcome->size));
        outcome->status =
            input_read(input, 0, outcome->bytes + outcome->size, capacity, &read, &error);
    }
    input_close(input);
}

static const struct outcome *compare(const uint8_t *data, size_t size)
{
    static struct outcome alone;
    static struct outcome with_threads;
    const struct path path = scratch_file("input.xz", data, size);
    read_all(path.text, false, &alone);
    read_all(path.text, true, &with_threads);
    assert_int_equal(with_threads.status, alone.status);
    assert_int_equal(with_threads.size, alone.size);
    assert_memory_equal(with_threads.bytes, alone.bytes, alone.size);
    return &with_threads;
}

static void streams_are_read_whole(void **state)
{
    (void)state;
    static uint8_t twice[CAPACITY];
    memcpy(mempcpy(twice, packed, packed_size), packed, packed_size);
    const struct outcome *outcome = compare(twice, 2 * packed_size);
    assert_int_equal(outcome->status, WEIR_OK);
    assert_int_equal(outcome->size, 2 * SAMPLE_SIZE);
    assert_memory_equal(outcome->bytes + SAMPLE_SIZE, sample, SAMPLE_SIZE);
}

static void a_cut_loses_nothing_before_it(void **state)
{
    (void)state;
    for (int round = 0; round < 20; round++) {
        const size_t size = packed_size - random_between(&seed, 1, round % 2 ? 100 : 100000);
        const struct outcome *outcome = compare(packed, size);
        assert_int_equal(outcome->status, WEIR_ERROR_DAMAGED);
        assert_true(outcome->size > SAMPLE_SIZE / 3);
    }
}

static void a_flipped_byte_is_damage(void **state)
{
    (void)state;
    for (int round = 0; round < 20; round++) {
        const size_t at = random_between(&seed, 100, (uint32_t)packed_size - 1);
        packed[at] ^= 0x10;
        assert_int_equal(compare(packed, packed_size)->status, WEIR_ERROR_DAMAGED);
        packed[at] ^= 0x10;
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(streams_are_read_whole),
        cmocka_unit_test(a_cut_loses_nothing_before_it),
        cmocka_unit_test(a_flipped_byte_is_damage),
    };
    return cmocka_run_group_tests(tests, pack_sample, NULL);
}
