/* Each device's matcher, on streams with planted repeats. Every match is checked against the bytes.
 */
#include <stdlib.h>
#include <string.h>

#include "pipeline/engine.h"
#include "pipeline/match/run_matches.h"
#include "tests/support/judge.h"

enum { KIB = 1 << 10, MIB = 1 << 20 };

struct stream {
    uint8_t *bytes;
    uint32_t size;
    uint64_t planted; /* bytes */
};

struct findings {
    const struct stream *stream;
    uint64_t reach;
    uint64_t position, matches, bytes, false_matches, digest;
};

/* Fresh bytes and copies take turns, each up to `longest` and at least half that. */
static struct stream plant(uint64_t *seed, uint32_t size, uint32_t longest, uint32_t nearest,
                           uint32_t farthest)
{
    struct stream stream = {malloc(size), size, 0};
    random_fill(seed, stream.bytes, size);
    for (uint32_t at = nearest; at + 2 * longest < size;) {
        at += random_between(seed, longest / 2, longest);
        const uint32_t distance = random_between(seed, nearest, at < farthest ? at : farthest);
        const uint32_t length = random_between(seed, longest / 2, longest);
        for (const uint32_t end = at + length; at < end; at++)
            stream.bytes[at] = stream.bytes[at - distance];
        stream.planted += length;
    }
    return stream;
}

static bool is_true(const struct findings *findings, const struct match *match)
{
    const uint64_t at = findings->position + match->begin;
    const uint8_t *bytes = findings->stream->bytes + at;
    return match->length >= MIN_MATCH && match->distance > 0 && match->distance <= at &&
           match->distance <= findings->reach &&
           match->begin / BYTE_UNIT == (match->begin + match->length - 1) / BYTE_UNIT &&
           memcmp(bytes, bytes - match->distance, match->length) == 0;
}

static weir_status check_matches(void *context, const struct match_list *list, const void *rendered,
                                 weir_error *error)
{
    (void)rendered, (void)error;
    struct findings *findings = context;
    uint32_t covered = 0;
    for (const struct match *match = list->matches; match < list->matches + list->count; match++) {
        findings->false_matches += match->begin < covered || !is_true(findings, match);
        covered = match->begin + match->length;
        findings->bytes += match->length;
        findings->digest = 31 * findings->digest + match->distance + findings->position + covered;
    }
    findings->matches += list->count;
    findings->position += block_size(list->block);
    return WEIR_OK;
}

struct trial {
    weir_backend backend;
    uint32_t threads, batch_size;
    weir_match_options options;
    bool hides_size; /* as a pipe does, so that the index and a cache of its own grow */
};

static struct findings find(const struct stream *stream, struct trial trial)
{
    weir_error error;
    weir_engine *engine;
    weir_source *source;
    assert_ok(weir_engine_create(&engine, &error), &error);
    assert_ok(weir_engine_set(engine, WEIR_BACKEND, trial.backend, &error), &error);
    assert_ok(weir_engine_set(engine, WEIR_THREADS, trial.threads, &error), &error);
    assert_ok(weir_engine_set(engine, WEIR_BATCH_SIZE, trial.batch_size, &error), &error);
    assert_ok(weir_source_open_memory(&source, stream->bytes, stream->size, &error), &error);
    if (trial.hides_size)
        source->size = 0;

    struct findings findings = {stream,
                                .reach = trial.options.cache ? trial.options.cache : stream->size};
    const struct match_sink sink = {&findings, .deliver = check_matches};
    struct job job = {0};
    assert_ok(engine_plan_job(engine, source, NULL, &job, &error), &error);
    assert_ok(run_matches(job, &trial.options, &sink, &error), &error);
    assert_no_fault(engine);
    assert_int_equal(findings.position, stream->size);
    assert_int_equal(findings.false_matches, 0);
    assert_int_equal(weir_engine_counter(engine, WEIR_MATCHES), findings.matches);
    assert_int_equal(weir_engine_counter(engine, WEIR_REDUNDANT_BYTES), findings.bytes);
    weir_source_close(source);
    weir_engine_destroy(engine);
    return findings;
}

static void expect_planted(const struct stream *stream, struct trial trial)
{
    assert_in_range(find(stream, trial).bytes, stream->planted * 98 / 100,
                    stream->planted * 101 / 100);
}

static void finds_the_same_however_it_is_run(void **state)
{
    const weir_backend backend = way_of(state).backend;
    uint64_t seed = 1;
    const struct stream stream = plant(&seed, 5 * MIB + 77, 3000, 1, 4 * MIB);
    const struct findings first = find(&stream, (struct trial){WEIR_BACKEND_CPU, .threads = 1});
    assert_true(first.bytes > stream.planted * 98 / 100);
    for (uint32_t threads = 2; threads <= 32; threads *= 4) {
        const struct trial trial = {backend, threads, .batch_size = random_between(&seed, 64, MIB)};
        const struct findings found = find(&stream, trial);
        /* The GPU asks the index before it records any of a block, so it forgets a little less. */
        if (backend == WEIR_BACKEND_CPU)
            assert_int_equal(found.digest, first.digest);
        assert_in_range(found.bytes, first.bytes * 999 / 1000, first.bytes * 1001 / 1000);
    }
    free(stream.bytes);
}

static void reaches_as_far_as_the_cache_and_no_further(void **state)
{
    struct trial trial = {way_of(state).backend, 2, 256 * KIB, .options.cache = 300 * KIB};
    uint64_t seed = 2;
    const struct stream near = plant(&seed, 12 * MIB, 4000, 299 * KIB, 300 * KIB);
    const struct stream far = plant(&seed, 4 * MIB, 4000, 300 * KIB + 1, 301 * KIB);
    for (int hides_size = 0; hides_size < 2; hides_size++) {
        trial.hides_size = hides_size;
        expect_planted(&near, trial);
        assert_int_equal(find(&far, trial).bytes, 0);
    }
    free(near.bytes);
    free(far.bytes);
}

/* The ring has two segments, and is gone round. */
static void grows_with_a_stream_of_unknown_size(void **state)
{
    const struct trial trial = {way_of(state).backend, 2, MIB, {66 * MIB, 0}, .hides_size = true};
    uint64_t seed = 3;
    const struct stream stream = plant(&seed, 96 * MIB, 100 * KIB, 1, 66 * MIB);
    expect_planted(&stream, trial);
    free(stream.bytes);
}

static void denser_anchors_find_shorter_repeats(void **state)
{
    const weir_backend backend = way_of(state).backend;
    uint64_t seed = 4;
    const struct stream stream = plant(&seed, 256 * KIB, 128, 200, MIB);
    uint64_t found = 0;
    for (uint32_t bits = ANCHOR_MAX_SELECT_BITS; bits >= ANCHOR_MIN_SELECT_BITS; bits -= 2) {
        const uint64_t before = found;
        found = find(&stream, (struct trial){backend, .options.select_bits = bits}).bytes;
        assert_true(found > before);
    }
    assert_true(found > stream.planted * 9 / 10);
    free(stream.bytes);
}

static void runs_of_any_pattern_take_few_matches(void **state)
{
    enum { RUN = 64 * KIB, PERIODS = 40 };
    const weir_backend backend = way_of(state).backend;
    const struct stream stream = {calloc(1 + PERIODS, RUN), (1 + PERIODS) * RUN, 0};
    uint64_t seed = 5;
    size_t patterns = ANCHOR_WINDOW; /* the first run is zeros */
    for (size_t run = 1, period = 1; run <= PERIODS; run++, period += 1 + period / 8) {
        uint8_t *bytes = stream.bytes + run * RUN;
        random_fill(&seed, bytes, period);
        for (size_t at = period; at < RUN; at++)
            bytes[at] = bytes[at - period];
        patterns += period;
    }
    const struct findings found = find(&stream, (struct trial){.backend = backend});
    assert_in_range(found.bytes, stream.size - patterns, stream.size);
    assert_in_range(found.matches, 1, slices_in(stream.size));
    free(stream.bytes);
}

static void filler_between_other_bytes_is_found(void **state)
{
    enum { RECORDS = 1000, HEADER = 12, RECORD = 500 };
    const weir_backend backend = way_of(state).backend;
    const struct stream stream = {malloc(RECORDS * RECORD), RECORDS * RECORD, 0};
    uint64_t seed = 6;
    for (size_t at = 0; at < stream.size; at++)
        stream.bytes[at] = (uint8_t)(at % RECORD < HEADER ? random_next(&seed) : '0' + at % 10);
    assert_true(find(&stream, (struct trial){.backend = backend}).bytes > stream.size * 9 / 10);
    free(stream.bytes);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST_BY_ENGINES(finds_the_same_however_it_is_run),
        TEST_BY_ENGINES(reaches_as_far_as_the_cache_and_no_further),
        TEST_BY_ENGINES(grows_with_a_stream_of_unknown_size),
        TEST_BY_ENGINES(denser_anchors_find_shorter_repeats),
        TEST_BY_ENGINES(runs_of_any_pattern_take_few_matches),
        TEST_BY_ENGINES(filler_between_other_bytes_is_found),
    };
    return run_chosen_tests(tests, argc, argv);
}
