/* Link layers: from the first byte of a frame to its IP header. */
#ifndef KERNELS_PACKET_LINK_H
#define KERNELS_PACKET_LINK_H

#include "kernels/packet/shim.h"
#include "kernels/packet/wifi.h"

/* Must fit in 6 bits: it travels to the GPU packed. */
enum link_kind {
    LINK_UNKNOWN = 0,
    LINK_ETHERNET,
    LINK_RAW_IP,
    LINK_LOOPBACK,
    LINK_PPP,
    LINK_SLL,
    LINK_SLL2,
    LINK_WIFI,
    LINK_RADIOTAP,
};

/* Takes LINKTYPE_ values, as files hold them. */
PORTABLE enum link_kind link_kind_of(uint16_t link_type)
{
    switch (link_type) {
    case 1:
        return LINK_ETHERNET;
    case 12:  /* DLT_RAW, which old files hold untranslated */
    case 14:  /* the same on OpenBSD */
    case 101: /* RAW */
    case 228: /* IPV4 */
    case 229: /* IPV6 */
        return LINK_RAW_IP;
    case 0:   /* NULL */
    case 108: /* LOOP */
        return LINK_LOOPBACK;
    case 9:  /* PPP */
    case 50: /* PPP_HDLC */
        return LINK_PPP;
    case 113:
        return LINK_SLL;
    case 276:
        return LINK_SLL2;
    case 105:
        return LINK_WIFI;
    case 127:
        return LINK_RADIOTAP;
    default:
        return LINK_UNKNOWN;
    }
}

PORTABLE enum layer layer_of_address_family(uint16_t family)
{
    switch (family) {
    case 2:
        return LAYER_IPV4;
    case 24: /* NetBSD, OpenBSD */
    case 28: /* FreeBSD */
    case 30: /* macOS */
        return LAYER_IPV6;
    default:
        return LAYER_PAYLOAD;
    }
}

/* A 32-bit address family in the byte order of the capturing host: the zero half tells which. */
PORTABLE enum layer skip_loopback(struct cursor *at)
{
    const uint8_t *header = cursor_bytes(at);
    if (!cursor_skip(at, 4))
        return LAYER_PAYLOAD;
    if (load_be16(header) == 0)
        return layer_of_address_family(load_be16(header + 2));
    if (load_le16(header + 2) == 0)
        return layer_of_address_family(load_le16(header));
    return LAYER_PAYLOAD;
}

/* Linux's "cooked" headers hold an Ethernet type, or a small number of the kernel's own. */
PORTABLE enum layer skip_cooked(struct cursor *at, uint32_t size, uint32_t protocol_offset,
                                uint32_t device_offset)
{
    enum { PROTOCOL_LLC = 4, DEVICE_NETLINK = 824 };
    const uint8_t *header = cursor_bytes(at);
    /* Netlink reuses the protocol field for its families. */
    if (!cursor_skip(at, size) || load_be16(header + device_offset) == DEVICE_NETLINK)
        return LAYER_PAYLOAD;
    uint16_t protocol = load_be16(header + protocol_offset);
    return protocol == PROTOCOL_LLC ? LAYER_LLC : layer_of_ether_type(protocol);
}

PORTABLE enum layer skip_link_header(struct cursor *at, enum link_kind link)
{
    /* Ahead of the switch, to spare the commonest link an indirect jump. */
    if (link == LINK_ETHERNET)
        return skip_through_type(at, 14);
    switch (link) {
    case LINK_RAW_IP:
        return layer_of_ip_version(at);
    case LINK_LOOPBACK:
        return skip_loopback(at);
    case LINK_PPP:
        return LAYER_PPP;
    case LINK_SLL:
        return skip_cooked(at, 16, 14, 2);
    case LINK_SLL2:
        return skip_cooked(at, 20, 0, 8);
    case LINK_WIFI:
    case LINK_RADIOTAP:
        return skip_wifi(at, link == LINK_RADIOTAP);
    default:
        return LAYER_PAYLOAD;
    }
}

/* Steps over everything below IP. */
PORTABLE enum layer skip_link_layers(struct cursor *at, enum link_kind link)
{
    return skip_shims(at, skip_link_header(at, link));
}

#endif
