#include "pipeline/analysis/figures.h"

#include <sys/param.h>

#include "kernels/match/match.h"

_Static_assert(WEIR_LINK_REFERENCE_COST + WEIR_LINK_FIRST_REFERENCE_COST < (int)MIN_MATCH,
               "every piece that counts saves something");
_Static_assert(WEIR_MIN_CACHE << (CACHE_CLASSES - 1) == WEIR_MAX_CACHE, "a class for each cache");
_Static_assert(MIN_MATCH << (LENGTH_CLASSES - 1) == WEIR_MAX_RECORD, "a class for each length");
_Static_assert(WEIR_ANALYSIS_INTERFACES == 1 << 8, "a label holds an interface");

void weir_tally_add(weir_tally *sum, const weir_tally *part)
{
    tally_add(sum, part);
}

static uint32_t bits_in(uint64_t value)
{
    return value ? 64 - (uint32_t)__builtin_clzll(value) : 0;
}

/* The smallest cache that reaches so far back. */
static uint32_t cache_class_of(uint64_t distance)
{
    return bits_in((distance - 1) / WEIR_MIN_CACHE);
}

/* A packet pays for having references from the smallest cache that gives it one. */
static uint32_t add_to_caches(weir_cache_savings *caches, const struct piece *piece,
                              uint32_t first_cache)
{
    const uint32_t class = cache_class_of(piece->distance);
    caches[class].redundant_bytes += piece->length;
    caches[class].net_saved_bytes += piece->length - WEIR_LINK_REFERENCE_COST;
    if (first_cache < CACHE_CLASSES)
        caches[first_cache].net_saved_bytes += WEIR_LINK_FIRST_REFERENCE_COST;
    caches[MIN(class, first_cache)].net_saved_bytes -= WEIR_LINK_FIRST_REFERENCE_COST;
    return MIN(class, first_cache);
}

uint32_t figures_add_piece(struct figures *figures, const struct piece *piece, uint32_t first_cache)
{
    const bool is_first = first_cache == CACHE_CLASSES;
    const uint32_t cost =
        WEIR_LINK_REFERENCE_COST + (is_first ? WEIR_LINK_FIRST_REFERENCE_COST : 0);
    const weir_tally part = {
        .redundant_bytes = piece->length,
        .redundant_retransmitted_bytes = piece->retransmitted_bytes,
        .other_repeated_bytes = piece->length - piece->retransmitted_bytes,
        .overhead_bytes = cost,
        .net_saved_bytes = piece->length - cost,
    };
    figures_add(figures, piece->label, &part);

    weir_length_class *class = &figures->lengths[bits_in(piece->length / MIN_MATCH / 2)];
    class->matches++;
    class->bytes += piece->length;
    return add_to_caches(figures->caches, piece, first_cache);
}

void figures_merge(struct figures *sum, const struct figures *part)
{
    sum->cut_packets += part->cut_packets;
    for (uint32_t i = 0; i < CACHE_CLASSES; i++) {
        sum->caches[i].redundant_bytes += part->caches[i].redundant_bytes;
        sum->caches[i].net_saved_bytes += part->caches[i].net_saved_bytes;
    }
    for (uint32_t i = 0; i < LENGTH_CLASSES; i++) {
        sum->lengths[i].matches += part->lengths[i].matches;
        sum->lengths[i].bytes += part->lengths[i].bytes;
    }
    sum->interface_count = MAX(sum->interface_count, part->interface_count);
    for (uint32_t i = 0; i < part->interface_count; i++)
        tally_add(&sum->interfaces[i].tally, &part->interfaces[i].tally);
    timeline_merge(&sum->timeline, &part->timeline);
    services_merge(&sum->services, &part->services);
}

weir_tally figures_total(const struct figures *figures)
{
    weir_tally total = {0};
    for (uint32_t i = 0; i < figures->interface_count; i++)
        tally_add(&total, &figures->interfaces[i].tally);
    return total;
}

static void report_caches(weir_cache_savings *caches, uint64_t cache, weir_analysis_report *report)
{
    const uint64_t packets = report->total.packets - report->total.duplicate_packets;
    weir_cache_savings sum = {.net_saved_bytes = -(int64_t)(packets * WEIR_LINK_USUAL_GROWTH)};
    report->caches = caches;
    report->cache_count = cache_class_of(cache) + 1;
    for (size_t i = 0; i < report->cache_count; i++) {
        sum.cache = MIN(WEIR_MIN_CACHE << i, cache);
        sum.redundant_bytes += caches[i].redundant_bytes;
        sum.net_saved_bytes += caches[i].net_saved_bytes;
        caches[i] = sum;
    }
}

static void report_lengths(weir_length_class *lengths, weir_analysis_report *report)
{
    report->lengths = lengths;
    for (uint32_t i = 0; i < LENGTH_CLASSES; i++) {
        lengths[i].min_length = (uint32_t)MIN_MATCH << i;
        lengths[i].max_length = 2 * lengths[i].min_length - 1;
        report->matches += lengths[i].matches;
        if (lengths[i].matches > 0)
            report->length_count = i + 1;
    }
}

static void report_interfaces(struct figures *figures, weir_analysis_report *report)
{
    report->interfaces = figures->interfaces;
    for (uint32_t i = 0; i < figures->interface_count; i++) {
        const weir_interface_tally row = {(uint16_t)i, figures->interfaces[i].tally};
        if (row.tally.packets > 0)
            figures->interfaces[report->interface_count++] = row;
    }
}

weir_analysis_report figures_report(struct figures *figures, uint64_t cache)
{
    weir_analysis_report report = {
        .total = figures_total(figures),
        .cut_packets = figures->cut_packets,
        .reference_cost = WEIR_LINK_REFERENCE_COST,
        .first_reference_cost = WEIR_LINK_FIRST_REFERENCE_COST,
        .packet_cost = WEIR_LINK_USUAL_GROWTH,
    };
    report_caches(figures->caches, cache, &report);
    report_lengths(figures->lengths, &report);
    report_interfaces(figures, &report);
    services_report(&figures->services, &report);
    timeline_report(&figures->timeline, &report);
    return report;
}
