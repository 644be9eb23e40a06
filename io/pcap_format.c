/* The pcap format: a file header, then a small header before each packet. */
#include <inttypes.h>

#include "io/capture.h"

struct dialect {
    uint32_t magic;
    int64_t tick_nanoseconds;
    uint32_t record_header_size;
};

static const struct dialect *dialect_of(const uint8_t *magic)
{
    static const struct dialect dialects[] = {
        {PCAP_MICROSECOND_MAGIC, 1000, 16},
        {PCAP_NANOSECOND_MAGIC, 1, 16},
        {0xa1b2cd34, 1000, 24}, /* "modified": adds an interface, a protocol and a packet type */
    };
    for (size_t i = 0; i < sizeof dialects / sizeof *dialects; i++)
        if (dialects[i].magic == load_32(magic, false) || dialects[i].magic == load_32(magic, true))
            return &dialects[i];
    return NULL;
}

static weir_status start(struct capture *capture, const uint8_t *header, uint32_t *header_size,
                         weir_error *error)
{
    const struct dialect *dialect = dialect_of(header);
    bool is_swapped = load_32(header, false) != dialect->magic;
    uint16_t major_version = load_16(header + 4, is_swapped);
    capture->is_swapped = is_swapped;
    capture->record_header_size = dialect->record_header_size;
    capture->minor_version = load_16(header + 6, is_swapped);
    const bool is_from_dg_ux = major_version == 543 && capture->minor_version == 0; /* as 2.0 */
    if ((major_version != 2 || capture->minor_version > 4) && !is_from_dg_ux)
        return weir_fail(error, WEIR_ERROR_FORMAT, "pcap version %u.%u is not supported",
                         major_version, capture->minor_version);
    *header_size = CAPTURE_HEADER_SIZE;

    /* The snap length is not applied: real files hold longer packets than it allows. */
    const uint32_t link = load_32(header + 20, is_swapped);
    if (link & PCAP_RESERVED_LINK_BITS)
        return weir_fail(error, WEIR_ERROR_FORMAT,
                         "the link type field, %#" PRIx32 ", has reserved bits set", link);
    struct interface interface = {
        .link_type = (uint16_t)link,
        .time_resolution = dialect->tick_nanoseconds == 1 ? 9 : 6,
        .fcs_bytes = link & PCAP_HAS_FCS_LENGTH ? (uint8_t)(2 * (link >> 28)) : UNKNOWN_FCS,
        .tick_nanoseconds = dialect->tick_nanoseconds,
    };
    if (capture->filter &&
        filter_compile(capture->filter, interface.link_type, is_swapped, &interface.program, error))
        return error->status;
    return capture_add_interface(capture, &interface, error);
}

/* The two lengths changed places during version 2.3. */
static bool has_lengths_exchanged(const struct capture *capture, uint32_t first, uint32_t second)
{
    return capture->minor_version < 3 || (capture->minor_version == 3 && first > second);
}

static enum walk_stop walk_records(const struct capture *capture, struct walk *caller,
                                   weir_error *error)
{
    /* Copies, so that the stores to the columns cannot seem to change them. */
    struct walk walk = *caller;
    const struct capture file = *capture;
    const struct interface interface = capture->interfaces[0];

    enum walk_stop stop = WALK_AT_END;
    while (walk_has(&walk, file.record_header_size)) {
        const uint8_t *header = walk.data + walk.at;
        uint32_t first = load_32(header + 8, file.is_swapped);
        uint32_t second = load_32(header + 12, file.is_swapped);
        struct packet_record packet = {
            .offset = walk.at + file.record_header_size,
            .length = first,
            .wire_length = second,
            .time = load_32(header, file.is_swapped) * NANOSECONDS +
                    load_32(header + 4, file.is_swapped) * interface.tick_nanoseconds,
        };
        if (__builtin_expect(has_lengths_exchanged(&file, first, second), false)) {
            packet.length = second;
            packet.wire_length = first;
        }
        if (packet.length > WEIR_MAX_RECORD) {
            weir_fail(error, WEIR_ERROR_DAMAGED,
                      "a packet of %" PRIu32 " bytes is over the limit of 16 MiB", packet.length);
            stop = WALK_FAILED;
            break;
        }
        if (!walk_has(&walk, file.record_header_size + packet.length))
            break;
        walk_add(&walk, &interface, packet);
        walk.at = packet.offset + packet.length;
    }
    *caller = walk;
    return stop;
}

static uint32_t probe(const struct capture *capture, const uint8_t *header)
{
    uint32_t wire_length = load_32(header + 12, capture->is_swapped);
    if (wire_length > CAPTURE_USUAL_SNAP_LENGTH)
        return 0;
    uint32_t length = load_32(header + 8, capture->is_swapped);
    int64_t fraction =
        load_32(header + 4, capture->is_swapped) * capture->interfaces[0].tick_nanoseconds;
    if (length == 0 || length > wire_length || fraction >= NANOSECONDS)
        return 0;
    return capture->record_header_size + length;
}

const struct capture_format *pcap_format_of(const uint8_t *magic)
{
    static const struct capture_format format = {
        .start = start,
        .walk = walk_records,
        .probe = probe,
    };
    return dialect_of(magic) ? &format : NULL;
}
