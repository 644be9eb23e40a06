#include "pipeline/timeline/trace.h"

#include <stdlib.h>
#include <sys/param.h>

#include "io/decimal.h"

enum {
    PAGE_BYTES = 64 << 10,
    MAX_EVENT = 2 * LABEL_SIZE + 256,
    /* So that the trace of a quiet live run keeps up. */
    FLUSH_NANOSECONDS = 250000000,
    /* Readers round times, and two steps that only touched could then overlap. */
    GAP_NANOSECONDS = 2,
};

struct page {
    struct trace *trace;
    uint64_t flush_time;
    uint8_t *end;
    uint8_t text[PAGE_BYTES]; /* each event begins with a comma */
};

weir_status trace_start(struct trace *trace, weir_output *output, uint64_t now, weir_error *error)
{
    if (weir_output_write(output, "[", 1, error))
        return error->status;
    *trace = (struct trace){.output = output, .origin = now, .lock = PTHREAD_MUTEX_INITIALIZER};
    return WEIR_OK;
}

weir_status trace_end(struct trace *trace, weir_error *error)
{
    weir_output *output = trace->output;
    trace->output = NULL;
    if (trace->failure.status == WEIR_OK)
        return weir_output_write(output, "\n]\n", 3, error);
    *error = trace->failure;
    return error->status;
}

/* The run matters more than its trace, so it goes on after a failure. */
static void flush(struct page *page)
{
    struct trace *trace = page->trace;
    pthread_mutex_lock(&trace->lock);
    if (page->end > page->text && trace->failure.status == WEIR_OK) {
        const uint8_t *first = trace->has_events ? page->text : page->text + 1;
        weir_output_write(trace->output, first, (size_t)(page->end - first), &trace->failure);
        trace->has_events = true;
    }
    pthread_mutex_unlock(&trace->lock);
    page->end = page->text;
}

struct page *page_open(struct trace *trace)
{
    struct page *page = malloc(sizeof *page);
    if (!page)
        return NULL;
    page->trace = trace;
    page->flush_time = 0;
    page->end = page->text;
    return page;
}

void page_close(struct page *page)
{
    if (page)
        flush(page);
    free(page);
}

static uint8_t *put(uint8_t *out, const char *text)
{
    return mempcpy(out, text, strlen(text));
}

static uint8_t *put_label(uint8_t *out, const struct label *label)
{
    *out++ = '"';
    for (const char *next = label->text; *next; next++) {
        if (*next == '"' || *next == '\\')
            *out++ = '\\';
        *out++ = (uint8_t)*next;
    }
    *out++ = '"';
    return out;
}

static uint8_t *put_microseconds(uint8_t *out, uint64_t nanoseconds)
{
    uint8_t *point = put_decimal(out, to_decimal(nanoseconds / 1000));
    out = put_decimal(point, to_decimal(1000 + nanoseconds % 1000));
    *point = '.'; /* over the 1 that kept the fraction's leading zeros */
    return out;
}

static uint8_t *begin_event(struct page *page, const struct row *row)
{
    if (page->end + MAX_EVENT > page->text + PAGE_BYTES)
        flush(page);
    uint8_t *out = put_decimal(put(page->end, ",\n{\"pid\":"), to_decimal(row->group));
    return put_decimal(put(out, ",\"tid\":"), to_decimal(row->number));
}

static void add_name(struct page *page, const struct row *row, const char *kind,
                     const struct label *name)
{
    uint8_t *out = put(put(begin_event(page, row), ",\"ph\":\"M\",\"name\":\""), kind);
    page->end = put(put_label(put(out, "\",\"args\":{\"name\":"), name), "}}");
}

void page_name_group(struct page *page, const struct row *row, const struct label *name)
{
    add_name(page, row, "process_name", name);
}

void page_name_row(struct page *page, const struct row *row, const struct label *name)
{
    add_name(page, row, "thread_name", name);
}

void page_add_step(struct page *page, struct row *row, const struct label *name, uint64_t item,
                   uint64_t begin, uint64_t end)
{
    const uint64_t origin = page->trace->origin;
    const uint64_t earliest = MAX(origin, row->free_from);
    begin = MAX(begin, earliest);
    end = MAX(end, begin);
    row->free_from = end + GAP_NANOSECONDS;

    uint8_t *out = put_label(put(begin_event(page, row), ",\"ph\":\"X\",\"name\":"), name);
    out = put_microseconds(put(out, ",\"ts\":"), begin - origin);
    out = put_microseconds(put(out, ",\"dur\":"), end - begin);
    page->end = put(put_decimal(put(out, ",\"args\":{\"number\":"), to_decimal(item)), "}}");
    if (end >= page->flush_time) {
        flush(page);
        page->flush_time = end + FLUSH_NANOSECONDS;
    }
}
