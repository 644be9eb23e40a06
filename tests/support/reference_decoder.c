#include "tests/support/reference_decoder.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { STREAM_HEADER = 28, FRAME_HEADER = 28, LARGEST_FRAME = 262144 };

struct span {
    const uint8_t *at;
    uint64_t left;
};

static uint64_t little_endian(const uint8_t *bytes, size_t size)
{
    uint64_t value = 0;
    while (size-- > 0)
        value = value << 8 | bytes[size];
    return value;
}

/* NULL if there are not that many. */
static const uint8_t *take(struct span *span, uint64_t size)
{
    if (size > span->left)
        return NULL;
    span->at += size;
    span->left -= size;
    return span->at - size;
}

static bool take_varint(struct span *list, uint64_t *value)
{
    *value = 0;
    for (int i = 0; i < 9; i++) {
        const uint8_t *byte = take(list, 1);
        if (!byte)
            return false;
        *value += (uint64_t)(*byte % 128) << 7 * i;
        if (*byte < 128)
            return true;
    }
    return false;
}

static bool append_literals(struct bytes *content, struct span *literals, uint64_t count)
{
    const uint8_t *bytes = take(literals, count);
    if (bytes)
        bytes_append(content, bytes, count);
    return bytes != NULL;
}

static bool append_frame(struct reference *result, struct span list, struct span literals,
                         uint64_t size)
{
    struct bytes *content = &result->content;
    const uint64_t end = content->size + size;
    for (uint64_t distance = 0; list.left > 0;) {
        uint64_t gap;
        uint64_t length;
        uint64_t change;
        if (!take_varint(&list, &gap) || !take_varint(&list, &length) ||
            !take_varint(&list, &change) || !append_literals(content, &literals, gap))
            return false;
        distance = change % 2 == 0 ? distance + change / 2 : distance - (change + 1) / 2;
        if (length == 0 || content->size + length > end || distance == 0 ||
            distance > result->reach || distance > content->size)
            return false;
        for (uint64_t i = 0; i < length; i++) {
            const uint8_t byte = content->data[content->size - distance];
            bytes_append(content, &byte, 1);
        }
        result->matches++;
        result->matched_bytes += length;
    }
    return append_literals(content, &literals, literals.left) && content->size == end;
}

static bool take_frames(struct reference *result, struct span stream)
{
    uint64_t digest = 0;
    for (const uint8_t *header; (header = take(&stream, FRAME_HEADER));) {
        const size_t position = result->content.size;
        const uint64_t size = little_endian(header + 8, 4);
        const uint64_t list_size = little_endian(header + 12, 4);
        const uint64_t literal_size = little_endian(header + 16, 4);
        const uint64_t content_check = little_endian(header + 20, 8);
        const struct span list = {take(&stream, list_size), list_size};
        const struct span literals = {take(&stream, literal_size), literal_size};
        if (size > LARGEST_FRAME || list_size + literal_size > size || !list.at || !literals.at ||
            little_endian(header, 8) != XXH3_64bits_withSeed(header + 8, 20 + list_size, position))
            return false;
        if (size == 0)
            return content_check == digest && stream.left == 0;
        if (!append_frame(result, list, literals, size) ||
            content_check != XXH3_64bits_withSeed(result->content.data + position, size, 0)) {
            result->content.size = position;
            return false;
        }
        digest = XXH3_64bits_withSeed(header + 20, 8, digest);
    }
    return false;
}

struct reference reference_decode(struct bytes stream)
{
    static const uint8_t magic[] = {0x89, 0x57, 0x45, 0x49, 0x52, 0x0d, 0x0a, 0x1a};
    struct reference result = {0};
    struct span rest = {stream.data, stream.size};
    const uint8_t *header = take(&rest, STREAM_HEADER);
    if (!header || memcmp(header, magic, sizeof magic) != 0 || little_endian(header + 8, 4) != 1 ||
        little_endian(header + 20, 8) != XXH3_64bits_withSeed(header, 20, 0))
        return result;
    result.reach = little_endian(header + 12, 8);
    result.is_valid = result.reach <= UINT64_C(1) << 38 && take_frames(&result, rest);
    return result;
}
