#include "tests/support/captures.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include <weir/packets.h>

uint32_t checksum_of(const uint8_t *bytes, size_t size)
{
    return size == 0 ? 0 : (uint32_t)crc32_z(0, bytes, size);
}

void built_capture_free(struct built_capture *capture)
{
    free(capture->file.data);
    free(capture->packets.data);
    free(capture->record_ends.data);
}

size_t built_count(const struct built_capture *capture)
{
    return capture->packets.size / sizeof(struct packet_facts);
}

size_t built_record_end(const struct built_capture *capture, size_t packet)
{
    return ((const size_t *)capture->record_ends.data)[packet];
}

static void put(struct built_capture *capture, size_t size, uint64_t value)
{
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = (uint8_t)(value >> 8 * (capture->big_endian ? size - 1 - i : i));
        bytes_append(&capture->file, &byte, 1);
    }
}

static void note_packet(struct built_capture *capture, struct packet_facts facts,
                        const uint8_t *frame)
{
    facts.checksum = checksum_of(frame, facts.length);
    bytes_append(&capture->packets, &facts, sizeof facts);
    bytes_append(&capture->record_ends, &capture->file.size, sizeof(size_t));
}

void put_pcap_header(struct built_capture *capture, uint32_t magic, bool big_endian,
                     uint16_t link_type)
{
    capture->magic = magic;
    capture->big_endian = big_endian;
    capture->link_type = link_type;
    put(capture, 4, magic);
    put(capture, 2, 2);
    put(capture, 2, 4);
    put(capture, 8, 0);
    put(capture, 4, 100); /* a snap length that packets may exceed */
    put(capture, 4, link_type);
}

void put_pcap_packet(struct built_capture *capture, const uint8_t *frame, uint32_t length)
{
    uint32_t number = (uint32_t)built_count(capture);
    int64_t tick = capture->magic == PCAP_NANOSECONDS ? 1 : 1000;
    int64_t time = (4000000000 + number / 7) * INT64_C(1000000000) + number * 997 % 1000000 * tick;
    put_pcap_packet_at(capture, time, frame, length);
}

void put_pcap_packet_at(struct built_capture *capture, int64_t time, const uint8_t *frame,
                        uint32_t length)
{
    uint32_t number = (uint32_t)built_count(capture);
    uint32_t seconds = (uint32_t)(time / 1000000000);
    uint32_t fraction =
        (uint32_t)(time % 1000000000) / (capture->magic == PCAP_NANOSECONDS ? 1 : 1000);
    struct packet_facts facts = {
        .time = time,
        .length = length,
        .wire_length = length + number % 3,
        .link_type = capture->link_type,
    };
    put(capture, 4, seconds);
    put(capture, 4, fraction);
    put(capture, 4, facts.length);
    put(capture, 4, facts.wire_length);
    if (capture->magic == PCAP_MODIFIED)
        put(capture, 8, UINT64_MAX);
    bytes_append(&capture->file, frame, length);
    note_packet(capture, facts, frame);
}

static size_t begin_block(struct built_capture *capture, uint32_t type)
{
    capture->last_block = capture->file.size;
    put(capture, 4, type);
    put(capture, 4, 0);
    return capture->last_block;
}

static void pad(struct built_capture *capture)
{
    put(capture, -capture->file.size % 4, 0);
}

static void end_block(struct built_capture *capture, size_t begin)
{
    pad(capture);
    put(capture, 4, capture->file.size + 4 - begin);
    memcpy(capture->file.data + begin + 4, capture->file.data + capture->file.size - 4, 4);
}

static void put_option(struct built_capture *capture, uint16_t code, uint16_t size, uint64_t value)
{
    put(capture, 2, code);
    put(capture, 2, size);
    put(capture, size, value);
    pad(capture);
}

void put_section(struct built_capture *capture, bool big_endian)
{
    capture->big_endian = big_endian;
    size_t begin = begin_block(capture, 0x0a0d0d0a);
    put(capture, 4, 0x1a2b3c4d);
    put(capture, 2, 1);
    put(capture, 2, 0);
    put(capture, 8, UINT64_MAX);
    end_block(capture, begin);
}

void put_interface(struct built_capture *capture, const struct built_interface *interface)
{
    size_t begin = begin_block(capture, 1);
    put(capture, 2, interface->link_type);
    put(capture, 2, 0);
    put(capture, 4, interface->snap_length);
    put_option(capture, 2, 3, 0x616161);
    if (interface->time_resolution != 6)
        put_option(capture, 9, 1, interface->time_resolution);
    if (interface->time_offset != 0)
        put_option(capture, 14, 8, (uint64_t)interface->time_offset);
    if (interface->time_offset != 0)
        put_option(capture, 0, 0, 0);
    end_block(capture, begin);
}

void put_block(struct built_capture *capture, uint32_t type, const uint8_t *body, uint32_t size)
{
    size_t begin = begin_block(capture, type);
    bytes_append(&capture->file, body, size);
    end_block(capture, begin);
}

void put_packet_block(struct built_capture *capture, uint32_t type, struct packet_facts facts,
                      uint64_t ticks, const uint8_t *frame)
{
    size_t begin = begin_block(capture, type);
    if (type != SIMPLE_PACKET_BLOCK) {
        put(capture, type == OBSOLETE_PACKET_BLOCK ? 2 : 4, facts.interface);
        put(capture, type == OBSOLETE_PACKET_BLOCK ? 2 : 0, 7);
        put(capture, 4, ticks >> 32);
        put(capture, 4, ticks);
        put(capture, 4, facts.length);
    }
    put(capture, 4, facts.wire_length);
    bytes_append(&capture->file, frame, facts.length);
    pad(capture);
    if (type == ENHANCED_PACKET_BLOCK && facts.length % 5 == 0)
        put_option(capture, 1, 2, 0x6161);
    end_block(capture, begin);
    note_packet(capture, facts, frame);
}

static void end_block_again(struct built_capture *capture)
{
    end_block(capture, capture->last_block);
    const size_t count = built_count(capture);
    if (count > 0 && built_record_end(capture, count - 1) > capture->last_block)
        ((size_t *)capture->record_ends.data)[count - 1] = capture->file.size;
}

void add_number(struct built_capture *capture, uint16_t size, uint64_t value)
{
    capture->file.size -= 4;
    put(capture, size, value);
    end_block_again(capture);
}

void add_number_option(struct built_capture *capture, uint16_t code, uint16_t size, uint64_t value)
{
    capture->file.size -= 4;
    put_option(capture, code, size, value);
    end_block_again(capture);
}

void add_comment(struct built_capture *capture, const char *text)
{
    capture->file.size -= 4;
    put(capture, 2, 1);
    put(capture, 2, strlen(text));
    bytes_append(&capture->file, text, strlen(text));
    end_block_again(capture);
}

void fill_with_zero_runs(uint64_t *seed, uint8_t *bytes, uint32_t size)
{
    random_fill(seed, bytes, size);
    if (size == 0 || random_between(seed, 0, 3) != 0)
        return;
    uint32_t begin = random_between(seed, 0, 1) ? 0 : random_between(seed, 0, size - 1);
    memset(bytes + begin, 0,
           random_between(seed, 0, 1) ? size - begin : random_between(seed, 0, size - begin));
}
