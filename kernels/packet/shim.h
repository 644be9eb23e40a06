/*
 * The headers that sit between a link header and IP: VLAN tags, LLC/SNAP, MPLS, PPPoE and PPP.
 * Each skip_ function steps over one header and says what follows it.
 */
#ifndef KERNELS_PACKET_SHIM_H
#define KERNELS_PACKET_SHIM_H

#include "kernels/packet/cursor.h"

enum layer {
    LAYER_PAYLOAD,
    LAYER_ARP,
    LAYER_IPV4,
    LAYER_IPV6,
    LAYER_VLAN,
    LAYER_LLC,
    LAYER_MPLS,
    LAYER_PPPOE,
    LAYER_PPP,
};

PORTABLE bool is_ip(enum layer layer)
{
    return layer == LAYER_IPV4 || layer == LAYER_IPV6;
}

PORTABLE bool is_shim(enum layer layer)
{
    return layer >= LAYER_VLAN;
}

/* Up to this value, an Ethernet type field is an 802.3 length. */
enum { ETHER_LENGTH_MAX = 1500 };
enum { ETHER_IPV4 = 0x0800, ETHER_IPV6 = 0x86dd, ETHER_VLAN = 0x8100 };

PORTABLE enum layer layer_of_ether_type(uint16_t type)
{
    /* Ahead of the switch, which would reach the commonest case through several comparisons. */
    if (type == ETHER_IPV4)
        return LAYER_IPV4;
    switch (type) {
    case 0x0806:
        return LAYER_ARP;
    case ETHER_IPV6:
        return LAYER_IPV6;
    case ETHER_VLAN:
    case 0x88a8: /* 802.1ad */
    case 0x9100: /* QinQ before it was standard */
        return LAYER_VLAN;
    case 0x8847: /* unicast */
    case 0x8848: /* multicast */
        return LAYER_MPLS;
    case 0x8864: /* sessions; discovery carries no PPP */
        return LAYER_PPPOE;
    default:
        return LAYER_PAYLOAD;
    }
}

/* For headers that do not name what they carry. */
PORTABLE enum layer layer_of_ip_version(struct cursor *at)
{
    if (!cursor_need(at, 1))
        return LAYER_PAYLOAD;
    switch (cursor_bytes(at)[0] >> 4) {
    case 4:
        return LAYER_IPV4;
    case 6:
        return LAYER_IPV6;
    default:
        return LAYER_PAYLOAD;
    }
}

/* An Ethernet header or a VLAN tag: both end with a type or an 802.3 length. */
PORTABLE enum layer skip_through_type(struct cursor *at, uint32_t size)
{
    const uint8_t *header = cursor_bytes(at);
    if (!cursor_skip(at, size))
        return LAYER_PAYLOAD;
    uint16_t type = load_be16(header + size - 2);
    return type <= ETHER_LENGTH_MAX ? LAYER_LLC : layer_of_ether_type(type);
}

/* Only LLC with SNAP counts as a header. The rest, such as spanning tree, is payload. */
PORTABLE enum layer skip_llc(struct cursor *at)
{
    enum { SNAP_SAP = 0xaa, UNNUMBERED_INFORMATION = 0x03, SIZE = 8 };
    const uint8_t *header = cursor_bytes(at);
    if (!cursor_need(at, 1) || header[0] != SNAP_SAP || !cursor_need(at, SIZE))
        return LAYER_PAYLOAD;
    if (header[1] != SNAP_SAP || header[2] != UNNUMBERED_INFORMATION)
        return LAYER_PAYLOAD;
    cursor_skip(at, SIZE);
    /* Under other organization codes than RFC 1042's and 802.1H's, types are the vendor's own. */
    bool has_ether_type = load_be16(header + 3) == 0 && (header[5] == 0 || header[5] == 0xf8);
    return has_ether_type ? layer_of_ether_type(load_be16(header + 6)) : LAYER_PAYLOAD;
}

PORTABLE enum layer skip_mpls_label(struct cursor *at)
{
    const uint8_t *label = cursor_bytes(at);
    if (!cursor_skip(at, 4))
        return LAYER_PAYLOAD;
    bool bottom_of_stack = label[2] & 1;
    return bottom_of_stack ? layer_of_ip_version(at) : LAYER_MPLS;
}

PORTABLE enum layer layer_of_ppp_protocol(uint16_t protocol)
{
    switch (protocol) {
    case 0x0021:
        return LAYER_IPV4;
    case 0x0057:
        return LAYER_IPV6;
    case 0x0281: /* unicast */
    case 0x0283: /* multicast */
        return LAYER_MPLS;
    default:
        return LAYER_PAYLOAD;
    }
}

/* RFC 1661 lets peers drop the address and control bytes (ff 03) and a protocol's leading zero. */
PORTABLE enum layer skip_ppp(struct cursor *at)
{
    if (cursor_need(at, 1) && cursor_bytes(at)[0] == 0xff)
        cursor_skip(at, 2);
    if (!cursor_need(at, 1))
        return LAYER_PAYLOAD;
    const uint8_t *protocol = cursor_bytes(at);
    bool compressed = protocol[0] & 1; /* only a protocol's last byte is odd */
    if (!cursor_skip(at, compressed ? 1 : 2))
        return LAYER_PAYLOAD;
    return layer_of_ppp_protocol(compressed ? protocol[0] : load_be16(protocol));
}

PORTABLE enum layer skip_shim(struct cursor *at, enum layer shim)
{
    switch (shim) {
    case LAYER_VLAN:
        return skip_through_type(at, 4);
    case LAYER_LLC:
        return skip_llc(at);
    case LAYER_MPLS:
        return skip_mpls_label(at);
    case LAYER_PPPOE:
        return cursor_skip(at, 6) ? LAYER_PPP : LAYER_PAYLOAD;
    case LAYER_PPP:
        return skip_ppp(at);
    default:
        return LAYER_PAYLOAD;
    }
}

/* Every turn consumes bytes, so the frame bounds the loop. */
PORTABLE enum layer skip_shims(struct cursor *at, enum layer next)
{
    while (is_shim(next))
        next = skip_shim(at, next);
    return next;
}

#endif
