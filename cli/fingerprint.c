/* weir fingerprint */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include <weir/weir.h>

#include "cli/clock.h"
#include "cli/outputs.h"
#include "cli/progress.h"
#include "cli/text.h"

static weir_status configure(weir_engine *engine, const struct options *options, weir_error *error)
{
    static const struct {
        enum option_id option;
        weir_setting setting;
    } settings[] = {
        {OPTION_RABIN_WINDOW, WEIR_RABIN_WINDOW},
        {OPTION_SELECT_BITS, WEIR_SELECT_BITS},
        {OPTION_POLYNOMIAL, WEIR_POLYNOMIAL},
        {OPTION_MAX_PER_PACKET, WEIR_MAX_PER_PACKET},
        {OPTION_SCOPE, WEIR_SCOPE},
        {OPTION_BACKEND, WEIR_BACKEND},
        {OPTION_THREADS, WEIR_THREADS},
        {OPTION_STREAMS, WEIR_STREAMS},
        {OPTION_BATCH_SIZE, WEIR_BATCH_SIZE},
        {OPTION_ISA, WEIR_ISA},
    };
    for (size_t at = 0; at < sizeof settings / sizeof settings[0]; at++) {
        enum option_id id = settings[at].option;
        if (!option_text(options, id))
            continue;
        if (weir_engine_set(engine, settings[at].setting, option_number(options, id), error) !=
            WEIR_OK)
            return blame_option(options, id, error);
    }
    return WEIR_OK;
}

/* The only argument that reading a source can find wrong is the filter. */
static weir_status blame_filter(const struct options *options, weir_status status,
                                weir_error *error)
{
    if (status == WEIR_ERROR_ARGUMENT && option_text(options, OPTION_FILTER))
        return blame_option(options, OPTION_FILTER, error);
    return status;
}

static weir_status open_source(weir_source **source, const struct options *options,
                               weir_error *error)
{
    const char *filter = option_text(options, OPTION_FILTER);
    weir_status status = weir_source_open_file(source, option_text(options, OPTION_READ),
                                               filter && *filter ? filter : NULL, error);
    if (status == WEIR_OK && option_text(options, OPTION_COUNT))
        weir_source_set_limit(*source, option_number(options, OPTION_COUNT));
    return blame_filter(options, status, error);
}

static bool uses_cuda(const weir_engine *engine)
{
    return weir_engine_get(engine, WEIR_BACKEND) == WEIR_BACKEND_CUDA;
}

static struct choice_name chosen(const weir_engine *engine, weir_setting setting, const char *names)
{
    return choice_name(names, weir_engine_get(engine, setting));
}

static void print_summary(const weir_engine *engine, double seconds)
{
    uint64_t bytes = weir_engine_counter(engine, WEIR_BYTES_IN);
    uint64_t filtered = weir_engine_counter(engine, WEIR_PACKETS_FILTERED);
    fprintf(stderr, "%s, %s", count_of(weir_engine_counter(engine, WEIR_PACKETS_IN), "packet").text,
            size_of(bytes).text);
    if (filtered > 0)
        fprintf(stderr, " (%s filtered out)", count_of(filtered, "packet").text);
    fprintf(stderr, ": %s\n",
            count_of(weir_engine_counter(engine, WEIR_FINGERPRINTS), "fingerprint").text);

    if (uses_cuda(engine))
        fprintf(stderr, "cuda, %s", count_of(weir_engine_get(engine, WEIR_STREAMS), "stream").text);
    else
        fprintf(stderr, "cpu %s", chosen(engine, WEIR_ISA, ISA_CHOICES).text);
    fprintf(stderr, ", %s: %s, %s\n",
            count_of(weir_engine_get(engine, WEIR_THREADS), "thread").text, time_of(seconds).text,
            rate_of(bytes, seconds).text);
}

static json_t *counter_json(const weir_engine *engine, weir_counter counter)
{
    return json_integer((json_int_t)weir_engine_counter(engine, counter));
}

static json_t *seconds_json(const weir_engine *engine, weir_counter nanoseconds)
{
    return json_real((double)weir_engine_counter(engine, nanoseconds) / 1e9);
}

static json_t *setting_json(const weir_engine *engine, weir_setting setting)
{
    return json_integer((json_int_t)weir_engine_get(engine, setting));
}

static json_t *make_report(const weir_engine *engine, double seconds)
{
    json_t *report = json_object();
    json_object_set_new(report, "backend",
                        json_string(chosen(engine, WEIR_BACKEND, BACKEND_CHOICES).text));
    if (uses_cuda(engine))
        json_object_set_new(report, "streams", setting_json(engine, WEIR_STREAMS));
    else
        json_object_set_new(report, "isa", json_string(chosen(engine, WEIR_ISA, ISA_CHOICES).text));
    json_object_set_new(report, "threads", setting_json(engine, WEIR_THREADS));
    json_object_set_new(report, "batch_size", setting_json(engine, WEIR_BATCH_SIZE));
    json_object_set_new(report, "seconds", json_real(seconds));
    json_object_set_new(report, "startup_seconds", seconds_json(engine, WEIR_STARTUP_NANOSECONDS));
    json_object_set_new(report, "run_seconds", seconds_json(engine, WEIR_RUN_NANOSECONDS));
    json_object_set_new(report, "input_bytes", counter_json(engine, WEIR_INPUT_BYTES));
    json_object_set_new(report, "packets_in", counter_json(engine, WEIR_PACKETS_IN));
    json_object_set_new(report, "packets_filtered", counter_json(engine, WEIR_PACKETS_FILTERED));
    json_object_set_new(report, "bytes_in", counter_json(engine, WEIR_BYTES_IN));
    json_object_set_new(report, "payload_bytes", counter_json(engine, WEIR_PAYLOAD_BYTES));
    json_object_set_new(report, "fingerprints", counter_json(engine, WEIR_FINGERPRINTS));
    json_object_set_new(
        report, "fingerprints_xor",
        json_sprintf("%016" PRIx64, weir_engine_counter(engine, WEIR_FINGERPRINTS_XOR)));
    return report;
}

/* Fingerprints that go to the terminal would be mixed up with the line. */
static bool wants_progress(const struct options *options)
{
    return !option_number(options, OPTION_QUIET) && isatty(STDERR_FILENO) &&
           !data_goes_to_terminal(options);
}

static weir_status run_engine(weir_engine *engine, weir_source *source,
                              const struct outputs *outputs, weir_error *error)
{
    const struct options *options = outputs->options;
    weir_sink sink;
    if (outputs->data)
        sink = weir_hit_sink(outputs->data, (weir_hit_format)option_number(options, OPTION_FORMAT));
    struct progress *progress =
        wants_progress(options) ? progress_start(engine, weir_source_size(source)) : NULL;
    weir_status status = weir_engine_run(engine, source, outputs->data ? &sink : NULL, error);
    progress_stop(progress);
    return blame_filter(options, status, error);
}

static weir_status run_and_report(weir_engine *engine, weir_source *source,
                                  const struct options *options, double start, weir_error *error)
{
    struct outputs outputs;
    weir_status status = outputs_open(&outputs, options, error);
    if (status != WEIR_OK)
        return status;
    status = run_engine(engine, source, &outputs, error);
    status = outputs_close_data(&outputs, status, error);

    double seconds = seconds_now() - start;
    if (!option_number(options, OPTION_QUIET) &&
        (status == WEIR_OK || status == WEIR_ERROR_DAMAGED))
        print_summary(engine, seconds);
    return outputs_close_stats(&outputs, make_report(engine, seconds), status, error);
}

weir_status run_fingerprint(const struct options *options, weir_error *error)
{
    double start = seconds_now();
    if (!option_text(options, OPTION_READ))
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "fingerprint needs a capture: -r FILE");
    weir_engine *engine = NULL;
    weir_source *source = NULL;
    bool binary = option_number(options, OPTION_FORMAT) == WEIR_HITS_BINARY;

    weir_status status = outputs_check(options, binary, error);
    if (status == WEIR_OK)
        status = weir_engine_create(&engine, error);
    if (status == WEIR_OK)
        status = configure(engine, options, error);
    if (status == WEIR_OK)
        status = weir_engine_activate(engine, error);
    if (status == WEIR_OK)
        status = open_source(&source, options, error);
    if (status == WEIR_OK)
        status = run_and_report(engine, source, options, start, error);
    weir_source_close(source);
    weir_engine_destroy(engine);
    return status;
}
