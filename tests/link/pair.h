/* An encoder and a decoder, between which a test carries each message itself. */
#ifndef TESTS_LINK_PAIR_H
#define TESTS_LINK_PAIR_H

#include <stdlib.h>
#include <string.h>

#include "pipeline/link/ends.h"
#include "tests/support/check.h"

enum { SEGMENT = 1400 };

struct datagram {
    size_t size;
    uint8_t bytes[SEGMENT + WEIR_LINK_MAX_GROWTH];
};

struct pair {
    weir_link_encoder *encoder;
    weir_link_decoder *decoder;
};

static inline struct pair pair_create(uint64_t cache, uint64_t identity)
{
    const weir_match_options options = {.cache = cache};
    struct pair pair;
    weir_error error;
    assert_ok(link_encoder_create(&pair.encoder, &options, identity, &error), &error);
    assert_ok(link_decoder_create(&pair.decoder, &options, identity, &error), &error);
    return pair;
}

static inline void pair_destroy(struct pair pair)
{
    weir_link_encoder_destroy(pair.encoder);
    weir_link_decoder_destroy(pair.decoder);
}

static inline struct datagram random_datagram(uint64_t seed, size_t size)
{
    struct datagram packet = {.size = size};
    random_fill(&seed, packet.bytes, size);
    return packet;
}

static inline struct datagram encode(struct pair pair, struct datagram packet)
{
    struct datagram encoded;
    weir_error error;
    assert_ok(weir_link_encode(pair.encoder, packet.bytes, packet.size, encoded.bytes,
                               &encoded.size, &error),
              &error);
    return encoded;
}

/* A copy with no byte to spare, so that a sanitizer sees any overrun. Free it. */
static inline uint8_t *tight_copy(const uint8_t *bytes, size_t size)
{
    uint8_t *copy = malloc(size + (size == 0));
    assert_non_null(copy);
    return memcpy(copy, bytes, size);
}

/* False if it is refused. Anything but `packet` fails the test. */
static inline bool decodes(struct pair pair, struct datagram encoded, struct datagram packet)
{
    uint8_t *in = tight_copy(encoded.bytes, encoded.size);
    uint8_t *out = tight_copy(encoded.bytes, packet.size);
    size_t size;
    weir_error error;
    const weir_status status =
        weir_link_decode(pair.decoder, in, encoded.size, out, packet.size, &size, &error);
    assert_int_equal(size, status == WEIR_OK ? packet.size : 0);
    assert_memory_equal(out, packet.bytes, size);
    free(in);
    free(out);
    return status == WEIR_OK;
}

static inline struct datagram feedback_of(struct pair pair)
{
    struct datagram feedback;
    feedback.size = weir_link_write_feedback(pair.decoder, feedback.bytes);
    assert_in_range(feedback.size, 1, WEIR_LINK_MAX_FEEDBACK);
    return feedback;
}

static inline bool accepts(struct pair pair, struct datagram feedback)
{
    uint8_t *in = tight_copy(feedback.bytes, feedback.size);
    weir_error error;
    const weir_status status = weir_link_read_feedback(pair.encoder, in, feedback.size, &error);
    free(in);
    return status == WEIR_OK;
}

/* Carries a packet and its feedback, and gives the size that crossed. */
static inline size_t exchange(struct pair pair, struct datagram packet)
{
    const struct datagram encoded = encode(pair, packet);
    assert_true(decodes(pair, encoded, packet));
    assert_true(accepts(pair, feedback_of(pair)));
    return encoded.size;
}

/* Whether the packet crosses as little more than a reference or two. */
static inline bool is_referred_to(struct pair pair, struct datagram packet)
{
    return exchange(pair, packet) < 40;
}

#endif
