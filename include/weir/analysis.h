/* What removing duplicate packets and repeated bytes would save. docs/analysis.md defines each
 * figure. An analysis is created, run, read and destroyed. */
#ifndef WEIR_ANALYSIS_H
#define WEIR_ANALYSIS_H

#include <weir/codec.h>
#include <weir/dedup.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct weir_analysis weir_analysis;

/* The figures of some packets: all of them, a service's, an interface's or a period's. */
typedef struct weir_tally {
    uint64_t packets, bytes; /* that passed the filter, with the duplicates; captured bytes */
    uint64_t duplicate_packets, duplicate_bytes;

    /* The rest leave the duplicates out. */
    uint64_t payload_bytes;
    uint64_t retransmitted_segments, retransmitted_bytes; /* by TCP's sequence numbers */
    uint64_t redundant_bytes;                             /* the payload that matches cover */
    uint64_t redundant_retransmitted_bytes; /* the part of it that was retransmitted */
    uint64_t other_repeated_bytes;          /* and the other part */
    uint64_t overhead_bytes; /* that a packet encoder adds: its references and its headers */
    int64_t net_saved_bytes; /* redundant_bytes less overhead_bytes */
} weir_tally;

/* What a cache of that size would give. */
typedef struct weir_cache_savings {
    uint64_t cache;
    uint64_t redundant_bytes;
    int64_t net_saved_bytes;
} weir_cache_savings;

/* The matches from min_length to max_length, once cut at packet borders. */
typedef struct weir_length_class {
    uint32_t min_length, max_length;
    uint64_t matches, bytes;
} weir_length_class;

typedef enum weir_service_kind {
    WEIR_SERVICE_TCP,      /* `number` is the port */
    WEIR_SERVICE_UDP,      /* the same */
    WEIR_SERVICE_PROTOCOL, /* IP with no ports in view; `number` is the protocol */
    WEIR_SERVICE_OTHER,    /* not IP, a later fragment, or cut before the protocol shows */
} weir_service_kind;

typedef struct weir_service_tally {
    weir_service_kind kind;
    uint16_t number;
    char name[16]; /* "tcp/443", "udp/53", "icmp", "ip/89" or "other" */
    weir_tally tally;
} weir_service_tally;

/* Packets of higher interface numbers are counted under the last. */
enum { WEIR_ANALYSIS_INTERFACES = 256 };

typedef struct weir_interface_tally {
    uint16_t interface; /* as in weir_packets */
    weir_tally tally;
} weir_interface_tally;

enum { WEIR_MAX_TIME_BINS = 256 };

/* Any count may be 0. The services add up to the total, and so do the interfaces, and so do the
 * bins with `untimed`. */
typedef struct weir_analysis_report {
    weir_tally total;
    uint64_t matches;       /* once cut at packet borders */
    uint64_t cut_packets;   /* not duplicates, whose payload the capture holds only in part */
    uint64_t flows_evicted; /* directions of TCP connections forgotten for lack of room */

    /* The model behind overhead_bytes. */
    uint32_t reference_cost;       /* for each match */
    uint32_t first_reference_cost; /* more for each packet that has any */
    uint32_t packet_cost;          /* for each packet that is not a duplicate */

    /* Powers of two from WEIR_MIN_CACHE, and last the run's own cache. */
    const weir_cache_savings *caches;
    size_t cache_count;

    /* Powers of two, from the shortest match up to the last class that has any. */
    const weir_length_class *lengths;
    size_t length_count;

    /* Each that had a packet, by falling `bytes`. There can be over 100,000. */
    const weir_service_tally *services;
    size_t service_count;

    /* Each that had a packet, by rising number. */
    const weir_interface_tally *interfaces;
    size_t interface_count;

    /* Bin i starts at first_bin_time + i * bin_width. The first and last have packets. */
    const weir_tally *bins;
    size_t bin_count;       /* up to WEIR_MAX_TIME_BINS */
    int64_t first_bin_time; /* nanoseconds since 1970 */
    uint64_t bin_width;     /* nanoseconds: a millisecond times a power of two */
    weir_tally untimed;     /* packets with no time, or with one far from all the others' */
} weir_analysis_report;

weir_status weir_analysis_create(weir_analysis **analysis, weir_error *error);

/* Runs `source` as weir_engine_dedup does, and looks for repeats in the payloads that remain.
 * NULL options are the defaults. `analysis` and `dedup` start afresh. After a stop or a damaged
 * input, the figures cover the packets before it.
 * The engine's counters are those of deduplication, with WEIR_PAYLOAD_BYTES, WEIR_MATCHES and
 * WEIR_REDUNDANT_BYTES set as the run ends. */
weir_status weir_engine_analyze(weir_engine *engine, weir_dedup *dedup,
                                const weir_match_options *options, weir_source *source,
                                weir_analysis *analysis, weir_error *error);

/* From any thread, at any time. During a run, redundant_bytes and the figures after it lag behind,
 * since payload is searched a part at a time. */
weir_tally weir_analysis_totals(const weir_analysis *analysis);

/* Not during a run. Never NULL, and valid until the next run or weir_analysis_destroy. */
const weir_analysis_report *weir_analysis_get_report(const weir_analysis *analysis);

/* For summing rows, such as the services that a table leaves out. */
void weir_tally_add(weir_tally *sum, const weir_tally *part);

/* Accepts NULL. */
void weir_analysis_destroy(weir_analysis *analysis);

#ifdef __cplusplus
}
#endif
#endif
