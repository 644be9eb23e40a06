/* Hits as lines of text or as binary records. */
#include <weir/output.h>

#include <endian.h>
#include <string.h>

enum {
    NUMBER_DIGITS_MAX = 20,
    OFFSET_DIGITS_MAX = 10,
    FINGERPRINT_DIGITS = 16,
    TEXT_LINE_MAX = NUMBER_DIGITS_MAX + 1 + OFFSET_DIGITS_MAX + 1 + FINGERPRINT_DIGITS + 1,
    BINARY_RECORD_SIZE = 24,
};

#define EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (value))
#define TEN_TO_THE_8 UINT64_C(100000000)

/* Stores the lowest byte first. */
static inline uint8_t *put_word(uint8_t *out, uint64_t word)
{
    word = htole64(word);
    memcpy(out, &word, sizeof word);
    return out + sizeof word;
}

/* The eight digits of a value below 10^8, one in each byte, the first in the lowest. Each round
 * splits every lane in two: x * 5243 >> 19 is x / 100 below 10,000, and x * 103 >> 10 is x / 10
 * below 100. */
static inline uint64_t decimal_digits(uint64_t value)
{
    uint64_t fours = value / 10000 | (value % 10000) << 32;
    uint64_t hundreds = (fours * 5243 >> 19) & UINT64_C(0x0000007f0000007f);
    uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = (twos * 103 >> 10) & UINT64_C(0x000f000f000f000f);
    return tens | (twos - tens * 10) << 8;
}

static inline uint8_t *put_eight_digits(uint8_t *out, uint64_t value)
{
    return put_word(out, decimal_digits(value) + EACH_BYTE('0'));
}

/* The same without leading zeros. It still stores eight bytes, which the rest of the line covers.
 */
static inline uint8_t *put_leading_digits(uint8_t *out, uint64_t value)
{
    uint64_t digits = decimal_digits(value);
    uint64_t last_digit_stays = UINT64_C(1) << 56;
    unsigned zeros = (unsigned)__builtin_ctzll(digits | last_digit_stays) / 8;
    return put_word(out, (digits + EACH_BYTE('0')) >> zeros * 8) - zeros;
}

static uint8_t *put_long_decimal(uint8_t *out, uint64_t value)
{
    uint64_t upper = value / TEN_TO_THE_8;
    if (upper < TEN_TO_THE_8)
        out = put_leading_digits(out, upper);
    else
        out = put_eight_digits(put_leading_digits(out, upper / TEN_TO_THE_8), upper % TEN_TO_THE_8);
    return put_eight_digits(out, value % TEN_TO_THE_8);
}

static inline uint8_t *put_decimal(uint8_t *out, uint64_t value)
{
    return value < TEN_TO_THE_8 ? put_leading_digits(out, value) : put_long_decimal(out, value);
}

/* Spreads the nibbles over eight bytes; adding 6 then carries out of those that need a letter. */
static inline uint8_t *put_eight_hex_digits(uint8_t *out, uint32_t value)
{
    uint64_t nibbles = value;
    nibbles = (nibbles | nibbles << 16) & UINT64_C(0x0000ffff0000ffff);
    nibbles = (nibbles | nibbles << 8) & UINT64_C(0x00ff00ff00ff00ff);
    nibbles = (nibbles | nibbles << 4) & EACH_BYTE(0x0f);
    uint64_t letters = (nibbles + EACH_BYTE(6)) >> 4 & EACH_BYTE(1);
    return put_word(out, __builtin_bswap64(nibbles + EACH_BYTE('0') + letters * ('a' - '0' - 10)));
}

static inline uint8_t *put_offset_and_fingerprint(uint8_t *out, weir_hit hit)
{
    out = put_decimal(out, hit.offset);
    *out++ = '\t';
    out = put_eight_hex_digits(out, (uint32_t)(hit.fingerprint >> 32));
    out = put_eight_hex_digits(out, (uint32_t)hit.fingerprint);
    *out++ = '\n';
    return out;
}

static size_t render_text(void *context, const weir_results *results, void *rendered)
{
    (void)context;
    const weir_hit *hits = results->hits;
    size_t count = results->hit_count;
    uint8_t *out = rendered;
    uint8_t number[NUMBER_DIGITS_MAX] = {0};
    size_t number_size = 0;

    for (size_t i = 0; i < count; i++) {
        if (i == 0 || hits[i].packet != hits[i - 1].packet) {
            uint8_t *end = put_decimal(number, results->packets->first_number + hits[i].packet);
            number_size = (size_t)(end - number);
        }
        /* A copy of fixed size needs no call, and a line always has room for it. */
        memcpy(out, number, sizeof number);
        out += number_size;
        *out++ = '\t';
        out = put_offset_and_fingerprint(out, hits[i]);
    }
    return (size_t)(out - (uint8_t *)rendered);
}

static size_t render_binary(void *context, const weir_results *results, void *rendered)
{
    (void)context;
    uint8_t *out = rendered;
    for (size_t i = 0; i < results->hit_count; i++) {
        weir_hit hit = results->hits[i];
        out = put_word(out, results->packets->first_number + hit.packet);
        out = put_word(out, hit.fingerprint);
        out = put_word(out, hit.offset); /* with the four zero bytes that follow it */
    }
    return results->hit_count * BINARY_RECORD_SIZE;
}

static weir_status deliver(void *output, const weir_results *results, const void *rendered,
                           size_t rendered_size, weir_error *error)
{
    (void)results;
    return weir_output_write(output, rendered, rendered_size, error);
}

weir_sink weir_hit_sink(weir_output *output, weir_hit_format format)
{
    bool binary = format == WEIR_HITS_BINARY;
    return (weir_sink){
        .context = output,
        .deliver = deliver,
        .render = binary ? render_binary : render_text,
        .bytes_per_hit = binary ? BINARY_RECORD_SIZE : TEXT_LINE_MAX,
    };
}
