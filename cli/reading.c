#include "cli/reading.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/clock.h"
#include "cli/output_rules.h"
#include "cli/progress.h"
#include "cli/text.h"

static weir_status check_inputs(const struct options *options, weir_error *error)
{
    if (options->input_count == 0)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "%s needs a capture: -r FILE",
                         options->command->name);
    size_t standard_inputs = 0;
    for (size_t at = 0; at < options->input_count; at++)
        standard_inputs += strcmp(options->inputs[at], "-") == 0;
    if (standard_inputs > 1)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "standard input can be read only once");
    return WEIR_OK;
}

static weir_status start_engine(struct reading *reading, weir_error *error)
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
    const struct options *options = reading->options;
    if (weir_engine_create(&reading->engine, error) != WEIR_OK)
        return error->status;
    for (size_t at = 0; at < sizeof settings / sizeof settings[0]; at++) {
        enum option_id id = settings[at].option;
        if (option_text(options, id) &&
            weir_engine_set(reading->engine, settings[at].setting, option_number(options, id),
                            error) != WEIR_OK)
            return blame_option(options, id, error);
    }
    return weir_engine_activate(reading->engine, error);
}

/* The only argument that reading a source can find wrong is the filter. */
static weir_status blame_filter(const struct options *options, weir_status status,
                                weir_error *error)
{
    if (status == WEIR_ERROR_ARGUMENT && option_text(options, OPTION_FILTER))
        return blame_option(options, OPTION_FILTER, error);
    return status;
}

static weir_status open_source(struct reading *reading, weir_error *error)
{
    const struct options *options = reading->options;
    const char *filter = option_text(options, OPTION_FILTER);
    weir_status status =
        weir_source_open_files(&reading->source, (const char *const *)options->inputs,
                               options->input_count, filter && *filter ? filter : NULL, error);
    if (status == WEIR_OK && option_text(options, OPTION_COUNT))
        weir_source_set_limit(reading->source, option_number(options, OPTION_COUNT));
    return blame_filter(options, status, error);
}

/* Lines that go to the terminal would be mixed up with the progress line. */
static bool wants_progress(const struct options *options)
{
    return !option_number(options, OPTION_QUIET) && isatty(STDERR_FILENO) &&
           !data_goes_to_terminal(options);
}

static weir_status run_with_progress(const struct reading *reading,
                                     const struct reading_steps *steps, weir_error *error)
{
    struct progress *progress = NULL;
    if (wants_progress(reading->options))
        progress = progress_start(reading->engine, weir_source_size(reading->source));
    weir_status status = steps->run(reading, error);
    progress_stop(progress);
    return blame_filter(reading->options, status, error);
}

static bool uses_cuda(const weir_engine *engine)
{
    return weir_engine_get(engine, WEIR_BACKEND) == WEIR_BACKEND_CUDA;
}

static struct choice_name chosen(const weir_engine *engine, weir_setting setting, const char *names)
{
    return choice_name(names, weir_engine_get(engine, setting));
}

static void print_speed(const weir_engine *engine, bool uses_isa, double seconds)
{
    fputs(chosen(engine, WEIR_BACKEND, BACKEND_CHOICES).text, stderr);
    if (uses_cuda(engine))
        fprintf(stderr, ", %s", count_of(weir_engine_get(engine, WEIR_STREAMS), "stream").text);
    else if (uses_isa)
        fprintf(stderr, " %s", chosen(engine, WEIR_ISA, ISA_CHOICES).text);
    fprintf(stderr, ", %s: %s, %s\n",
            count_of(weir_engine_get(engine, WEIR_THREADS), "thread").text, time_of(seconds).text,
            rate_of(weir_engine_counter(engine, WEIR_BYTES_IN), seconds).text);
}

static json_t *seconds_json(const weir_engine *engine, weir_counter nanoseconds)
{
    return json_real((double)weir_engine_counter(engine, nanoseconds) / 1e9);
}

static json_t *make_report(const weir_engine *engine, bool uses_isa, double seconds)
{
    json_t *report = json_object();
    json_object_set_new(report, "backend",
                        json_string(chosen(engine, WEIR_BACKEND, BACKEND_CHOICES).text));
    if (uses_cuda(engine))
        report_number(report, "streams", weir_engine_get(engine, WEIR_STREAMS));
    else if (uses_isa)
        json_object_set_new(report, "isa", json_string(chosen(engine, WEIR_ISA, ISA_CHOICES).text));
    report_number(report, "threads", weir_engine_get(engine, WEIR_THREADS));
    report_number(report, "batch_size", weir_engine_get(engine, WEIR_BATCH_SIZE));
    json_object_set_new(report, "seconds", json_real(seconds));
    json_object_set_new(report, "startup_seconds", seconds_json(engine, WEIR_STARTUP_NANOSECONDS));
    json_object_set_new(report, "run_seconds", seconds_json(engine, WEIR_RUN_NANOSECONDS));
    report_number(report, "input_bytes", weir_engine_counter(engine, WEIR_INPUT_BYTES));
    report_number(report, "packets_in", weir_engine_counter(engine, WEIR_PACKETS_IN));
    report_number(report, "packets_filtered", weir_engine_counter(engine, WEIR_PACKETS_FILTERED));
    report_number(report, "bytes_in", weir_engine_counter(engine, WEIR_BYTES_IN));
    return report;
}

static weir_status run_and_report(struct reading *reading, const struct reading_steps *steps,
                                  double start, weir_error *error)
{
    if (outputs_open(&reading->outputs, reading->options, error) != WEIR_OK)
        return error->status;
    weir_status status = run_with_progress(reading, steps, error);
    status = outputs_close_data(&reading->outputs, status, error);

    double seconds = seconds_now() - start;
    json_t *report = make_report(reading->engine, steps->uses_isa, seconds);
    steps->add_to_report(reading, report);
    status = outputs_close_report(&reading->outputs, report, status, error);

    if (!option_number(reading->options, OPTION_QUIET) &&
        (status == WEIR_OK || status == WEIR_ERROR_DAMAGED)) {
        steps->print_findings(reading);
        print_speed(reading->engine, steps->uses_isa, seconds);
    }
    return status;
}

weir_status run_reading(const struct options *options, const struct reading_steps *steps,
                        void *context, weir_error *error)
{
    double start = seconds_now();
    struct reading reading = {.options = options, .context = context};
    weir_status status = check_inputs(options, error);
    if (status == WEIR_OK)
        status = check_outputs(options, steps->writes_binary, error);
    if (status == WEIR_OK)
        status = start_engine(&reading, error);
    if (status == WEIR_OK)
        status = open_source(&reading, error);
    if (status == WEIR_OK)
        status = run_and_report(&reading, steps, start, error);
    weir_source_close(reading.source);
    weir_engine_destroy(reading.engine);
    return status;
}
