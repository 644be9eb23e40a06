/* Divides slabs of a device's memory into lots, by best fit. It never touches that memory. */
#ifndef PIPELINE_TASKS_ARENA_H
#define PIPELINE_TASKS_ARENA_H

#include "pipeline/tasks/tree.h"

enum { ARENA_ALIGNMENT = 256 };

struct lot {
    struct node node; /* while it is free: by size, and then by address */
    uint8_t *memory;
    size_t size;
    struct lot *before, *after; /* in its slab */
    bool is_free;
};

/* Start from {0}. */
struct arena {
    struct tree free;
    size_t size; /* of its slabs */
};

static inline size_t arena_round(size_t size)
{
    return (size + ARENA_ALIGNMENT - 1) / ARENA_ALIGNMENT * ARENA_ALIGNMENT;
}

/* False if the host has no memory. */
bool arena_add_slab(struct arena *arena, void *memory, size_t size);
/* Takes out a slab that is wholly free, or gives NULL. */
void *arena_remove_slab(struct arena *arena);

/* NULL if nothing fits. */
struct lot *arena_take(struct arena *arena, size_t size);
void arena_give(struct arena *arena, struct lot *lot);

#endif
