/* What the files that render a frame share. Numbers are written with their high byte first. */
#ifndef TESTS_SUPPORT_TRAFFIC_PEN_H
#define TESTS_SUPPORT_TRAFFIC_PEN_H

#include "tests/support/traffic.h"

/* The frame so far, and the layer that is being added. */
struct pen {
    struct bytes frame;
    const struct layer *layer;
    struct extent *extent;
    uint64_t noise;
    bool owes_fcs;
};

static inline uint32_t position(const struct pen *pen)
{
    return (uint32_t)pen->frame.size;
}

static inline void store(uint8_t *at, size_t size, uint64_t value)
{
    for (size_t i = 0; i < size; i++)
        at[i] = (uint8_t)(value >> 8 * (size - 1 - i));
}

static inline void put(struct pen *pen, size_t size, uint64_t value)
{
    uint8_t bytes[8];
    store(bytes, size, value);
    bytes_append(&pen->frame, bytes, size);
}

static inline uint32_t noise(struct pen *pen, uint32_t mask)
{
    return (uint32_t)random_next(&pen->noise) & mask;
}

static inline void put_random(struct pen *pen, uint64_t *seed, size_t size)
{
    for (size_t at = 0; at < size; at += 8) {
        const uint64_t word = random_next(seed);
        bytes_append(&pen->frame, &word, size - at < 8 ? size - at : 8);
    }
}

static inline void put_noise(struct pen *pen, size_t size)
{
    put_random(pen, &pen->noise, size);
}

/* The Ethernet type of what follows the tags and any PPPoE header. */
uint16_t traffic_network_type(const struct layer *layer);

/* Writes all that comes before the layer's message. */
void traffic_put_link(struct pen *pen);

#endif
