#include "io/writer_pcap.h"

#include <inttypes.h>
#include <pcap/dlt.h>

static uint32_t count_comments(struct pcapng_block block)
{
    uint32_t count = 0;
    for (struct options options = options_of(block); options_find(&options, OPTION_COMMENT);)
        count++;
    return count;
}

weir_status pcap_convert_other(struct pcap_converter *converter, struct pcapng_block block,
                               weir_error *error)
{
    if (block.type != SECTION_HEADER && block.type != INTERFACE_DESCRIPTION) {
        converter->notes_left_out++;
        return WEIR_OK;
    }
    converter->notes_left_out += count_comments(block);
    struct capture *input = &converter->input;
    if (pcapng_follow(input, block, error))
        return error->status;
    if (block.type == SECTION_HEADER)
        return WEIR_OK;

    const struct interface *interface = &input->interfaces[input->interface_count - 1];
    converter->needs_nanoseconds |=
        interface->tick_nanoseconds == 0 || interface->tick_nanoseconds % 1000 != 0;
    if (!converter->has_interface)
        converter->header = *interface;
    converter->has_interface = true;
    return WEIR_OK;
}

/* The header comes before the packets are known, so it allows the longest that libpcap reads. */
static uint32_t snap_length_for(uint16_t link_type)
{
    switch (link_type) {
    case DLT_DBUS:
        return WEIR_MAX_RECORD;
    case DLT_EBHSCR:
        return 8 << 20;
    case DLT_USBPCAP:
        return 1 << 20;
    default:
        return CAPTURE_USUAL_SNAP_LENGTH;
    }
}

static void add_header(struct pcap_converter *converter, struct byte_buffer *out)
{
    struct interface *header = &converter->header;
    header->snap_length = snap_length_for(header->link_type);
    header->tick_nanoseconds = converter->needs_nanoseconds ? 1 : 1000;
    if (header->fcs_bytes % 2 != 0)
        header->fcs_bytes = UNKNOWN_FCS;
    out->is_swapped = converter->input.is_swapped;
    encode_pcap_header(out, header);
    converter->has_header = true;
}

void pcap_convert_nothing(struct pcap_converter *converter, struct byte_buffer *out)
{
    if (!converter->has_interface)
        converter->header = (struct interface){.link_type = DLT_EN10MB, .fcs_bytes = UNKNOWN_FCS};
    add_header(converter, out);
}

/* A packet's flags overrule its interface. */
static uint8_t fcs_bytes_of(const struct interface *interface, struct pcapng_block block)
{
    const uint8_t stated = pcapng_packet_flags(block) >> 5 & 0xf;
    return stated != 0 ? stated : interface->fcs_bytes;
}

/* A header that says nothing of the FCS is true of every packet. */
static bool header_fits_fcs(const struct interface *header, uint8_t fcs_bytes)
{
    return header->fcs_bytes == UNKNOWN_FCS ||
           header->fcs_bytes == (fcs_bytes == UNKNOWN_FCS ? 0 : fcs_bytes);
}

/* What pcap cannot hold of this packet, or NULL. */
static const char *obstacle(const struct interface *header, const struct interface *interface,
                            const weir_packets *packets, uint32_t i, struct pcapng_block block)
{
    const int64_t time = packets->time[i];
    if (time == WEIR_NO_TIME)
        return "it has no time";
    if (time < 0 || time / NANOSECONDS > UINT32_MAX)
        return "its time is outside the years 1970 to 2106";
    if (!pcapng_time_is_exact(interface, pcapng_ticks(block)))
        return "its time is finer than a nanosecond";
    if (header->tick_nanoseconds != 1 && time % 1000 != 0)
        return "its time is finer than the microseconds that the file began with";
    if (packets->length[i] > header->snap_length)
        return "it is longer than readers of pcap allow";
    if (!header_fits_fcs(header, fcs_bytes_of(interface, block)))
        return "its FCS length differs from that of the packets before it";
    return NULL;
}

#define REFUSAL "pcap cannot hold packet %" PRIu64 ": "
#define ADVICE "; write pcapng instead"

weir_status pcap_convert_packet(struct pcap_converter *converter, struct byte_buffer *out,
                                const weir_packets *packets, uint32_t i, weir_error *error)
{
    /* After a merge, the `interface` column is not the number in the block. */
    const struct pcapng_block block = pcapng_packet_block(packets, i);
    const struct interface *interface = &converter->input.interfaces[pcapng_interface_id(block)];
    struct interface *header = &converter->header;
    if (!converter->has_header) {
        header->link_type = interface->link_type;
        header->fcs_bytes = fcs_bytes_of(interface, block);
        add_header(converter, out);
    }

    const uint64_t number = packets->first_number + i;
    if (interface->link_type != header->link_type)
        return weir_fail(error, WEIR_ERROR_FORMAT,
                         REFUSAL "its link type is %u, and those before it have %u" ADVICE, number,
                         interface->link_type, header->link_type);
    const char *cause = obstacle(header, interface, packets, i, block);
    if (block.is_swapped != out->is_swapped && frame_has_byte_order(packets, i))
        cause = "its link header is in another byte order than those before it";
    if (cause)
        return weir_fail(error, WEIR_ERROR_FORMAT, REFUSAL "%s" ADVICE, number, cause);
    converter->notes_left_out += count_comments(block);
    encode_pcap_packet(out, header, packets, i);
    return WEIR_OK;
}
