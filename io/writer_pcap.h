/* Turns pcapng into pcap, and refuses what that cannot hold. */
#ifndef IO_WRITER_PCAP_H
#define IO_WRITER_PCAP_H

#include "io/records.h"

/* Start from {0}, with `input` started. */
struct pcap_converter {
    struct capture input;
    struct interface header; /* the first interface, until the first packet settles it */
    bool has_interface, has_header, needs_nanoseconds;
    uint64_t notes_left_out;
};

/* Takes in a block that is not a packet. */
weir_status pcap_convert_other(struct pcap_converter *converter, struct pcapng_block block,
                               weir_error *error);

/* Adds the packet, after the file header if it is the first. */
weir_status pcap_convert_packet(struct pcap_converter *converter, struct byte_buffer *out,
                                const weir_packets *packets, uint32_t i, weir_error *error);

/* Adds the file header of a capture with no packets. */
void pcap_convert_nothing(struct pcap_converter *converter, struct byte_buffer *out);

#endif
