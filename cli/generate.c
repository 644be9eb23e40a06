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
    struct outputs outputs;
    if (configure(&trace, options, error) != WEIR_OK ||
        check_outputs(options, true, error) != WEIR_OK ||
        outputs_open(&outputs, options, error) != WEIR_OK)
        return error->status;

    weir_trace_totals totals;
    weir_status status = weir_generate(&trace, outputs.file[OUTPUT_DATA], &totals, error);
    double seconds = seconds_now() - start;
    status = outputs_close(&outputs, make_report(&totals, seconds), status, error);
    if (!option_number(options, OPTION_QUIET) && status == WEIR_OK)
        print_summary(&totals, seconds, option_text(options, OPTION_WRITE) != NULL);
    return status;
}
