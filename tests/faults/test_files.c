/* The library's paths from and to files, with each call failing in turn. */
#include <string.h>

#include "tests/faults/rig.h"

static bool dedup_from(struct rig *rig, weir_error *error)
{
    return weir_source_open_file(&rig->source, rig->variant, NULL, error) ||
           rig_dedup_to_capture(rig, WEIR_FORMAT_AS_INPUT, error);
}

static bool dedup_to(struct rig *rig, weir_error *error)
{
    return weir_source_open_file(&rig->source, "../small.pcap", "tcp", error) ||
           weir_output_open(&rig->output, rig->variant, NULL, error) ||
           rig_dedup_to_capture(rig, WEIR_FORMAT_PCAPNG, error);
}

static bool rotate(struct rig *rig, weir_error *error)
{
    const weir_output_options options = {.rotation = {.size = 10000, .files = 2}};
    return weir_source_open_file(&rig->source, "../in.pcapng", NULL, error) ||
           weir_output_open_with(&rig->output, rig->variant, &options, error) ||
           rig_dedup_to_capture(rig, WEIR_FORMAT_AS_INPUT, error);
}

static bool merge_with(struct rig *rig, weir_error *error)
{
    const char *const paths[] = {"../small.pcap", rig->variant};
    return weir_source_open_files(&rig->source, paths, COUNT_OF(paths), "tcp", error) ||
           rig_dedup_to_capture(rig, WEIR_FORMAT_AS_INPUT, error);
}

static bool loop(struct rig *rig, weir_error *error)
{
    const char *const paths[] = {"../in.pcapng"};
    const weir_loop_options options = {.passes = 2,
                                       .preloads = strcmp(rig->variant, "preloaded") == 0};
    return weir_source_open_loop(&rig->source, paths, COUNT_OF(paths), NULL, &options, error) ||
           rig_dedup_to_capture(rig, WEIR_FORMAT_AS_INPUT, error);
}

static bool explain(struct rig *rig, weir_error *error)
{
    if (weir_source_open_file(&rig->source, rig->variant, NULL, error) ||
        weir_output_open(&rig->output, "out", NULL, error))
        return true;
    const weir_sink sink = weir_explain_sink(rig->output);
    return weir_engine_dedup(rig->engine, rig->dedup, rig->source, &sink, error);
}

/* Every window is selected, so batches come in parts. */
static bool fingerprint(struct rig *rig, weir_error *error)
{
    if (weir_engine_set(rig->engine, WEIR_SELECT_BITS, 0, error) ||
        weir_source_open_file(&rig->source, rig->variant, NULL, error) ||
        weir_output_open(&rig->output, "out", NULL, error))
        return true;
    const weir_sink sink = weir_hit_sink(rig->output, WEIR_HITS_BINARY);
    return weir_engine_run(rig->engine, rig->source, &sink, error);
}

static bool encode(struct rig *rig, weir_error *error)
{
    return weir_source_open_bytes(&rig->source, rig->variant, WEIR_BYTES_CAPTURE, error) ||
           weir_output_open(&rig->output, "out", NULL, error) ||
           weir_engine_encode(rig->engine, NULL, rig->source, rig->output, error);
}

static bool decode(struct rig *rig, weir_error *error)
{
    return weir_source_open_encoded(&rig->source, rig->variant, 0, error) ||
           weir_output_open(&rig->output, "out", NULL, error) ||
           weir_engine_decode(rig->engine, rig->source, rig->output, error);
}

static bool analyze(struct rig *rig, weir_error *error)
{
    if (weir_source_open_file(&rig->source, rig->variant, NULL, error) ||
        weir_analysis_create(&rig->analysis, error) ||
        weir_engine_analyze(rig->engine, rig->dedup, NULL, rig->source, rig->analysis, error))
        return true;
    const weir_analysis_report *report = weir_analysis_get_report(rig->analysis);
    note_result(&report->total, sizeof report->total);
    note_result(report->bins, report->bin_count * sizeof *report->bins);
    for (size_t i = 0; i < report->service_count; i++)
        note_result(&report->services[i].tally, sizeof(weir_tally));
    return false;
}

static bool trace(struct rig *rig, weir_error *error)
{
    return weir_output_open(&rig->output, rig->variant, NULL, error) ||
           weir_engine_start_trace(rig->engine, rig->output, error) ||
           weir_source_open_file(&rig->source, "../in.pcap", NULL, error) ||
           weir_engine_run(rig->engine, rig->source, NULL, error);
}

static bool generate_packets(struct rig *rig, weir_error *error)
{
    weir_trace_options options = weir_trace_defaults();
    options.packets = 20;
    options.duplicates = options.repeats = 0.2;
    return weir_output_open(&rig->output, rig->variant, NULL, error) ||
           weir_generate(&options, rig->output, &(weir_trace_totals){0}, error);
}

static bool generate_objects(struct rig *rig, weir_error *error)
{
    weir_object_trace_options options = weir_object_trace_defaults();
    options.packets = 200;
    options.max_object = options.min_object;
    return weir_output_open(&rig->output, rig->variant, NULL, error) ||
           weir_generate_objects(&options, rig->output, &(weir_trace_totals){0}, error);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCRIPT(dedup_from, "../in.pcap", "out"),
        SCRIPT(dedup_from, "../in.pcapng", NULL),
        SCRIPT(dedup_from, "-", NULL),
        SCRIPT(dedup_from, "../in.pcap.gz", NULL),
        SCRIPT(dedup_from, "../in.pcap.zst", NULL),
        SCRIPT(dedup_from, "../in.pcap.lz4", NULL),
        SCRIPT(dedup_from, "../in.pcap.xz", NULL),
        SCRIPT(dedup_from, "../in.pcap.bz2", NULL),
        SCRIPT(dedup_to, "-", NULL),
        SCRIPT(dedup_to, "out.gz", "out.gz"),
        SCRIPT(dedup_to, "out.zst", NULL),
        SCRIPT(dedup_to, "out.lz4", NULL),
        SCRIPT(dedup_to, "out.xz", NULL),
        SCRIPT(dedup_to, "out.bz2", NULL),
        SCRIPT(rotate, "out.pcapng.lz4", "out.000003.pcapng.lz4"),
        SCRIPT(merge_with, "../in.pcap.zst", NULL),
        SCRIPT(merge_with, "../in.pcapng", NULL),
        SCRIPT(loop, "reread", NULL),
        SCRIPT(loop, "preloaded", NULL),
        SCRIPT(explain, "../in.pcap", NULL),
        SCRIPT(fingerprint, "../small.pcap", NULL),
        SCRIPT(encode, "../in.pcap", "out"),
        SCRIPT(encode, "-", NULL),
        SCRIPT(decode, "../in.weir", "out"),
        SCRIPT(analyze, "../in.pcap", NULL),
        SCRIPT(trace, "trace.json", NULL),
        SCRIPT(generate_packets, "out", "out"),
        SCRIPT(generate_objects, "out", NULL),
    };
    cmocka_set_test_filter(argc > 1 ? argv[1] : NULL);
    return cmocka_run_group_tests(tests, make_inputs, NULL);
}
