/* Every figure of some of an analysis's packets and matches. One thread at a time keeps it. */
#ifndef PIPELINE_ANALYSIS_FIGURES_H
#define PIPELINE_ANALYSIS_FIGURES_H

#include <weir/link.h>

#include "kernels/portable.h"
#include "pipeline/analysis/services.h"
#include "pipeline/analysis/timeline.h"

enum {
    CACHE_CLASSES = 23,  /* from WEIR_MIN_CACHE to WEIR_MAX_CACHE */
    LENGTH_CLASSES = 21, /* from MIN_MATCH to WEIR_MAX_RECORD */
};

/* Where a packet's figures go. */
struct label {
    int64_t time;
    uint32_t service : SERVICE_BITS;
    uint32_t interface : 8;
};

/* A match, or its part, within one packet. */
struct piece {
    struct label label;
    uint64_t distance;
    uint32_t length, retransmitted_bytes;
};

/* Start from zeros. Little of it is ever touched. */
struct figures {
    uint32_t interface_count; /* one past the highest that was met */
    uint64_t cut_packets;
    weir_cache_savings caches[CACHE_CLASSES]; /* what each adds to the one before, at first */
    weir_length_class lengths[LENGTH_CLASSES];
    weir_interface_tally interfaces[WEIR_ANALYSIS_INTERFACES];
    struct timeline timeline;
    struct services services;
};

ALWAYS_INLINE void tally_add(weir_tally *sum, const weir_tally *part)
{
    sum->packets += part->packets;
    sum->bytes += part->bytes;
    sum->duplicate_packets += part->duplicate_packets;
    sum->duplicate_bytes += part->duplicate_bytes;
    sum->payload_bytes += part->payload_bytes;
    sum->retransmitted_segments += part->retransmitted_segments;
    sum->retransmitted_bytes += part->retransmitted_bytes;
    sum->redundant_bytes += part->redundant_bytes;
    sum->redundant_retransmitted_bytes += part->redundant_retransmitted_bytes;
    sum->other_repeated_bytes += part->other_repeated_bytes;
    sum->overhead_bytes += part->overhead_bytes;
    sum->net_saved_bytes += part->net_saved_bytes;
}

/* Inline, so that a caller pays only for the figures that it sets. */
ALWAYS_INLINE void figures_add(struct figures *figures, struct label label, const weir_tally *part)
{
    weir_tally *const sums[] = {services_tally(&figures->services, label.service),
                                timeline_tally(&figures->timeline, label.time),
                                &figures->interfaces[label.interface].tally};
    UNROLLED
    for (size_t i = 0; i < sizeof sums / sizeof(weir_tally *); i++)
        tally_add(sums[i], part);
    if (label.interface >= figures->interface_count)
        figures->interface_count = label.interface + 1U;
}

/* Its length is at least MIN_MATCH. `first_cache` is the smallest class in which its packet has a
 * piece, or CACHE_CLASSES before the first; this gives the next value. */
uint32_t figures_add_piece(struct figures *figures, const struct piece *piece,
                           uint32_t first_cache);

void figures_merge(struct figures *sum, const struct figures *part);

weir_tally figures_total(const struct figures *figures);

/* Once, at the end. The report points into the figures. */
weir_analysis_report figures_report(struct figures *figures, uint64_t cache);

#endif
