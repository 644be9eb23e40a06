/* Turns pcapng blocks into the other byte order. */
#include "io/records.h"

/* Each letter gives the value of the option with that code, from 0:
 *   b  bytes or text       w  32-bit numbers       q  a 64-bit number
 *   f  a filter: a kind, then text if that is 0
 *   v  a verdict: a kind, then a 64-bit number unless that is 0 */
static const char interface_options[] = "bbbbbbbbqbwfbbqbqqb";
static const char packet_options[] = "bbwbqqwvw";
static const char statistics_options[] = "bbwwqqqqq";
static const char name_options[] = "bbbbb"; /* and its records, which have the same layout */
static const char common_options[] = "bb";

static void reverse(uint8_t *bytes, uint32_t size)
{
    for (uint32_t i = 0; i < size / 2; i++) {
        uint8_t byte = bytes[i];
        bytes[i] = bytes[size - 1 - i];
        bytes[size - 1 - i] = byte;
    }
}

static void reverse_words(uint8_t *bytes, uint32_t size)
{
    for (uint32_t at = 0; at + 4 <= size; at += 4)
        store_32(bytes + at, load_32(bytes + at, true), false);
}

static bool is_custom_option(uint16_t code)
{
    return code == 2988 || code == 2989 || code == 19372 || code == 19373;
}

static bool swap_value(uint8_t *value, uint16_t length, char kind)
{
    switch (kind) {
    case 'w':
        reverse_words(value, length);
        return length % 4 == 0;
    case 'q':
        reverse(value, length);
        return length == 8;
    case 'f':
        return length == 0 || value[0] == 0;
    case 'v':
        if (length == 0 || value[0] == 0)
            return true;
        reverse(value + 1, length - 1U);
        return length == 9 && value[0] <= 2;
    default:
        return true;
    }
}

/* Swaps the list that starts at `*at`, and moves that past its end mark. */
static bool swap_options(uint8_t *copy, struct pcapng_block block, uint32_t *at, const char *kinds)
{
    struct options options = {.block = block, .next = *at};
    while (options_step(&options)) {
        uint8_t *value = copy + (options.value - block.bytes);
        reverse(value - 4, 2);
        reverse(value - 2, 2);
        /* Custom data must not depend on the section's byte order; the number before it does. */
        const bool is_swapped = is_custom_option(options.code)
                                    ? options.length >= 4 && swap_value(value, 4, 'w')
                                    : options.code < strlen(kinds) &&
                                          swap_value(value, options.length, kinds[options.code]);
        if (!is_swapped)
            return false;
    }
    *at = options.next + (options.next < block.size - 4 ? 4 : 0);
    return !options.is_cut;
}

static bool swap_secrets(uint8_t *copy, struct pcapng_block block)
{
    enum { MIN_SECRETS = 20 };
    if (block.size < MIN_SECRETS)
        return false;
    const uint32_t length = load_32(block.bytes + 12, block.is_swapped);
    if (length > block.size - MIN_SECRETS)
        return false;
    uint32_t at = MIN_SECRETS - 4 + padded(length);
    reverse_words(copy + 8, 8);
    return swap_options(copy, block, &at, common_options);
}

static bool swap_body(uint8_t *copy, struct pcapng_block block)
{
    uint32_t at = options_of(block).next;
    switch (block.type) {
    case ENHANCED_PACKET:
        reverse_words(copy + 8, 20);
        return swap_options(copy, block, &at, packet_options);
    case OBSOLETE_PACKET:
    case INTERFACE_DESCRIPTION:
        reverse(copy + 8, 2);
        reverse(copy + 10, 2);
        reverse_words(copy + 12, block.type == OBSOLETE_PACKET ? 16 : 4);
        return swap_options(copy, block, &at,
                            block.type == OBSOLETE_PACKET ? packet_options : interface_options);
    case SIMPLE_PACKET:
        reverse(copy + 8, 4);
        return true;
    case INTERFACE_STATISTICS:
        if (block.size < MIN_INTERFACE_STATISTICS)
            return false;
        at = MIN_INTERFACE_STATISTICS - 4;
        reverse_words(copy + 8, 12);
        return swap_options(copy, block, &at, statistics_options);
    case NAME_RESOLUTION:
        at = 8;
        for (int list = 0; list < 2; list++)
            if (!swap_options(copy, block, &at, name_options))
                return false;
        return true;
    case DECRYPTION_SECRETS:
        return swap_secrets(copy, block);
    default:
        return false;
    }
}

bool encode_block(struct byte_buffer *out, struct pcapng_block block)
{
    uint8_t *copy = byte_buffer_add(out, block.bytes, block.size);
    if (!copy || block.is_swapped == out->is_swapped)
        return true;
    reverse_words(copy, 8);
    reverse_words(copy + block.size - 4, 4);
    if (swap_body(copy, block))
        return true;
    out->size -= block.size;
    return false;
}
