/* Hits as lines of text or as binary records. */
#include <weir/output.h>

#include <endian.h>
#include <string.h>

#include "io/decimal.h"

enum {
    OFFSET_DIGITS_MAX = 10,
    FINGERPRINT_DIGITS = 16,
    TEXT_LINE_MAX = DECIMAL_DIGITS_MAX + 1 + OFFSET_DIGITS_MAX + 1 + FINGERPRINT_DIGITS + 1,
    BINARY_RECORD_SIZE = 24,
};

/* The compiler's own vectors, which need no flags and build for any processor. */
typedef uint64_t word_pair __attribute__((vector_size(16)));
typedef int8_t sixteen_bytes __attribute__((vector_size(16)));

/* Nearly every offset has at most four digits, which take half the work. */
static inline uint8_t *put_offset(uint8_t *out, uint32_t offset)
{
    if (offset >= 10000)
        return put_decimal(out, to_decimal(offset));
    uint32_t hundreds = offset / 100;
    return put_decimal(out, trim(split_pairs(hundreds | (offset - hundreds * 100) << 16), 4));
}

/* Spreads the nibbles of each half over a word, the first digit in the lowest byte. */
static inline uint8_t *put_fingerprint(uint8_t *out, uint64_t fingerprint)
{
    uint64_t reversed = __builtin_bswap64(fingerprint);
    word_pair words = {reversed & UINT32_MAX, reversed >> 32};
    words = (words | words << 16) & UINT64_C(0x0000ffff0000ffff);
    words = (words | words << 8) & UINT64_C(0x00ff00ff00ff00ff);
    words = (words >> 4 | words << 8) & EACH_BYTE(0x0f);

    sixteen_bytes digits = (sixteen_bytes)(word_pair){htole64(words[0]), htole64(words[1])};
    digits += '0' + ((digits > 9) & ('a' - '0' - 10));
    memcpy(out, &digits, sizeof digits);
    return out + sizeof digits;
}

/* The fingerprint covers the surplus of the numbers before it. */
static size_t render_text(void *context, const weir_results *results, void *rendered)
{
    (void)context;
    const weir_hit *hits = results->hits;
    size_t count = results->hit_count;
    uint8_t *out = rendered;
    struct decimal number = {0};

    for (size_t i = 0; i < count; i++) {
        if (i == 0 || hits[i].packet != hits[i - 1].packet)
            number = to_decimal(results->packets->first_number + hits[i].packet);
        out = put_decimal(out, number);
        *out++ = '\t';
        out = put_offset(out, hits[i].offset);
        *out++ = '\t';
        out = put_fingerprint(out, hits[i].fingerprint);
        *out++ = '\n';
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
