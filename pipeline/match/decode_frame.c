#include "pipeline/match/decode_frame.h"

#include <sys/param.h>

#include "io/varint.h"
#include "io/weir_format.h"
#include "kernels/portable.h"

enum { MATCHES_AHEAD = 4, BYTES_AHEAD = 512, CACHE_LINE = 64 };

const char *frame_unpack(const struct host_ring *ring, uint64_t reach,
                         const struct encoded_frame *frame, struct match *matches, uint32_t *count)
{
    static const char *const bad_sum = "a frame's matches and literals do not add up to its size";
    const uint8_t *list_end = frame->list + frame->list_size;
    const uint8_t *literals = list_end;
    uint32_t literals_left = frame->literal_size;
    uint32_t matched_left = frame->size - frame->literal_size;
    uint32_t at = 0;
    uint64_t distance = 0;
    *count = 0;
    for (const uint8_t *in = frame->list; in < list_end;) {
        uint64_t gap;
        uint64_t length;
        uint64_t change;
        if (!varint_get(&in, list_end, &gap) || !varint_get(&in, list_end, &length) ||
            !varint_get(&in, list_end, &change))
            return "a frame's list has a number that is unfinished or too long";
        if (gap > literals_left || length > matched_left)
            return bad_sum;
        if (length == 0)
            return "a match has no length";
        distance += (uint64_t)unzigzag(change);
        if (distance == 0 || distance > reach)
            return "a match's distance is not from 1 to the stream's reach";
        if (distance > frame->position + at + gap)
            return "a match refers to bytes before the stream's start";

        host_ring_write(ring, frame->position + at, literals, gap);
        matches[(*count)++] = (struct match){distance, at + (uint32_t)gap, (uint32_t)length};
        literals += gap;
        literals_left -= (uint32_t)gap;
        matched_left -= (uint32_t)length;
        at += (uint32_t)(gap + length);
    }
    if (matched_left > 0)
        return bad_sum;
    host_ring_write(ring, frame->position + at, literals, literals_left);
    return NULL;
}

static void copy_match(const struct host_ring *ring, uint64_t position, struct match match)
{
    const uint64_t end = position + match.length;
    for (uint64_t distance = match.distance; position < end;) {
        struct iovec source[2];
        host_ring_locate(ring, position - distance, MIN(distance, end - position), source);
        host_ring_write(ring, position, source->iov_base, source->iov_len);
        position += source->iov_len;
        /* A match that overlaps itself is periodic, so each whole copy doubles the next. */
        if (source->iov_len == distance)
            distance *= 2;
    }
}

/* GCC drops calls to a function that only prefetches, unless it is inlined first. */
ALWAYS_INLINE void prefetch_source(const struct host_ring *ring, uint64_t position,
                                   struct match match)
{
    struct iovec source[2];
    host_ring_locate(ring, position - match.distance, MIN(match.length, BYTES_AHEAD), source);
    for (size_t at = 0; at < source->iov_len; at += CACHE_LINE)
        __builtin_prefetch((const uint8_t *)source->iov_base + at);
}

/* Whether any of the matches, which are in order, has a byte in that range of the frame. */
static bool has_match_within(const struct match *matches, uint32_t count, uint32_t begin,
                             uint32_t end)
{
    const struct match *last = matches; /* to begin before the end, if any does */
    if (count == 0 || matches[count - 1].begin + matches[count - 1].length <= begin)
        return false;
    for (; count > 1; count -= count / 2)
        last += last[count / 2].begin < end ? count / 2 : 0;
    return last->begin < end && last->begin + last->length > begin;
}

static bool has_final_source(const struct encoded_frame *frame, struct match match, uint64_t known,
                             const struct match *waiting, uint32_t waiting_count)
{
    if (frame->position + match.begin - match.distance + match.length <= known)
        return true;
    if (match.distance > match.begin)
        return false;
    const uint32_t begin = match.begin - (uint32_t)match.distance;
    return !has_match_within(waiting, waiting_count, begin, begin + match.length);
}

uint32_t frame_copy_matches(const struct host_ring *ring, const struct encoded_frame *frame,
                            struct match *matches, uint32_t count, uint64_t known)
{
    uint32_t left = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (i + MATCHES_AHEAD < count) {
            const struct match later = matches[i + MATCHES_AHEAD];
            prefetch_source(ring, frame->position + later.begin, later);
        }
        const struct match match = matches[i];
        if (has_final_source(frame, match, known, matches, left))
            copy_match(ring, frame->position + match.begin, match);
        else
            matches[left++] = match;
    }
    return left;
}

bool frame_has_its_content(const struct host_ring *ring, const struct encoded_frame *frame,
                           uint8_t *spare)
{
    struct iovec parts[2];
    host_ring_locate(ring, frame->position, frame->size, parts);
    const uint8_t *bytes = parts[0].iov_base;
    if (parts[1].iov_len > 0) {
        memcpy(mempcpy(spare, bytes, parts[0].iov_len), parts[1].iov_base, parts[1].iov_len);
        bytes = spare;
    }
    return content_check(bytes, frame->size) == frame->content_check;
}
