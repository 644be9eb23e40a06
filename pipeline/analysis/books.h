/* Several sets of figures, so that threads can count at once. They are summed at the end. */
#ifndef PIPELINE_ANALYSIS_BOOKS_H
#define PIPELINE_ANALYSIS_BOOKS_H

#include <pthread.h>

#include "pipeline/analysis/figures.h"

struct book {
    _Alignas(64) pthread_mutex_t lock;
    bool was_taken;
    struct figures figures;
};

struct books;

/* For about so many threads. Gives NULL and sets errno on failure. */
struct books *books_create(uint32_t threads);
/* Accepts NULL. */
void books_destroy(struct books *books);

/* Its holder must wait for nothing until it has put it back. */
struct book *books_take(struct books *books);
void books_put_back(struct book *book);

/* From any thread, as of one moment. */
weir_tally books_total(struct books *books);

/* Once, when no book will be taken again. The sum lasts as long as `books`. */
struct figures *books_merge(struct books *books);

#endif
