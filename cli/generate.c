/* weir generate */
#include <stdio.h>

#include <weir/generate.h>

#include "cli/clock.h"
#include "cli/output_rules.h"
#include "cli/outputs.h"
#include "cli/text.h"

static void apply(weir_trace_options *trace, enum option_id id, const union value *value)
{
    switch (id) {
    case OPTION_COUNT:
        trace->packets = value->number;
        break;
    case OPTION_SIZE:
        trace->file_bytes = value->number;
        break;
    case OPTION_SEED:
        trace->seed = value->number;
        break;
    case OPTION_SIZES:
        trace->sizes = value->sizes.mix;
        trace->min_frame = value->sizes.min;
        trace->max_frame = value->sizes.max;
        break;
    case OPTION_FLOWS:
        trace->flows = value->number;
        break;
    case OPTION_PAYLOAD:
        trace->payload = (weir_payload_kind)value->number;
        break;
    case OPTION_RATE:
        trace->rate = value->number;
        break;
    case OPTION_DUPLICATES:
        trace->duplicates = value->share;
        break;
    case OPTION_REPEATS:
        trace->repeats = value->share;
        break;
    default:
        break;
    }
}

/* Checking after each option tells which one is out of range. */
static weir_status configure(weir_trace_options *trace, const struct options *options,
                             weir_error *error)
{
    for (enum option_id id = 0; id < OPTION_ID_COUNT; id++) {
        if (!option_text(options, id))
            continue;
        apply(trace, id, &options->given[id].value);
        if (weir_trace_check(trace, error) != WEIR_OK)
            return blame_option(options, id, error);
    }
    if (trace->packets == 0 && trace->file_bytes == 0)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "generate needs -c COUNT or --size SIZE");
    return WEIR_OK;
}

static weir_status check_workload(const struct options *options, weir_error *error)
{
    static const struct {
        enum option_id option;
        bool is_of_objects;
    } owners[] = {
        {OPTION_SIZES, false},       {OPTION_PAYLOAD, false}, {OPTION_DUPLICATES, false},
        {OPTION_OBJECT_SIZES, true}, {OPTION_REACH, true},
    };
    const bool sends_objects = option_is_set(options, OPTION_OBJECTS);
    for (size_t at = 0; at < sizeof owners / sizeof owners[0]; at++)
        if (option_is_set(options, owners[at].option) && owners[at].is_of_objects != sends_objects)
            return refuse_option(
                options, owners[at].option,
                sends_objects ? "does not apply to --objects" : "only with --objects", error);
    return WEIR_OK;
}

/* `trace` has what the two workloads share. */
static weir_object_trace_options objects_of(const weir_trace_options *trace,
                                            const struct options *options)
{
    weir_object_trace_options objects = weir_object_trace_defaults();
    objects.seed = trace->seed;
    objects.packets = trace->packets;
    objects.file_bytes = trace->file_bytes;
    objects.rate = trace->rate;
    if (option_is_set(options, OPTION_FLOWS))
        objects.connections = trace->flows;
    if (option_is_set(options, OPTION_REPEATS))
        objects.repeats = trace->repeats;
    if (option_is_set(options, OPTION_REACH))
        objects.reach = option_number(options, OPTION_REACH);
    if (option_is_set(options, OPTION_OBJECT_SIZES)) {
        objects.min_object = options->given[OPTION_OBJECT_SIZES].value.range.min;
        objects.max_object = options->given[OPTION_OBJECT_SIZES].value.range.max;
    }
    return objects;
}

static void print_summary(const weir_trace_totals *totals, double seconds, bool written)
{
    fprintf(stderr, "%s, %s: %s, %s of repeated payload\n",
            count_of(totals->packets, "packet").text, size_of(totals->frame_bytes).text,
            count_of(totals->duplicates, "duplicate").text, size_of(totals->repeated_bytes).text);
    fprintf(stderr, "%s %s: %s, %s\n", size_of(totals->file_bytes).text,
            written ? "written" : "not written (no -w)", time_of(seconds).text,
            rate_of(totals->file_bytes, seconds).text);
}

static json_t *make_report(const weir_trace_totals *totals, double seconds)
{
    json_t *report = json_object();
    json_object_set_new(report, "seconds", json_real(seconds));
    report_number(report, "output_bytes", totals->file_bytes);
    report_number(report, "packets_out", totals->packets);
    report_number(report, "bytes_out", totals->frame_bytes);
    report_number(report, "payload_bytes", totals->payload_bytes);
    report_number(report, "duplicates", totals->duplicates);
    report_number(report, "redundant_bytes", totals->repeated_bytes);
    return report;
}

weir_status run_generate(const struct options *options, weir_error *error)
{
    double start = seconds_now();
    weir_trace_options trace = weir_trace_defaults();
    if (check_workload(options, error) != WEIR_OK || configure(&trace, options, error) != WEIR_OK)
        return error->status;
    const bool sends_objects = option_is_set(options, OPTION_OBJECTS);
    const weir_object_trace_options objects = objects_of(&trace, options);
    struct outputs outputs;
    if ((sends_objects && weir_object_trace_check(&objects, error) != WEIR_OK) ||
        check_outputs(options, true, error) != WEIR_OK ||
        outputs_open(&outputs, options, error) != WEIR_OK)
        return error->status;

    weir_trace_totals totals;
    weir_output *output = outputs.file[OUTPUT_DATA];
    weir_status status = sends_objects ? weir_generate_objects(&objects, output, &totals, error)
                                       : weir_generate(&trace, output, &totals, error);
    double seconds = seconds_now() - start;
    status = outputs_close(&outputs, make_report(&totals, seconds), status, error);
    if (!option_number(options, OPTION_QUIET) && status == WEIR_OK)
        print_summary(&totals, seconds, option_text(options, OPTION_WRITE) != NULL);
    return status;
}
