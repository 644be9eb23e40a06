#include "pipeline/tasks/arena.h"

#include <stdlib.h>

static void list_as_free(struct arena *arena, struct lot *lot)
{
    lot->is_free = true;
    lot->node.key = (struct key){lot->size, (uintptr_t)lot->memory};
    tree_insert(&arena->free, &lot->node);
}

bool arena_add_slab(struct arena *arena, void *memory, size_t size)
{
    struct lot *lot = malloc(sizeof *lot);
    if (!lot)
        return false;
    *lot = (struct lot){.memory = memory, .size = size};
    list_as_free(arena, lot);
    arena->size += size;
    return true;
}

void *arena_remove_slab(struct arena *arena)
{
    struct lot *lot = (struct lot *)arena->free.last;
    while (lot && (lot->before || lot->after))
        lot = (struct lot *)tree_below(&arena->free, lot->node.key);
    if (!lot)
        return NULL;
    void *memory = lot->memory;
    tree_remove(&arena->free, &lot->node);
    arena->size -= lot->size;
    free(lot);
    return memory;
}

/* Without memory for the record, the lot stays larger than it need be. */
static void split(struct arena *arena, struct lot *lot, size_t size)
{
    struct lot *rest = lot->size > size ? malloc(sizeof *rest) : NULL;
    if (!rest)
        return;
    *rest = (struct lot){
        .memory = lot->memory + size, .size = lot->size - size, .before = lot, .after = lot->after};
    if (rest->after)
        rest->after->before = rest;
    lot->after = rest;
    lot->size = size;
    list_as_free(arena, rest);
}

struct lot *arena_take(struct arena *arena, size_t size)
{
    size = arena_round(size);
    struct lot *lot = (struct lot *)tree_from(&arena->free, (struct key){size, 0});
    if (!lot)
        return NULL;
    tree_remove(&arena->free, &lot->node);
    lot->is_free = false;
    split(arena, lot, size);
    return lot;
}

static void absorb_next(struct lot *lot)
{
    struct lot *next = lot->after;
    lot->size += next->size;
    lot->after = next->after;
    if (lot->after)
        lot->after->before = lot;
    free(next);
}

void arena_give(struct arena *arena, struct lot *lot)
{
    if (lot->after && lot->after->is_free) {
        tree_remove(&arena->free, &lot->after->node);
        absorb_next(lot);
    }
    if (lot->before && lot->before->is_free) {
        lot = lot->before;
        tree_remove(&arena->free, &lot->node);
        absorb_next(lot);
    }
    list_as_free(arena, lot);
}
