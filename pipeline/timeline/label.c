#include "pipeline/timeline/label.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { ESCAPE_SIZE = 4 };

/* The size of the printable character that `text` begins with, or 0. The locale has no say. */
static size_t character_size(const uint8_t *text)
{
    static const uint32_t least[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
    if (text[0] < 0x80)
        return text[0] >= ' ' && text[0] != 0x7f;
    if (text[0] < 0xc0 || text[0] >= 0xf8)
        return 0;
    const size_t size = 2U + (text[0] >= 0xe0) + (text[0] >= 0xf0);
    uint32_t code = text[0] & 0x7fU >> size;
    for (size_t i = 1; i < size; i++) {
        if (text[i] >> 6 != 2)
            return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    const int is_surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= least[size] && code <= 0x10ffff && !is_surrogate ? size : 0;
}

/* Gives the bytes that it put, at most `room`. */
static size_t put_name(char *out, size_t room, const char *name)
{
    size_t used = 0;
    for (const uint8_t *next = (const uint8_t *)name; *next;) {
        const size_t size = character_size(next);
        if (used + (size ? size : ESCAPE_SIZE) > room)
            break;
        if (size)
            memcpy(out + used, next, size);
        else
            snprintf(out + used, ESCAPE_SIZE + 1, "\\x%02x", *next);
        used += size ? size : ESCAPE_SIZE;
        next += size ? size : 1;
    }
    return used;
}

struct label label_of(const char *name, const char *action)
{
    struct label label = {0};
    const size_t tail = action ? 1 + strnlen(action, LABEL_SIZE / 2) : 0;
    size_t used = name ? put_name(label.text, LABEL_SIZE - 1 - tail, name) : 0;
    if (action && used > 0)
        label.text[used++] = ' ';
    if (action)
        memcpy(label.text + used, action, tail - 1);
    return label;
}
