#include "io/records.h"

#include <pcap/dlt.h>
#include <pcap/sll.h>
#include <stdlib.h>

bool byte_buffer_grow(struct byte_buffer *out, size_t more)
{
    const size_t capacity = out->size + out->size / 2 + more + 256;
    uint8_t *grown = realloc(out->owns_data ? out->data : NULL, capacity);
    if (!grown) {
        out->has_failed = true;
        return false;
    }
    if (!out->owns_data && out->size > 0)
        memcpy(grown, out->data, out->size);
    out->data = grown;
    out->capacity = capacity;
    out->owns_data = true;
    return true;
}

void byte_buffer_free(struct byte_buffer *out)
{
    if (out->owns_data)
        free(out->data);
    *out = (struct byte_buffer){0};
}

weir_status byte_buffer_check(const struct byte_buffer *out, weir_error *error)
{
    return out->has_failed ? weir_fail(error, WEIR_ERROR_SYSTEM, "no memory for a block of records")
                           : WEIR_OK;
}

static void encode_32(struct byte_buffer *out, uint32_t value)
{
    uint8_t bytes[4];
    store_32(bytes, value, out->is_swapped);
    byte_buffer_add(out, bytes, sizeof bytes);
}

static void encode_pair(struct byte_buffer *out, uint16_t first, uint16_t second)
{
    uint8_t bytes[4];
    store_16(bytes, first, out->is_swapped);
    store_16(bytes + 2, second, out->is_swapped);
    byte_buffer_add(out, bytes, sizeof bytes);
}

/* Constant divisors spare each packet a real division. */
static uint64_t ticks_in(const struct interface *interface, uint64_t nanoseconds)
{
    return interface->tick_nanoseconds == 1 ? nanoseconds : nanoseconds / 1000;
}

void encode_pcap_header(struct byte_buffer *out, const struct interface *interface)
{
    uint32_t link = interface->link_type;
    if (interface->fcs_bytes != UNKNOWN_FCS)
        link |= PCAP_HAS_FCS_LENGTH | (uint32_t)(interface->fcs_bytes / 2) << 28;
    encode_32(out,
              interface->tick_nanoseconds == 1 ? PCAP_NANOSECOND_MAGIC : PCAP_MICROSECOND_MAGIC);
    encode_pair(out, 2, 4);
    encode_32(out, 0);
    encode_32(out, 0);
    encode_32(out, interface->snap_length);
    encode_32(out, link);
}

void encode_pcap_packet(struct byte_buffer *out, const struct interface *interface,
                        const weir_packets *packets, uint32_t i)
{
    const bool is_swapped = out->is_swapped;
    const uint64_t time = (uint64_t)packets->time[i];
    const uint32_t length = packets->length[i];
    uint8_t *record = byte_buffer_extend(out, CAPTURE_MIN_PACKET_RECORD + length);
    if (!record)
        return;
    store_32(record, (uint32_t)(time / NANOSECONDS), is_swapped);
    store_32(record + 4, (uint32_t)ticks_in(interface, time % NANOSECONDS), is_swapped);
    store_32(record + 8, length, is_swapped);
    store_32(record + 12, packets->wire_length[i], is_swapped);
    memcpy(record + 16, packets->data + packets->offset[i], length);
}

static size_t start_block(struct byte_buffer *out, uint32_t type)
{
    const size_t begin = out->size;
    encode_32(out, type);
    encode_32(out, 0);
    return begin;
}

static void close_block(struct byte_buffer *out, size_t begin)
{
    const uint32_t size = (uint32_t)(out->size + 4 - begin);
    encode_32(out, size);
    if (!out->has_failed)
        store_32(out->data + begin + 4, size, out->is_swapped);
}

void encode_option(struct byte_buffer *out, uint16_t code, const void *value, uint16_t length)
{
    encode_pair(out, code, length);
    byte_buffer_add(out, value, length);
    byte_buffer_add(out, "\0\0\0", padded(length) - length);
}

void encode_block_end(struct byte_buffer *out, size_t begin)
{
    encode_pair(out, OPTION_END, 0);
    close_block(out, begin);
}

size_t encode_section_start(struct byte_buffer *out)
{
    enum { OPTION_APPLICATION = 4 };
    const size_t begin = start_block(out, SECTION_HEADER);
    encode_32(out, BYTE_ORDER_MAGIC);
    encode_pair(out, 1, 0);
    encode_32(out, UINT32_MAX); /* the section's length is unknown */
    encode_32(out, UINT32_MAX);
    encode_option(out, OPTION_APPLICATION, "weir", 4);
    return begin;
}

void encode_interface(struct byte_buffer *out, const struct interface *interface, const char *name)
{
    enum { OPTION_NAME = 2 };
    const size_t begin = start_block(out, INTERFACE_DESCRIPTION);
    encode_pair(out, interface->link_type, 0);
    encode_32(out, interface->snap_length);
    if (name)
        encode_option(out, OPTION_NAME, name, (uint16_t)strnlen(name, UINT16_MAX));
    encode_option(out, OPTION_TIME_RESOLUTION, &interface->time_resolution, 1);
    if (interface->fcs_bytes != UNKNOWN_FCS)
        encode_option(out, OPTION_FCS_LENGTH, &(uint8_t){(uint8_t)(8 * interface->fcs_bytes)}, 1);
    encode_block_end(out, begin);
}

void encode_enhanced_packet(struct byte_buffer *out, const struct interface *interface, uint32_t id,
                            const weir_packets *packets, uint32_t i)
{
    enum { FLAGS_AND_END = 12 };
    const bool is_swapped = out->is_swapped;
    const uint64_t ticks = ticks_in(interface, (uint64_t)packets->time[i]);
    const uint32_t length = packets->length[i];
    const uint32_t options_at = MIN_ENHANCED_PACKET - 4 + padded(length);
    const uint32_t size = options_at + (packets->direction[i] ? FLAGS_AND_END : 0) + 4;
    uint8_t *block = byte_buffer_extend(out, size);
    if (!block)
        return;
    /* The padding comes first, so that the frame can cover what is too much of it. */
    store_32(block + options_at - 4, 0, false);
    store_32(block, ENHANCED_PACKET, is_swapped);
    store_32(block + 4, size, is_swapped);
    store_32(block + 8, id, is_swapped);
    store_32(block + 12, (uint32_t)(ticks >> 32), is_swapped);
    store_32(block + 16, (uint32_t)ticks, is_swapped);
    store_32(block + 20, length, is_swapped);
    store_32(block + 24, packets->wire_length[i], is_swapped);
    memcpy(block + 28, packets->data + packets->offset[i], length);
    if (packets->direction[i]) {
        store_16(block + options_at, OPTION_PACKET_FLAGS, is_swapped);
        store_16(block + options_at + 2, 4, is_swapped);
        store_32(block + options_at + 4, packets->direction[i], is_swapped);
        store_32(block + options_at + 8, OPTION_END, is_swapped);
    }
    store_32(block + size - 4, size, is_swapped);
}

void encode_commented(struct byte_buffer *out, struct pcapng_block block, const char *comment)
{
    struct options options = options_of(block);
    while (options_step(&options))
        continue;
    const size_t begin = out->size;
    const uint32_t rest = block.size - 4 - options.next;
    out->is_swapped = block.is_swapped;
    byte_buffer_add(out, block.bytes, options.next);
    encode_option(out, OPTION_COMMENT, comment, (uint16_t)strlen(comment));
    byte_buffer_add(out, block.bytes + options.next, rest);
    if (rest == 0)
        encode_pair(out, OPTION_END, 0);
    close_block(out, begin);
}

/* Loopback headers are in that order too, but readers tell it from their value. For these link
 * types the DLT_ and LINKTYPE_ values are equal. */
bool link_has_byte_order(uint16_t link_type)
{
    return link_type == DLT_USB_LINUX || link_type == DLT_USB_LINUX_MMAPPED ||
           link_type == DLT_NFLOG || link_type == DLT_PFLOG;
}

/* Behind a Linux cooked header, a CAN frame's identifier is in that order. */
bool frame_has_byte_order(const weir_packets *packets, uint32_t i)
{
    const uint16_t link_type = packets->link_type[i];
    if (link_type != DLT_LINUX_SLL && link_type != DLT_LINUX_SLL2)
        return link_has_byte_order(link_type);
    const size_t at = link_type == DLT_LINUX_SLL ? offsetof(struct sll_header, sll_protocol)
                                                 : offsetof(struct sll2_header, sll2_protocol);
    const uint8_t *protocol = packets->data + packets->offset[i] + at;
    return packets->length[i] > SLL_HDR_LEN && protocol[0] == 0 &&
           (protocol[1] == LINUX_SLL_P_CAN || protocol[1] == LINUX_SLL_P_CANFD);
}
