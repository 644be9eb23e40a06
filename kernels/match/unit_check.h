/* XXH3 (64 bits, seed 0) of a whole unit of 256 KiB, in steps that a GPU can spread over threads.
 *
 * The hash has eight lanes, and takes its input in rows of 1 KiB. What a row adds to a lane does
 * not depend on the rows before it, so only the short scramble between rows is serial. */
#ifndef KERNELS_MATCH_UNIT_CHECK_H
#define KERNELS_MATCH_UNIT_CHECK_H

#include <stdbool.h>
#include <stdint.h>

#include "kernels/portable.h"

enum {
    CHECK_LANES = 8,
    CHECK_STRIPES = 16, /* in a row; each has a word for every lane */
    CHECK_ROWS = 256,
    CHECK_UNIT = CHECK_ROWS * CHECK_STRIPES * CHECK_LANES * 8,
};

/* XXH3's default secret. The last two parts lie at odd offsets within the first. */
struct check_secret {
    uint64_t words[CHECK_STRIPES + CHECK_LANES];
    uint64_t last_stripe[CHECK_LANES], merging[CHECK_LANES];
};

#define CHECK_PRIME_32 UINT64_C(0x9e3779b1)
#define CHECK_PRIME_64 UINT64_C(0x9e3779b185ebca87)

PORTABLE uint64_t check_row_sum(const struct check_secret *secret, const uint64_t *unit,
                                uint32_t row, uint32_t lane)
{
    const uint64_t *words = unit + (uint64_t)row * CHECK_STRIPES * CHECK_LANES;
    uint64_t sum = 0;
    for (uint32_t stripe = 0; stripe < CHECK_STRIPES; stripe++, words += CHECK_LANES) {
        const bool is_last = row == CHECK_ROWS - 1 && stripe == CHECK_STRIPES - 1;
        const uint64_t keyed =
            words[lane] ^ (is_last ? secret->last_stripe[lane] : secret->words[stripe + lane]);
        sum += words[lane ^ 1] + (keyed & UINT32_MAX) * (keyed >> 32);
    }
    return sum;
}

/* `sums` are by row, and then by lane. */
PORTABLE uint64_t check_lane(const struct check_secret *secret, const uint64_t *sums, uint32_t lane)
{
    const uint64_t starts[CHECK_LANES] = {
        0xc2b2ae3d,         CHECK_PRIME_64, 0xc2b2ae3d27d4eb4f, 0x165667b19e3779f9,
        0x85ebca77c2b2ae63, 0x85ebca77,     0x27d4eb2f165667c5, CHECK_PRIME_32,
    };
    const uint64_t key = secret->words[CHECK_STRIPES + lane];
    uint64_t value = starts[lane] + sums[lane];
    for (uint32_t row = 1; row < CHECK_ROWS; row++)
        value = (value ^ value >> 47 ^ key) * CHECK_PRIME_32 + sums[row * CHECK_LANES + lane];
    return value;
}

PORTABLE uint64_t check_of_lanes(const struct check_secret *secret, const uint64_t *lanes)
{
    uint64_t check = CHECK_UNIT * CHECK_PRIME_64;
    for (uint32_t lane = 0; lane < CHECK_LANES; lane += 2) {
        const __uint128_t product = (__uint128_t)(lanes[lane] ^ secret->merging[lane]) *
                                    (lanes[lane + 1] ^ secret->merging[lane + 1]);
        check += (uint64_t)product ^ (uint64_t)(product >> 64);
    }
    check = (check ^ check >> 37) * UINT64_C(0x165667919e3779f9);
    return check ^ check >> 32;
}

#endif
