/* The parser's place in a frame, and the checks that keep it inside. */
#ifndef KERNELS_PACKET_CURSOR_H
#define KERNELS_PACKET_CURSOR_H

#include <stdbool.h>
#include <stdint.h>

#include "kernels/portable.h"

/* Wherever parsing stops, [begin, end) is the payload. Always, begin <= end <= length. */
struct cursor {
    const uint8_t *frame;
    uint32_t length;
    uint32_t begin, end;
    /* How far the packet may go on past `end`, in bytes that were not captured. */
    uint32_t missing;
    bool is_fragment;
};

PORTABLE uint16_t load_be16(const uint8_t *bytes)
{
    return (uint16_t)(bytes[0] << 8 | bytes[1]);
}

PORTABLE uint32_t load_be32(const uint8_t *bytes)
{
    return (uint32_t)load_be16(bytes) << 16 | load_be16(bytes + 2);
}

PORTABLE uint16_t load_le16(const uint8_t *bytes)
{
    return (uint16_t)(bytes[1] << 8 | bytes[0]);
}

PORTABLE struct cursor cursor_over(const uint8_t *frame, uint32_t length)
{
    struct cursor at = {frame, length, 0, length, UINT32_MAX, false};
    return at;
}

PORTABLE uint32_t cursor_left(const struct cursor *at)
{
    return at->end - at->begin;
}

/* Read only as many bytes as cursor_need() has granted. */
PORTABLE const uint8_t *cursor_bytes(const struct cursor *at)
{
    return at->frame + at->begin;
}

/*
 * Whether a header of `size` bytes is there. If the capture ends inside it, the payload becomes
 * empty. If the packet's own length has no room for it, it is malformed and stays in the payload.
 */
PORTABLE bool cursor_need(struct cursor *at, uint32_t size)
{
    if (size <= cursor_left(at))
        return true;
    if (size - cursor_left(at) <= at->missing)
        at->begin = at->end;
    return false;
}

/* Steps over a header, whose bytes may be read afterwards. Fails as cursor_need() does. */
PORTABLE bool cursor_skip(struct cursor *at, uint32_t size)
{
    if (!cursor_need(at, size))
        return false;
    at->begin += size;
    return true;
}

PORTABLE void cursor_drop_trailer(struct cursor *at, uint32_t size)
{
    at->end = cursor_left(at) > size ? at->end - size : at->begin;
}

/*
 * Ends the packet `size` bytes from here. This overrides cursor_drop_trailer(): if the packet
 * reaches into the supposed trailer, the capture was cut and the real one is gone.
 */
PORTABLE void cursor_limit(struct cursor *at, uint32_t size)
{
    uint32_t captured = at->length - at->begin;
    uint32_t present = size < captured ? size : captured;
    at->end = at->begin + present;
    at->missing = size - present;
}

#endif
