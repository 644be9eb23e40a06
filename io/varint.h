/* Unsigned LEB128: seven bits to a byte, lowest first, with the top bit set in all but the last. */
#ifndef IO_VARINT_H
#define IO_VARINT_H

#include <stdbool.h>
#include <stdint.h>

enum { VARINT_MAX_SIZE = 9 }; /* so values are below 2^63 */

static inline uint8_t *varint_put(uint8_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

/* Advances `*in`. False if the number runs past `end`, or is too long. */
static inline bool varint_get(const uint8_t **in, const uint8_t *end, uint64_t *value)
{
    *value = 0;
    for (uint32_t shift = 0; *in < end && shift < 7 * VARINT_MAX_SIZE; shift += 7) {
        const uint8_t byte = *(*in)++;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

/* Signed numbers in the order 0, -1, 1, -2, so that small ones are short. */
static inline uint64_t zigzag(int64_t value)
{
    return value < 0 ? ~((uint64_t)value << 1) : (uint64_t)value << 1;
}

static inline int64_t unzigzag(uint64_t value)
{
    return (int64_t)(value & 1 ? ~(value >> 1) : value >> 1);
}

#endif
