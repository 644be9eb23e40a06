/* Walks a frame down to its IP payload, and notes on the way where it was seen. */
#ifndef KERNELS_DEDUP_POINT_H
#define KERNELS_DEDUP_POINT_H

#include "kernels/dedup/digest.h"
#include "kernels/dedup/sighting.h"
#include "kernels/packet/payload.h"

/* A note is a word with one of these in its top byte. */
enum note_kind {
    NOTE_LINK,
    NOTE_LABEL, /* MPLS, PPPoE, or a VLAN tag that has only a priority */
    NOTE_VLAN,
    NOTE_VNI,
    NOTE_TUNNEL,
};

struct point {
    uint64_t place;                /* the interface and the direction, in the bits below */
    uint64_t link, tags, tunnel;   /* hashes of the notes */
    uint64_t *notes;               /* KEY_MAX_NOTES of them */
    uint32_t first_note, note_end; /* the end may pass KEY_MAX_NOTES: those notes are lost */
};

enum { PLACE_COOKED_DIRECTION = 2, PLACE_INTERFACE = 16, PLACE_COOKED_INTERFACE = 32 };

/* One frame, or one packet inside a tunnel. */
struct layers {
    struct cursor at;        /* after the IP headers */
    enum layer network;      /* LAYER_PAYLOAD unless an IP or ARP header is sound */
    struct span content;     /* the IP or ARP packet, or else what follows the addresses and tags */
    uint32_t uncaptured;     /* of the content */
    uint16_t type;           /* the Ethernet type after the tags */
    uint8_t protocol;        /* of what follows the IP headers */
    uint64_t link_addresses; /* hashed */
};

PORTABLE_INLINE void add_note(struct point *point, enum note_kind kind, uint64_t value)
{
    const uint64_t note = (uint64_t)kind << 56 | value;
    if (kind == NOTE_LINK)
        point->link = blend(point->link, note);
    else if (kind <= NOTE_VLAN)
        point->tags = blend(point->tags, note);
    else
        point->tunnel = blend(point->tunnel, note);
    if (point->note_end < KEY_MAX_NOTES)
        point->notes[point->note_end] = note;
    point->note_end++;
}

/* `size` is at most 6. The link's kind goes along, so that no other link's notes look the same. */
PORTABLE_INLINE void note_address(struct point *point, struct layers *layers, enum link_kind link,
                                  const uint8_t *address, uint32_t size)
{
    uint32_t low = 0;
    uint16_t high = 0;
    memcpy(&low, address, size < 4 ? size : 4);
    if (size > 4)
        memcpy(&high, address + 4, size - 4);
    const uint64_t value = (uint64_t)link << 52 | (uint64_t)size << 48 | (uint64_t)high << 32 | low;
    layers->link_addresses = blend(layers->link_addresses, value);
    add_note(point, NOTE_LINK, value);
}

PORTABLE void note_cooked(struct point *point, struct layers *layers, const uint8_t *header,
                          enum link_kind link)
{
    enum { ADDRESS_ROOM = 8 };
    const bool is_first = link == LINK_SLL;
    const uint8_t *address = header + (is_first ? 6 : 12);
    uint32_t size = is_first ? load_be16(header + 4) : header[11];
    size = size < ADDRESS_ROOM ? size : (uint32_t)ADDRESS_ROOM;
    note_address(point, layers, link, header + (is_first ? 2 : 8), 2);
    note_address(point, layers, link, address, size / 2);
    note_address(point, layers, link, address + size / 2, size - size / 2);

    point->place |= (uint64_t)header[is_first ? 1 : 10] << PLACE_COOKED_DIRECTION;
    if (!is_first)
        point->place |= (uint64_t)load_be32(header + 4) << PLACE_COOKED_INTERFACE;
    layers->type = load_be16(header + (is_first ? 14 : 0));
}

/* The 802.11 header stays in the content: its sequence number tells frames with no body apart. */
PORTABLE void note_wifi(struct point *point, struct layers *layers, struct cursor start,
                        enum link_kind link, enum layer next)
{
    uint8_t flags = 0;
    if (link == LINK_RADIOTAP && !skip_radiotap(&start, &flags))
        return;
    /* The parser left out the last bytes as the FCS, but a cut frame has lost that already. */
    const uint32_t trailer = start.end - layers->at.end;
    const uint32_t regained = trailer < layers->uncaptured ? trailer : layers->uncaptured;
    layers->at.end += regained;
    layers->uncaptured -= regained;
    layers->content.begin = start.begin < layers->at.end ? start.begin : layers->at.end;
    if (next != LAYER_LLC)
        return;
    const uint8_t *header = cursor_bytes(&start);
    for (uint32_t address = 4; address < 22; address += 6)
        note_address(point, layers, LINK_WIFI, header + address, 6);
    if (wifi_addresses_end(load_le16(header)) > WIFI_BASIC_SIZE)
        note_address(point, layers, LINK_WIFI, header + WIFI_BASIC_SIZE, 6);
}

PORTABLE_INLINE enum layer walk_link_header(struct point *point, struct layers *layers,
                                            enum link_kind link)
{
    const struct cursor start = layers->at;
    const uint8_t *header = cursor_bytes(&start);
    const enum layer next = skip_link_header(&layers->at, link);
    const uint32_t size = layers->at.begin - start.begin;
    if (link == LINK_ETHERNET && size == 14) {
        note_address(point, layers, link, header, 6);
        note_address(point, layers, link, header + 6, 6);
        layers->type = load_be16(header + 12);
        layers->content.begin = layers->at.begin;
    } else if ((link == LINK_SLL && size == 16) || (link == LINK_SLL2 && size == 20)) {
        note_cooked(point, layers, header, link);
        layers->content.begin = layers->at.begin;
    } else if (link == LINK_WIFI || link == LINK_RADIOTAP) {
        note_wifi(point, layers, start, link, next);
    }
    return next;
}

PORTABLE_INLINE void note_vlan(struct point *point, uint16_t tag)
{
    const uint16_t id = tag & 0xfff;
    add_note(point, id != 0 ? NOTE_VLAN : NOTE_LABEL, id);
}

/* Priorities and traffic classes are left out, since a sender's own repeat may have others. */
PORTABLE_INLINE enum layer walk_shim(struct point *point, struct layers *layers, enum layer shim)
{
    enum { MPLS_TRAFFIC_CLASS = 0xe00 };
    const uint32_t begin = layers->at.begin;
    const uint8_t *header = cursor_bytes(&layers->at);
    const enum layer next = skip_shim(&layers->at, shim);
    const uint32_t size = layers->at.begin - begin;
    const uint64_t label = (uint64_t)shim << 32;
    if (shim == LAYER_MPLS && size == 4)
        add_note(point, NOTE_LABEL, label | (load_be32(header) & ~(uint32_t)MPLS_TRAFFIC_CLASS));
    if (shim == LAYER_PPPOE && size == 6)
        add_note(point, NOTE_LABEL, label | load_be16(header + 2));
    if (shim == LAYER_VLAN && size == 4) {
        note_vlan(point, load_be16(header));
        if (layers->content.begin == begin) {
            layers->type = load_be16(header + 2);
            layers->content.begin = layers->at.begin;
        }
    }
    return next;
}

PORTABLE_INLINE uint32_t ip_fixed_size(enum layer version)
{
    return version == LAYER_IPV4 ? 20 : 40;
}

PORTABLE_INLINE void walk_ip(struct layers *layers, enum layer version)
{
    const uint32_t begin = layers->at.begin;
    if (cursor_left(&layers->at) < ip_fixed_size(version))
        return;
    layers->protocol = skip_ip(&layers->at, version);
    if (layers->at.begin == begin)
        return;
    layers->network = version;
    layers->content.begin = begin;
    layers->content.end = layers->at.end;
    if (layers->at.missing != UINT32_MAX)
        layers->uncaptured = layers->at.missing;
}

PORTABLE_INLINE void walk_arp(struct layers *layers)
{
    enum { FIXED_SIZE = 8 };
    const uint8_t *header = cursor_bytes(&layers->at);
    if (cursor_left(&layers->at) < FIXED_SIZE)
        return;
    const uint32_t size = FIXED_SIZE + 2U * (uint32_t)(header[4] + header[5]);
    if (cursor_left(&layers->at) < size)
        return;
    layers->network = LAYER_ARP;
    layers->content.begin = layers->at.begin;
    layers->content.end = layers->at.begin + size;
    layers->uncaptured = 0;
}

/* Starts on [begin, end) of a frame, which went on for `uncaptured` more bytes. */
PORTABLE_INLINE struct layers layers_over(const uint8_t *frame, uint32_t begin, uint32_t end,
                                          uint32_t uncaptured)
{
    struct layers layers = {
        cursor_over(frame, end), LAYER_PAYLOAD, {begin, end}, uncaptured, 0, IP_NO_NEXT_HEADER, 0,
    };
    layers.at.begin = begin;
    return layers;
}

/* Goes on from a header of kind `next`. */
PORTABLE_INLINE void walk_layers(struct point *point, struct layers *layers, enum layer next)
{
    while (is_shim(next))
        next = walk_shim(point, layers, next);
    layers->content.end = layers->at.end;
    if (is_ip(next))
        walk_ip(layers, next);
    else if (next == LAYER_ARP)
        walk_arp(layers);
}

PORTABLE_INLINE const uint8_t *content_of(const struct layers *layers)
{
    return layers->at.frame + layers->content.begin;
}

/* Where the source address starts in the IP header. The destination ends its fixed part. */
PORTABLE_INLINE uint32_t ip_source_offset(enum layer version)
{
    return version == LAYER_IPV4 ? 12 : 8;
}

PORTABLE_INLINE uint8_t ip_ttl(const struct layers *layers)
{
    return content_of(layers)[layers->network == LAYER_IPV4 ? 8 : 7];
}

#endif
