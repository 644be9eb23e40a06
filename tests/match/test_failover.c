/* Where a match job runs, and how it goes on when its GPU fails. */
#include <stdlib.h>
#include <string.h>

#include "pipeline/analysis/payloads.h"
#include "pipeline/match/placing.h"
#include "tests/support/analyses.h"
#include "tests/support/coding.h"
#include "tests/support/fake_matcher.h"

enum {
    BATCH = BYTE_UNIT,
    BATCHES = 14,
    SIZE = BATCHES * BATCH - 1000,
    PIECE = 4096,
    NEAR = 4 * PIECE,
    ZEROS = 8, /* too few to be matched as a run */
};

static weir_error error;

/* Half of the pieces repeat, from near or from far. A batch starts with one that tempts a
 * match to grow back into zeros, which a cache has where it was never written. */
static struct bytes make_content(void)
{
    struct bytes content = {malloc(SIZE), SIZE, SIZE};
    uint64_t seed = 1;
    random_fill(&seed, content.data, SIZE);
    for (size_t at = BATCH; at < SIZE; at += BATCH) {
        /* The second copy has zeros before it, and the first has none. */
        memset(content.data + at + PIECE - ZEROS, 0, ZEROS);
        memcpy(content.data + at + PIECE, content.data + at, PIECE / 2);
    }
    for (uint32_t at = NEAR; at + PIECE <= SIZE; at += 2 * PIECE) {
        const uint32_t farthest = at / PIECE % 4 ? NEAR : at;
        if (at % BATCH >= NEAR)
            memcpy(content.data + at, content.data + at - random_between(&seed, PIECE, farthest),
                   PIECE);
    }
    return content;
}

static weir_device_use use_of(const weir_engine *engine, size_t device)
{
    weir_device_use use;
    assert_true(weir_engine_device_use(engine, device, &use));
    return use;
}

/* Its CPU seems so slow that any job is worth a GPU. */
static weir_engine *eager_engine(struct fake_gpu *gpu, uint32_t threads)
{
    weir_engine *engine = engine_with_fake_gpu(gpu, threads, BATCH);
    engine_fleet(engine)->fingerprint_rate = 1e-6;
    return engine;
}

/* Gives the bytes matched. */
static uint64_t encode_and_decode(weir_engine *engine, uint64_t cache, enum carrier carrier,
                                  struct bytes content)
{
    struct coded coded =
        encode_bytes(engine, &(weir_match_options){.cache = cache}, carrier, content);
    assert_ok(coded.error.status, &coded.error);
    weir_engine *decoder = cpu_engine(1, BATCH);
    expect_decodes(decoder, IN_FILE, coded.output, content);
    weir_engine_destroy(decoder);
    free(coded.output.data);
    return coded.redundant_bytes;
}

static void an_encoder_survives_a_failure_at_any_batch(void **state)
{
    (void)state;
    const struct bytes content = make_content();
    for (uint64_t batch = 0; batch < BATCHES; batch++) {
        struct fake_gpu gpu = {.failing_batch = batch};
        weir_engine *engine = eager_engine(&gpu, 1 + batch % 4);
        /* The near repeats are a quarter of it. The smaller cache is gone round. */
        assert_true(encode_and_decode(engine, batch % 3 ? 0 : BATCH,
                                      batch % 5 ? IN_FILE : IN_MEMORY, content) > SIZE / 5);
        assert_string_equal(use_of(engine, 1).fault, "the fake failed");
        assert_int_equal(use_of(engine, 1).redone, 1);
        assert_true(use_of(engine, 1).taken >= batch);
        assert_int_equal(use_of(engine, 0).taken + use_of(engine, 1).taken, BATCHES);
        weir_engine_destroy(engine);
    }
    free(content.data);
}

static void a_gpu_that_works_takes_every_batch(void **state)
{
    (void)state;
    const struct bytes content = make_content();
    struct fake_gpu gpu = {.failing_batch = NO_BATCH};
    weir_engine *engine = eager_engine(&gpu, 2);
    const uint64_t matched = encode_and_decode(engine, 0, IN_FILE, content);
    assert_int_equal(use_of(engine, 1).taken, BATCHES);
    assert_null(use_of(engine, 1).fault);

    gpu.has_no_room = true;
    assert_int_equal(encode_and_decode(engine, 0, IN_FILE, content), matched);
    assert_int_equal(use_of(engine, 0).taken, BATCHES);
    weir_engine_destroy(engine);
    free(content.data);
}

static struct job job_on(weir_engine *engine, weir_backend backend, weir_source *source)
{
    struct job job = {0};
    assert_ok(fleet_open_gpus(engine_fleet(engine), &error), &error);
    assert_ok(engine_plan_job(engine, source, NULL, &job, &error), &error);
    job.backend = backend;
    return job;
}

/* The content goes in as the payloads of a pipe. Gives the bytes credited, or 0 if refused. */
static uint64_t analyze(weir_engine *engine, weir_backend backend, struct bytes content)
{
    enum { PAYLOAD = 1400 };
    weir_source pipe = {.ops = &(struct source_ops){0}};
    const struct job job = job_on(engine, backend, &pipe);
    struct books *books = books_create(job.threads);
    struct payloads *payloads;
    if (payloads_open(&payloads, books, &job, &(weir_match_options){0}, &error) == WEIR_OK) {
        for (size_t at = 0; at + PAYLOAD <= content.size; at += PAYLOAD) {
            struct payload_pen pen = payloads_place(payloads, &(uint32_t){PAYLOAD}, 1);
            assert_ok(
                payloads_write(&pen, (struct label){0}, content.data + at, PAYLOAD, NULL, &error),
                &error);
            payloads_lift_pen(&pen);
        }
        assert_ok(payloads_close(payloads, &error), &error);
    }
    const uint64_t credited = books_total(books).redundant_bytes;
    books_destroy(books);
    return credited;
}

static void an_analysis_survives_a_failure_at_any_batch(void **state)
{
    (void)state;
    const struct bytes content = make_content();
    struct fake_gpu gpu = {.failing_batch = NO_BATCH};
    weir_engine *engine = engine_with_fake_gpu(&gpu, 2, BATCH);
    const uint64_t whole = analyze(engine, WEIR_BACKEND_CUDA, content);
    for (gpu.failing_batch = 0; gpu.failing_batch < BATCHES; gpu.failing_batch++) {
        assert_in_range(analyze(engine, WEIR_BACKEND_CUDA, content), SIZE / 5, whole);
        assert_string_equal(use_of(engine, 1).fault, "the fake failed");
    }
    weir_engine_destroy(engine);
    free(content.data);
}

static void the_batch_size_changes_no_figure_of_a_pipe(void **state)
{
    (void)state;
    const struct bytes content = make_content();
    uint64_t credited[2];
    for (size_t i = 0; i < 2; i++) {
        struct fake_gpu gpu = {.failing_batch = NO_BATCH};
        weir_engine *engine = engine_with_fake_gpu(&gpu, 2, i ? 16 * BATCH : BATCH);
        credited[i] = analyze(engine, WEIR_BACKEND_CUDA, content);
        assert_true(use_of(engine, 1).taken > 1);
        weir_engine_destroy(engine);
    }
    assert_int_equal(credited[0], credited[1]);
    free(content.data);
}

static void a_cache_that_cannot_fit_stops_only_the_cuda_back_end(void **state)
{
    (void)state;
    const struct bytes content = make_content();
    struct fake_gpu gpu = {.has_no_room = true};
    weir_engine *engine = engine_with_fake_gpu(&gpu, 2, 0);
    assert_int_equal(analyze(engine, WEIR_BACKEND_CUDA, content), 0);
    assert_string_equal(error.message, "the fake has no room");
    assert_true(analyze(engine, WEIR_BACKEND_HYBRID, content) > SIZE / 3);
    assert_string_equal(use_of(engine, 1).fault, "the fake has no room");
    weir_engine_destroy(engine);
    free(content.data);
}

static void auto_leaves_the_gpu_alone_unless_it_will_pay(void **state)
{
    (void)state;
    const struct bytes content = make_content();
    struct fake_gpu gpu = {.failing_batch = NO_BATCH};
    weir_engine *engine = engine_with_fake_gpu(&gpu, 1, 0);
    encode_and_decode(engine, 0, IN_FILE, content);
    assert_null(gpu.cpu);

    weir_source file = {.size = 0};
    const struct job job = {.source = &file, .fleet = engine_fleet(engine), .threads = 1};
    job.fleet->fingerprint_rate = 8;
    assert_false(gpu_matches_sooner(&job, DEFAULT_SELECT_BITS, false));
    file.size = GPU_START_NANOSECONDS; /* which one core encodes at about a byte a nanosecond */
    assert_false(gpu_matches_sooner(&job, DEFAULT_SELECT_BITS, false));
    file.size = UINT64_C(16) << 30;
    assert_true(gpu_matches_sooner(&job, DEFAULT_SELECT_BITS, false));
    weir_engine_destroy(engine);
    free(content.data);
}

static void auto_searches_a_long_capture_on_the_gpu(void **state)
{
    (void)state;
    const struct bytes content = make_content();
    struct script script = {0};
    for (size_t at = 0; at + PIECE <= content.size; at += PIECE)
        script_add(&script, (struct scripted){content.data + at, PIECE, .sequence = (uint32_t)at});
    const struct path path = script_save(&script);
    struct fake_gpu gpu = {.failing_batch = NO_BATCH};
    struct analyzer analyzer = {.options.cache = 2 * SIZE};
    analyzer_open(&analyzer);
    weir_engine_destroy(analyzer.engine);
    analyzer.engine = engine_with_fake_gpu(&gpu, 2, 0);
    const uint64_t on_cpu = analyze_file(&analyzer, path)->total.redundant_bytes;
    assert_null(gpu.cpu);

    weir_source *source;
    assert_ok(weir_source_open_file(&source, path.text, NULL, &error), &error);
    source->size = UINT64_C(64) << 30;
    assert_int_equal(analyze_source(&analyzer, source)->total.redundant_bytes, on_cpu);
    assert_true(use_of(analyzer.engine, 1).taken > 0);
    analyzer_close(&analyzer);
    free(content.data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_encoder_survives_a_failure_at_any_batch),
        cmocka_unit_test(a_gpu_that_works_takes_every_batch),
        cmocka_unit_test(an_analysis_survives_a_failure_at_any_batch),
        cmocka_unit_test(the_batch_size_changes_no_figure_of_a_pipe),
        cmocka_unit_test(a_cache_that_cannot_fit_stops_only_the_cuda_back_end),
        cmocka_unit_test(auto_leaves_the_gpu_alone_unless_it_will_pay),
        cmocka_unit_test(auto_searches_a_long_capture_on_the_gpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
