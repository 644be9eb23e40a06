/* Reuses the memory of small tasks. Submitters allocate and workers free, which malloc does slowly:
 * they fight over its lock, and it hands the pages back after each burst. */
#ifndef PIPELINE_TASKS_STOCK_H
#define PIPELINE_TASKS_STOCK_H

#include <stdatomic.h>
#include <stddef.h>

enum { STOCK_SIZES = 8, STOCK_STEP = 128 };

/* Start from {0}. */
struct stock {
    /* The takers'. */
    atomic_bool is_taken;
    size_t bytes;
    struct spare *at_hand[STOCK_SIZES];

    _Atomic(struct spare *) returned[STOCK_SIZES];
    char gap[STOCK_STEP];

    /* The giver's, until there are enough to return. */
    struct {
        struct spare *first, *last;
        size_t count;
    } gathered[STOCK_SIZES];
};

static inline void prefetch_for_writing(const void *memory, size_t size)
{
    for (size_t offset = 0; offset < size; offset += 64)
        __builtin_prefetch((const char *)memory + offset, 1);
}

/* From any thread. NULL if it cannot serve that size, or not just now. */
void *stock_take(struct stock *stock, size_t size);

/* From one thread at a time. */
void stock_give(struct stock *stock, void *memory, size_t size);

/* Once all has been given back. */
void stock_free(struct stock *stock);

#endif
