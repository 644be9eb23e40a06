/* Real runs, through the public interface. A slow step sleeps, so that it stands out on any
 * machine.
 */
#include <unistd.h>

#include <weir/weir.h>

#include "tests/support/judge.h"
#include "tests/timeline/read_trace.h"

#ifdef WEIR_WITH_CUDA
#include <cuda_runtime_api.h>
#endif

enum { BATCH_SIZE = 64 << 10, BATCHES = 16, NAP_MICROSECONDS = 20000, HOT_SHARD = 2 };

struct rig {
    weir_engine *engine;
    weir_dedup *dedup;
    weir_source *source;
    weir_output *output;
    weir_error error;
};

static weir_source *open_capture(uint64_t bytes)
{
    const struct path path = scratch_path("input.pcap");
    weir_trace_options options = weir_trace_defaults();
    weir_trace_totals totals;
    weir_output *output;
    weir_source *source;
    weir_error error;
    options.file_bytes = bytes;
    assert_ok(weir_output_open(&output, path.text, NULL, &error), &error);
    assert_ok(weir_generate(&options, output, &totals, &error), &error);
    assert_ok(weir_output_close(output, true, &error), &error);
    assert_ok(weir_source_open_file(&source, path.text, NULL, &error), &error);
    return source;
}

static struct rig set_up(weir_backend backend, bool traces)
{
    struct rig rig = {0};
    weir_error *error = &rig.error;
    assert_ok(weir_engine_create(&rig.engine, error), error);
    assert_ok(weir_engine_set(rig.engine, WEIR_BACKEND, backend, error), error);
    assert_ok(weir_engine_set(rig.engine, WEIR_THREADS, 4, error), error);
    assert_ok(weir_engine_set(rig.engine, WEIR_BATCH_SIZE, BATCH_SIZE, error), error);
    if (weir_engine_activate(rig.engine, error)) {
        weir_engine_destroy(rig.engine);
        assert_int_equal(backend, WEIR_BACKEND_CUDA);
        skip_because("there is no GPU");
    }
    assert_ok(weir_dedup_create(&rig.dedup, error), error);
    rig.source = open_capture(BATCHES * BATCH_SIZE - 1);
    if (!traces)
        return rig;
    assert_ok(weir_output_open(&rig.output, scratch_path("trace.json").text, NULL, error), error);
    assert_ok(weir_engine_start_trace(rig.engine, rig.output, error), error);
    return rig;
}

static void tear_down(struct rig *rig)
{
    assert_no_fault(rig->engine);
    assert_ok(weir_engine_end_trace(rig->engine, &rig->error), &rig->error);
    assert_ok(weir_output_close(rig->output, true, &rig->error), &rig->error);
    weir_source_close(rig->source);
    weir_dedup_destroy(rig->dedup);
    weir_engine_destroy(rig->engine);
}

static struct read_trace take_trace(struct rig *rig)
{
    tear_down(rig);
    return read_trace(scratch_path("trace.json").text);
}

static void run_chain(struct rig *rig, const weir_stage *stages, size_t count,
                      const weir_sink *sink)
{
    assert_ok(weir_engine_run_chain(rig->engine, stages, count, rig->source, sink, &rig->error),
              &rig->error);
}

static void assert_limited_by(struct rig *rig, const char *step)
{
    const weir_limit limit = weir_engine_limit(rig->engine);
    tear_down(rig);
    assert_string_equal(limit.step, step);
    assert_true(limit.share > 0 && limit.share <= 1);
}

static weir_status pass(void *context, weir_batch *batch, weir_error *error)
{
    (void)context, (void)batch, (void)error;
    return WEIR_OK;
}

static weir_status nap(void *context, weir_batch *batch, weir_error *error)
{
    usleep(NAP_MICROSECONDS);
    return pass(context, batch, error);
}

static weir_status deliver_slowly(void *context, const weir_results *results, const void *rendered,
                                  size_t rendered_size, weir_error *error)
{
    (void)results, (void)rendered, (void)rendered_size;
    return nap(context, NULL, error);
}

static weir_status use_four_shards(void *context, weir_stage_plan *plan, weir_error *error)
{
    plan->shards = 4;
    return pass(context, NULL, error);
}

static weir_status settle_unevenly(void *context, weir_batch *batch, uint32_t shard,
                                   weir_error *error)
{
    return shard == HOT_SHARD ? nap(context, batch, error) : WEIR_OK;
}

static void a_slow_sink_is_named(void **state)
{
    (void)state;
    struct rig rig = set_up(WEIR_BACKEND_CPU, false);
    assert_string_equal(weir_engine_limit(rig.engine).step, "");
    run_chain(&rig, &(weir_stage){"quick", .cpu = pass}, 1,
              &(weir_sink){.deliver = deliver_slowly});
    assert_limited_by(&rig, "deliver");
}

static void a_slow_stage_is_named(void **state)
{
    (void)state;
    struct rig rig = set_up(WEIR_BACKEND_CPU, false);
    run_chain(&rig, (weir_stage[]){{"quick", .cpu = pass}, {"slow", .cpu = nap}}, 2, NULL);
    assert_limited_by(&rig, "slow");
}

static void a_slow_ordered_step_is_named_by_its_stage(void **state)
{
    (void)state;
    struct rig rig = set_up(WEIR_BACKEND_CPU, false);
    run_chain(&rig, &(weir_stage){"log", .cpu = pass, .admit = pass, .commit = nap}, 1, NULL);
    assert_limited_by(&rig, "log commit");
    rig = set_up(WEIR_BACKEND_CPU, false);
    run_chain(&rig, &(weir_stage){"log", .cpu = pass, .admit = nap, .commit = pass}, 1, NULL);
    assert_limited_by(&rig, "log admit");
}

static void a_hot_shard_is_named(void **state)
{
    (void)state;
    struct rig rig = set_up(WEIR_BACKEND_CPU, false);
    const weir_stage stage = {"flows", .cpu = pass, .start = use_four_shards,
                              .settle = settle_unevenly};
    run_chain(&rig, &stage, 1, NULL);
    assert_limited_by(&rig, "flows settle");
}

static void a_queue_that_is_fed_slowly_waits_for_input(void **state)
{
    (void)state;
    static const uint8_t frame[64];
    const weir_packet packet = {.data = frame, .length = sizeof frame, .link_type = 1};
    struct rig rig = set_up(WEIR_BACKEND_CPU, false);
    weir_queue *queue;
    weir_verdict verdicts[BATCHES];
    assert_ok(weir_queue_open(&queue, rig.engine, rig.dedup, &rig.error), &rig.error);
    for (size_t i = 0; i < BATCHES; i++) {
        assert_ok(weir_queue_submit(queue, &packet, 1, &verdicts[i], &rig.error), &rig.error);
        usleep(NAP_MICROSECONDS);
    }
    assert_ok(weir_queue_close(queue, &rig.error), &rig.error);
    assert_limited_by(&rig, "input");
}

/* A batch with many hits takes some steps again. */
static void assert_for_each_batch(const struct read_trace *trace, const char *row, const char *name)
{
    uint64_t seen = 0;
    for (const struct slice *slice = trace->slices; slice < trace->slices + trace->count; slice++)
        if (strncmp(slice->row, row, strlen(row)) == 0 && strcmp(slice->name, name) == 0 &&
            slice->number < BATCHES)
            seen |= UINT64_C(1) << slice->number;
    if (seen != (1 << BATCHES) - 1)
        fail_msg("not every batch has the step %s on %s", name, row);
}

static void every_batch_has_each_step_in_the_trace(void **state)
{
    (void)state;
    static const char *const steps[] = {"read",        "seal",      "dedup",  "dedup settle",
                                        "fingerprint", "\"\\xff\"", "deliver"};
    struct rig rig = set_up(WEIR_BACKEND_CPU, true);
    const weir_stage stages[] = {
        weir_dedup_stage(rig.dedup), weir_fingerprint_stage(), {"\"\xff\"", .cpu = pass}};
    run_chain(&rig, stages, COUNT_OF(stages), NULL);
    struct read_trace trace = take_trace(&rig);
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        assert_for_each_batch(&trace, "cpu thread", steps[i]);
    read_trace_free(&trace);
}

static void a_trace_holds_several_runs_and_both_jobs_of_an_analysis(void **state)
{
    (void)state;
    struct rig rig = set_up(WEIR_BACKEND_CPU, true);
    run_chain(&rig, &(weir_stage){"first", .cpu = pass}, 1, NULL);
    weir_source_close(rig.source);
    rig.source = open_capture(BATCHES * BATCH_SIZE - 1);
    weir_analysis *analysis;
    assert_ok(weir_analysis_create(&analysis, &rig.error), &rig.error);
    assert_ok(weir_engine_analyze(rig.engine, rig.dedup, NULL, rig.source, analysis, &rig.error),
              &rig.error);
    weir_analysis_destroy(analysis);
    assert_string_not_equal(weir_engine_limit(rig.engine).step, "first");

    struct read_trace trace = take_trace(&rig);
    assert_for_each_batch(&trace, "cpu", "first");
    assert_for_each_batch(&trace, "cpu", "dedup");
    assert_true(count_slices(&trace, "cpu", "match") > 0);
    read_trace_free(&trace);
}

/* Whether a GPU's step lies within a step of its stream's thread, for the same batch. */
static bool is_within_its_trip(const struct read_trace *trace, const struct slice *step)
{
    const size_t size = strlen(step->row);
    for (const struct slice *slice = trace->slices; slice < trace->slices + trace->count; slice++)
        if (strncmp(slice->row, step->row, size) == 0 && slice->row[size] == ',' &&
            slice->number == step->number && slice->begin <= step->begin && step->end <= slice->end)
            return true;
    return false;
}

static void assert_gpu_steps(struct rig *rig, const char *const *steps, size_t count)
{
    struct read_trace trace = take_trace(rig);
    for (size_t i = 0; i < count; i++)
        assert_for_each_batch(&trace, "cuda", steps[i]);
    for (const struct slice *slice = trace.slices; slice < trace.slices + trace.count; slice++)
        if (strstr(slice->row, "stream") && !strchr(slice->row, ','))
            assert_true(is_within_its_trip(&trace, slice));
    read_trace_free(&trace);
}

static void cuda_fingerprints_take_five_steps(void **state)
{
    (void)state;
    static const char *const steps[] = {"metadata copy", "sort", "payload copy",
                                        "fingerprint kernel", "result copy"};
    struct rig rig = set_up(WEIR_BACKEND_CUDA, true);
    assert_ok(weir_engine_run(rig.engine, rig.source, NULL, &rig.error), &rig.error);
    assert_gpu_steps(&rig, steps, COUNT_OF(steps));
}

#ifdef WEIR_WITH_CUDA
static void nap_on_stream(void *context)
{
    nap(context, NULL, NULL);
}
#endif

/* A host function holds the stream as a long kernel would. */
static weir_status hold_stream(void *context, weir_batch *batch, weir_error *error)
{
    (void)context;
    weir_view view;
    const weir_span *payloads;
    if (weir_batch_view(batch, &view, error) || weir_batch_payloads(batch, &payloads, error))
        return error->status;
#ifdef WEIR_WITH_CUDA
    if (cudaLaunchHostFunc(view.stream, nap_on_stream, NULL) != cudaSuccess)
        return weir_fail(error, WEIR_ERROR_SYSTEM, "cannot hold the stream");
#endif
    return WEIR_OK;
}

static void cuda_stages_of_a_chain_have_their_kernels(void **state)
{
    (void)state;
    static const char *const steps[] = {"payload copy", "dedup kernel", "mask copy",
                                        "bounds copy",  "slow kernel",  "result copy"};
    struct rig rig = set_up(WEIR_BACKEND_CUDA, true);
    run_chain(&rig, (weir_stage[]){weir_dedup_stage(rig.dedup), {"slow", .cuda = hold_stream}}, 2,
              NULL);
    assert_gpu_steps(&rig, steps, COUNT_OF(steps));
}

static void cuda_slow_kernel_is_named_without_a_trace(void **state)
{
    (void)state;
    struct rig rig = set_up(WEIR_BACKEND_CUDA, false);
    run_chain(&rig, &(weir_stage){"slow", .cuda = hold_stream}, 1, NULL);
    assert_limited_by(&rig, "slow kernel");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slow_sink_is_named),
        cmocka_unit_test(a_slow_stage_is_named),
        cmocka_unit_test(a_slow_ordered_step_is_named_by_its_stage),
        cmocka_unit_test(a_hot_shard_is_named),
        cmocka_unit_test(a_queue_that_is_fed_slowly_waits_for_input),
        cmocka_unit_test(every_batch_has_each_step_in_the_trace),
        cmocka_unit_test(a_trace_holds_several_runs_and_both_jobs_of_an_analysis),
        cmocka_unit_test(cuda_fingerprints_take_five_steps),
        cmocka_unit_test(cuda_stages_of_a_chain_have_their_kernels),
        cmocka_unit_test(cuda_slow_kernel_is_named_without_a_trace),
    };
    choose_tests(argc, argv);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
