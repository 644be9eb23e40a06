#include "pipeline/analysis/books.h"

#include <sched.h>
#include <sys/param.h>

#include "io/memory.h"

enum { MAX_BOOKS = 32 };

struct books {
    uint32_t count;
    struct book items[];
};

static size_t size_of(uint32_t count)
{
    return sizeof(struct books) + count * sizeof(struct book);
}

struct books *books_create(uint32_t threads)
{
    const uint32_t count = MIN(threads, MAX_BOOKS);
    struct books *books = (struct books *)memory_map(size_of(count));
    if (!books)
        return NULL;
    madvise(books, size_of(count), MADV_NOHUGEPAGE); /* they are touched only here and there */
    books->count = count;
    for (uint32_t i = 0; i < count; i++)
        books->items[i].lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    return books;
}

void books_destroy(struct books *books)
{
    if (books)
        memory_unmap(books, size_of(books->count));
}

static struct book *lock_any(struct books *books)
{
    /* Each core looks first at the one that is in its cache. */
    const uint32_t first = (uint32_t)sched_getcpu() % books->count;
    for (uint32_t i = 0; i < books->count; i++) {
        struct book *book = &books->items[(first + i) % books->count];
        if (pthread_mutex_trylock(&book->lock) == 0)
            return book;
    }
    pthread_mutex_lock(&books->items[first].lock);
    return &books->items[first];
}

struct book *books_take(struct books *books)
{
    struct book *book = lock_any(books);
    book->was_taken = true;
    return book;
}

void books_put_back(struct book *book)
{
    pthread_mutex_unlock(&book->lock);
}

weir_tally books_total(struct books *books)
{
    weir_tally total = {0};
    for (uint32_t i = 0; i < books->count; i++) {
        pthread_mutex_lock(&books->items[i].lock);
        const weir_tally part = figures_total(&books->items[i].figures);
        weir_tally_add(&total, &part);
    }
    for (uint32_t i = 0; i < books->count; i++)
        books_put_back(&books->items[i]);
    return total;
}

struct figures *books_merge(struct books *books)
{
    struct figures *sum = &books->items[0].figures;
    for (struct book *book = books->items + 1; book < books->items + books->count; book++) {
        if (book->was_taken)
            figures_merge(sum, &book->figures);
    }
    return sum;
}
