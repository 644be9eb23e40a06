#include "io/writer_comment.h"

#include <string.h>

#include "io/decimal.h"

static char *print_number(char *text, uint64_t number)
{
    return (char *)put_decimal((uint8_t *)text, to_decimal(number));
}

/* In microseconds, exactly, with no zeros at the end. */
static char *print_gap(char *text, int64_t gap)
{
    const uint64_t size = gap < 0 ? -(uint64_t)gap : (uint64_t)gap;
    text = print_number(gap < 0 ? stpcpy(text, "-") : text, size / 1000);
    if (size % 1000 != 0)
        *text++ = '.';
    for (uint64_t rest = size % 1000; rest != 0; rest = rest % 100 * 10)
        *text++ = (char)('0' + rest / 100);
    return text;
}

void print_comment(char comment[MAX_COMMENT], uint64_t number, bool is_renumbered,
                   weir_verdict verdict)
{
    char *end = stpcpy(comment, is_renumbered ? "weir: duplicate of input packet "
                                              : "weir: duplicate of packet ");
    end = stpcpy(print_number(end, number - verdict.distance), " (");
    end = stpcpy(stpcpy(end, weir_kind_name(verdict.kind)), ", gap ");
    end = stpcpy(print_gap(end, verdict.gap), " us");
    const char *separator = ", differs: ";
    for (unsigned bit = 1; bit <= verdict.differences; bit <<= 1) {
        const char *name = verdict.differences & bit ? weir_difference_name(bit) : NULL;
        if (name) {
            end = stpcpy(stpcpy(end, separator), name);
            separator = ",";
        }
    }
    stpcpy(end, ")");
}
