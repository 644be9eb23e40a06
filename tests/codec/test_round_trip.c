/* What each back end encodes, the library and the reference both decode to the same bytes. An
 * argument picks the tests whose names start with it, such as "cuda". */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tests/support/coding.h"
#include "tests/support/compress.h"
#include "tests/support/judge.h"
#include "tests/support/random_captures.h"

enum { KIB = 1 << 10, MIB = 1 << 20, CARRIERS = IN_MEMORY + 1 };

static weir_error error;

struct trial {
    weir_backend backend;
    uint64_t seed; /* chooses the threads and the batch size too */
    weir_match_options options;
    enum carrier carrier;
};

static struct trial trial_of(void **state)
{
    return (struct trial){.backend = way_of(state).backend, .seed = 1, .carrier = IN_FILE};
}

static struct bytes random_bytes(uint64_t *seed, size_t size)
{
    struct bytes bytes = {malloc(size + 1), size, size + 1};
    assert_non_null(bytes.data);
    random_fill(seed, bytes.data, size);
    return bytes;
}

static struct bytes periodic_bytes(uint64_t *seed, size_t size, size_t period)
{
    struct bytes bytes = random_bytes(seed, size);
    for (size_t at = period; at < size; at++)
        bytes.data[at] = bytes.data[at - period];
    return bytes;
}

/* Pieces of 4 to 40 KB, a third of which come from up to `reach` back. */
static struct bytes repeating_bytes(uint64_t *seed, size_t size, uint32_t reach, size_t *repeated)
{
    enum { LONGEST = 40000 };
    struct bytes bytes = random_bytes(seed, size);
    *repeated = 0;
    for (size_t at = LONGEST, length; at + LONGEST <= size; at += length) {
        length = random_between(seed, LONGEST / 10, LONGEST);
        if (random_between(seed, 0, 2) > 0)
            continue;
        const size_t distance = random_between(seed, LONGEST, (uint32_t)MIN(reach, at));
        memcpy(bytes.data + at, bytes.data + at - distance, length);
        *repeated += length;
    }
    return bytes;
}

static void expect_savings_of_the_cpu(const struct trial *trial, struct bytes content,
                                      uint64_t redundant_bytes)
{
    weir_engine *engine = cpu_engine(2, MIB);
    struct coded cpu = encode_bytes(engine, &trial->options, trial->carrier, content);
    assert_ok(cpu.error.status, &cpu.error);
    const uint64_t margin = cpu.redundant_bytes / 100;
    assert_in_range(redundant_bytes, cpu.redundant_bytes - margin, cpu.redundant_bytes + margin);
    free(cpu.output.data);
    weir_engine_destroy(engine);
}

/* Takes the encoder's result, and gives it back without its bytes. */
static struct coded expect_restores(const struct trial *trial, weir_engine *engine,
                                    struct coded encoded, struct bytes content)
{
    assert_ok(encoded.error.status, &encoded.error);
    assert_int_equal(encoded.input_bytes, content.size);
    expect_decodes(engine, trial->carrier == IN_PIPE ? IN_PIPE : IN_FILE, encoded.output, content);
    assert_int_equal(weir_engine_counter(engine, WEIR_MATCHES), encoded.matches);
    assert_int_equal(weir_engine_counter(engine, WEIR_REDUNDANT_BYTES), encoded.redundant_bytes);
    if (trial->backend != WEIR_BACKEND_CPU)
        expect_savings_of_the_cpu(trial, content, encoded.redundant_bytes);
    free(encoded.output.data);
    encoded.output.data = NULL;
    return encoded;
}

/* Frees the content. */
static struct coded round_trip(struct trial *trial, struct bytes content)
{
    weir_engine *engine = take_engine(trial->backend, content.size, &trial->seed);
    const struct coded encoded = expect_restores(
        trial, engine, encode_bytes(engine, &trial->options, trial->carrier, content), content);
    return_engine(engine, trial->backend);
    free(content.data);
    return encoded;
}

static void empty_input(void **state)
{
    struct trial trial = trial_of(state);
    for (trial.carrier = IN_FILE; trial.carrier <= IN_MEMORY; trial.carrier++)
        assert_int_equal(round_trip(&trial, random_bytes(&trial.seed, 0)).output.size, 56);
}

static void a_file_that_misstates_its_size_is_read_whole(void **state)
{
    (void)state;
    static const char path[] = "/sys/devices/system/cpu/possible";
    uint8_t text[256];
    FILE *file = fopen(path, "r");
    if (!file)
        skip_because("there is no sysfs");
    const size_t size = fread(text, 1, sizeof text, file);
    fclose(file);
    weir_engine *engine = cpu_engine(2, 0);
    weir_source *source;
    assert_ok(weir_source_open_bytes(&source, path, WEIR_BYTES_RAW, &error), &error);
    const struct coded encoded = encode_source(engine, NULL, source);
    assert_ok(encoded.error.status, &encoded.error);
    expect_decodes(engine, IN_FILE, encoded.output, (struct bytes){text, size, size});
    free(encoded.output.data);
    weir_engine_destroy(engine);
}

static void random_input_grows_by_under_a_thousandth(void **state)
{
    struct trial trial = trial_of(state);
    static const size_t sizes[CARRIERS] = {100000, MIB + 1, 3 * MIB};
    for (trial.carrier = IN_FILE; trial.carrier <= IN_MEMORY; trial.carrier++) {
        const size_t size = sizes[trial.carrier];
        const struct coded encoded = round_trip(&trial, random_bytes(&trial.seed, size));
        assert_in_range(encoded.output.size, size, size + size / 1000 - 1);
    }
}

static void zeros_shrink(void **state)
{
    struct trial trial = trial_of(state);
    for (trial.carrier = IN_FILE; trial.carrier <= IN_MEMORY; trial.carrier++) {
        const size_t size = 2 * MIB + trial.carrier;
        const struct bytes zeros = {calloc(size, 1), size, size};
        assert_in_range(round_trip(&trial, zeros).output.size, 0, size / 1000);
    }
}

static void periodic_input(void **state)
{
    struct trial trial = trial_of(state);
    static const size_t periods[] = {1,  2,   3,    7,    16,   31,       32,           33,
                                     64, 127, 1000, 1448, 4096, 32 * KIB, 32 * KIB + 1, 256 * KIB};
    enum { SIZE = 700000, ALWAYS_HAS_ANCHORS = 1000 };
    for (size_t i = 0; i < COUNT_OF(periods); i++) {
        trial.carrier = i % 2 ? IN_MEMORY : IN_FILE;
        const struct coded encoded =
            round_trip(&trial, periodic_bytes(&trial.seed, SIZE, periods[i]));
        if (periods[i] >= ALWAYS_HAS_ANCHORS)
            assert_in_range(encoded.redundant_bytes, (SIZE - periods[i]) * 97 / 100, SIZE);
    }
}

/* The window, a slice, a frame and a batch. */
static void sizes_around_each_border(void **state)
{
    struct trial trial = trial_of(state);
    static const size_t borders[] = {2, 32, 32 * KIB, 256 * KIB, 512 * KIB};
    for (size_t i = 0; i < COUNT_OF(borders); i++)
        for (size_t size = borders[i] - 1; size <= borders[i] + 1; size++) {
            trial.carrier = (size + i) % CARRIERS;
            round_trip(&trial, periodic_bytes(&trial.seed, size, 1 + borders[i] / 3));
        }
}

static void repeats_are_found_at_every_density(void **state)
{
    struct trial trial = trial_of(state);
    for (uint32_t bits = 4; bits <= 8; bits++) {
        size_t repeated;
        const struct bytes content = repeating_bytes(&trial.seed, 3 * MIB, 3 * MIB, &repeated);
        trial.options.select_bits = bits;
        trial.carrier = bits % CARRIERS;
        assert_in_range(round_trip(&trial, content).redundant_bytes, repeated * 97 / 100,
                        repeated + repeated / 100);
    }
}

/* The engine has few batches in flight, so that the rings are short and wrap. */
static void input_many_times_the_cache(void **state)
{
    struct trial trial = trial_of(state);
    weir_engine *engine = cpu_engine(2, 256 * KIB);
    assert_ok(weir_engine_set(engine, WEIR_BACKEND, trial.backend, &error), &error);
    assert_ok(weir_engine_set(engine, WEIR_STREAMS, 2, &error), &error);
    static const uint32_t caches[CARRIERS] = {WEIR_MIN_CACHE, MIB, 1000003};
    for (trial.carrier = IN_FILE; trial.carrier <= IN_MEMORY; trial.carrier++) {
        const uint32_t cache = caches[trial.carrier];
        size_t repeated;
        struct bytes content = repeating_bytes(&trial.seed, 12 * MIB, cache, &repeated);
        trial.options.cache = cache;
        const struct coded encoded = expect_restores(
            &trial, engine, encode_bytes(engine, &trial.options, trial.carrier, content), content);
        assert_in_range(encoded.redundant_bytes, repeated * 97 / 100, content.size);
        free(content.data);
    }
    weir_engine_destroy(engine);
}

static void the_cache_sets_the_reach_exactly(void **state)
{
    struct trial trial = trial_of(state);
    trial.options.cache = 100000;
    assert_in_range(round_trip(&trial, periodic_bytes(&trial.seed, MIB, 100000)).redundant_bytes,
                    MIB * 8 / 10, MIB);
    assert_int_equal(round_trip(&trial, periodic_bytes(&trial.seed, MIB, 100001)).redundant_bytes,
                     0);
}

static void round_trip_capture(struct trial *trial, const char *path, struct bytes content)
{
    weir_engine *engine = take_engine(trial->backend, content.size, &trial->seed);
    weir_source *source;
    assert_ok(weir_source_open_bytes(&source, path, WEIR_BYTES_CAPTURE, &error), &error);
    expect_restores(trial, engine, encode_source(engine, NULL, source), content);
    return_engine(engine, trial->backend);
}

static void compressed_captures_give_their_plain_bytes(void **state)
{
    struct trial trial = trial_of(state);
    static const char *const codecs[] = {"gzip", "zstd", "lz4", "xz", "bzip2"};
    for (uint32_t i = 0; i < COUNT_OF(codecs); i++) {
        struct built_capture capture = random_capture(&trial.seed, 3 + i, 500);
        struct bytes packed = compress_as(codecs[i], capture.file.data, capture.file.size);
        round_trip_capture(&trial, scratch_file("packed", packed.data, packed.size).text,
                           capture.file);
        built_capture_free(&capture);
        /* As raw input it stays as it is. */
        round_trip(&trial, packed);
    }
}

static void visit_capture(const struct corpus_capture *capture, void *trial)
{
    round_trip(trial, read_file(capture->path.text));
}

static void every_capture_of_the_corpus(void **state)
{
    struct trial trial = trial_of(state);
    for_each_capture(visit_capture, &trial);
}

static void threads_batches_and_instruction_sets_change_no_byte(void **state)
{
    (void)state;
    static const struct {
        uint32_t threads;
        size_t batch_size;
    } settings[] = {{1, 64}, {2, MIB}, {5, 300000}, {16, 256 * KIB}, {3, 64 * MIB}};
    uint64_t seed = 1;
    size_t repeated;
    struct bytes content = repeating_bytes(&seed, 3 * MIB, 3 * MIB, &repeated);
    /* Several threads keep most anchors of such runs from the index, and one thread does not. */
    for (size_t at = 0; at + 300 < content.size; at += 9999)
        memset(content.data + at, 0, at % 300);
    struct bytes first = {0};
    for (weir_isa isa = WEIR_ISA_SCALAR; isa <= WEIR_ISA_AVX512; isa++) {
        for (size_t i = 0; i < COUNT_OF(settings); i++) {
            weir_engine *engine = cpu_engine(settings[i].threads, settings[i].batch_size);
            assert_ok(weir_engine_set(engine, WEIR_ISA, isa, &error), &error);
            if (weir_engine_activate(engine, &error) == WEIR_ERROR_DEVICE) {
                print_message("skipped: %s\n", error.message);
                weir_engine_destroy(engine);
                break;
            }
            const struct coded encoded = encode_bytes(engine, NULL, IN_FILE, content);
            if (!first.data)
                bytes_append(&first, encoded.output.data, encoded.output.size);
            assert_prefix(encoded.output, first, first.size);
            expect_restores(&(struct trial){.backend = WEIR_BACKEND_CPU}, engine, encoded, content);
            weir_engine_destroy(engine);
        }
    }
    free(first.data);
    free(content.data);
}

/* The second half of the input must leave next to nothing behind. */
static void assert_memory_was_flat(struct carried *carried)
{
    end_carrying(carried);
    assert_true(carried->resident_halfway > 0);
    assert_in_range(carried->resident_at_end, 1,
                    carried->resident_halfway + carried->bytes.size / 4);
}

static void memory_stays_flat(void **state)
{
    (void)state;
#ifdef __SANITIZE_THREAD__
    skip_because("ThreadSanitizer's own memory grows with the test's input");
#endif
    const weir_match_options options = {.cache = 4 * MIB};
    uint64_t seed = 1;
    size_t repeated;
    struct bytes content = repeating_bytes(&seed, 48 * MIB, 4 * MIB, &repeated);
    /* With more threads, a spare batch may be touched for the first time at any point. */
    weir_engine *engine = cpu_engine(1, 256 * KIB);
    struct carried carried;
    weir_source *source;

    carry(&carried, IN_PIPE, content);
    assert_ok(weir_source_open_bytes(&source, carried.path.text, WEIR_BYTES_RAW, &error), &error);
    struct coded encoded = encode_source(engine, &options, source);
    assert_ok(encoded.error.status, &encoded.error);
    assert_memory_was_flat(&carried);

    carry(&carried, IN_PIPE, encoded.output);
    assert_ok(weir_source_open_encoded(&source, carried.path.text, 0, &error), &error);
    assert_ok(weir_engine_decode(engine, source, NULL, &error), &error);
    weir_source_close(source);
    assert_memory_was_flat(&carried);
    assert_int_equal(weir_engine_counter(engine, WEIR_OUTPUT_BYTES), content.size);

    weir_engine_destroy(engine);
    free(encoded.output.data);
    free(content.data);
}

static void a_file_that_is_stopped_decodes_up_to_there_and_fails(void **state)
{
    (void)state;
    uint64_t seed = 1;
    struct bytes content = periodic_bytes(&seed, MIB, 5000);
    weir_engine *engine = cpu_engine(2, 256 * KIB);
    weir_source *source;
    assert_ok(weir_source_open_memory(&source, content.data, content.size, &error), &error);
    weir_source_stop(source);
    struct coded encoded = encode_source(engine, NULL, source);
    assert_ok(encoded.error.status, &encoded.error);
    assert_true(encoded.was_stopped_early);

    struct coded decoded = decode_bytes(engine, IN_FILE, encoded.output);
    assert_int_equal(decoded.error.status, WEIR_ERROR_DAMAGED);
    assert_contains(decoded.error.message, "lacks its end");
    assert_prefix(decoded.output, content, encoded.input_bytes);
    weir_engine_destroy(engine);
    free(decoded.output.data);
    free(encoded.output.data);
    free(content.data);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST_BY_ENGINES(empty_input),
        TEST_BY_ENGINES(random_input_grows_by_under_a_thousandth),
        TEST_BY_ENGINES(zeros_shrink),
        TEST_BY_ENGINES(periodic_input),
        TEST_BY_ENGINES(sizes_around_each_border),
        TEST_BY_ENGINES(repeats_are_found_at_every_density),
        TEST_BY_ENGINES(input_many_times_the_cache),
        TEST_BY_ENGINES(the_cache_sets_the_reach_exactly),
        TEST_BY_ENGINES(compressed_captures_give_their_plain_bytes),
        TEST_BY_ENGINES(every_capture_of_the_corpus),
        cmocka_unit_test(a_file_that_misstates_its_size_is_read_whole),
        cmocka_unit_test(threads_batches_and_instruction_sets_change_no_byte),
        cmocka_unit_test(memory_stays_flat),
        cmocka_unit_test(a_file_that_is_stopped_decodes_up_to_there_and_fails),
    };
    return run_chosen_tests(tests, argc, argv);
}
