/* A line of text for each duplicate: what it matched, and how. */
#include <weir/writer.h>

#include "io/decimal.h"
#include "io/output.h"

static const char header[] = "packet\toriginal\tgap_ns\tkind\tdifferences\n";

enum {
    REASON_SIZE_MAX = 96, /* the longest kind and every difference take 65 */
    LINE_SIZE_MAX = 3 * (DECIMAL_DIGITS_MAX + 1) + REASON_SIZE_MAX,
    TEXT_CAPACITY = 64 << 10,
};

/* The last two columns, which tend to stay the same from line to line. */
struct reason {
    uint8_t kind;
    uint16_t differences;
    size_t size;
    char text[REASON_SIZE_MAX];
};

static void describe(struct reason *reason, const weir_verdict *verdict)
{
    char *out = stpcpy(reason->text, weir_kind_name(verdict->kind));
    char separator = '\t';
    for (unsigned rest = verdict->differences; rest != 0; rest &= rest - 1) {
        *out++ = separator;
        out = stpcpy(out, weir_difference_name(rest & -rest));
        separator = ',';
    }
    out = stpcpy(out, verdict->differences != 0 ? "\n" : "\tnone\n");
    reason->kind = verdict->kind;
    reason->differences = verdict->differences;
    reason->size = (size_t)(out - reason->text);
}

static inline uint8_t *put_column(uint8_t *out, uint64_t value)
{
    out = put_decimal(out, to_decimal(value));
    *out++ = '\t';
    return out;
}

static uint8_t *put_line(uint8_t *out, uint64_t number, const weir_verdict *verdict,
                         struct reason *reason)
{
    out = put_column(out, number);
    out = put_column(out, number - verdict->distance);
    if (verdict->gap < 0)
        *out++ = '-';
    out = put_column(out, verdict->gap < 0 ? -(uint64_t)verdict->gap : (uint64_t)verdict->gap);

    if (reason->size == 0 || reason->kind != verdict->kind ||
        reason->differences != verdict->differences)
        describe(reason, verdict);
    /* A copy of fixed size is a few stores, and no call. */
    memcpy(out, reason->text, sizeof reason->text);
    return out + reason->size;
}

static weir_status deliver(void *output, const weir_results *results, const void *rendered,
                           size_t rendered_size, weir_error *error)
{
    (void)rendered, (void)rendered_size;
    if (!results->verdicts && results->packets->count > 0)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "only deduplication can be explained");
    if (results->part > 0)
        return WEIR_OK;

    uint8_t text[TEXT_CAPACITY];
    uint8_t *out = output_is_empty(output) ? mempcpy(text, header, sizeof header - 1) : text;
    struct reason reason = {0};
    for (uint32_t i = 0, count = results->packets->count; i < count; i++) {
        if (!results->verdicts[i].is_duplicate)
            continue;
        if (out > text + TEXT_CAPACITY - LINE_SIZE_MAX) {
            weir_status status = weir_output_write(output, text, (size_t)(out - text), error);
            if (status != WEIR_OK)
                return status;
            out = text;
        }
        out = put_line(out, results->packets->first_number + i, &results->verdicts[i], &reason);
    }
    return weir_output_write(output, text, (size_t)(out - text), error);
}

weir_sink weir_explain_sink(weir_output *output)
{
    return (weir_sink){.context = output, .deliver = deliver};
}
