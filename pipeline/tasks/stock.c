#include "pipeline/tasks/stock.h"

#include <stdbool.h>
#include <stdlib.h>

enum { MAX_BYTES = 64 << 20, RETURNED_TOGETHER = 64 };

struct spare {
    struct spare *next;
};

static size_t kind_of(size_t size)
{
    return (size - 1) / STOCK_STEP;
}

static void *take(struct stock *stock, size_t kind)
{
    struct spare *spare = stock->at_hand[kind];
    if (!spare)
        spare = atomic_exchange(&stock->returned[kind], NULL);
    if (spare) {
        stock->at_hand[kind] = spare->next;
        if (spare->next) /* another core has it */
            prefetch_for_writing(spare->next, (kind + 1) * STOCK_STEP);
        return spare;
    }
    if (stock->bytes >= MAX_BYTES)
        return NULL;
    stock->bytes += (kind + 1) * STOCK_STEP;
    return malloc((kind + 1) * STOCK_STEP);
}

void *stock_take(struct stock *stock, size_t size)
{
    if (kind_of(size) >= STOCK_SIZES ||
        atomic_exchange_explicit(&stock->is_taken, true, memory_order_acquire))
        return NULL;
    void *memory = take(stock, kind_of(size));
    atomic_store_explicit(&stock->is_taken, false, memory_order_release);
    return memory;
}

void stock_give(struct stock *stock, void *memory, size_t size)
{
    const size_t kind = kind_of(size);
    struct spare *spare = memory;
    spare->next = stock->gathered[kind].first;
    stock->gathered[kind].first = spare;
    if (stock->gathered[kind].count++ == 0)
        stock->gathered[kind].last = spare;
    if (stock->gathered[kind].count < RETURNED_TOGETHER)
        return;

    struct spare *last = stock->gathered[kind].last;
    while (!atomic_compare_exchange_weak(&stock->returned[kind], &last->next, spare))
        continue;
    stock->gathered[kind].first = NULL;
    stock->gathered[kind].count = 0;
}

static void free_list(struct spare *spare)
{
    for (struct spare *next; spare; spare = next) {
        next = spare->next;
        free(spare);
    }
}

void stock_free(struct stock *stock)
{
    for (size_t kind = 0; kind < STOCK_SIZES; kind++) {
        free_list(stock->at_hand[kind]);
        free_list(stock->returned[kind]);
        free_list(stock->gathered[kind].first);
    }
}
