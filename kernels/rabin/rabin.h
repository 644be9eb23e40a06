/* Rabin fingerprints: the constants that every kernel variant shares.
 *
 * A window's bytes are a polynomial over GF(2), the first byte's top bit being the highest power.
 * Its fingerprint is the remainder modulo P, and it is selected when the low bits of that are zero.
 */
#ifndef KERNELS_RABIN_RABIN_H
#define KERNELS_RABIN_RABIN_H

#include <stdbool.h>
#include <stdint.h>

#include <weir/error.h>

#define RABIN_DEFAULT_POLYNOMIAL UINT64_C(0xbfe6b8a5bf378d83)

enum {
    RABIN_MIN_WINDOW = 16,
    RABIN_MAX_WINDOW = 64,
    RABIN_MIN_DEGREE = 32,
    RABIN_MAX_TAP_WORDS = 8,
    /* Kernels load whole vectors, so this many bytes around the packets must be readable. */
    RABIN_PADDING = 128,
};

struct rabin_settings {
    uint64_t polynomial;
    uint32_t window;
    uint32_t select_bits;
    uint32_t max_per_packet; /* 0 is no limit */
    bool whole_frame;
};

/* Moves the window by a byte: f' = (f << 8 | newest) ^ reduce[top byte of f] ^ expire[oldest]. */
struct rabin_tables {
    uint64_t reduce[256];
    uint64_t expire[256];
};

/* A map of bytes that is linear over GF(2), in the two forms that vector units take. */
struct byte_map {
    uint8_t low_nibble[16], high_nibble[16];
    uint64_t matrix; /* for GF2P8AFFINEQB */
};

/* Gives a fingerprint's low byte with no chain from one window to the next.
 *
 * With W the window and Q = floor(W / P), the fingerprint is W + Q*P, so its low byte needs only
 * the newest byte and the low byte of Q. That is a fixed filter over the bit stream, whose taps are
 * the coefficients of 1/P. Reverse the bits of each byte, so that little-endian words run in time
 * order, and one carry-less product applies the filter everywhere. For the window at s:
 *
 *     low byte = data[s + window - 1] ^ from_product(product[s + lag]) ^ from_oldest(data[s])
 *
 * The product leaves out the taps that reach only the oldest byte, as they would also reach past
 * it. The two maps keep only the bits that decide selection. */
struct rabin_filter {
    uint64_t taps[RABIN_MAX_TAP_WORDS];
    uint32_t tap_words;
    uint32_t lag;
    struct byte_map reverse, from_product, from_oldest;
};

/* Gives a whole fingerprint from carry-less products, 16 bytes at a time. Everything is scaled by
 * x^(64 - degree), so that one Barrett reduction serves every degree. */
struct rabin_fold {
    uint8_t order[RABIN_MAX_WINDOW];       /* makes big-endian words; zeroes what is left over */
    uint64_t weight[RABIN_MAX_WINDOW / 8]; /* each word's power of x, reduced */
    uint64_t barrett[2];                   /* floor(x^128 / P) and P, less their x^64 terms */
};

struct rabin {
    struct rabin_settings settings;
    uint32_t degree;
    uint32_t select_mask;
    struct rabin_tables tables;
    struct rabin_filter filter;
    struct rabin_fold fold;
};

weir_status rabin_check_polynomial(uint64_t polynomial, weir_error *error);

/* The settings must be in range, and the polynomial checked. */
void rabin_init(struct rabin *rabin, const struct rabin_settings *settings);

/* Applies max_per_packet to hits that come in packet order. Start from {0} in each batch. */
struct rabin_quota {
    uint32_t packet, taken;
};

static inline bool rabin_quota_is_spent(const struct rabin_quota *quota, uint32_t packet,
                                        uint32_t max_per_packet)
{
    return max_per_packet != 0 && quota->packet == packet && quota->taken == max_per_packet;
}

static inline void rabin_quota_take(struct rabin_quota *quota, uint32_t packet)
{
    quota->taken = quota->packet == packet ? quota->taken + 1 : 1;
    quota->packet = packet;
}

#endif
