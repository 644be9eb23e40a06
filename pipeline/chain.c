/* The engine's runs on packets. */
#include "pipeline/engine.h"
#include "pipeline/run.h"
#include "pipeline/stages/dedup.h"
#include "pipeline/stages/fingerprint.h"

static weir_status check_stage(const weir_stage *stage, size_t number, weir_error *error)
{
    if (!stage->name)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "stage %zu needs a name", number);
    if (!stage->cpu && !stage->cuda)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "the stage %s needs a CPU or a CUDA function",
                         stage->name);
    if (stage->result_size > WEIR_MAX_RESULT_SIZE)
        return weir_fail(error, WEIR_ERROR_ARGUMENT,
                         "the stage %s has results of %zu bytes, and the limit is %d", stage->name,
                         stage->result_size, WEIR_MAX_RESULT_SIZE);
    if (is_dedup_stage(stage) && !stage->context)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "the stage %s needs a weir_dedup",
                         stage->name);
    return WEIR_OK;
}

static weir_status check_chain(const weir_stage *stages, size_t count, weir_error *error)
{
    if (count > WEIR_MAX_STAGES)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "a chain has at most %d stages, not %zu",
                         WEIR_MAX_STAGES, count);
    uint32_t fingerprints = 0;
    uint32_t dedups = 0;
    for (size_t i = 0; i < count; i++) {
        if (check_stage(&stages[i], i, error))
            return error->status;
        fingerprints += is_fingerprint_stage(&stages[i]);
        dedups += is_dedup_stage(&stages[i]);
        if (fingerprints > 1 || dedups > 1)
            return weir_fail(error, WEIR_ERROR_ARGUMENT, "a chain can have the stage %s only once",
                             stages[i].name);
    }
    return WEIR_OK;
}

static weir_status plan_and_run(weir_engine *engine, struct job job, weir_source *source,
                                const weir_sink *sink, weir_error *error)
{
    return engine_plan_job(engine, source, sink, &job, error) ? error->status : run_job(job, error);
}

weir_status weir_engine_run_chain(weir_engine *engine, const weir_stage *stages, size_t count,
                                  weir_source *source, const weir_sink *sink, weir_error *error)
{
    const struct job job = {.stages = stages, .stage_count = (uint32_t)count, .is_chain = true};
    return check_chain(stages, count, error) ? error->status
                                             : plan_and_run(engine, job, source, sink, error);
}

weir_status weir_engine_run(weir_engine *engine, weir_source *source, const weir_sink *sink,
                            weir_error *error)
{
    const weir_stage stage = sink ? weir_fingerprint_stage() : weir_fingerprint_count_stage();
    return plan_and_run(engine, (struct job){.stages = &stage, .stage_count = 1}, source, sink,
                        error);
}

weir_status weir_engine_forward(weir_engine *engine, weir_source *source, const weir_sink *sink,
                                weir_error *error)
{
    return plan_and_run(engine, (struct job){0}, source, sink, error);
}

weir_status weir_engine_dedup(weir_engine *engine, weir_dedup *dedup, weir_source *source,
                              const weir_sink *sink, weir_error *error)
{
    struct job job = {0};
    return engine_plan_job(engine, source, sink, &job, error) ? error->status
                                                              : run_dedup(job, dedup, error);
}
