#include "cli/analysis/plots.h"

#include <math.h>
#include <sys/param.h>
#include <time.h>

#include "cli/clock.h"

static const struct series saving_series[] = {{"saved", INK_PURPLE}, {"added", INK_RED}};

const struct series traffic_series[TRAFFIC_PARTS] = {
    [TERM_DUPLICATES] = {"duplicate packets", INK_BLUE},
    [TERM_RETRANSMITTED] = {"TCP retransmissions", INK_ORANGE},
    [TERM_OTHER_REPEATS] = {"other repeated bytes", INK_GREEN},
    [TRAFFIC_REST] = {"headers and new payload", INK_GREY},
};

int64_t traffic_bytes(const weir_tally *tally, size_t part)
{
    if (part != TRAFFIC_REST)
        return term_bytes(tally, (enum term_id)part);
    return (int64_t)(tally->bytes - tally->duplicate_bytes - tally->redundant_bytes);
}

static struct chart saving_chart(const char *up, const char *across)
{
    return (struct chart){.up = up,
                          .across = across,
                          .unit = UNIT_PERCENT,
                          .series = saving_series,
                          .series_count = 2};
}

static void add_saving(struct chart *chart, struct phrase label, double percent)
{
    chart->columns[chart->column_count++] =
        (struct column){label, {fmax(percent, 0), fmin(percent, 0)}};
}

static void begin_figures(FILE *page, const char *first, const char *second, const char *third)
{
    fprintf(page,
            "<details><summary>Figures</summary>\n<table>\n"
            "<thead><tr><th>%s</th><th>%s</th><th>%s</th></tr></thead>\n",
            first, second, third);
}

static void put_figures(FILE *page, struct phrase first, struct phrase second, struct phrase third)
{
    fprintf(page, "<tr><th>%s</th><td>%s</td><td>%s</td></tr>\n", first.text, second.text,
            third.text);
}

static void end_figures(FILE *page)
{
    fputs("</table></details>\n", page);
}

void plot_caches(FILE *page, const weir_analysis_report *report)
{
    if (report->cache_count == 0)
        return;
    fputs("<h2>By cache size</h2>\n<p class=\"soft\">A cache finds the repeats that lie within its "
          "size. Duplicate packets need none, and count at every size. Below the "
          "largest cache, the figures err low.</p>\n",
          page);
    struct chart chart = saving_chart("Net savings, as a share of all traffic", "Cache size");
    for (size_t at = 0; at < MIN(report->cache_count, CHART_COLUMNS); at++)
        add_saving(&chart, setting_size_of(report->caches[at].cache),
                   percentage(bytes_saved_with_cache(report, at), report->total.bytes));
    draw_chart(page, &chart);

    begin_figures(page, "cache", "net savings", "share");
    for (size_t at = 0; at < chart.column_count; at++) {
        const int64_t saved = bytes_saved_with_cache(report, at);
        put_figures(page, chart.columns[at].label, signed_size_of(saved),
                    percent_of(saved, report->total.bytes));
    }
    end_figures(page);
}

/* The report's bins, joined until they are few enough to see. */
struct periods {
    weir_tally tally[CHART_COLUMNS];
    size_t count;
    double seconds;
    double length; /* in `unit` */
    const char *unit;
};

static struct periods periods_of(const weir_analysis_report *report)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"ms", 1e-3}, {"s", 1}, {"min", 60}, {"h", 3600}, {"days", 86400}};
    const size_t joined = howmany(report->bin_count, CHART_COLUMNS);
    struct periods periods = {.count = howmany(report->bin_count, joined)};
    for (size_t at = 0; at < report->bin_count; at++)
        weir_tally_add(&periods.tally[at / joined], &report->bins[at]);

    const double seconds = periods.seconds = seconds_of(report->bin_width) * (double)joined;
    for (size_t at = 0; at < sizeof units / sizeof units[0]; at++)
        if (at == 0 || seconds * (double)periods.count >= 3 * units[at].seconds) {
            periods.length = seconds / units[at].seconds;
            periods.unit = units[at].name;
        }
    return periods;
}

static struct phrase length_of(const struct periods *periods, size_t count)
{
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%.5g %s", periods->length * (double)count,
             periods->unit);
    return phrase;
}

static struct phrase date_of(int64_t nanoseconds)
{
    const int64_t milliseconds = nanoseconds / 1000000;
    const int fraction = (int)((milliseconds % 1000 + 1000) % 1000);
    const time_t seconds = (time_t)((milliseconds - fraction) / 1000);
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);
    struct phrase date;
    const size_t used = strftime(date.text, sizeof date.text, "%F %T", &parts);
    snprintf(date.text + used, sizeof date.text - used, ".%03d UTC", fraction);
    return date;
}

static void plot_periods(FILE *page, const weir_analysis_report *report)
{
    const struct periods periods = periods_of(report);
    char up[128];
    char across[128];
    snprintf(up, sizeof up, "Traffic in each period of %s",
             duration_of((uint64_t)(periods.seconds * 1e9), " ").text);
    snprintf(across, sizeof across, "Time (%s) from %s", periods.unit,
             date_of(report->first_bin_time).text);
    struct chart traffic = {
        .up = up,
        .across = across,
        .unit = UNIT_BYTES,
        .series = traffic_series,
        .series_count = TRAFFIC_PARTS,
        .column_count = periods.count,
        .extent = periods.length * (double)periods.count,
    };
    struct chart savings =
        saving_chart("Net savings, as a share of each period&#39;s traffic", across);
    savings.extent = traffic.extent;
    for (size_t at = 0; at < periods.count; at++) {
        const weir_tally *tally = &periods.tally[at];
        traffic.columns[at].label = length_of(&periods, at);
        for (size_t part = 0; part < TRAFFIC_PARTS; part++)
            traffic.columns[at].value[part] = (double)traffic_bytes(tally, part);
        add_saving(&savings, traffic.columns[at].label,
                   percentage(bytes_saved(tally), tally->bytes));
    }
    draw_chart(page, &traffic);
    draw_chart(page, &savings);
}

void plot_time(FILE *page, const weir_analysis_report *report)
{
    fputs("<h2>Over time</h2>\n", page);
    if (report->bin_count == 0) {
        fputs("<p class=\"soft\">The packets have no timestamps.</p>\n", page);
        return;
    }
    if (report->bin_count == 1)
        fprintf(page, "<p class=\"soft\">The traffic lies within %s, at %s.</p>\n",
                duration_of(report->bin_width, " ").text, date_of(report->first_bin_time).text);
    else
        plot_periods(page, report);
    if (report->untimed.packets > 0)
        fprintf(page,
                "<p class=\"soft\">This leaves out %s with no timestamp, or with one far from the "
                "others.</p>\n",
                count_of(report->untimed.packets, "packet").text);
}

static struct phrase range_of(const weir_length_class *lengths)
{
    struct phrase range;
    snprintf(range.text, sizeof range.text, "%.20s to %.20s", number_of(lengths->min_length).text,
             number_of(lengths->max_length).text);
    return range;
}

void plot_lengths(FILE *page, const weir_analysis_report *report)
{
    static const struct series series[] = {{"of the matches", INK_PURPLE}};
    fputs("<h2>Match lengths</h2>\n", page);
    if (report->matches == 0 || report->length_count == 0) {
        fputs("<p class=\"soft\">No repeated range was found.</p>\n", page);
        return;
    }
    fprintf(page,
            "<p class=\"soft\">%s, of %s on average. A match ends where its packet does.</p>\n",
            count_of(report->matches, "repeated range").text,
            size_of(report->total.redundant_bytes / report->matches).text);
    struct chart chart = {
        .up = "Share of the matches",
        .across = "Length in bytes, from this up to the next",
        .unit = UNIT_PERCENT,
        .series = series,
        .series_count = 1,
        .column_count = MIN(report->length_count, CHART_COLUMNS),
    };
    for (size_t at = 0; at < chart.column_count; at++)
        chart.columns[at] = (struct column){
            number_of(report->lengths[at].min_length),
            {percentage((int64_t)report->lengths[at].matches, report->matches)},
        };
    draw_chart(page, &chart);

    begin_figures(page, "length in bytes", "matches", "bytes covered");
    for (size_t at = 0; at < chart.column_count; at++) {
        const weir_length_class *lengths = &report->lengths[at];
        put_figures(page, range_of(lengths), number_of(lengths->matches), size_of(lengths->bytes));
    }
    end_figures(page);
}
