/* weir fingerprint */
#include "cli/fingerprint.h"

#include <inttypes.h>
#include <stdio.h>

#include "cli/reading.h"
#include "cli/text.h"

static weir_status find_fingerprints(const struct reading *reading, weir_error *error)
{
    weir_output *output = reading->outputs.file[OUTPUT_DATA];
    if (!output)
        return weir_engine_run(reading->engine, reading->source, NULL, error);
    weir_sink sink =
        weir_hit_sink(output, (weir_hit_format)option_number(reading->options, OPTION_FORMAT));
    return weir_engine_run(reading->engine, reading->source, &sink, error);
}

void report_fingerprints(const weir_engine *engine, json_t *report)
{
    report_number(report, "payload_bytes", weir_engine_counter(engine, WEIR_PAYLOAD_BYTES));
    report_number(report, "fingerprints", weir_engine_counter(engine, WEIR_FINGERPRINTS));
    json_object_set_new(
        report, "fingerprints_xor",
        json_sprintf("%016" PRIx64, weir_engine_counter(engine, WEIR_FINGERPRINTS_XOR)));
}

static void report_findings(const struct reading *reading, json_t *report)
{
    report_fingerprints(reading->engine, report);
    if (reading->meters.is_live)
        report_number(report, "packets_out", reading->account.count[KEPT]);
}

static void print_fingerprint_count(const struct reading *reading)
{
    const weir_engine *engine = reading->engine;
    uint64_t filtered = weir_engine_counter(engine, WEIR_PACKETS_FILTERED);
    fprintf(stderr, "%s, %s", count_of(weir_engine_counter(engine, WEIR_PACKETS_IN), "packet").text,
            size_of(weir_engine_counter(engine, WEIR_BYTES_IN)).text);
    if (filtered > 0)
        fprintf(stderr, " (%s filtered out)", count_of(filtered, "packet").text);
    fprintf(stderr, ": %s\n",
            count_of(weir_engine_counter(engine, WEIR_FINGERPRINTS), "fingerprint").text);
}

weir_status run_fingerprint(const struct options *options, weir_error *error)
{
    const struct reading_steps steps = {
        .writes_binary = option_number(options, OPTION_FORMAT) == WEIR_HITS_BINARY,
        .uses_isa = true,
        .finds_fingerprints = true,
        .run = find_fingerprints,
        .add_to_report = report_findings,
        .print_findings = print_fingerprint_count,
    };
    return run_reading(options, &steps, NULL, error);
}
