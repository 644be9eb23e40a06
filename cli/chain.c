/* weir run, and weir dedup, which is its chain of one stage. */
#include <weir/extension.h>

#include "cli/chain_findings.h"
#include "cli/setup.h"

static weir_status run_engine(const struct reading *reading, const weir_sink *sink,
                              weir_error *error)
{
    const struct chain *chain = reading->context;
    /* With no stage after it, deduplication is spared the step that drops packets. */
    if (chain->stages.ids == DEDUP)
        return weir_engine_dedup(reading->engine, chain->dedup, reading->source, sink, error);
    const weir_stage fingerprint = reading->outputs.file[OUTPUT_FINGERPRINTS]
                                       ? weir_fingerprint_stage()
                                       : weir_fingerprint_count_stage();
    weir_stage stages[STAGE_KINDS] = {0};
    for (size_t at = 0; at < chain->stages.count; at++)
        stages[at] =
            chain->stages.each[at]->id == DEDUP ? weir_dedup_stage(chain->dedup) : fingerprint;
    return weir_engine_run_chain(reading->engine, stages, chain->stages.count, reading->source,
                                 sink, error);
}

static weir_status pass_packets(const struct reading *reading, weir_error *error)
{
    struct chain *chain = reading->context;
    return run_into_sinks(reading, run_engine, &chain->written, error);
}

static weir_status run_stages(const struct options *options, struct stage_list stages,
                              weir_error *error)
{
    struct chain chain = {.stages = stages};
    weir_status status = check_mark(options, error);
    if (status == WEIR_OK && stages.ids & DEDUP)
        status = create_dedup(&chain.dedup, options, error);
    if (status == WEIR_OK) {
        const struct reading_steps steps = {
            .writes_binary = true,
            .uses_isa = stages.ids & FINGERPRINT,
            .finds_fingerprints = stages.ids & FINGERPRINT,
            .dedup = chain.dedup,
            .loop.gap = chain.dedup ? weir_dedup_loop_gap(chain.dedup) : 0,
            .run = pass_packets,
            .add_to_report = report_chain,
            .print_findings = print_chain,
        };
        status = run_reading(options, &steps, &chain, error);
    }
    weir_dedup_destroy(chain.dedup);
    return status;
}

weir_status run_dedup(const struct options *options, weir_error *error)
{
    const struct stage_list alone = {.each = {options->command}, .count = 1, .ids = DEDUP};
    return run_stages(options, alone, error);
}

/* NULL for an option of the whole chain. */
static const struct command *owner_of(const struct given_option *given)
{
    return given->section && given->section->id & STAGES ? given->section
                                                         : stage_of_option(given->spec);
}

static weir_status refuse_strays(const struct options *options, const struct stage_list *stages,
                                 weir_error *error)
{
    for (enum option_id id = 0; id < OPTION_ID_COUNT; id++) {
        const struct command *owner =
            option_is_set(options, id) ? owner_of(&options->given[id]) : NULL;
        if (!owner || stages->ids & owner->id)
            continue;
        weir_fail(error, WEIR_ERROR_ARGUMENT, "the chain has no %s stage; its stages are: %.200s",
                  owner->name, option_text(options, OPTION_STAGES));
        return blame_option(options, id, error);
    }
    return WEIR_OK;
}

weir_status run_chain(const struct options *options, weir_error *error)
{
    const struct stage_list *stages = &options->given[OPTION_STAGES].value.stages;
    if (!option_is_set(options, OPTION_STAGES))
        return weir_fail(error, WEIR_ERROR_ARGUMENT,
                         "run needs a chain: 'stages = dedup, fingerprint' under [run] in "
                         "--config FILE, or --stages LIST");
    if (refuse_strays(options, stages, error) != WEIR_OK)
        return error->status;
    return run_stages(options, *stages, error);
}
