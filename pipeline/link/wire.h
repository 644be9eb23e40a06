/* The bytes that cross the link, as docs/link.md specifies them. */
#ifndef PIPELINE_LINK_WIRE_H
#define PIPELINE_LINK_WIRE_H

#include <endian.h>
#include <string.h>

#include <weir/link.h>

#include "io/checksum.h"
#include "io/varint.h"

/* The first byte is the version, above one of these kinds. */
enum {
    LINK_VERSION = 1,
    KIND_BITS = 4,

    KIND_BARE = 0, /* has no position, and is not cached */
    KIND_FEEDBACK = 1,
    KIND_CACHED = 4, /* with any of the next two */
    KIND_LONG = 2,   /* has its whole position */
    KIND_CODED = 1,  /* has references */
};

enum {
    LONG_POSITION_SIZE = 7,
    SHORT_POSITION_SIZE = 3,
    PLAIN_CHECK_SIZE = 4,
    CODED_CHECK_SIZE = 8, /* these bytes also depend on the cache */

    /* A short position lies at most so far past the decoder's head, and otherwise before it. */
    SHORT_LEAD = 4 << 20,
    /* The decoder's ring is longer than its cache by this at least, for late packets. */
    LEAST_SLACK = 1 << 20,
};

#define POSITION_MASK ((UINT64_C(1) << 8 * LONG_POSITION_SIZE) - 1)
#define SHORT_POSITION_MASK ((UINT64_C(1) << 8 * SHORT_POSITION_SIZE) - 1)

_Static_assert(1 + PLAIN_CHECK_SIZE == WEIR_LINK_LEAST_GROWTH &&
                   WEIR_LINK_LEAST_GROWTH + SHORT_POSITION_SIZE == WEIR_LINK_USUAL_GROWTH &&
                   WEIR_LINK_LEAST_GROWTH + LONG_POSITION_SIZE == WEIR_LINK_MAX_GROWTH &&
                   CODED_CHECK_SIZE - PLAIN_CHECK_SIZE == WEIR_LINK_FIRST_REFERENCE_COST,
               "the public costs are those of the format");

static inline uint8_t tag_of(uint32_t kind)
{
    return (uint8_t)(LINK_VERSION << KIND_BITS | kind);
}

static inline uint32_t position_size(uint32_t kind)
{
    if (!(kind & KIND_CACHED))
        return 0;
    return kind & KIND_LONG ? LONG_POSITION_SIZE : SHORT_POSITION_SIZE;
}

static inline uint32_t check_size(uint32_t kind)
{
    return kind & KIND_CODED ? CODED_CHECK_SIZE : PLAIN_CHECK_SIZE;
}

static inline uint32_t header_size(uint32_t kind)
{
    return 1 + position_size(kind) + check_size(kind);
}

/* `size` is a constant wherever speed matters. */
static inline void put_little(uint8_t *out, uint64_t value, size_t size)
{
    value = htole64(value);
    memcpy(out, &value, size);
}

static inline uint64_t get_little(const uint8_t *in, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, in, size);
    return le64toh(value);
}

/* A packet's header, with its whole position even if only the low bytes are sent. */
struct link_header {
    uint32_t kind;
    uint64_t position, check;
};

/* Two steps, so that the encoder can hash a packet before it knows the kind. */
static inline uint64_t content_hash(const void *packet, size_t size)
{
    return checksum(packet, size, 0);
}

static inline uint64_t check_of(uint32_t kind, uint64_t position, uint64_t hash)
{
    uint8_t start[1 + LONG_POSITION_SIZE];
    put_little(start, position << 8 | tag_of(kind), sizeof start);
    const uint64_t check = checksum(start, sizeof start, hash);
    return kind & KIND_CODED ? check : (uint32_t)check;
}

static inline void header_put(uint8_t *out, struct link_header header)
{
    const uint64_t start = header.position << 8 | tag_of(header.kind);
    if (header.kind & KIND_LONG)
        put_little(out, start, 1 + LONG_POSITION_SIZE);
    else
        put_little(out, start, 1 + SHORT_POSITION_SIZE);
    out += 1 + position_size(header.kind);
    if (header.kind & KIND_CODED)
        put_little(out, header.check, CODED_CHECK_SIZE);
    else
        put_little(out, header.check, PLAIN_CHECK_SIZE);
}

/* Gives only as much of the position as was sent. */
static inline struct link_header header_get(const uint8_t *in, uint32_t kind)
{
    struct link_header header = {.kind = kind};
    if (kind & KIND_LONG)
        header.position = get_little(in, 1 + LONG_POSITION_SIZE) >> 8;
    else if (kind & KIND_CACHED)
        header.position = get_little(in, 1 + SHORT_POSITION_SIZE) >> 8;
    in += 1 + position_size(kind);
    header.check =
        kind & KIND_CODED ? get_little(in, CODED_CHECK_SIZE) : get_little(in, PLAIN_CHECK_SIZE);
    return header;
}

/* Refuses an empty message, and one of another version. `what` names it. */
weir_status kind_get(const uint8_t *in, size_t size, const char *what, uint32_t *kind,
                     weir_error *error);

enum { MAX_RUNS = 200 };

/* Ranges are counted back from the head, so they mean the same to both ends. */
struct feedback {
    uint64_t head;  /* the position after the latest byte that the decoder holds */
    uint64_t cache; /* in bytes */
    uint32_t epoch; /* changes whenever the decoder starts with an empty cache */

    /* A packet whose references gave the wrong bytes; its size is 0 if there was none. */
    int64_t refused_behind;
    uint64_t refused_size;

    /* The sizes of what is held, missing, held and so on. */
    uint32_t run_count;
    uint64_t runs[MAX_RUNS];
};

/* Leaves out the oldest runs if they do not all fit. */
size_t feedback_put(uint8_t out[WEIR_LINK_MAX_FEEDBACK], const struct feedback *feedback);
weir_status feedback_get(const uint8_t *in, size_t size, struct feedback *feedback,
                         weir_error *error);

#endif
