#include "tests/support/traffic.h"

#include <stdlib.h>
#include <string.h>

#include "tests/support/captures.h"

uint8_t *traffic_add(struct traffic *traffic, weir_packet packet)
{
    if (traffic->count == traffic->capacity) {
        traffic->capacity = 2 * traffic->capacity + 64;
        weir_packet *grown = realloc(traffic->packets, traffic->capacity * sizeof packet);
        if (!grown)
            abort();
        traffic->packets = grown;
    }
    uint8_t *copy = malloc(packet.length);
    if (packet.length > 0)
        memcpy(copy, packet.data, packet.length);
    packet.data = copy;
    traffic->packets[traffic->count++] = packet;
    traffic->bytes += packet.length;
    return copy;
}

void traffic_free(struct traffic *traffic)
{
    for (size_t i = 0; i < traffic->count; i++)
        free((void *)traffic->packets[i].data);
    free(traffic->packets);
    *traffic = (struct traffic){0};
}

enum { MAX_INTERFACES = 32, OPTION_FLAGS = 2 };

/* pcapng's ticks have no sign, so times before 1970 count from this many seconds. */
#define EARLIEST_SECOND (INT64_MIN / SECOND - 1)

struct section {
    struct built_interface interfaces[MAX_INTERFACES];
    size_t count;
};

/* An interface cannot change within a section, so that starts another. */
static void describe_interface(struct built_capture *capture, struct section *section,
                               const weir_packet *packet)
{
    const struct built_interface wanted = {packet->link_type, 0, 9,
                                           packet->time < 0 ? EARLIEST_SECOND : 0};
    if (packet->interface >= MAX_INTERFACES)
        abort();
    struct built_interface *known = &section->interfaces[packet->interface];
    size_t described = section->count;
    if (packet->interface < section->count &&
        (known->link_type != wanted.link_type || known->time_offset != wanted.time_offset)) {
        put_section(capture, capture->big_endian);
        described = 0;
    }
    *known = wanted;
    while (section->count <= packet->interface)
        section->interfaces[section->count++] = wanted;
    for (; described < section->count; described++)
        put_interface(capture, &section->interfaces[described]);
}

static void put_enhanced_block(struct bytes *file, const weir_packet *packet, int64_t time_offset)
{
    const uint64_t ticks = (uint64_t)packet->time - (uint64_t)time_offset * SECOND;
    const uint32_t padding = -packet->length % 4;
    const struct {
        uint16_t code, size;
        uint32_t flags, end_of_options;
    } option = {OPTION_FLAGS, 4, packet->direction, 0};
    const uint32_t option_size = packet->direction == WEIR_NO_DIRECTION ? 0 : sizeof option;
    const uint32_t size = 32 + packet->length + padding + option_size;
    const uint32_t header[] = {
        ENHANCED_PACKET_BLOCK,
        size,
        packet->interface,
        (uint32_t)(ticks >> 32),
        (uint32_t)ticks,
        packet->length,
        packet->wire_length ? packet->wire_length : packet->length,
    };
    bytes_append(file, header, sizeof header);
    bytes_append(file, packet->data, packet->length);
    bytes_append(file, "\0\0\0", padding);
    bytes_append(file, &option, option_size);
    bytes_append(file, &size, sizeof size);
}

struct path traffic_save(const struct traffic *traffic)
{
    struct built_capture capture = {0};
    struct section section = {{{ETHERNET, 0, 9, 0}}, 1};
    put_section(&capture, __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
    put_interface(&capture, &section.interfaces[0]);
    for (size_t i = 0; i < traffic->count; i++) {
        const weir_packet *packet = &traffic->packets[i];
        if (packet->time == WEIR_NO_TIME) {
            const struct packet_facts facts = {WEIR_NO_TIME, .length = packet->length,
                                               .wire_length = packet->length};
            put_packet_block(&capture, SIMPLE_PACKET_BLOCK, facts, 0, packet->data);
            continue;
        }
        describe_interface(&capture, &section, packet);
        put_enhanced_block(&capture.file, packet,
                           section.interfaces[packet->interface].time_offset);
    }
    const struct path path = scratch_file("traffic.pcapng", capture.file.data, capture.file.size);
    built_capture_free(&capture);
    return path;
}
