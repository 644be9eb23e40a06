#include "io/live/segmenter.h"

#include <string.h>
#include <sys/param.h>

enum { TCP_SEQUENCE_AT = 4, TCP_FLAGS_AT = 13 };
enum { FIN = 0x01, PSH = 0x08, CWR = 0x80 };

bool segmenter_take(struct segmenter *segmenter, int64_t time, const uint8_t *frame,
                    const struct nest *nest, uint32_t segment_size, uint32_t mtu)
{
    const struct envelope *inner = innermost(nest);
    struct cursor at = cursor_over(frame, nest->end);
    at.begin = inner->transport;
    skip_transport(&at, inner->protocol);
    const uint32_t headers = at.begin - nest->each->ip;
    if (segment_size == 0 && inner->protocol == IP_TCP && headers < mtu)
        segment_size = mtu - headers;
    if (at.begin == inner->transport || segment_size == 0 || cursor_left(&at) <= segment_size ||
        nest->end > sizeof segmenter->frame)
        return false;
    segmenter->time = time;
    segmenter->nest = *nest;
    segmenter->payload = segmenter->next = at.begin;
    segmenter->step = segment_size;
    memcpy(segmenter->frame, frame, nest->end);
    return true;
}

static void adjust_tcp(uint8_t *tcp, uint32_t bytes_before, bool is_last)
{
    const uint32_t sequence = load_be32(tcp + TCP_SEQUENCE_AT) + bytes_before;
    store_be16(tcp + TCP_SEQUENCE_AT, sequence >> 16);
    store_be16(tcp + TCP_SEQUENCE_AT + 2, sequence);
    if (bytes_before > 0)
        tcp[TCP_FLAGS_AT] &= (uint8_t)~CWR;
    if (!is_last)
        tcp[TCP_FLAGS_AT] &= (uint8_t) ~(FIN | PSH);
}

static void add_segment(struct segmenter *segmenter, struct lane *lane)
{
    const uint32_t left = segmenter->nest.end - segmenter->next;
    const uint32_t size = MIN(left, segmenter->step);
    const uint32_t bytes_before = segmenter->next - segmenter->payload;
    struct nest segment = segmenter->nest;
    segment.end = segmenter->payload + size;

    uint8_t *frame = lane_add(lane, segmenter->time, segment.end, segment.end, WEIR_NO_DIRECTION);
    memcpy(frame, segmenter->frame, segmenter->payload);
    memcpy(frame + segmenter->payload, segmenter->frame + segmenter->next, size);
    if (innermost(&segment)->protocol == IP_TCP)
        adjust_tcp(frame + innermost(&segment)->transport, bytes_before, size == left);
    offload_resize(frame, &segment, bytes_before / segmenter->step);
    offload_finish(frame, &segment);
    segmenter->next += size;
}

bool segmenter_give(struct segmenter *segmenter, struct lane *lane, uint32_t most)
{
    uint32_t added = 0;
    for (; added < most && segmenter->next < segmenter->nest.end; added++)
        add_segment(segmenter, lane);
    return added > 0;
}
