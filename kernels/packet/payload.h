/*
 * Finds a frame's payload. It follows the outermost TCP or UDP header, up to the IP length. For
 * other protocols (tunnels among them) and later fragments it follows the IP headers; without IP,
 * the link header; on an unknown link type it is the whole frame.
 *
 * A frame cut inside its headers has an empty payload. A malformed header is payload of the layer
 * before it, so that no bytes vanish.
 */
#ifndef KERNELS_PACKET_PAYLOAD_H
#define KERNELS_PACKET_PAYLOAD_H

#include "kernels/packet/link.h"

/* Offsets in a frame. Always, begin <= end <= length. */
struct span {
    uint32_t begin, end;
};

enum {
    IP_HOP_BY_HOP = 0,
    IP_ICMP = 1,
    IP_IPV4 = 4,
    IP_TCP = 6,
    IP_UDP = 17,
    IP_IPV6 = 41,
    IP_ROUTING = 43,
    IP_FRAGMENT = 44,
    IP_GRE = 47,
    IP_AUTHENTICATION = 51,
    IP_ICMPV6 = 58,
    IP_NO_NEXT_HEADER = 59,
    IP_DESTINATION_OPTIONS = 60,
    IP_SCTP = 132,
    IP_UDP_LITE = 136,
};

/* Segmentation offload and jumbograms leave the length zero, which means the rest of the frame. */
PORTABLE void apply_ip_length(struct cursor *at, uint32_t length)
{
    if (length != 0)
        cursor_limit(at, length);
}

/* Returns the protocol of the header that follows. */
PORTABLE uint8_t skip_ipv4(struct cursor *at)
{
    enum { MIN_SIZE = 20, MORE_FRAGMENTS = 0x2000, FRAGMENT_OFFSET = 0x1fff };
    const uint8_t *header = cursor_bytes(at);
    if (!cursor_need(at, MIN_SIZE))
        return IP_NO_NEXT_HEADER;
    uint32_t size = (header[0] & 0x0fU) * 4;
    uint32_t total_length = load_be16(header + 2);
    if (header[0] >> 4 != 4 || size < MIN_SIZE || (total_length != 0 && total_length < size))
        return IP_NO_NEXT_HEADER;
    apply_ip_length(at, total_length);
    at->is_fragment = load_be16(header + 6) & (MORE_FRAGMENTS | FRAGMENT_OFFSET);
    if (!cursor_skip(at, size) || (load_be16(header + 6) & FRAGMENT_OFFSET))
        return IP_NO_NEXT_HEADER;
    return header[9];
}

PORTABLE bool is_ipv6_extension(uint8_t protocol)
{
    return protocol == IP_HOP_BY_HOP || protocol == IP_ROUTING || protocol == IP_FRAGMENT ||
           protocol == IP_AUTHENTICATION || protocol == IP_DESTINATION_OPTIONS;
}

PORTABLE uint32_t ipv6_extension_size(uint8_t protocol, uint32_t length_field)
{
    if (protocol == IP_FRAGMENT)
        return 8;
    return protocol == IP_AUTHENTICATION ? (length_field + 2) * 4 : (length_field + 1) * 8;
}

PORTABLE uint8_t skip_ipv6_extension(struct cursor *at, uint8_t protocol)
{
    enum { MIN_SIZE = 8, FRAGMENT_OFFSET = 0xfff8 };
    const uint8_t *header = cursor_bytes(at);
    if (!cursor_need(at, MIN_SIZE) || !cursor_skip(at, ipv6_extension_size(protocol, header[1])))
        return IP_NO_NEXT_HEADER;
    at->is_fragment |= protocol == IP_FRAGMENT;
    if (protocol == IP_FRAGMENT && (load_be16(header + 2) & FRAGMENT_OFFSET))
        return IP_NO_NEXT_HEADER;
    return header[0];
}

/* Returns the protocol of the header that follows the last extension. */
PORTABLE uint8_t skip_ipv6(struct cursor *at)
{
    enum { SIZE = 40 };
    const uint8_t *header = cursor_bytes(at);
    if (!cursor_need(at, SIZE) || header[0] >> 4 != 6)
        return IP_NO_NEXT_HEADER;
    cursor_skip(at, SIZE);
    apply_ip_length(at, load_be16(header + 4));
    uint8_t protocol = header[6];
    while (is_ipv6_extension(protocol))
        protocol = skip_ipv6_extension(at, protocol);
    return protocol;
}

PORTABLE uint8_t skip_ip(struct cursor *at, enum layer version)
{
    return version == LAYER_IPV4 ? skip_ipv4(at) : skip_ipv6(at);
}

PORTABLE void skip_tcp(struct cursor *at)
{
    enum { MIN_SIZE = 20 };
    if (!cursor_need(at, MIN_SIZE))
        return;
    uint32_t size = (uint32_t)(cursor_bytes(at)[12] >> 4) * 4;
    if (size >= MIN_SIZE)
        cursor_skip(at, size);
}

PORTABLE void skip_transport(struct cursor *at, uint8_t protocol)
{
    if (protocol == IP_TCP)
        skip_tcp(at);
    else if (protocol == IP_UDP)
        cursor_skip(at, 8);
}

/* Reads nothing outside [frame, frame + length). */
PORTABLE struct span packet_payload(const uint8_t *frame, uint32_t length, enum link_kind link)
{
    struct cursor at = cursor_over(frame, length);
    enum layer network = skip_link_layers(&at, link);
    if (is_ip(network))
        skip_transport(&at, skip_ip(&at, network));
    struct span payload = {at.begin, at.end};
    return payload;
}

#endif
