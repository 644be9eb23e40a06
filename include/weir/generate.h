/* Synthetic captures: TCP over IPv4 and Ethernet, in a nanosecond pcap. */
#ifndef WEIR_GENERATE_H
#define WEIR_GENERATE_H

#include <stdint.h>

#include <weir/error.h>
#include <weir/output.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum weir_size_mix {
    WEIR_SIZES_MIXED, /* payloads uniform from 32 to 1,460 bytes */
    WEIR_SIZES_IMIX,  /* frames of 64, 594 and 1,514 bytes, 7 to 4 to 1 */
    WEIR_SIZES_RANGE, /* frames uniform from `min_frame` to `max_frame` */
} weir_size_mix;

typedef enum weir_payload_kind {
    WEIR_PAYLOAD_RANDOM,
    WEIR_PAYLOAD_ZERO,
    WEIR_PAYLOAD_TEXT, /* random letters and spaces, about as frequent as in English */
} weir_payload_kind;

/* Start from weir_trace_defaults, and set `packets`, `file_bytes` or both. */
typedef struct weir_trace_options {
    uint64_t seed;       /* 1 */
    uint64_t packets;    /* duplicates included; 0 is no limit */
    uint64_t file_bytes; /* the file ends before the packet that would pass this; 0 is no limit */
    weir_payload_kind payload;
    weir_size_mix sizes;
    uint64_t min_frame, max_frame; /* for WEIR_SIZES_RANGE: 60 to 65,549 bytes */
    uint64_t flows;                /* 1 to 16,000,000; 100,000 */
    uint64_t rate;                 /* packets a second in the timestamps, 1 to 10^9; 10^6 */

    /* The chance, 0 to 1, that a packet is a copy of one at most 5 ms older: either exact, as a
     * mirror port shows it, or one router hop on. */
    double duplicates;
    /* The chance, 0 to 1, that any other packet's payload comes from a random place in the latest
     * 64 MiB of new content. */
    double repeats;
} weir_trace_options;

typedef struct weir_trace_totals {
    uint64_t packets, frame_bytes, payload_bytes; /* duplicates included */
    uint64_t file_bytes;
    uint64_t duplicates;
    uint64_t repeated_bytes; /* of payload, outside duplicates */
} weir_trace_totals;

weir_trace_options weir_trace_defaults(void);

/* Checks each value's range, as weir_generate does, but accepts options that have no limit yet. */
weir_status weir_trace_check(const weir_trace_options *options, weir_error *error);

/* Equal options give equal bytes on any machine. With a NULL output it only counts. After a failure
 * `totals` covers the writes that succeeded. */
weir_status weir_generate(const weir_trace_options *options, weir_output *output,
                          weir_trace_totals *totals, weir_error *error);

/* Transfers of random objects, each on a connection of its own, in segments of 1,400 to 1,460 bytes
 * and a last one that holds the rest. Start from weir_object_trace_defaults, and set `packets`,
 * `file_bytes` or both. */
typedef struct weir_object_trace_options {
    uint64_t seed, packets, file_bytes, rate; /* as in weir_trace_options */
    uint64_t min_object, max_object; /* sizes are uniform; 1 byte to 1 GiB; 4,000 and 400,000 */
    uint64_t connections;            /* whose segments are interleaved, 1 to 65,536; 16 */

    /* The chance, 0 to 1, that an object is sent again with other segment borders; a third. It is
     * drawn evenly from the finished transfers within reach, repeats included. */
    double repeats;
    /* No repeated byte lies further than this from its earlier copy, in bytes of the file; 1 GiB.
     * It must span two transfers of the largest object, or 14.1 MB with the other defaults. */
    uint64_t reach;
} weir_object_trace_options;

weir_object_trace_options weir_object_trace_defaults(void);

/* As weir_trace_check. */
weir_status weir_object_trace_check(const weir_object_trace_options *options, weir_error *error);

/* As weir_generate. `repeated_bytes` is exactly the payload of the repeats. */
weir_status weir_generate_objects(const weir_object_trace_options *options, weir_output *output,
                                  weir_trace_totals *totals, weir_error *error);

#ifdef __cplusplus
}
#endif
#endif
