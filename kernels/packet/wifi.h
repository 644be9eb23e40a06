/* 802.11 MAC headers, and the radiotap header that monitor mode puts before them. */
#ifndef KERNELS_PACKET_WIFI_H
#define KERNELS_PACKET_WIFI_H

#include "kernels/packet/shim.h"

/* Bits of the frame control field, read as a little-endian number. */
enum {
    WIFI_VERSION = 0x0003,
    WIFI_TYPE = 0x000c,
    WIFI_TYPE_MANAGEMENT = 0x0000,
    WIFI_TYPE_CONTROL = 0x0004,
    WIFI_TYPE_DATA = 0x0008,
    WIFI_TYPE_EXTENSION = 0x000c,
    WIFI_SUBTYPE = 0x00f0,
    WIFI_CONTROL_CTS = 0x00c0,
    WIFI_CONTROL_ACK = 0x00d0,
    WIFI_DATA_NULL = 0x0040,
    WIFI_DATA_QOS = 0x0080,
    WIFI_TO_AND_FROM_DS = 0x0300,
    WIFI_MORE_FRAGMENTS = 0x0400,
    WIFI_PROTECTED = 0x4000,
    WIFI_ORDER = 0x8000,
};

enum { WIFI_BASIC_SIZE = 24, WIFI_QOS_SIZE = 2, WIFI_HT_CONTROL_SIZE = 4, WIFI_FCS_SIZE = 4 };

enum { RADIOTAP_FIXED_SIZE = 8, RADIOTAP_HAS_FCS = 0x10, RADIOTAP_HAS_PADDING = 0x20 };

/* `multiple` is a power of two. */
PORTABLE uint32_t wifi_align(uint32_t size, uint32_t multiple)
{
    return (size + multiple - 1) & ~(multiple - 1);
}

/* Where a data frame's addresses end, which is where QoS control starts. */
PORTABLE uint32_t wifi_addresses_end(uint16_t control)
{
    bool four_addresses = (control & WIFI_TO_AND_FROM_DS) == WIFI_TO_AND_FROM_DS;
    return WIFI_BASIC_SIZE + (four_addresses ? 6U : 0U);
}

PORTABLE uint32_t wifi_header_size(uint16_t control)
{
    uint32_t subtype = control & WIFI_SUBTYPE;
    uint32_t ht_control = control & WIFI_ORDER ? WIFI_HT_CONTROL_SIZE : 0;
    if ((control & WIFI_TYPE) == WIFI_TYPE_CONTROL)
        return subtype == WIFI_CONTROL_CTS || subtype == WIFI_CONTROL_ACK ? 10 : 16;
    if ((control & WIFI_TYPE) == WIFI_TYPE_MANAGEMENT)
        return WIFI_BASIC_SIZE + ht_control;
    /* Without QoS, the order bit has its older meaning and adds no field. */
    return wifi_addresses_end(control) + (control & WIFI_DATA_QOS ? WIFI_QOS_SIZE + ht_control : 0);
}

/* Whether the body is one whole packet in the clear. */
PORTABLE bool wifi_carries_llc(const uint8_t *header)
{
    uint16_t control = load_le16(header);
    if ((control & WIFI_TYPE) != WIFI_TYPE_DATA)
        return false;
    if (control & (WIFI_DATA_NULL | WIFI_PROTECTED | WIFI_MORE_FRAGMENTS))
        return false;
    bool later_fragment = header[22] & 0x0f;
    bool aggregate = (control & WIFI_DATA_QOS) && (header[wifi_addresses_end(control)] & 0x80);
    return !later_fragment && !aggregate;
}

/* The flags field, or zero. Only the chain of presence words and an aligned timer precede it. */
PORTABLE uint8_t radiotap_flags(const uint8_t *header, uint32_t size)
{
    enum { TIMER_PRESENT = 0x01, FLAGS_PRESENT = 0x02, ANOTHER_WORD = 0x80, TIMER_SIZE = 8 };
    if (!(header[4] & FLAGS_PRESENT))
        return 0;
    uint32_t field = RADIOTAP_FIXED_SIZE;
    while (field < size && (header[field - 1] & ANOTHER_WORD))
        field += 4;
    if (header[4] & TIMER_PRESENT)
        field = wifi_align(field, TIMER_SIZE) + TIMER_SIZE;
    return field < size ? header[field] : 0;
}

/* Gives the header's flags, unless it is cut or malformed. */
PORTABLE bool skip_radiotap(struct cursor *at, uint8_t *flags)
{
    const uint8_t *header = cursor_bytes(at);
    if (!cursor_need(at, RADIOTAP_FIXED_SIZE))
        return false;
    uint8_t version = header[0];
    uint32_t size = load_le16(header + 2);
    if (version != 0 || size < RADIOTAP_FIXED_SIZE || !cursor_skip(at, size))
        return false;
    *flags = radiotap_flags(header, size);
    return true;
}

PORTABLE enum layer skip_wifi(struct cursor *at, bool has_radiotap)
{
    uint8_t flags = 0;
    if (has_radiotap && !skip_radiotap(at, &flags))
        return LAYER_PAYLOAD;
    if (flags & RADIOTAP_HAS_FCS)
        cursor_drop_trailer(at, WIFI_FCS_SIZE);

    const uint8_t *header = cursor_bytes(at);
    if (!cursor_need(at, 2))
        return LAYER_PAYLOAD;
    uint16_t control = load_le16(header);
    if ((control & WIFI_VERSION) != 0 || (control & WIFI_TYPE) == WIFI_TYPE_EXTENSION)
        return LAYER_PAYLOAD;
    uint32_t alignment = flags & RADIOTAP_HAS_PADDING ? 4 : 1;
    if (!cursor_skip(at, wifi_align(wifi_header_size(control), alignment)))
        return LAYER_PAYLOAD;
    return wifi_carries_llc(header) ? LAYER_LLC : LAYER_PAYLOAD;
}

#endif
