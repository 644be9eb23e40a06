#include "pipeline/timeline/trace.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>

#include "io/clock.h"
#include "io/decimal.h"

enum {
    PAGE_BYTES = 64 << 10,
    MAX_EVENT = 2 * LABEL_SIZE + 256,
    FLUSH_NANOSECONDS = 250000000,
    /* Readers round times, and two steps that only touched could then overlap. */
    GAP_NANOSECONDS = 2,
};

struct page {
    struct trace *trace;
    LIST_ENTRY(page) link;
    const uint8_t *unwritten; /* the trace's lock guards it */
    uint8_t *_Atomic end;     /* of whole events; the release in end_event pairs with write_page */
    uint8_t text[PAGE_BYTES]; /* each event begins with a comma */
};

/* With the lock. The run matters more than its trace, so it goes on after a failure. Even a write
 * of nothing lets a live output empty its compressor. */
static void write_page(struct page *page)
{
    struct trace *trace = page->trace;
    const uint8_t *first = page->unwritten;
    const uint8_t *end = page->unwritten = atomic_load_explicit(&page->end, memory_order_acquire);
    if (first < end && !trace->has_events) {
        first++;
        trace->has_events = true;
    }
    if (trace->failure.status == WEIR_OK)
        weir_output_write(trace->output, first, (size_t)(end - first), &trace->failure);
}

/* A worker cannot know that it is about to wait for long, in a read or in a user's function. */
static void *keep_up(void *context)
{
    struct trace *trace = context;
    pthread_mutex_lock(&trace->lock);
    while (!trace->is_ending) {
        const uint64_t due = nanoseconds_now() + FLUSH_NANOSECONDS;
        pthread_cond_clockwait(
            &trace->must_end, &trace->lock, CLOCK_MONOTONIC,
            &(struct timespec){(time_t)(due / 1000000000), (long)(due % 1000000000)});
        for (struct page *page = LIST_FIRST(&trace->pages); page; page = LIST_NEXT(page, link))
            write_page(page);
    }
    pthread_mutex_unlock(&trace->lock);
    return NULL;
}

weir_status trace_start(struct trace *trace, weir_output *output, uint64_t now, weir_error *error)
{
    if (weir_output_write(output, "[", 1, error))
        return error->status;
    *trace = (struct trace){.output = output,
                            .origin = now,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .must_end = PTHREAD_COND_INITIALIZER};
    errno = pthread_create(&trace->writer, NULL, keep_up, trace);
    if (errno == 0)
        return WEIR_OK;
    trace->output = NULL;
    return weir_fail_errno(error, "cannot start a thread for the trace");
}

void trace_abandon(struct trace *trace)
{
    if (!trace->output)
        return;
    pthread_mutex_lock(&trace->lock);
    trace->is_ending = true;
    pthread_cond_signal(&trace->must_end);
    pthread_mutex_unlock(&trace->lock);
    pthread_join(trace->writer, NULL);
    trace->output = NULL;
}

weir_status trace_end(struct trace *trace, weir_error *error)
{
    weir_output *output = trace->output;
    trace_abandon(trace);
    if (trace->failure.status == WEIR_OK)
        return weir_output_write(output, "\n]\n", 3, error);
    *error = trace->failure;
    return error->status;
}

struct page *page_open(struct trace *trace)
{
    struct page *page = malloc(sizeof *page);
    if (!page)
        return NULL;
    page->trace = trace;
    page->unwritten = page->text;
    atomic_init(&page->end, page->text);
    pthread_mutex_lock(&trace->lock);
    LIST_INSERT_HEAD(&trace->pages, page, link);
    pthread_mutex_unlock(&trace->lock);
    return page;
}

void page_close(struct page *page)
{
    if (!page)
        return;
    pthread_mutex_lock(&page->trace->lock);
    write_page(page);
    LIST_REMOVE(page, link);
    pthread_mutex_unlock(&page->trace->lock);
    free(page);
}

static void empty_page(struct page *page)
{
    pthread_mutex_lock(&page->trace->lock);
    write_page(page);
    page->unwritten = page->text;
    page->end = page->text;
    pthread_mutex_unlock(&page->trace->lock);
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
        empty_page(page);
    uint8_t *out = put_decimal(put(page->end, ",\n{\"pid\":"), to_decimal(row->group));
    return put_decimal(put(out, ",\"tid\":"), to_decimal(row->number));
}

static void end_event(struct page *page, uint8_t *out)
{
    atomic_store_explicit(&page->end, put(out, "}}"), memory_order_release);
}

static void add_name(struct page *page, const struct row *row, const char *kind,
                     const struct label *name)
{
    uint8_t *out = put(put(begin_event(page, row), ",\"ph\":\"M\",\"name\":\""), kind);
    end_event(page, put_label(put(out, "\",\"args\":{\"name\":"), name));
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
    end_event(page, put_decimal(put(out, ",\"args\":{\"number\":"), to_decimal(item)));
}
