/* Looks inside ERSPAN, which only carries a mirror port's frames, and on request inside tunnels. */
#ifndef KERNELS_DEDUP_UNWRAP_H
#define KERNELS_DEDUP_UNWRAP_H

#include "kernels/dedup/point.h"

enum {
    MAX_WRAPPINGS = 8,
    TYPE_BRIDGED_ETHERNET = 0x6558,
    TYPE_ERSPAN = 0x88be,
    TYPE_ERSPAN_III = 0x22eb,
};

enum { GTP_U = 2152, VXLAN = 4789, GENEVE = 6081 };

/* What a wrapping holds. If it is neither of these, it stays on. */
struct cargo {
    bool is_ethernet;
    enum layer next;
};

PORTABLE struct cargo cargo_of_layer(enum layer next)
{
    const struct cargo cargo = {false, next};
    return cargo;
}

PORTABLE struct cargo cargo_of_type(uint16_t type)
{
    const struct cargo cargo = {type == TYPE_BRIDGED_ETHERNET, layer_of_ether_type(type)};
    return cargo;
}

#define NO_CARGO cargo_of_layer(LAYER_PAYLOAD)

/* Notes the outer source address, or both addresses. */
PORTABLE void note_ends(struct point *point, const struct layers *outer, uint32_t ends)
{
    const uint8_t *source = content_of(outer) + ip_source_offset(outer->network);
    const uint32_t size = ends * (outer->network == LAYER_IPV4 ? 4 : 16);
    for (uint32_t at = 0; at < size; at += 4)
        add_note(point, NOTE_TUNNEL, (uint64_t)size << 32 | load_be32(source + at));
}

/* Type I has no header, and is told from type II by GRE's lack of a sequence number. */
PORTABLE struct cargo unwrap_erspan(struct point *point, const struct layers *outer,
                                    struct cursor *at, uint16_t type, bool has_sequence)
{
    enum { HAS_SUBHEADER = 1, EGRESS = 8, FRAME_TYPE = 0x7c00, FRAME_IS_IP = 0x0800 };
    /* The way to the collector says nothing of where the frame was seen, and may vary. */
    point->link = point->tags = point->tunnel = 0;
    point->first_note = point->note_end;
    note_ends(point, outer, 1);
    const bool is_third = type == TYPE_ERSPAN_III;
    if (!is_third && !has_sequence)
        return cargo_of_type(TYPE_BRIDGED_ETHERNET);

    const uint8_t *header = cursor_bytes(at);
    if (!cursor_skip(at, is_third ? 12 : 8) || header[0] >> 4 != (is_third ? 2 : 1))
        return NO_CARGO;
    const uint32_t flags = is_third ? load_be16(header + 10) : 0;
    if ((flags & HAS_SUBHEADER) && !cursor_skip(at, 8))
        return NO_CARGO;
    add_note(point, NOTE_TUNNEL, (flags & EGRESS) << 16 | (load_be16(header + 2) & 0x3ffU));
    if (load_be16(header) & 0xfff)
        note_vlan(point, load_be16(header));
    if ((flags & FRAME_TYPE) == FRAME_IS_IP)
        return cargo_of_layer(layer_of_ip_version(at));
    return flags & FRAME_TYPE ? NO_CARGO : cargo_of_type(TYPE_BRIDGED_ETHERNET);
}

/* RFC 2784 and 2890. With Ethernet inside, the key is NVGRE's network and then a flow's byte. */
PORTABLE struct cargo unwrap_gre(struct point *point, const struct layers *outer, struct cursor *at,
                                 bool opens_tunnels)
{
    enum { CHECKSUM = 0x8000, KEY = 0x2000, SEQUENCE = 0x1000, ROUTING_OR_VERSION = 0x4007 };
    const uint8_t *header = cursor_bytes(at);
    if (!cursor_skip(at, 4))
        return NO_CARGO;
    const uint16_t flags = load_be16(header);
    const uint16_t type = load_be16(header + 2);
    const uint32_t before_key = flags & CHECKSUM ? 4 : 0;
    if ((flags & ROUTING_OR_VERSION) ||
        !cursor_skip(at, before_key + (flags & KEY ? 4U : 0U) + (flags & SEQUENCE ? 4U : 0U)))
        return NO_CARGO;
    if (type == TYPE_ERSPAN || type == TYPE_ERSPAN_III)
        return unwrap_erspan(point, outer, at, type, flags & SEQUENCE);
    if (!opens_tunnels)
        return NO_CARGO;
    if ((flags & KEY) && type == TYPE_BRIDGED_ETHERNET)
        add_note(point, NOTE_VNI, load_be32(header + 4 + before_key) >> 8);
    else if (flags & KEY)
        add_note(point, NOTE_TUNNEL, load_be32(header + 4 + before_key));
    return cargo_of_type(type);
}

/* 3GPP TS 29.281, after the first eight bytes. */
PORTABLE struct cargo unwrap_gtp(struct point *point, const uint8_t *header, struct cursor *at)
{
    enum { VERSION_1 = 0x30, OPTIONAL_FIELDS = 0x07, HAS_EXTENSION = 0x04, USER_DATA = 0xff };
    if ((header[0] & 0xf0) != VERSION_1 || header[1] != USER_DATA ||
        ((header[0] & OPTIONAL_FIELDS) && !cursor_skip(at, 4)))
        return NO_CARGO;
    /* The byte before an extension gives its type, and its first byte its length in words. */
    while ((header[0] & HAS_EXTENSION) && at->frame[at->begin - 1] != 0)
        if (!cursor_need(at, 1) || cursor_bytes(at)[0] == 0 ||
            !cursor_skip(at, 4U * cursor_bytes(at)[0]))
            return NO_CARGO;
    add_note(point, NOTE_TUNNEL, load_be32(header + 4));
    return cargo_of_layer(layer_of_ip_version(at));
}

/* VXLAN is RFC 7348, and GENEVE RFC 8926. */
PORTABLE struct cargo unwrap_udp(struct point *point, struct cursor *at)
{
    enum { VXLAN_HAS_VNI = 0x08, GENEVE_CONTROL = 0x80 };
    const uint8_t *udp = cursor_bytes(at);
    if (!cursor_skip(at, 8 + 8))
        return NO_CARGO;
    const uint16_t port = load_be16(udp + 2);
    const uint8_t *header = udp + 8;
    if (port == GTP_U)
        return unwrap_gtp(point, header, at);
    const bool is_vxlan = port == VXLAN && (header[0] & VXLAN_HAS_VNI);
    const bool is_geneve = port == GENEVE && header[0] >> 6 == 0 && !(header[1] & GENEVE_CONTROL);
    if (!is_vxlan && !(is_geneve && cursor_skip(at, 4U * header[0])))
        return NO_CARGO;
    add_note(point, NOTE_VNI, load_be32(header + 4) >> 8);
    return cargo_of_type(is_vxlan ? (uint16_t)TYPE_BRIDGED_ETHERNET : load_be16(header + 2));
}

PORTABLE_INLINE bool may_be_tunnel(const struct layers *layers)
{
    if (layers->protocol != IP_UDP)
        return layers->protocol == IP_GRE || layers->protocol == IP_IPV4 ||
               layers->protocol == IP_IPV6;
    const uint16_t port =
        cursor_left(&layers->at) < 4 ? 0 : load_be16(cursor_bytes(&layers->at) + 2);
    return port == GTP_U || port == VXLAN || port == GENEVE;
}

/* A first fragment stays wrapped, or it could be dropped without the others. */
PORTABLE_INLINE bool may_be_wrapping(const struct layers *layers, bool opens_tunnels)
{
    return (layers->protocol == IP_GRE || (opens_tunnels && may_be_tunnel(layers))) &&
           !layers->at.is_fragment;
}

PORTABLE struct cargo unwrap_header(struct point *point, const struct layers *outer,
                                    struct cursor *at, bool opens_tunnels)
{
    note_ends(point, outer, 2);
    add_note(point, NOTE_TUNNEL, (uint64_t)outer->protocol << 8 | ip_ttl(outer));
    switch (outer->protocol) {
    case IP_GRE:
        return unwrap_gre(point, outer, at, opens_tunnels);
    case IP_UDP:
        return unwrap_udp(point, at);
    case IP_IPV4:
        return cargo_of_layer(LAYER_IPV4);
    case IP_IPV6:
        return cargo_of_layer(LAYER_IPV6);
    default:
        return NO_CARGO;
    }
}

/* Takes off one wrapping, or changes nothing. */
PORTABLE bool unwrap_once(struct point *point, struct layers *layers, bool opens_tunnels)
{
    struct point inside = *point;
    struct cursor at = layers->at;
    const struct cargo cargo = unwrap_header(&inside, layers, &at, opens_tunnels);
    if (cargo.is_ethernet ? cursor_left(&at) < 14 : cargo.next == LAYER_PAYLOAD)
        return false;

    struct layers inner = layers_over(at.frame, at.begin, at.end, layers->uncaptured);
    walk_layers(&inside, &inner,
                cargo.is_ethernet ? walk_link_header(&inside, &inner, LINK_ETHERNET) : cargo.next);
    const bool is_other_frame = cargo.is_ethernet && !is_ip(layer_of_ether_type(inner.type));
    if ((inner.network == LAYER_PAYLOAD && !is_other_frame) || inside.note_end > KEY_MAX_NOTES)
        return false;
    *point = inside;
    *layers = inner;
    return true;
}

PORTABLE void unwrap(struct point *point, struct layers *layers, bool opens_tunnels)
{
    for (int depth = 0; depth < MAX_WRAPPINGS; depth++)
        if (!may_be_wrapping(layers, opens_tunnels) || !unwrap_once(point, layers, opens_tunnels))
            return;
}

#endif
