#include "tests/support/net_trace.h"

#include <pcap/pcap.h>

enum { FLOWS = 64, IP_HEADER = 20, UDP_HEADER = 8 };

static uint8_t *put_words(uint8_t *at, const uint32_t *words, size_t count)
{
    for (size_t word = 0; word < count; word++) {
        *at++ = (uint8_t)(words[word] >> 8);
        *at++ = (uint8_t)words[word];
    }
    return at;
}

#define PUT_WORDS(at, ...)                                                                         \
    put_words(at, (uint32_t[]){__VA_ARGS__}, COUNT_OF(((uint32_t[]){__VA_ARGS__})))

void net_build_frame(struct net_frame frame, uint8_t *bytes)
{
    assert_in_range(frame.length, 60, LONGEST_NET_FRAME);
    uint8_t *at = PUT_WORDS(bytes, 0x0200, 0, 2, 0x0200, 0, 1);
    if (frame.tagging == SERVICE_TAG || frame.tagging == TWO_TAGS)
        at = PUT_WORDS(at, 0x88a8, 0xb000 | 200);
    if (frame.tagging == CUSTOMER_TAG || frame.tagging == TWO_TAGS)
        at = PUT_WORDS(at, 0x8100, 0x6000 | 100);
    if (frame.tagging == ZERO_TAG)
        at = PUT_WORDS(at, 0x8100, 0);
    at = PUT_WORDS(at, 0x0800);

    const uint32_t size = frame.length - (uint32_t)(at - bytes);
    const uint32_t id = frame.number % UINT16_MAX + 1;
    at = PUT_WORDS(at, 0x4500, size, id, 0, 0x4011, 0, 0xc000, 0x0201, 0xc000, 0x0202);
    at = PUT_WORDS(at, 1000 + frame.number % FLOWS, 9, size - IP_HEADER, 0);
    uint64_t seed = frame.number + 1;
    random_fill(&seed, at, size - IP_HEADER - UDP_HEADER);
}

static struct path write_trace(const char *name, size_t count,
                               struct net_frame (*frame_at)(uint32_t place), uint32_t length)
{
    const struct path path = scratch_path(name);
    pcap_t *dead = pcap_open_dead(DLT_EN10MB, UINT16_MAX);
    pcap_dumper_t *file = pcap_dump_open(dead, path.text);
    assert_non_null(file);
    for (uint32_t place = 0; place < count; place++) {
        const struct net_frame frame =
            frame_at ? frame_at(place) : (struct net_frame){place, length, UNTAGGED};
        uint8_t bytes[LONGEST_NET_FRAME];
        net_build_frame(frame, bytes);
        const struct pcap_pkthdr header = {{1, place}, frame.length, frame.length};
        pcap_dump((u_char *)file, &header, bytes);
    }
    pcap_dump_close(file);
    pcap_close(dead);
    return path;
}

struct path net_trace(const char *name, size_t count, struct net_frame (*frame_at)(uint32_t place))
{
    return write_trace(name, count, frame_at, 0);
}

struct path net_plain_trace(const char *name, size_t count, uint32_t length)
{
    return write_trace(name, count, NULL, length);
}
