#include "io/live/libpcap_segmenter.h"

#include <netinet/in.h>
#include <string.h>
#include <sys/param.h>

enum { IPV4_LENGTH_AT = 2, IPV4_ID_AT = 4, IPV6_LENGTH_AT = 4 };
enum { TCP_SEQUENCE_AT = 4, TCP_SIZE_AT = 12, TCP_FLAGS_AT = 13, TCP_HEADER = 20 };
enum { FIN = 0x01, PSH = 0x08, CWR = 0x80 };

bool segmenter_take(struct segmenter *segmenter, int64_t time, const uint8_t *frame,
                    uint32_t length, uint32_t mtu)
{
    struct transport transport;
    if (length > sizeof segmenter->frame || !checksum_find_unfinished(frame, length, &transport) ||
        transport.protocol != IPPROTO_TCP || transport.end - transport.ip <= mtu)
        return false;
    const uint32_t payload = transport.begin + (frame[transport.begin + TCP_SIZE_AT] >> 4U) * 4U;
    if (payload < transport.begin + TCP_HEADER || payload - transport.ip >= mtu)
        return false;
    segmenter->time = time;
    segmenter->transport = transport;
    segmenter->payload = segmenter->next = payload;
    segmenter->step = mtu - (payload - transport.ip);
    memcpy(segmenter->frame, frame, length);
    return true;
}

static void adjust_ip(uint8_t *frame, const struct transport *segment, uint32_t segments_before)
{
    uint8_t *ip = frame + segment->ip;
    if (!segment->is_ipv4) {
        put_word(ip + IPV6_LENGTH_AT, segment->end - segment->begin);
        return;
    }
    put_word(ip + IPV4_LENGTH_AT, segment->end - segment->ip);
    put_word(ip + IPV4_ID_AT, word_at(ip + IPV4_ID_AT) + segments_before);
    checksum_set_ipv4(ip, segment->begin - segment->ip);
}

static void adjust_tcp(uint8_t *tcp, uint32_t bytes_before, bool is_last)
{
    uint8_t *field = tcp + TCP_SEQUENCE_AT;
    const uint32_t sequence = (word_at(field) << 16 | word_at(field + 2)) + bytes_before;
    put_word(field, sequence >> 16);
    put_word(field + 2, sequence);
    if (bytes_before > 0)
        tcp[TCP_FLAGS_AT] &= (uint8_t)~CWR;
    if (!is_last)
        tcp[TCP_FLAGS_AT] &= (uint8_t) ~(FIN | PSH);
}

static void add_segment(struct segmenter *segmenter, struct lane *lane)
{
    const uint32_t left = segmenter->transport.end - segmenter->next;
    const uint32_t size = MIN(left, segmenter->step);
    const uint32_t bytes_before = segmenter->next - segmenter->payload;
    struct transport segment = segmenter->transport;
    segment.end = segmenter->payload + size;

    uint8_t *frame = lane_add(lane, segmenter->time, segment.end, segment.end, WEIR_NO_DIRECTION);
    memcpy(frame, segmenter->frame, segmenter->payload);
    memcpy(frame + segmenter->payload, segmenter->frame + segmenter->next, size);
    adjust_ip(frame, &segment, bytes_before / segmenter->step);
    adjust_tcp(frame + segment.begin, bytes_before, size == left);
    checksum_set(frame, &segment);
    segmenter->next += size;
}

bool segmenter_give(struct segmenter *segmenter, struct lane *lane, uint32_t most)
{
    uint32_t added = 0;
    for (; added < most && segmenter->next < segmenter->transport.end; added++)
        add_segment(segmenter, lane);
    return added > 0;
}
