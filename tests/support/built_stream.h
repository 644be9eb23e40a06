/* Encoded streams built in memory, in shapes that the encoder never gives. */
#ifndef TESTS_SUPPORT_BUILT_STREAM_H
#define TESTS_SUPPORT_BUILT_STREAM_H

#include "tests/support/check.h"

struct built_stream {
    struct bytes file, content;
    struct bytes borders; /* of struct border: each frame's start, the end frame's included */
    uint64_t digest;
};

struct border {
    size_t offset, position;
};

struct built_stream start_stream(uint32_t version, uint64_t reach);
void built_stream_free(struct built_stream *stream);

/* A frame that claims to decode to `content`, with valid checks whatever else it holds. */
void put_frame(struct built_stream *stream, struct bytes content, struct bytes list,
               struct bytes literals);
void put_end(struct built_stream *stream);

void append_varint(struct bytes *list, uint64_t value);

struct stream_shape {
    uint64_t reach;
    uint32_t frames, max_frame_size;
};

/* Valid and whole. Its matches overlap themselves, cross frames and use all the reach. */
struct built_stream random_stream(uint64_t *seed, struct stream_shape shape);

struct border border_of(const struct built_stream *stream, size_t frame);
/* The last border that is not past `offset`; {0} within the stream's header. */
struct border border_before(const struct built_stream *stream, size_t offset);

#endif
