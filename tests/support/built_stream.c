#include "tests/support/built_stream.h"

#include <stdlib.h>
#include <sys/param.h>

#include "io/varint.h"
#include "io/weir_format.h"

enum { LONGEST_LISTED = 3 * 5 };

struct built_stream start_stream(uint32_t version, uint64_t reach)
{
    struct stream_header header = {.version = htole32(version), .reach = htole64(reach)};
    memcpy(header.magic, STREAM_MAGIC, STREAM_MAGIC_SIZE);
    header.check = htole64(stream_header_check(&header));
    struct built_stream stream = {0};
    bytes_append(&stream.file, &header, sizeof header);
    return stream;
}

void built_stream_free(struct built_stream *stream)
{
    free(stream->file.data);
    free(stream->content.data);
    free(stream->borders.data);
}

static void put_header_and_list(struct built_stream *stream, struct frame_header header,
                                struct bytes list)
{
    const struct border border = {stream->file.size, stream->content.size};
    bytes_append(&stream->borders, &border, sizeof border);
    bytes_append(&stream->file, &header, sizeof header);
    bytes_append(&stream->file, list.data, list.size);
    uint8_t *frame = stream->file.data + border.offset;
    const uint64_t check = htole64(frame_check(frame, (uint32_t)list.size, border.position));
    memcpy(frame, &check, sizeof check);
}

void put_frame(struct built_stream *stream, struct bytes content, struct bytes list,
               struct bytes literals)
{
    const uint64_t check = content_check(content.data, (uint32_t)content.size);
    const struct frame_header header = {
        .size = htole32((uint32_t)content.size),
        .list_size = htole32((uint32_t)list.size),
        .literal_size = htole32((uint32_t)literals.size),
        .content_check = htole64(check),
    };
    put_header_and_list(stream, header, list);
    bytes_append(&stream->file, literals.data, literals.size);
    bytes_append(&stream->content, content.data, content.size);
    stream->digest = digest_with(stream->digest, check);
}

void put_end(struct built_stream *stream)
{
    put_header_and_list(stream, (struct frame_header){.content_check = htole64(stream->digest)},
                        (struct bytes){0});
}

void append_varint(struct bytes *list, uint64_t value)
{
    uint8_t bytes[VARINT_MAX_SIZE + 1];
    bytes_append(list, bytes, (size_t)(varint_put(bytes, value) - bytes));
}

/* Small values are as likely as large ones. */
static uint32_t any_up_to(uint64_t *seed, uint32_t low, uint64_t high)
{
    const uint32_t value = random_between(seed, low, low + (1U << random_between(seed, 0, 20)));
    return (uint32_t)MIN(value, high);
}

static void put_random_frame(struct built_stream *stream, uint64_t *seed, uint64_t reach,
                             uint32_t size)
{
    static uint8_t content[MAX_FRAME_SIZE];
    random_fill(seed, content, size);
    const struct bytes *before = &stream->content;
    const uint32_t longest = LONGEST_LISTED + any_up_to(seed, 0, size);
    struct bytes list = {0};
    struct bytes literals = {0};
    uint32_t at = 0;
    for (int64_t previous = 0;;) {
        const uint32_t gap = any_up_to(seed, before->size + at == 0, longest);
        const uint32_t length = any_up_to(seed, 1, longest);
        const uint32_t distance = any_up_to(seed, 1, MIN(reach, before->size + at + gap));
        if (at + gap + length > size)
            break;
        /* A frame may not be longer than what it decodes to. */
        if (list.size + literals.size + LONGEST_LISTED > at + length)
            continue;
        bytes_append(&literals, content + at, gap);
        append_varint(&list, gap);
        append_varint(&list, length);
        append_varint(&list, zigzag(distance - previous));
        previous = distance;
        at += gap;
        for (const uint32_t end = at + length; at < end; at++)
            content[at] = at >= distance ? content[at - distance]
                                         : before->data[before->size + at - distance];
    }
    bytes_append(&literals, content + at, size - at);
    put_frame(stream, (struct bytes){content, size, 0}, list, literals);
    free(list.data);
    free(literals.data);
}

struct built_stream random_stream(uint64_t *seed, struct stream_shape shape)
{
    struct built_stream stream = start_stream(STREAM_VERSION, shape.reach);
    for (uint32_t i = 0; i < shape.frames; i++) {
        const bool is_full = random_between(seed, 0, 3) == 0;
        put_random_frame(
            &stream, seed, shape.reach,
            random_between(seed, is_full ? shape.max_frame_size : 1, shape.max_frame_size));
    }
    put_end(&stream);
    return stream;
}

struct border border_of(const struct built_stream *stream, size_t frame)
{
    assert_true(frame < stream->borders.size / sizeof(struct border));
    return ((const struct border *)stream->borders.data)[frame];
}

struct border border_before(const struct built_stream *stream, size_t offset)
{
    struct border found = {0};
    for (size_t i = 0; i < stream->borders.size / sizeof found; i++)
        if (border_of(stream, i).offset <= offset)
            found = border_of(stream, i);
    return found;
}
