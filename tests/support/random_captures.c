#include "tests/support/random_captures.h"

#include <weir/packets.h>

enum { MAX_FRAME = 1600, MAX_INTERFACES = 4 };

static const struct built_interface plain_ethernet = {ETHERNET, 0, 6, 0};

void start_capture(struct built_capture *capture, uint32_t dialect)
{
    static const uint32_t magics[] = {PCAP_MICROSECONDS, PCAP_NANOSECONDS, PCAP_MODIFIED};
    dialect %= CAPTURE_DIALECTS;
    if (dialect < FIRST_PCAPNG_DIALECT) {
        put_pcap_header(capture, magics[dialect / 2], dialect % 2, ETHERNET);
        return;
    }
    put_section(capture, dialect % 2);
    put_interface(capture, &plain_ethernet);
}

void add_packet(struct built_capture *capture, const uint8_t *frame, uint32_t length)
{
    if (capture->magic != 0) {
        put_pcap_packet(capture, frame, length);
        return;
    }
    struct packet_facts facts = {WEIR_NO_TIME, length, length, .link_type = ETHERNET};
    put_packet_block(capture, SIMPLE_PACKET_BLOCK, facts, 0, frame);
}

void add_packet_at(struct built_capture *capture, int64_t time, const uint8_t *frame,
                   uint32_t length)
{
    if (capture->magic != 0) {
        put_pcap_packet_at(capture, time, frame, length);
        return;
    }
    struct packet_facts facts = {time, length, length, .link_type = ETHERNET};
    put_packet_block(capture, ENHANCED_PACKET_BLOCK, facts, (uint64_t)time / 1000, frame);
}

struct section {
    struct built_interface interfaces[MAX_INTERFACES];
    uint32_t count;
};

static void add_other_blocks(uint64_t *seed, struct built_capture *capture, struct section *section,
                             const uint8_t *filler)
{
    static const uint32_t other_types[] = {4, 5, 10, 0xbad, 0x80000001};
    if (random_between(seed, 0, 15) == 0) {
        put_section(capture, random_between(seed, 0, 1));
        section->count = 0;
    }
    if (section->count == 0 ||
        (section->count < MAX_INTERFACES && random_between(seed, 0, 7) == 0)) {
        struct built_interface *interface = &section->interfaces[section->count++];
        *interface = (struct built_interface){
            random_between(seed, 0, 1) ? ETHERNET : RAW_IP,
            random_between(seed, 0, 1) * random_between(seed, 1, 300),
            random_between(seed, 0, 1) ? 6 : 9,
            (int64_t)random_between(seed, 0, 2) - 1,
        };
        put_interface(capture, interface);
    }
    if (random_between(seed, 0, 7) == 0)
        put_block(capture, other_types[random_between(seed, 0, COUNT_OF(other_types) - 1)], filler,
                  random_between(seed, 0, 200));
}

static void add_packet_block(uint64_t *seed, struct built_capture *capture,
                             const struct section *section, const uint8_t *frame, uint32_t length)
{
    static const uint32_t types[] = {SIMPLE_PACKET_BLOCK, OBSOLETE_PACKET_BLOCK,
                                     ENHANCED_PACKET_BLOCK, ENHANCED_PACKET_BLOCK};
    const uint32_t type = types[random_between(seed, 0, COUNT_OF(types) - 1)];
    const bool is_simple = type == SIMPLE_PACKET_BLOCK;
    const uint32_t id = is_simple ? 0 : random_between(seed, 0, section->count - 1);
    const struct built_interface *interface = &section->interfaces[id];
    const int64_t ticks = (int64_t)(random_next(seed) >> 14);
    const int64_t tick = interface->time_resolution == 6 ? 1000 : 1;

    struct packet_facts facts = {
        .time = is_simple ? WEIR_NO_TIME : ticks * tick + interface->time_offset * 1000000000,
        .length = length,
        .wire_length = length,
        .interface = (uint16_t)id,
        .link_type = interface->link_type,
    };
    if (interface->snap_length != 0 && interface->snap_length < length)
        facts.length = interface->snap_length;
    put_packet_block(capture, type, facts, (uint64_t)ticks, frame);
}

struct built_capture random_capture(uint64_t *seed, uint32_t dialect, uint32_t count)
{
    struct built_capture capture = {0};
    struct section section = {{plain_ethernet}, 1};
    start_capture(&capture, dialect);
    for (uint32_t i = 0; i < count; i++) {
        uint8_t frame[MAX_FRAME];
        fill_with_zero_runs(seed, frame, sizeof frame);
        uint32_t length = random_between(seed, 0, random_between(seed, 0, 1) ? 100 : MAX_FRAME);
        if (capture.magic != 0) {
            put_pcap_packet(&capture, frame, length);
            continue;
        }
        add_other_blocks(seed, &capture, &section, frame);
        add_packet_block(seed, &capture, &section, frame, length);
    }
    return capture;
}

struct path save_capture(const struct built_capture *capture)
{
    return scratch_file("capture", capture->file.data, capture->file.size);
}

struct built_capture spaced_capture(uint32_t dialect, int64_t first_time, int64_t count)
{
    static const uint8_t frame[60] = {1};
    struct built_capture capture = {0};
    start_capture(&capture, dialect);
    for (int64_t i = 0; i < count; i++)
        add_packet_at(&capture, first_time + 5000 * i, frame, sizeof frame);
    return capture;
}
