/* weir analyze */
#include "cli/analysis/findings.h"
#include "cli/setup.h"

struct analyzer {
    weir_match_options match;
    weir_dedup *dedup;
    weir_analysis *analysis;
};

static weir_status analyze(const struct reading *reading, weir_error *error)
{
    const struct analyzer *analyzer = reading->context;
    return weir_engine_analyze(reading->engine, analyzer->dedup, &analyzer->match, reading->source,
                               analyzer->analysis, error);
}

weir_status run_analyze(const struct options *options, weir_error *error)
{
    struct analyzer analyzer = {0};
    weir_status status = read_match_options(&analyzer.match, options, error);
    if (status == WEIR_OK)
        status = create_dedup(&analyzer.dedup, options, error);
    if (status == WEIR_OK)
        status = weir_analysis_create(&analyzer.analysis, error);
    if (status == WEIR_OK) {
        const struct reading_steps steps = {
            .uses_isa = true,
            .dedup = analyzer.dedup,
            .analysis = analyzer.analysis,
            .loop.gap = weir_dedup_loop_gap(analyzer.dedup),
            .run = analyze,
            .write_page = write_analysis_page,
            .add_to_report = report_analysis,
            .print_findings = print_analysis,
        };
        status = run_reading(options, &steps, &analyzer, error);
    }
    weir_analysis_destroy(analyzer.analysis);
    weir_dedup_destroy(analyzer.dedup);
    return status;
}
