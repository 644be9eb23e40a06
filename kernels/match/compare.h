/* Counts equal bytes, forwards and backwards. None reads past `limit` bytes.
 * On the GPU, all the lanes of a warp call them together, with the same arguments. */
#ifndef KERNELS_MATCH_COMPARE_H
#define KERNELS_MATCH_COMPARE_H

#include <endian.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "kernels/portable.h"

#ifdef __CUDA_ARCH__

enum { LANES = 32, ROWS = 16 };

/* Each lane has many loads in flight, since one trip to memory is most of the cost. */
static inline __device__ uint32_t equal_in_warp(const uint8_t *a, const uint8_t *b, uint32_t limit,
                                                ptrdiff_t direction)
{
    for (uint32_t done = 0; done < limit; done += LANES * ROWS) {
        uint32_t first = UINT32_MAX;
#pragma unroll
        for (uint32_t row = 0; row < ROWS; row++) {
            const uint32_t at = min(done + row * LANES + threadIdx.x % LANES, limit - 1);
            first = min(first, a[direction * at] == b[direction * at] ? UINT32_MAX : at);
        }
        for (uint32_t apart = LANES / 2; apart > 0; apart /= 2)
            first = min(first, __shfl_xor_sync(UINT32_MAX, first, (int)apart));
        if (first != UINT32_MAX)
            return first;
    }
    return limit;
}

PORTABLE uint32_t equal_after(const uint8_t *a, const uint8_t *b, uint32_t limit)
{
    return equal_in_warp(a, b, limit, 1);
}

PORTABLE uint32_t equal_before(const uint8_t *a, const uint8_t *b, uint32_t limit)
{
    return equal_in_warp(a - 1, b - 1, limit, -1);
}

PORTABLE uint32_t next_alike(const uint8_t *byte, uint32_t passed, uint32_t limit)
{
    for (; passed < limit; passed += LANES) {
        const uint32_t back = passed + 1 + threadIdx.x % LANES;
        const uint32_t alike = __ballot_sync(UINT32_MAX, back <= limit && *(byte - back) == *byte);
        if (alike)
            return passed + __ffs((int)alike);
    }
    return 0;
}

#else

/* The least distance above `passed` at which the same byte came before, or 0. */
PORTABLE uint32_t next_alike(const uint8_t *byte, uint32_t passed, uint32_t limit)
{
    const uint8_t *alike = (const uint8_t *)memrchr(byte - limit, *byte, limit - passed);
    return alike ? (uint32_t)(byte - alike) : 0;
}

PORTABLE uint64_t unequal_bits(const uint8_t *a, const uint8_t *b)
{
    uint64_t words[2];
    memcpy(&words[0], a, sizeof *words);
    memcpy(&words[1], b, sizeof *words);
    return le64toh(words[0] ^ words[1]);
}

PORTABLE uint32_t equal_after(const uint8_t *a, const uint8_t *b, uint32_t limit)
{
    uint32_t count = 0;
    for (; limit - count >= 32; count += 32)
        if (unequal_bits(a + count, b + count) | unequal_bits(a + count + 8, b + count + 8) |
            unequal_bits(a + count + 16, b + count + 16) |
            unequal_bits(a + count + 24, b + count + 24))
            break;
    for (; limit - count >= 8; count += 8) {
        const uint64_t unequal = unequal_bits(a + count, b + count);
        if (unequal)
            return count + (uint32_t)__builtin_ctzll(unequal) / 8;
    }
    while (count < limit && a[count] == b[count])
        count++;
    return count;
}

PORTABLE uint32_t equal_before(const uint8_t *a, const uint8_t *b, uint32_t limit)
{
    uint32_t count = 0;
    for (; limit - count >= 8; count += 8) {
        const uint64_t unequal = unequal_bits(a - count - 8, b - count - 8);
        if (unequal)
            return count + (uint32_t)__builtin_clzll(unequal) / 8;
    }
    while (count < limit && *(a - count - 1) == *(b - count - 1))
        count++;
    return count;
}

#endif
#endif
