/* The plain views of a batch and of its results, valid in C and CUDA. */
#ifndef WEIR_PACKETS_H
#define WEIR_PACKETS_H

#include <stddef.h>
#include <stdint.h>

#include <weir/verdict.h>

/* The longest packet, and the longest pcapng block, that weir reads. */
#define WEIR_MAX_RECORD (UINT32_C(16) << 20)

/* The time of a packet that has none: a pcapng simple packet block. */
#define WEIR_NO_TIME INT64_MIN

/* As in pcapng's epb_flags. */
typedef enum weir_direction { WEIR_NO_DIRECTION, WEIR_INBOUND, WEIR_OUTBOUND } weir_direction;

/* A packet that the caller owns. */
typedef struct weir_packet {
    const uint8_t *data;
    int64_t time;         /* nanoseconds on any one clock, or WEIR_NO_TIME */
    uint32_t length;      /* captured bytes, up to WEIR_MAX_RECORD */
    uint32_t wire_length; /* 0 stands for `length` */
    uint16_t link_type;   /* a LINKTYPE_ value or pcap_datalink's: Ethernet is 1 */
    uint16_t interface;   /* any number that tells the places of capture apart */
    uint8_t direction;    /* a weir_direction */
} weir_packet;

/* One array entry for each packet, in input order. */
typedef struct weir_packets {
    uint64_t first_number; /* of packet 0 here; the input's first packet is number 1 */
    uint32_t count;
    const uint8_t *data;
    const uint32_t *offset; /* of the frame in `data` */
    const uint32_t *length; /* captured bytes */
    const uint32_t *wire_length;
    const int64_t *time;       /* nanoseconds since 1970, or WEIR_NO_TIME */
    const uint16_t *interface; /* within its pcapng section; 0 in pcap */
    const uint16_t *link_type; /* a LINKTYPE_ value, as capture files hold it */
    const uint8_t *keep;       /* 0 if the filter rejected the packet, or a stage dropped it */
    const uint8_t *direction;  /* a weir_direction */
} weir_packets;

/* A selected window. */
typedef struct weir_hit {
    uint64_t fingerprint;
    uint32_t packet; /* index in the batch */
    uint32_t offset; /* of the window in the frame */
} weir_hit;

/* What a stage of a chain added to a batch: hits, or else an item for each packet. */
typedef struct weir_attachment {
    const void *items;
    size_t count, item_size;
} weir_attachment;

/* Hits by packet, then by offset. A batch with many comes as several parts with equal `packets`. */
typedef struct weir_results {
    const weir_packets *packets;
    const weir_hit *hits;
    size_t hit_count;
    uint32_t part;                      /* from 0 in each batch */
    const weir_verdict *verdicts;       /* one for each packet under deduplication, or else NULL */
    const weir_attachment *attachments; /* one for each stage of a chain, or else NULL */
} weir_results;

#endif
