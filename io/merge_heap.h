/* Whose turn it is in a merge. The earlier time goes first, and then the earlier input. */
#ifndef IO_MERGE_HEAP_H
#define IO_MERGE_HEAP_H

#include "io/merge_input.h"

struct turn {
    int64_t time;
    struct merge_input *input;
};

struct heap {
    struct turn *turns;
    size_t size;
};

static inline bool is_before(struct turn a, struct turn b)
{
    return (a.time < b.time) | ((a.time == b.time) & (a.input < b.input));
}

/* The latest time at which an input still comes before that turn. */
static inline int64_t last_time_before(struct turn turn, const struct merge_input *input)
{
    return turn.time - (turn.input < input && turn.time != WEIR_NO_TIME);
}

static inline size_t earlier_child(const struct heap *heap, size_t parent)
{
    const size_t left = 2 * parent + 1;
    return left + (left + 1 < heap->size && is_before(heap->turns[left + 1], heap->turns[left]));
}

/* The latest time at which the input on top still comes first. */
static inline int64_t heap_deadline(const struct heap *heap)
{
    return heap->size == 1
               ? INT64_MAX
               : last_time_before(heap->turns[earlier_child(heap, 0)], heap->turns->input);
}

static inline void heap_replace_top(struct heap *heap, struct turn turn)
{
    size_t at = 0;
    for (size_t child;
         (child = earlier_child(heap, at)) < heap->size && is_before(heap->turns[child], turn);
         at = child)
        heap->turns[at] = heap->turns[child];
    heap->turns[at] = turn;
}

static inline void heap_pop(struct heap *heap)
{
    heap->size--;
    heap_replace_top(heap, heap->turns[heap->size]);
}

static inline void heap_push(struct heap *heap, struct turn turn)
{
    size_t at = heap->size++;
    for (; at > 0 && is_before(turn, heap->turns[(at - 1) / 2]); at = (at - 1) / 2)
        heap->turns[at] = heap->turns[(at - 1) / 2];
    heap->turns[at] = turn;
}

#endif
