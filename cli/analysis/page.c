/* weir analyze --html: the page's words and tables. */
#include <stdlib.h>
#include <string.h>

#include <weir/weir.h>

#include "cli/analysis/findings.h"
#include "cli/analysis/plots.h"

enum { MAX_INPUTS_NAMED = 8, MAX_SERVICES = 12 };

static void put_name(FILE *page, const char *name)
{
    fputs("<bdi>", page);
    html_text(page, name);
    fputs("</bdi>", page);
}

static void put_inputs(FILE *page, const struct options *options)
{
    fputs("<p class=\"soft\">", page);
    for (size_t at = 0; at < options->input_count && at < MAX_INPUTS_NAMED; at++) {
        fputs(at > 0 ? ", " : "", page);
        put_name(page,
                 strcmp(options->inputs[at], "-") == 0 ? "standard input" : options->inputs[at]);
    }
    if (options->input_count > MAX_INPUTS_NAMED)
        fprintf(page, " and %s more", number_of(options->input_count - MAX_INPUTS_NAMED).text);
    if (option_is_set(options, OPTION_FILTER)) {
        fputs(", with the filter ", page);
        put_name(page, option_text(options, OPTION_FILTER));
    }
    fputs("</p>\n", page);
}

static void put_headline(FILE *page, const weir_tally *total)
{
    if (total->packets == 0) {
        fputs("<h1>No packets to analyze</h1>\n", page);
        return;
    }
    const int64_t saved = bytes_saved(total);
    const uint64_t change = (uint64_t)llabs(saved);
    fprintf(page, "<h1>Deduplication would save %s</h1>\n<p>",
            saved > 0 ? share_of(change, total->bytes).text : "nothing");
    if (saved < 0)
        fprintf(page, "Encoding would add %s (%s) to", size_of(change).text,
                share_of(change, total->bytes).text);
    else
        fprintf(page, "After the cost of encoding, that is %s of", size_of(change).text);
    fprintf(page, " the %s in %s.</p>\n", size_of(total->bytes).text,
            count_of(total->packets, "packet").text);
}

static void put_note(FILE *page, const char *lead, const char *rest)
{
    fprintf(page, "<p class=\"note\">%s", lead);
    html_text(page, rest);
    fputs(".</p>\n", page);
}

static void put_notes(FILE *page, const struct reading *reading, const weir_analysis_report *report,
                      const weir_error *failure)
{
    if (failure)
        put_note(page, "This covers only the input before an error: ", failure->message);
    else if (reading->outputs.is_cut_short)
        put_note(page, "This covers only the input before the signal SIG",
                 sigabbrev_np(reading->signal));
    const uint64_t drops = account_drops(&reading->account);
    if (drops > 0)
        put_note(page, count_of(drops, "packet").text, " got lost before the analysis");
    const struct caveats caveats = caveats_of(report, reading->options);
    for (size_t at = 0; at < caveats.count; at++)
        put_note(page, "", caveats.text[at]);
    if (weir_dedup_window_looks_short(reading->meters.dedup))
        put_note(page, "",
                 "some copies came too late to count as duplicates; try a longer --window");
    if (weir_dedup_count(reading->meters.dedup, WEIR_EVICTED) > 0)
        put_note(page, "", "the window for duplicates ran out of room; raise --memory");
}

static void put_traffic_bar(FILE *page, const weir_tally *tally)
{
    double percent[TRAFFIC_PARTS];
    for (size_t part = 0; part < TRAFFIC_PARTS; part++)
        percent[part] = percentage(traffic_bytes(tally, part), tally->bytes);
    draw_bar(page, traffic_series, percent, TRAFFIC_PARTS);
}

static void put_amount(FILE *page, int64_t bytes, uint64_t whole, const char *detail)
{
    fprintf(page, "</th><td>%s</td><td>%s</td><td class=\"left soft wide\">%s</td></tr>\n",
            signed_size_of(bytes).text, percent_of(bytes, whole).text, detail);
}

static void put_breakdown(FILE *page, const weir_analysis_report *report)
{
    const weir_tally *total = &report->total;
    fputs("<div class=\"lead\">", page);
    put_traffic_bar(page, total);
    fputs("</div>\n", page);
    draw_legend(page, traffic_series, TRAFFIC_PARTS);
    fputs("<table>\n<thead><tr><th>saved by</th><th>bytes</th><th>of all traffic</th>"
          "<th class=\"wide\"></th></tr></thead>\n",
          page);
    for (enum term_id term = 0; term < TERM_COUNT; term++) {
        fprintf(page, "<tr><th>%s", term_names[term]);
        put_amount(page, term_bytes(total, term), total->bytes, term_detail(report, term).text);
    }
    fputs("<tfoot><tr><th>net savings", page);
    put_amount(page, bytes_saved(total), total->bytes, "");
    fputs("</tfoot></table>\n", page);
}

static void begin_rows(FILE *page, const char *kind)
{
    fprintf(page,
            "<h2>By %s</h2>\n<table>\n<thead><tr><th>%s</th><th>traffic</th>"
            "<th class=\"wide\">duplicates</th><th class=\"wide\">retransmitted</th>"
            "<th class=\"wide\">other repeats</th><th>net savings</th>"
            "<th class=\"left share\">made of</th></tr></thead>\n",
            kind, kind);
}

static void put_row(FILE *page, const char *name, const weir_tally *tally)
{
    fputs("<tr><th>", page);
    put_name(page, name);
    fprintf(page, "</th><td>%s</td>", size_of(tally->bytes).text);
    for (size_t part = 0; part < TRAFFIC_REST; part++)
        fprintf(page, "<td class=\"wide\">%s</td>",
                percent_of(traffic_bytes(tally, part), tally->bytes).text);
    fprintf(page, "<td>%s</td><td>", percent_of(bytes_saved(tally), tally->bytes).text);
    put_traffic_bar(page, tally);
    fputs("</td></tr>\n", page);
}

static void end_rows(FILE *page)
{
    fputs("</table>\n<figure>", page);
    draw_legend(page, traffic_series, TRAFFIC_PARTS);
    fputs("<p>Shares are of each row&#39;s own traffic.</p></figure>\n", page);
}

static void put_services(FILE *page, const weir_analysis_report *report)
{
    begin_rows(page, "port");
    for (size_t at = 0; at < report->service_count && at < MAX_SERVICES; at++)
        put_row(page, report->services[at].name, &report->services[at].tally);
    if (report->service_count > MAX_SERVICES) {
        const weir_tally rest = services_from(report, MAX_SERVICES);
        put_row(page, count_of(report->service_count - MAX_SERVICES, "other").text, &rest);
    }
    end_rows(page);
}

static void put_interfaces(FILE *page, const weir_analysis_report *report,
                           const struct options *options)
{
    if (report->interface_count < 2)
        return;
    begin_rows(page, "interface");
    for (size_t at = 0; at < report->interface_count; at++)
        put_row(page, interface_name(options, report->interfaces[at].interface).text,
                &report->interfaces[at].tally);
    end_rows(page);
}

static void put_method(FILE *page, const weir_analysis_report *report, const weir_dedup *dedup)
{
    fprintf(
        page,
        "<h2>How this was counted</h2>\n<p class=\"soft\">Duplicate packets are copies that come "
        "within %s, and are dropped whole. The payload of the other packets is searched for "
        "ranges that came before. Those in bytes that TCP sent again count as retransmissions. "
        "A packet encoder is taken to add %u B to each packet, and %u B for each range that it "
        "replaces, with %u B more for the first in a packet. Sizes are of captured bytes, and a KB "
        "is 1,000 of them. Made by "
        "weir " WEIR_VERSION ".</p>\n",
        duration_of(weir_dedup_get(dedup, WEIR_DEDUP_WINDOW), " ").text, report->packet_cost,
        report->reference_cost, report->first_reference_cost);
}

static void put_page(FILE *page, const struct reading *reading, const weir_error *failure)
{
    const weir_analysis_report *report = weir_analysis_get_report(reading->meters.analysis);
    html_begin(page, "weir analyze:", reading->options->inputs[0]);
    put_inputs(page, reading->options);
    put_headline(page, &report->total);
    put_notes(page, reading, report, failure);
    if (report->total.packets > 0) {
        put_breakdown(page, report);
        plot_caches(page, report);
        put_services(page, report);
        put_interfaces(page, report, reading->options);
        plot_time(page, report);
        plot_lengths(page, report);
        put_method(page, report, reading->meters.dedup);
    }
    html_end(page);
}

weir_status write_analysis_page(const struct reading *reading, const weir_error *failure,
                                weir_error *error)
{
    char *text = NULL;
    size_t size = 0;
    FILE *page = open_memstream(&text, &size);
    if (!page)
        return weir_fail_errno(error, "cannot make the --html page");
    put_page(page, reading, failure);
    const bool is_whole = !ferror(page);
    const weir_status status =
        fclose(page) == 0 && is_whole
            ? weir_output_write(reading->outputs.file[OUTPUT_PAGE], text, size, error)
            : weir_fail_errno(error, "cannot make the --html page");
    free(text);
    return status;
}
