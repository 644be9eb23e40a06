/* A trace in the Trace Event format. It is a bare JSON array, which Perfetto opens even if its end
 * has not been written. */
#ifndef PIPELINE_TIMELINE_TRACE_H
#define PIPELINE_TIMELINE_TRACE_H

#include <pthread.h>
#include <sys/queue.h>

#include <weir/output.h>

#include "pipeline/timeline/label.h"

struct trace {
    weir_output *output; /* NULL unless it has started */
    uint64_t origin;     /* the time that it shows as 0 */
    pthread_t writer;    /* so that the trace of a quiet run keeps up */

    pthread_mutex_t lock; /* guards the output and these */
    pthread_cond_t must_end;
    LIST_HEAD(, page) pages;
    bool has_events, is_ending;
    weir_error failure;
};

weir_status trace_start(struct trace *trace, weir_output *output, uint64_t now, weir_error *error);
/* Once every page is closed. Gives the first failure to write. */
weir_status trace_end(struct trace *trace, weir_error *error);
/* The same, but it leaves the output alone. Accepts a trace that has not started. */
void trace_abandon(struct trace *trace);

/* Perfetto shows a group as a process, and a row as a thread. Both count from 1, and a row's number
 * is unique in the trace. */
struct row {
    uint32_t group, number;
    uint64_t free_from; /* starts as 0 */
};

/* One thread's events that have yet to be written. */
struct page;

/* NULL, with errno, on failure. */
struct page *page_open(struct trace *trace);
/* Accepts NULL. */
void page_close(struct page *page);

void page_name_group(struct page *page, const struct row *row, const struct label *name);
void page_name_row(struct page *page, const struct row *row, const struct label *name);
/* In order of time for each row. A step that would overlap the one before begins after it. */
void page_add_step(struct page *page, struct row *row, const struct label *name, uint64_t item,
                   uint64_t begin, uint64_t end);

#endif
