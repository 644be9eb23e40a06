#include "cli/progress.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/analysis/savings.h"
#include "cli/clock.h"
#include "cli/device_use.h"
#include "cli/output_rules.h"
#include "cli/text.h"

#define FIRST_DRAW_SECONDS 0.5
#define DRAW_SECONDS 0.2
#define EXPORT_SECONDS 1.0
#define WATCH_SECONDS 0.2
#define ERASE_LINE "\r\033[K"

/* A paced batch takes long to send, and the engine counts its bytes only then. */
static uint64_t bytes_moved(const struct account *account, const struct meters *meters)
{
    return account->count[meters->transmitter && !meters->dedup ? BYTES_SENT : BYTES_IN];
}

/* Empty but in an analysis. */
static struct phrase savings_so_far(const struct meters *meters, const char *lead)
{
    struct phrase phrase = {""};
    if (meters->analysis) {
        const weir_tally total = weir_analysis_totals(meters->analysis);
        snprintf(phrase.text, sizeof phrase.text, "%s%.20s to save", lead,
                 percent_of(bytes_saved(&total), total.bytes).text);
    }
    return phrase;
}

static void draw_line(void *context)
{
    struct progress *progress = context;
    const struct meters *meters = progress->meters;
    char percent[16] = "";
    if (weir_source_size(meters->source) > 0) {
        double read = (double)weir_engine_counter(meters->engine, WEIR_INPUT_BYTES);
        snprintf(percent, sizeof percent, "%.0f%%, ",
                 fmin(floor(100 * read / (double)weir_source_size(meters->source)), 100));
    }
    account_update(&progress->printed, meters);
    uint64_t bytes = bytes_moved(&progress->printed, meters);
    uint64_t drops = account_drops(&progress->printed);
    char packets[sizeof(struct phrase) + 2] = "";
    if (!(meters->command & CODERS))
        snprintf(packets, sizeof packets, "%s, ",
                 count_of(progress->printed.count[RECEIVED], "packet").text);
    fprintf(stderr, ERASE_LINE "%s%s%s, %s%s%s%s", percent, packets, size_of(bytes).text,
            rate_of(bytes, seconds_now() - progress->start).text, drops > 0 ? ", " : "",
            drops > 0 ? count_of(drops, "drop").text : "", savings_so_far(meters, ", ").text);
    progress->has_drawn = true;
}

static uint64_t packets_read(const struct account *account)
{
    const uint64_t *count = account->count;
    return count[KEPT] + count[FILTERED] + count[DUPLICATES];
}

static void print_figures(void *context)
{
    struct progress *progress = context;
    const struct meters *meters = progress->meters;
    const struct account before = progress->printed;
    const struct account *account = &progress->printed;
    account_update(&progress->printed, meters);
    const double now = seconds_now();
    fprintf(stderr, "%.1f s: %s; %s%s\n", now - progress->start,
            traffic_of(packets_read(account) - packets_read(&before),
                       bytes_moved(account, meters) - bytes_moved(&before, meters),
                       now - progress->printed_at)
                .text,
            sum_of(account, meters).text, savings_so_far(meters, "; ").text);
    progress->printed_at = now;
}

static void export_metrics(void *context)
{
    struct progress *progress = context;
    account_update(&progress->exported, progress->meters);
    write_metrics(&progress->metrics, &progress->exported, true);
}

/* A live run's summary may be days away. */
static void tell_new_faults(void *context)
{
    struct progress *progress = context;
    const struct device_uses uses = device_uses_of(progress->meters->engine);
    for (size_t at = 0; at < uses.count; at++) {
        const struct device_use *device = &uses.each[at];
        if (!device->fault || progress->faults_told >> at & 1)
            continue;
        progress->faults_told |= UINT32_C(1) << at;
        flockfile(stderr);
        fputs(progress->draws ? ERASE_LINE : "", stderr);
        print_notice("%s has failed, and the run goes on without it: %s", device->name,
                     device->fault);
        funlockfile(stderr);
    }
}

/* Lines that go to the terminal would be mixed up with the progress line. */
static bool wants_line(const struct options *options)
{
    return !option_is_set(options, OPTION_QUIET) && isatty(STDERR_FILENO) &&
           !data_goes_to_terminal(options);
}

static weir_status repeat(struct progress *progress, struct ticker *ticker, void (*tick)(void *),
                          double first, double period, weir_error *error)
{
    *ticker = (struct ticker){.tick = tick, .context = progress, .first = first, .period = period};
    return ticker_start(ticker, error);
}

weir_status progress_start(struct progress *progress, const struct options *options,
                           const struct meters *meters, weir_error *error)
{
    const double now = seconds_now();
    *progress = (struct progress){
        .meters = meters,
        .start = now,
        .printed_at = now,
        .metrics = {.options = options, .meters = meters, .start = time(NULL)},
    };
    const double interval = seconds_of(option_number(options, OPTION_STATS_INTERVAL));
    progress->draws = interval <= 0 && wants_line(options);
    if (meters->is_live && repeat(progress, &progress->watcher, tell_new_faults, WATCH_SECONDS,
                                  WATCH_SECONDS, error) != WEIR_OK)
        return error->status;
    if (option_is_set(options, OPTION_METRICS_FILE)) {
        double period = interval > 0 ? fmin(interval, EXPORT_SECONDS) : EXPORT_SECONDS;
        export_metrics(progress);
        if (repeat(progress, &progress->exporter, export_metrics, period, period, error) != WEIR_OK)
            return error->status;
    }
    if (interval > 0)
        return repeat(progress, &progress->printer, print_figures, interval, interval, error);
    if (progress->draws)
        return repeat(progress, &progress->printer, draw_line, FIRST_DRAW_SECONDS, DRAW_SECONDS,
                      error);
    return WEIR_OK;
}

void progress_stop(struct progress *progress, const struct account *account)
{
    ticker_stop(&progress->watcher);
    ticker_stop(&progress->exporter);
    ticker_stop(&progress->printer);
    if (progress->has_drawn)
        fputs(ERASE_LINE, stderr);
    if (option_is_set(progress->metrics.options, OPTION_METRICS_FILE))
        write_metrics(&progress->metrics, account, false);
}
