/* The records of pcap and pcapng files, parsed in place. */
#ifndef IO_CAPTURE_H
#define IO_CAPTURE_H

#include <byteswap.h>
#include <stdbool.h>
#include <string.h>

#include <weir/error.h>

#include "io/columns.h"
#include "io/filter.h"

enum {
    CAPTURE_HEADER_SIZE = 24, /* enough to tell the format; every capture is as long */
    CAPTURE_MIN_PACKET_RECORD = 16,
    CAPTURE_MAX_RECORD = WEIR_MAX_RECORD + 24,
    CAPTURE_PROBE_SIZE = 16,
    CAPTURE_MAX_INTERFACES = UINT16_MAX + 1, /* in a section */
    CAPTURE_USUAL_SNAP_LENGTH = 256 * 1024,  /* tools capture at most this much */
    UNKNOWN_FCS = UINT8_MAX,

    /* In pcap's link field: the top four bits give the FCS length, in 16-bit words. */
    PCAP_HAS_FCS_LENGTH = 1 << 26,
    PCAP_RESERVED_LINK_BITS = 0x0bff0000,
};

#define NANOSECONDS INT64_C(1000000000)
#define PCAP_MICROSECOND_MAGIC UINT32_C(0xa1b2c3d4)
#define PCAP_NANOSECOND_MAGIC UINT32_C(0xa1b23c4d)

struct interface {
    uint16_t link_type;
    uint8_t time_resolution; /* as pcapng's if_tsresol */
    uint8_t fcs_bytes;       /* at the end of each frame, or UNKNOWN_FCS */
    uint32_t snap_length;
    int64_t tick_nanoseconds; /* 0 where that is not a whole number */
    int64_t time_offset;      /* in seconds */
    const struct filter_program *program;
};

/* All that earlier records say about how to read later ones. */
struct capture {
    const struct capture_format *format;
    struct filter *filter; /* or NULL */
    bool is_swapped;
    struct interface *interfaces;
    uint32_t interface_count, interface_capacity;

    /* pcap only */
    uint32_t record_header_size;
    uint16_t minor_version;
};

/* A pass over the records in [at, end) of `data`, which lists their packets. */
struct walk {
    const uint8_t *data;
    uint32_t at, end;
    uint32_t needed; /* at the end: a lower bound on the size of the record at `at` */
    struct columns columns;
    uint32_t count;
};

enum walk_stop {
    WALK_AT_END,        /* the record at `at` does not end by `end` */
    WALK_AT_DEFINITION, /* it changes the capture, and is all there: pass it to `define` */
    WALK_FAILED,
};

struct capture_format {
    /* Given the first CAPTURE_HEADER_SIZE bytes, sets how many come before the first record. */
    weir_status (*start)(struct capture *capture, const uint8_t *header, uint32_t *header_size,
                         weir_error *error);
    enum walk_stop (*walk)(const struct capture *capture, struct walk *walk, weir_error *error);
    /* Moves the walk on, unless it must look at the same record again. */
    weir_status (*define)(struct capture *capture, struct walk *walk, weir_error *error);
    /* The size of the record that these CAPTURE_PROBE_SIZE bytes seem to start, or 0. */
    uint32_t (*probe)(const struct capture *capture, const uint8_t *bytes);
};

/* Each gives its format if the file's first four bytes are its own, or else NULL. */
const struct capture_format *pcap_format_of(const uint8_t *magic);
const struct capture_format *pcapng_format_of(const uint8_t *magic);

/* Sets a zeroed capture from a file header that a reader has accepted. Free its `interfaces`. */
weir_status capture_start(struct capture *capture, const uint8_t *header, weir_error *error);

static inline bool capture_is_pcap(const struct capture *capture)
{
    return capture->record_header_size != 0;
}

/* Adds an interface with no program. */
weir_status capture_add_interface(struct capture *capture, const struct interface *interface,
                                  weir_error *error);

/* The first of `tries` offsets from `from` at which a chain of records seems to start, or `end`. */
uint32_t capture_guess(const struct capture *capture, const uint8_t *data, uint32_t from,
                       uint32_t tries, uint32_t end);

static inline uint16_t load_16(const uint8_t *bytes, bool is_swapped)
{
    uint16_t value;
    memcpy(&value, bytes, sizeof value);
    return is_swapped ? bswap_16(value) : value;
}

static inline uint32_t load_32(const uint8_t *bytes, bool is_swapped)
{
    uint32_t value;
    memcpy(&value, bytes, sizeof value);
    return is_swapped ? bswap_32(value) : value;
}

static inline bool walk_has(struct walk *walk, uint32_t size)
{
    walk->needed = size;
    return walk->end - walk->at >= size;
}

struct packet_record {
    uint32_t offset, length, wire_length;
    int64_t time;
    uint16_t interface;
    uint8_t direction;
};

static inline void walk_add(struct walk *walk, const struct interface *interface,
                            struct packet_record packet)
{
    uint32_t i = walk->count++;
    walk->columns.time[i] = packet.time;
    walk->columns.offset[i] = packet.offset;
    walk->columns.length[i] = packet.length;
    walk->columns.wire_length[i] = packet.wire_length;
    walk->columns.interface[i] = packet.interface;
    walk->columns.link_type[i] = interface->link_type;
    walk->columns.direction[i] = packet.direction;
    walk->columns.keep[i] =
        !interface->program || filter_accepts(interface->program, walk->data + packet.offset,
                                              packet.length, packet.wire_length);
}

#endif
