/* Steps that fail, and chains that cannot be run. */
#include "tests/extension/support_chain.h"
#include "tests/support/judge.h"

enum step { START, ADMIT, RUN, SETTLE, FINISH, COMMIT, STEPS };
enum { PACKETS = 400, FATAL_PACKET = 200 };

struct saboteur {
    enum step step;
    int starts, stops;
};

static weir_status sabotage(void *context, enum step step, weir_batch *batch, weir_error *error)
{
    weir_view view;
    if (weir_batch_view(batch, &view, error))
        return error->status;
    if (((struct saboteur *)context)->step != step ||
        FATAL_PACKET - view.packets.first_number >= view.packets.count)
        return WEIR_OK;
    return weir_fail(error, WEIR_ERROR_FORMAT, "sabotage");
}

static weir_status start(void *context, weir_stage_plan *plan, weir_error *error)
{
    struct saboteur *saboteur = context;
    plan->shards = 3;
    if (saboteur->step == START)
        return weir_fail(error, WEIR_ERROR_FORMAT, "sabotage");
    saboteur->starts++;
    return WEIR_OK;
}

static weir_status admit(void *context, weir_batch *batch, weir_error *error)
{
    return sabotage(context, ADMIT, batch, error);
}

static weir_status run(void *context, weir_batch *batch, weir_error *error)
{
    return sabotage(context, RUN, batch, error);
}

static weir_status settle(void *context, weir_batch *batch, uint32_t shard, weir_error *error)
{
    return shard == 1 ? sabotage(context, SETTLE, batch, error) : WEIR_OK;
}

static weir_status finish(void *context, weir_batch *batch, weir_error *error)
{
    return sabotage(context, FINISH, batch, error);
}

static weir_status commit(void *context, weir_batch *batch, weir_error *error)
{
    return sabotage(context, COMMIT, batch, error);
}

static void stop(void *context)
{
    ((struct saboteur *)context)->stops++;
}

static weir_stage stage_of(struct saboteur *saboteur)
{
    return (weir_stage){"saboteur", saboteur, 0,      run,    run, start,
                        admit,      settle,   finish, commit, stop};
}

static weir_status run_chain(weir_engine *engine, const weir_stage *stages, size_t count,
                             const weir_sink *sink, weir_error *error)
{
    struct sample sample = sample_make(1, PACKETS, false);
    weir_source *source = open_feed(sample_feed(&sample, false));
    const weir_status status = weir_engine_run_chain(engine, stages, count, source, sink, error);
    weir_source_close(source);
    sample_free(&sample);
    return status;
}

static void a_failure_in_any_step_ends_the_run(void **state)
{
    uint64_t seed = 1;
    weir_engine *engine = engine_for(target_of(state), 4096, &seed);
    weir_error error;
    for (enum step step = START; step <= STEPS; step++) {
        struct saboteur saboteurs[] = {{.step = STEPS}, {.step = step}, {.step = STEPS}};
        const weir_stage stages[] = {stage_of(&saboteurs[0]), weir_fingerprint_stage(),
                                     stage_of(&saboteurs[1]), stage_of(&saboteurs[2])};
        struct outcome seen = {.letters = ""};
        const weir_sink sink = outcome_sink(&seen);
        const weir_status status = run_chain(engine, stages, COUNT_OF(stages), &sink, &error);
        if (step == STEPS) {
            assert_ok(status, &error);
            assert_int_equal(seen.keep.size, PACKETS);
        } else {
            assert_int_equal(status, WEIR_ERROR_FORMAT);
            assert_contains(error.message, "sabotage");
            assert_int_equal(seen.keep.size >= FATAL_PACKET, step == COMMIT);
        }
        assert_no_fault(engine);
        assert_int_equal(saboteurs[0].starts, 1);
        for (size_t i = 0; i < COUNT_OF(saboteurs); i++)
            assert_int_equal(saboteurs[i].stops, saboteurs[i].starts);
        outcome_free(&seen);
    }
    weir_engine_destroy(engine);
}

static weir_status want_many_shards(void *context, weir_stage_plan *plan, weir_error *error)
{
    (void)context, (void)error;
    plan->shards = WEIR_MAX_SHARDS + 1;
    return WEIR_OK;
}

static weir_status ask_for_stage_1(void *context, weir_batch *batch, weir_error *error)
{
    (void)context;
    weir_attachment attachment;
    return weir_batch_attachment(batch, 1, &attachment, error);
}

static weir_status ask_for_payloads(void *context, weir_batch *batch, weir_error *error)
{
    (void)context;
    const weir_span *payloads;
    return weir_batch_payloads(batch, &payloads, error);
}

static void bad_chains_are_refused(void **state)
{
    uint64_t seed = 2;
    weir_engine *engine = engine_for(target_of(state), 4096, &seed);
    weir_dedup *dedup;
    weir_error error;
    assert_ok(weir_dedup_create(&dedup, &error), &error);
    struct saboteur idle = {.step = STEPS};
    const weir_stage good = {"good", &idle, .cpu = run};
    const weir_stage bad[][2] = {
        {good, {.name = "no function"}},
        {good, {"long results", &idle, WEIR_MAX_RESULT_SIZE + 1, .cpu = run}},
        {good, {"many shards", &idle, .cpu = run, .start = want_many_shards, .settle = settle}},
        {{"looks ahead", .cpu = ask_for_stage_1}, good},
        {good, {"asks early", &idle, .cpu = run, .admit = ask_for_payloads}},
        {weir_fingerprint_stage(), weir_fingerprint_stage()},
        {weir_dedup_stage(dedup), weir_dedup_stage(dedup)},
        {good, weir_dedup_stage(NULL)},
    };
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        if (run_chain(engine, bad[i], 2, NULL, &error) != WEIR_ERROR_ARGUMENT)
            fail_msg("chain %zu was not refused", i);

    weir_stage many[WEIR_MAX_STAGES + 1];
    for (size_t i = 0; i < COUNT_OF(many); i++)
        many[i] = good;
    assert_int_equal(run_chain(engine, many, COUNT_OF(many), NULL, &error), WEIR_ERROR_ARGUMENT);
    assert_ok(run_chain(engine, many, WEIR_MAX_STAGES, NULL, &error), &error);

    const weir_stage needs_gpu = {"needs a GPU", &idle, .cuda = run};
    assert_int_not_equal(run_chain(engine, &needs_gpu, 1, NULL, &error), WEIR_OK);
    assert_contains(error.message, needs_gpu.name);
    weir_dedup_destroy(dedup);
    weir_engine_destroy(engine);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST_EVERYWHERE(a_failure_in_any_step_ends_the_run),
        TEST_ON_CPU(bad_chains_are_refused),
    };
    return run_chosen_tests(tests, argc, argv);
}
