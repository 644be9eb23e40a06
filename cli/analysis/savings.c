#include "cli/analysis/savings.h"

#include <stdio.h>

#include "cli/inputs.h"

/* Of the payload. Encrypted traffic still repeats its certificates and its framing. */
#define FEW_REPEATS_PERCENT 2.0

const char *const term_names[TERM_COUNT] = {
    [TERM_DUPLICATES] = "duplicate packets",
    [TERM_RETRANSMITTED] = "TCP retransmissions",
    [TERM_OTHER_REPEATS] = "other repeated bytes",
    [TERM_OVERHEAD] = "encoding overhead",
};

int64_t bytes_saved(const weir_tally *tally)
{
    return (int64_t)tally->duplicate_bytes + tally->net_saved_bytes;
}

int64_t term_bytes(const weir_tally *tally, enum term_id term)
{
    const int64_t bytes[TERM_COUNT] = {
        [TERM_DUPLICATES] = (int64_t)tally->duplicate_bytes,
        [TERM_RETRANSMITTED] = (int64_t)tally->redundant_retransmitted_bytes,
        [TERM_OTHER_REPEATS] = (int64_t)tally->other_repeated_bytes,
        [TERM_OVERHEAD] = -(int64_t)tally->overhead_bytes,
    };
    return bytes[term];
}

struct phrase term_detail(const weir_analysis_report *report, enum term_id term)
{
    const weir_tally *total = &report->total;
    struct phrase phrase;
    if (term == TERM_DUPLICATES)
        return count_of(total->duplicate_packets, "packet");
    if (term == TERM_RETRANSMITTED && total->retransmitted_segments == 0)
        return count_of(0, "segment");
    if (term == TERM_RETRANSMITTED)
        snprintf(phrase.text, sizeof phrase.text, "of %.10s in %.36s",
                 size_of(total->retransmitted_bytes).text,
                 count_of(total->retransmitted_segments, "segment").text);
    else if (term == TERM_OTHER_REPEATS)
        snprintf(phrase.text, sizeof phrase.text, "of %.10s of payload",
                 size_of(total->payload_bytes).text);
    else
        snprintf(phrase.text, sizeof phrase.text, "%u B a packet, %u to %u B a match",
                 report->packet_cost, report->reference_cost,
                 report->reference_cost + report->first_reference_cost);
    return phrase;
}

int64_t bytes_saved_with_cache(const weir_analysis_report *report, size_t at)
{
    return (int64_t)report->total.duplicate_bytes + report->caches[at].net_saved_bytes;
}

bool outgrew_the_cache(const weir_analysis_report *report)
{
    return report->cache_count > 0 &&
           report->total.payload_bytes > report->caches[report->cache_count - 1].cache;
}

weir_tally services_from(const weir_analysis_report *report, size_t first)
{
    weir_tally sum = {0};
    for (size_t at = first; at < report->service_count; at++)
        weir_tally_add(&sum, &report->services[at].tally);
    return sum;
}

struct printable interface_name(const struct options *options, uint16_t interface)
{
    if (is_live(options) && interface < options->input_count)
        return printable_text(options->inputs[interface]);
    struct printable name;
    snprintf(name.text, sizeof name.text, "interface %u", interface);
    return name;
}

static void add_caveat(struct caveats *caveats, const char *subject, const char *rest)
{
    snprintf(caveats->text[caveats->count++], sizeof caveats->text[0], "%s %s", subject, rest);
}

struct caveats caveats_of(const weir_analysis_report *report, const struct options *options)
{
    const weir_tally *total = &report->total;
    struct caveats caveats = {.count = 0};
    if (total->payload_bytes > 0 && percentage(term_bytes(total, TERM_OTHER_REPEATS),
                                               total->payload_bytes) < FEW_REPEATS_PERCENT)
        add_caveat(&caveats, "little of the payload repeats;",
                   "encrypted traffic has almost nothing to save");
    if (outgrew_the_cache(report))
        add_caveat(&caveats, "the payload outgrew the cache;", "a larger --cache may find more");
    if (is_looped(options))
        add_caveat(&caveats, "--loop", "repeats the input, and the later passes count as savings");
    if (report->cut_packets > 0)
        add_caveat(&caveats, count_of(report->cut_packets, "packet").text,
                   "lost payload to the snap length; only captured bytes are counted");
    if (report->flows_evicted > 0)
        add_caveat(&caveats, count_of(report->flows_evicted, "TCP flow").text,
                   "had to be forgotten, so some retransmissions may count as other repeats");
    return caveats;
}
