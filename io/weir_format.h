/* The layout of an encoded stream. docs/encoded-format.md is the specification. */
#ifndef IO_WEIR_FORMAT_H
#define IO_WEIR_FORMAT_H

#include <endian.h>
#include <stddef.h>
#include <string.h>

#include "io/checksum.h"

#define STREAM_MAGIC "\x89WEIR\r\n\x1a"

enum { STREAM_MAGIC_SIZE = 8, STREAM_VERSION = 1, MAX_FRAME_SIZE = 256 << 10 };

/* Numbers are little-endian. */
struct __attribute__((packed)) stream_header {
    uint8_t magic[STREAM_MAGIC_SIZE];
    uint32_t version;
    uint64_t reach; /* no distance is longer */
    uint64_t check;
};

/* The list of matches follows, and then the literals; together they are no longer than `size`.
 * A match is three varints: the literals before it, its length, and the zigzag of its distance less
 * that of the frame's previous match, or less 0. Literals that are left over end the frame.
 *
 * The last frame has all sizes 0, and the digest in place of `content_check`. */
struct __attribute__((packed)) frame_header {
    uint64_t check;
    uint32_t size; /* once decoded */
    uint32_t list_size, literal_size;
    uint64_t content_check;
};

static inline uint64_t stream_header_check(const struct stream_header *header)
{
    return checksum(header, offsetof(struct stream_header, check), 0);
}

/* `frame` is a header with its list after it. `position` counts the decoded bytes before it. */
static inline uint64_t frame_check(const uint8_t *frame, uint32_t list_size, uint64_t position)
{
    const size_t first = offsetof(struct frame_header, size);
    return checksum(frame + first, sizeof(struct frame_header) - first + list_size, position);
}

static inline uint64_t content_check(const uint8_t *decoded, uint32_t size)
{
    return checksum(decoded, size, 0);
}

/* The digest starts at 0, and takes in each frame's content check. */
static inline uint64_t digest_with(uint64_t digest, uint64_t check)
{
    const uint64_t stored = htole64(check);
    return checksum(&stored, sizeof stored, digest);
}

#endif
