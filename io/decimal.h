/* Decimal text for sinks that write millions of lines a second. */
#ifndef IO_DECIMAL_H
#define IO_DECIMAL_H

#include <endian.h>
#include <stdint.h>
#include <string.h>

enum { DECIMAL_DIGITS_MAX = 20 };

#define EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (value))
#define TEN_TO_THE_8 UINT64_C(100000000)

/* Stores the lowest byte first. */
static inline uint8_t *put_word(uint8_t *out, uint64_t word)
{
    word = htole64(word);
    memcpy(out, &word, sizeof word);
    return out + sizeof word;
}

/* Turns each 16-bit lane, below 100, into two digits, one in each byte, the first in the lower.
 * In that range x * 103 >> 10 is x / 10. */
static inline uint64_t split_pairs(uint64_t pairs)
{
    uint64_t tens = (pairs * 103 >> 10) & UINT64_C(0x000f000f000f000f);
    return tens | (pairs - tens * 10) << 8;
}

/* The digits of a value below 10^8, in the same order. Below 10,000, x * 5243 >> 19 is x / 100. */
static inline uint64_t eight_digits(uint64_t value)
{
    uint64_t fours = value / 10000 | (value % 10000) << 32;
    uint64_t hundreds = (fours * 5243 >> 19) & UINT64_C(0x0000007f0000007f);
    return split_pairs(hundreds | (fours - hundreds * 100) << 16);
}

/* A number's text, in words so that it can stay in registers. */
struct decimal {
    uint64_t head;    /* the first one to eight characters */
    uint64_t tail[2]; /* eight more in each, as far as `size` goes */
    unsigned head_size, size;
};

/* Drops the leading zeros of `count` digits. */
static inline struct decimal trim(uint64_t digits, unsigned count)
{
    uint64_t last_digit_stays = UINT64_C(1) << (count - 1) * 8;
    unsigned zeros = (unsigned)__builtin_ctzll(digits | last_digit_stays) / 8;
    return (struct decimal){.head = (digits + EACH_BYTE('0')) >> zeros * 8,
                            .head_size = count - zeros,
                            .size = count - zeros};
}

static inline struct decimal to_decimal(uint64_t value)
{
    uint64_t tail[2] = {0};
    unsigned tail_size = 0;
    for (; value >= TEN_TO_THE_8; value /= TEN_TO_THE_8) {
        tail[1] = tail[0];
        tail[0] = eight_digits(value % TEN_TO_THE_8) + EACH_BYTE('0');
        tail_size += 8;
    }
    struct decimal text = trim(eight_digits(value), 8);
    text.tail[0] = tail[0];
    text.tail[1] = tail[1];
    text.size += tail_size;
    return text;
}

/* Stores whole words, and so up to 8 bytes past the end that it returns. */
static inline uint8_t *put_decimal(uint8_t *out, struct decimal text)
{
    put_word(out, text.head);
    if (text.size > text.head_size)
        put_word(put_word(out + text.head_size, text.tail[0]), text.tail[1]);
    return out + text.size;
}

#endif
