#include "pipeline/tasks/damage.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct mark {
    struct node by_maker; /* in its failure's tree, while it is unknown */
    struct node by_range;
    struct failure *failure;
    uint64_t known_from;
};

#define UNKNOWN UINT64_MAX

/* Its first reference is never released, and it marks nothing. */
static struct failure no_memory = {
    .references = 1,
    .error = {WEIR_ERROR_SYSTEM, "there was no memory to keep track of the tasks"},
};

struct failure *failure_share(struct failure *failure)
{
    failure->references++;
    return failure;
}

struct failure *failure_create(struct damage *damage, weir_status status, const char *format, ...)
{
    struct failure *failure = malloc(sizeof *failure);
    if (!failure) {
        damage->is_total = true;
        return failure_share(&no_memory);
    }
    *failure = (struct failure){.references = 1, .error.status = status};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure->error.message, sizeof failure->error.message, format, arguments);
    va_end(arguments);
    return failure;
}

void failure_release(struct failure *failure)
{
    if (failure && --failure->references == 0 && failure != &no_memory)
        free(failure);
}

static struct mark *mark_at(struct node *by_range)
{
    return (struct mark *)((char *)by_range - offsetof(struct mark, by_range));
}

static void add_mark(struct damage *damage, struct key range, const struct mark *model)
{
    if (range.major >= range.minor)
        return;
    struct mark *mark = model->failure == &no_memory ? NULL : malloc(sizeof *mark);
    if (!mark) {
        damage->is_total = true;
        return;
    }
    *mark = *model;
    mark->by_range.key = range;
    failure_share(mark->failure);
    tree_insert_range(&damage->marks, &mark->by_range);
    if (mark->known_from == UNKNOWN) {
        tree_insert(&mark->failure->unknown, &mark->by_maker);
        mark->failure->has_unknown = true;
    }
}

static void make_known(struct mark *mark, uint64_t from)
{
    tree_remove(&mark->failure->unknown, &mark->by_maker);
    mark->failure->has_unknown = mark->failure->unknown.root != NULL;
    mark->known_from = from;
}

static void cut_out(struct damage *damage, struct mark *mark, struct key range)
{
    tree_remove(&damage->marks, &mark->by_range);
    add_mark(damage, (struct key){mark->by_range.key.major, range.major}, mark);
    add_mark(damage, (struct key){range.minor, mark->by_range.key.minor}, mark);
    if (mark->known_from == UNKNOWN)
        make_known(mark, 0);
    failure_release(mark->failure);
    free(mark);
}

void damage_mend(struct damage *damage, struct key range)
{
    for (struct node *node; (node = tree_first_overlap(&damage->marks, range));)
        cut_out(damage, mark_at(node), range);
}

void damage_mark(struct damage *damage, struct key range, struct failure *failure, uint64_t maker)
{
    damage_mend(damage, range);
    add_mark(
        damage, range,
        &(struct mark){.by_maker.key.major = maker, .failure = failure, .known_from = UNKNOWN});
}

void damage_acknowledge(struct failure *failure, uint64_t told, uint64_t next)
{
    while (failure->unknown.first && failure->unknown.first->key.major <= told)
        make_known((struct mark *)failure->unknown.first, next);
}

struct failure *damage_find(const struct damage *damage, struct key range, uint64_t number)
{
    for (struct node *node = tree_first_overlap(&damage->marks, range); node;
         node = tree_next_overlap(node, range))
        if (number < mark_at(node)->known_from)
            return mark_at(node)->failure;
    return NULL;
}

struct failure *damage_find_total(const struct damage *damage)
{
    return damage->is_total ? &no_memory : NULL;
}

void damage_clear(struct damage *damage)
{
    damage_mend(damage, (struct key){0, UINT64_MAX});
    damage->is_total = false;
}
