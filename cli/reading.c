#include "cli/reading.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

#include <weir/timeline.h>

#include "cli/clock.h"
#include "cli/dedup_findings.h"
#include "cli/device_use.h"
#include "cli/failure.h"
#include "cli/inputs.h"
#include "cli/output_rules.h"
#include "cli/progress.h"
#include "cli/setup.h"
#include "cli/stopping.h"
#include "cli/summary.h"
#include "cli/text.h"
#include "cli/usage_rules.h"
#include "cli/user.h"

static weir_status open_transmitter(struct reading *reading, weir_error *error)
{
    const char *name = option_text(reading->options, OPTION_TX);
    if (!name)
        return WEIR_OK;
    const weir_transmit_options how = {
        .pace = reading->steps->pace.kind,
        .rate = reading->steps->pace.rate,
        .dpdk = dpdk_options_of(reading->options),
    };
    return weir_transmitter_open(&reading->transmitter, reading->source, name, &how, error);
}

static weir_status open_source(struct reading *reading, weir_error *error)
{
    const struct reading_steps *steps = reading->steps;
    return steps->open_bytes ? steps->open_bytes(reading, error)
                             : open_inputs(&reading->source, reading->options, steps->loop, error);
}

/* No file is created until all else is open, and root has been given up. The engine comes first,
 * since a GPU is slow to start and packets would pile up meanwhile. */
static weir_status start_up(struct reading *reading, weir_error *error)
{
    const struct options *options = reading->options;
    struct user user;
    if (check_usage(options, error) != WEIR_OK ||
        check_outputs(options, reading->steps->writes_binary, error) != WEIR_OK ||
        find_user(&user, options, error) != WEIR_OK || take_signals(error) != WEIR_OK ||
        start_engine(&reading->engine, options, error) != WEIR_OK ||
        open_source(reading, error) != WEIR_OK || open_transmitter(reading, error) != WEIR_OK ||
        become_user(&user, error) != WEIR_OK)
        return error->status;
    reading->meters = (struct meters){
        .engine = reading->engine,
        .source = reading->source,
        .dedup = reading->steps->dedup,
        .analysis = reading->steps->analysis,
        .transmitter = reading->transmitter,
        .is_live = is_live(options),
        .finds_fingerprints = reading->steps->finds_fingerprints,
        .command = options->command->id,
    };
    return outputs_open(&reading->outputs, options, error);
}

static void announce(const struct options *options)
{
    if (!is_live(options) || option_is_set(options, OPTION_QUIET))
        return;
    /* Running figures come from another thread. */
    flockfile(stderr);
    fputs("listening on", stderr);
    for (size_t at = 0; at < options->input_count; at++)
        fprintf(stderr, "%s %s", at > 0 ? "," : "", printable_text(options->inputs[at]).text);
    if (option_is_set(options, OPTION_TX))
        fprintf(stderr, "; sending on %s", printable_text(option_text(options, OPTION_TX)).text);
    fputc('\n', stderr);
    funlockfile(stderr);
}

static weir_status run_steps(const struct reading *reading, weir_error *error)
{
    const struct options *options = reading->options;
    announce(options);
    weir_status status = reading->steps->run(reading, error);
    /* These can find other arguments wrong. */
    if (is_live(options) || reading->transmitter || rotates(options))
        return status;
    return blame_filter(options, status, error);
}

/* The trace of a run that failed is completed too. */
static weir_status run_traced(const struct reading *reading, weir_error *error)
{
    weir_output *trace = reading->outputs.file[OUTPUT_TRACE];
    if (!trace)
        return run_steps(reading, error);
    if (weir_engine_start_trace(reading->engine, trace, error) != WEIR_OK)
        return error->status;
    const weir_status status = run_steps(reading, error);
    weir_error writing;
    if (weir_engine_end_trace(reading->engine, &writing) != WEIR_OK)
        return first_failure(status, error, &writing);
    return status;
}

/* A signal is how a live run, a loop or a pipe usually ends. But files and encoded streams have an
 * end of their own, and a script must not take a part of their output for the whole. Nor has a
 * stream passed its check until that end. */
static weir_status judge_signal(struct reading *reading, int signal, weir_error *error)
{
    const struct options *options = reading->options;
    const bool decodes = options->command->id == DECODE;
    const bool is_open_ended = !decodes && first_stream(options) != NULL;
    reading->outputs.is_cut_short =
        !is_live(options) && (is_open_ended || weir_source_was_stopped_early(reading->source));
    if (!reading->outputs.is_cut_short || is_open_ended || is_looped(options) ||
        !(decodes || writes_data(options)))
        return WEIR_OK;
    const char *name = sigabbrev_np(signal);
    return weir_fail(error, WEIR_ERROR_SYSTEM, "stopped by SIG%s before the end of the input",
                     name);
}

static weir_status run_to_the_end(struct reading *reading, weir_error *error)
{
    const struct options *options = reading->options;
    struct progress progress;
    weir_status status = progress_start(&progress, options, &reading->meters, error);
    if (status == WEIR_OK)
        status = stopping_begin(reading->source, option_number(options, OPTION_DURATION), error);
    if (status == WEIR_OK)
        status = run_traced(reading, error);
    int signal = reading->signal = stopping_end();
    reading->account = account_close(&reading->meters);
    progress_stop(&progress, &reading->account);
    return status == WEIR_OK && signal ? judge_signal(reading, signal, error) : status;
}

static bool can_run_again(const struct options *options)
{
    return !is_live(options) && !option_is_set(options, OPTION_TX) &&
           !option_is_set(options, OPTION_DURATION) && !option_is_set(options, OPTION_USER) &&
           inputs_can_restart(options) && outputs_can_restart(options);
}

/* To hold every packet in case time goes back, as it does in captures that were joined end to end,
 * would slow all other inputs. So only those where it did are read again that way. */
static weir_status run_until_exact(struct reading *reading, weir_error *error)
{
    weir_dedup *dedup = reading->steps->dedup;
    const weir_status status = run_to_the_end(reading, error);
    /* A signal that came too late for the first pass stops the second. */
    const bool has_read_all = status == WEIR_OK ? !reading->outputs.is_cut_short
                                                : status == WEIR_ERROR_DAMAGED && !reading->signal;
    if (!has_read_all || !dedup || !weir_dedup_time_went_back(dedup) ||
        !can_run_again(reading->options))
        return status;
    weir_source_close(reading->source);
    reading->meters.source = reading->source = NULL;
    if (open_source(reading, error) != WEIR_OK ||
        outputs_restart(&reading->outputs, error) != WEIR_OK ||
        weir_dedup_set(dedup, WEIR_DEDUP_UNORDERED, true, error) != WEIR_OK)
        return error->status;
    reading->meters.source = reading->source;
    return run_to_the_end(reading, error);
}

/* Packets that came from a wire or went to one cannot be counted again. */
static bool deserves_summary(const struct reading *reading, weir_status status)
{
    /* Of a stream of bytes, a part is of no interest, and the error gives the offset. */
    if (reading->meters.command & CODERS)
        return status == WEIR_OK;
    return status == WEIR_OK || status == WEIR_ERROR_DAMAGED || reading->outputs.is_cut_short ||
           reading->meters.is_live || reading->transmitter;
}

/* A run that failed has its page too, which says so. */
static weir_status add_page(const struct reading *reading, weir_status status, weir_error *error)
{
    weir_error writing;
    if (!reading->outputs.file[OUTPUT_PAGE] ||
        reading->steps->write_page(reading, status == WEIR_OK ? NULL : error, &writing) == WEIR_OK)
        return status;
    return first_failure(status, error, &writing);
}

static weir_status run_and_report(struct reading *reading, double start, weir_error *error)
{
    weir_status status = add_page(reading, run_until_exact(reading, error), error);
    double seconds = seconds_now() - start;
    json_t *report = make_report(reading, seconds);
    if (reading->signal)
        json_object_set_new(report, "signal", json_sprintf("SIG%s", sigabbrev_np(reading->signal)));
    status = outputs_close(&reading->outputs, report, status, error);
    if (!option_is_set(reading->options, OPTION_QUIET) && deserves_summary(reading, status)) {
        print_summary(reading, seconds);
        if (status == WEIR_OK && reading->outputs.is_cut_short)
            print_notice("stopped by SIG%s, so this covers only the input so far",
                         sigabbrev_np(reading->signal));
    }
    print_missed_copies(reading->steps->dedup);
    print_faults(reading->engine);
    print_losses(&reading->account);
    return status;
}

weir_status run_reading(const struct options *options, const struct reading_steps *steps,
                        void *context, weir_error *error)
{
    double start = seconds_now();
    struct reading reading = {.options = options, .steps = steps, .context = context};
    weir_status status = start_up(&reading, error);
    if (status == WEIR_OK)
        status = run_and_report(&reading, start, error);
    weir_transmitter_close(reading.transmitter);
    weir_source_close(reading.source);
    weir_engine_destroy(reading.engine);
    return status;
}
