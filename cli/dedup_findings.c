#include "cli/dedup_findings.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "cli/report.h"
#include "cli/text.h"

enum { FIRST_GAP_CLASS_END = 1000, LAST_GAP_CLASS = WEIR_GAP_CLASSES - 1, MILLISECOND = 1000000 };

/* The kinds that a duplicate can have. */
static const struct {
    weir_kind kind;
    const char *words;
} kinds[] = {
    {WEIR_KIND_OTHER_POINT, "seen at another point (interface, link, tag, tunnel or hop)"},
    {WEIR_KIND_SAME_ID, "seen again at the same point, with the same IPv4 ID"},
    {WEIR_KIND_IMMEDIATE, "seen again at the same point, too soon to be sent again"},
    {WEIR_KIND_LEARNED, "seen again at the same point, like proven copies between those hosts"},
    {WEIR_KIND_SAME_FRAME, "identical to an earlier frame"},
    {WEIR_KIND_AMBIGUOUS, "ambiguous, and perhaps the sender's own"},
};
enum { KIND_COUNT = sizeof kinds / sizeof kinds[0] };

static uint64_t ambiguous_kept(const weir_dedup *dedup)
{
    bool are_dropped = weir_dedup_get(dedup, WEIR_DEDUP_DROP_AMBIGUOUS);
    return are_dropped ? 0 : weir_dedup_count_kind(dedup, WEIR_KIND_AMBIGUOUS);
}

static uint64_t duplicates_of_kind(const weir_dedup *dedup, weir_kind kind)
{
    uint64_t kept = kind == WEIR_KIND_AMBIGUOUS ? ambiguous_kept(dedup) : 0;
    return weir_dedup_count_kind(dedup, kind) - kept;
}

static uint64_t gap_class_end(unsigned gap_class)
{
    uint64_t end = FIRST_GAP_CLASS_END;
    while (gap_class-- > 0)
        end *= 10;
    return end;
}

static void print_kinds(const weir_dedup *dedup)
{
    int width = (int)strlen(number_of(weir_dedup_count(dedup, WEIR_DUPLICATES)).text);
    for (size_t at = 0; at < KIND_COUNT; at++) {
        uint64_t count = duplicates_of_kind(dedup, kinds[at].kind);
        if (count > 0)
            fprintf(stderr, "  %*s %s\n", width, number_of(count).text, kinds[at].words);
    }
}

static void print_gaps(const weir_dedup *dedup)
{
    if (weir_dedup_count(dedup, WEIR_DUPLICATES) == 0)
        return;
    const char *lead = "gaps:";
    for (unsigned gap_class = 0; gap_class < WEIR_GAP_CLASSES; gap_class++) {
        uint64_t count = weir_dedup_count_gaps(dedup, gap_class);
        if (count == 0)
            continue;
        bool has_end = gap_class < LAST_GAP_CLASS;
        fprintf(stderr, "%s %s %s %s", lead, number_of(count).text, has_end ? "up to" : "over",
                duration_of(gap_class_end(has_end ? gap_class : gap_class - 1), " ").text);
        lead = ",";
    }
    fprintf(stderr, "; the longest %s\n",
            duration_of(weir_dedup_count(dedup, WEIR_LONGEST_GAP), " ").text);
}

static void print_short_window(const weir_dedup *dedup)
{
    uint64_t window = weir_dedup_get(dedup, WEIR_DEDUP_WINDOW);
    uint64_t late = weir_dedup_count_kind(dedup, WEIR_KIND_LATE);
    uint64_t longer = MAX(10 * window, MILLISECOND);
    fprintf(stderr, "the window of %s looks too short: ", duration_of(window, " ").text);
    if (late > 0)
        fprintf(stderr, "it missed at least %s", count_of(late, "late duplicate").text);
    else
        fputs("many copies came near its end, or after it", stderr);
    fprintf(stderr, "; try --window %s\n", duration_of(longer, "").text);
}

void print_missed_copies(const weir_dedup *dedup)
{
    if (dedup && weir_dedup_time_went_back(dedup))
        fprintf(stderr,
                "time goes back to packets that had been forgotten, so copies may remain; %sgive "
                "joined captures as separate inputs\n",
                weir_dedup_get(dedup, WEIR_DEDUP_UNORDERED) ? "raise --memory, or " : "");
}

void print_dedup_advice(const weir_dedup *dedup)
{
    uint64_t ambiguous = ambiguous_kept(dedup);
    uint64_t evicted = weir_dedup_count(dedup, WEIR_EVICTED);
    if (ambiguous > 0)
        fprintf(stderr, "%s kept, as perhaps the sender's own; --ambiguous drop removes %s\n",
                count_of(ambiguous, "ambiguous repeat").text, ambiguous == 1 ? "it" : "them");
    if (weir_dedup_window_looks_short(dedup))
        print_short_window(dedup);
    if (evicted > 0)
        fprintf(stderr, "%s evicted from the window, so copies may remain; raise --memory\n",
                count_of(evicted, "packet").text);
    if (weir_dedup_get(dedup, WEIR_DEDUP_UNORDERED) && !weir_dedup_time_went_back(dedup))
        fputs("time goes far back in the input, so it was read again with a longer memory\n"
              "copies of packets that recur can remain; give joined captures as separate inputs\n",
              stderr);
}

void print_duplicates(const weir_dedup *dedup)
{
    print_kinds(dedup);
    print_gaps(dedup);
    print_dedup_advice(dedup);
}

static json_t *kinds_json(const weir_dedup *dedup)
{
    json_t *counts = json_object();
    for (size_t at = 0; at < KIND_COUNT; at++)
        report_number(counts, weir_kind_name(kinds[at].kind),
                      duplicates_of_kind(dedup, kinds[at].kind));
    return counts;
}

static json_t *gaps_json(const weir_dedup *dedup)
{
    json_t *classes = json_array();
    for (unsigned gap_class = 0; gap_class < WEIR_GAP_CLASSES; gap_class++) {
        json_t *entry = json_object();
        if (gap_class < LAST_GAP_CLASS)
            report_number(entry, "up_to_ns", gap_class_end(gap_class));
        else
            json_object_set_new(entry, "up_to_ns", json_null());
        report_number(entry, "duplicates", weir_dedup_count_gaps(dedup, gap_class));
        json_array_append_new(classes, entry);
    }
    return classes;
}

void report_duplicates(const weir_dedup *dedup, json_t *report)
{
    report_number(report, "duplicates", weir_dedup_count(dedup, WEIR_DUPLICATES));
    report_number(report, "ambiguous", weir_dedup_count_kind(dedup, WEIR_KIND_AMBIGUOUS));
    report_number(report, "late", weir_dedup_count_kind(dedup, WEIR_KIND_LATE));
    report_number(report, "evicted", weir_dedup_count(dedup, WEIR_EVICTED));
    report_number(report, "window_ns", weir_dedup_get(dedup, WEIR_DEDUP_WINDOW));
    json_object_set_new(report, "window_looks_short",
                        json_boolean(weir_dedup_window_looks_short(dedup)));
    json_object_set_new(report, "time_went_back", json_boolean(weir_dedup_time_went_back(dedup)));
    report_number(report, "longest_gap_ns", weir_dedup_count(dedup, WEIR_LONGEST_GAP));
    json_object_set_new(report, "duplicates_by_kind", kinds_json(dedup));
    json_object_set_new(report, "gaps", gaps_json(dedup));
}
