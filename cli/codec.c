/* weir encode and weir decode */
#include <stdio.h>
#include <string.h>

#include "cli/failure.h"
#include "cli/reading.h"
#include "cli/setup.h"
#include "cli/text.h"

static uint64_t counted(const struct reading *reading, weir_counter counter)
{
    return weir_engine_counter(reading->engine, counter);
}

static void report_coding(const struct reading *reading, json_t *report)
{
    report_number(report, "bytes_in", counted(reading, WEIR_INPUT_BYTES));
    report_number(report, "bytes_out", counted(reading, WEIR_OUTPUT_BYTES));
    report_number(report, "redundant_bytes", counted(reading, WEIR_REDUNDANT_BYTES));
    report_number(report, "matches", counted(reading, WEIR_MATCHES));
}

static weir_status open_original(struct reading *reading, weir_error *error)
{
    const struct options *options = reading->options;
    const bool is_raw = option_is_set(options, OPTION_RAW);
    const weir_status status = weir_source_open_bytes(
        &reading->source, options->inputs[0], is_raw ? WEIR_BYTES_RAW : WEIR_BYTES_CAPTURE, error);
    if (status == WEIR_ERROR_FORMAT && !is_raw)
        return extend_message(error, "; ", "--raw takes any bytes");
    return status;
}

static weir_status encode(const struct reading *reading, weir_error *error)
{
    return weir_engine_encode(reading->engine, reading->context, reading->source,
                              reading->outputs.file[OUTPUT_DATA], error);
}

static void report_encoding(const struct reading *reading, json_t *report)
{
    const weir_match_options *match = reading->context;
    report_coding(reading, report);
    report_number(report, "cache", match->cache);
}

static void print_encoding(const struct reading *reading)
{
    const uint64_t in = counted(reading, WEIR_INPUT_BYTES);
    const uint64_t out = counted(reading, WEIR_OUTPUT_BYTES);
    fprintf(stderr, "%s in, %s %s: ", size_of(in).text, size_of(out).text,
            option_is_set(reading->options, OPTION_WRITE) ? "out" : "if written");
    if (out > in)
        fprintf(stderr, "%s larger", size_of(out - in).text);
    else
        fprintf(stderr, "%s saved", share_of(in - out, in).text);
    fprintf(stderr, "; %s in %s\n", size_of(counted(reading, WEIR_REDUNDANT_BYTES)).text,
            count_of(counted(reading, WEIR_MATCHES), "repeated range").text);
}

weir_status run_encode(const struct options *options, weir_error *error)
{
    static const struct reading_steps steps = {
        .writes_binary = true,
        .uses_isa = true,
        .open_bytes = open_original,
        .run = encode,
        .add_to_report = report_encoding,
        .print_findings = print_encoding,
    };
    weir_match_options match;
    if (read_match_options(&match, options, error) != WEIR_OK)
        return error->status;
    return run_reading(options, &steps, &match, error);
}

static weir_status open_encoded(struct reading *reading, weir_error *error)
{
    const struct options *options = reading->options;
    const weir_status status = weir_source_open_encoded(
        &reading->source, options->inputs[0], option_number(options, OPTION_CACHE_LIMIT), error);
    /* A missing file has the same status. */
    if (status == WEIR_ERROR_SYSTEM && strstr(error->message, "needs a cache of"))
        return extend_message(error, "; ", "--memory sets that limit");
    return status;
}

static weir_status decode(const struct reading *reading, weir_error *error)
{
    return weir_engine_decode(reading->engine, reading->source, reading->outputs.file[OUTPUT_DATA],
                              error);
}

static void print_decoding(const struct reading *reading)
{
    fprintf(stderr, "%s in, %s %s\n", size_of(counted(reading, WEIR_INPUT_BYTES)).text,
            size_of(counted(reading, WEIR_OUTPUT_BYTES)).text,
            option_is_set(reading->options, OPTION_WRITE) ? "out"
                                                          : "checked, and not written (no -w)");
}

weir_status run_decode(const struct options *options, weir_error *error)
{
    static const struct reading_steps steps = {
        .writes_binary = true,
        .open_bytes = open_encoded,
        .run = decode,
        .add_to_report = report_coding,
        .print_findings = print_decoding,
    };
    return run_reading(options, &steps, NULL, error);
}
