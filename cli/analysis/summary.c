/* The summary of an analysis. Every share is of the bytes in its row, or else of all the bytes. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "cli/analysis/findings.h"
#include "cli/analysis/savings.h"
#include "cli/dedup_findings.h"

enum { MAX_CACHES = 5, MAX_ROWS = 5 };

static void print_headline(const weir_tally *total, uint64_t filtered)
{
    fprintf(stderr, "%s, %s", count_of(total->packets, "packet").text, size_of(total->bytes).text);
    if (filtered > 0)
        fprintf(stderr, " (and %s filtered out)", count_of(filtered, "packet").text);
    const int64_t saved = bytes_saved(total);
    const uint64_t change = (uint64_t)llabs(saved);
    if (total->packets == 0)
        fputs(": nothing to analyze\n", stderr);
    else
        fprintf(stderr, ": deduplication would %s %s (%s)\n",
                saved < 0 ? "save nothing, and add" : "save", size_of(change).text,
                share_of(change, total->bytes).text);
}

static void print_terms(const weir_analysis_report *report)
{
    for (enum term_id term = 0; term < TERM_COUNT; term++) {
        const int64_t bytes = term_bytes(&report->total, term);
        fprintf(stderr, "  %-21s%9s %7s  %s\n", term_names[term], signed_size_of(bytes).text,
                percent_of(bytes, report->total.bytes).text, term_detail(report, term).text);
    }
}

static void print_caches(const weir_analysis_report *report)
{
    if (report->total.redundant_bytes == 0)
        return;
    /* Sizes beyond the first that finds everything have nothing to add. */
    size_t last = outgrew_the_cache(report) ? report->cache_count - 1 : 0;
    while (last + 1 < report->cache_count &&
           report->caches[last].redundant_bytes < report->total.redundant_bytes)
        last++;
    const bool covers_larger = last + 1 < report->cache_count;
    const size_t shown = MIN(last + 1, MAX_CACHES);
    fputs("saved by cache size, at least:", stderr);
    for (size_t place = 0; place < shown; place++) {
        const size_t at = place == 0 ? 0 : place * last / (shown - 1);
        fprintf(stderr, "%s %s%s %s", place > 0 ? "," : "",
                setting_size_of(report->caches[at].cache).text,
                at == last && covers_larger ? " and up" : "",
                percent_of(bytes_saved_with_cache(report, at), report->total.bytes).text);
    }
    fputc('\n', stderr);
}

static void print_heading(const char *name)
{
    fprintf(stderr, "%-23s%9s %7s %11s %8s %7s\n", name, "traffic", "saved", "duplicates",
            "retrans.", "other");
}

static void print_row(const char *name, const weir_tally *tally)
{
    fprintf(stderr, "  %-20s %9s %7s %11s %8s %7s\n", name, size_of(tally->bytes).text,
            percent_of(bytes_saved(tally), tally->bytes).text,
            percent_of(term_bytes(tally, TERM_DUPLICATES), tally->bytes).text,
            percent_of(term_bytes(tally, TERM_RETRANSMITTED), tally->bytes).text,
            percent_of(term_bytes(tally, TERM_OTHER_REPEATS), tally->bytes).text);
}

static void print_services(const weir_analysis_report *report)
{
    print_heading("by port");
    for (size_t at = 0; at < report->service_count && at < MAX_ROWS; at++)
        print_row(report->services[at].name, &report->services[at].tally);
    if (report->service_count <= MAX_ROWS)
        return;
    const weir_tally rest = services_from(report, MAX_ROWS);
    print_row(count_of(report->service_count - MAX_ROWS, "other").text, &rest);
}

void print_analysis(const struct reading *reading)
{
    const weir_analysis_report *report = weir_analysis_get_report(reading->meters.analysis);
    print_headline(&report->total, reading->account.count[FILTERED]);
    if (report->total.packets == 0)
        return;
    print_terms(report);
    print_caches(report);
    print_services(report);
    const struct caveats caveats = caveats_of(report, reading->options);
    for (size_t at = 0; at < caveats.count; at++)
        fprintf(stderr, "%s\n", caveats.text[at]);
    print_dedup_advice(reading->meters.dedup);
}
