#include "pipeline/tasks/damage.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct mark {
    struct node node;
    struct failure *failure;
    uint64_t latest;
};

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
    *failure = (struct failure){.references = 1, .known_from = UINT64_MAX, .error.status = status};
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

static void add_mark(struct damage *damage, struct key range, struct failure *failure,
                     uint64_t latest)
{
    if (range.major >= range.minor)
        return;
    struct mark *mark = failure == &no_memory ? NULL : malloc(sizeof *mark);
    if (!mark) {
        damage->is_total = true;
        return;
    }
    *mark = (struct mark){.node.key = range, .failure = failure_share(failure), .latest = latest};
    failure->marks++;
    tree_insert_range(&damage->marks, &mark->node);
}

static void cut_out(struct damage *damage, struct mark *mark, struct key range)
{
    tree_remove(&damage->marks, &mark->node);
    add_mark(damage, (struct key){mark->node.key.major, range.major}, mark->failure, mark->latest);
    add_mark(damage, (struct key){range.minor, mark->node.key.minor}, mark->failure, mark->latest);
    mark->failure->marks--;
    failure_release(mark->failure);
    free(mark);
}

void damage_mend(struct damage *damage, struct key range)
{
    for (struct node *node; (node = tree_first_overlap(&damage->marks, range));)
        cut_out(damage, (struct mark *)node, range);
}

void damage_mark(struct damage *damage, struct key range, struct failure *failure, uint64_t latest)
{
    damage_mend(damage, range);
    add_mark(damage, range, failure, latest);
}

struct failure *damage_find(const struct damage *damage, struct key range, uint64_t number)
{
    for (struct node *node = tree_first_overlap(&damage->marks, range); node;
         node = tree_next_overlap(node, range)) {
        const struct mark *mark = (struct mark *)node;
        if (number <= mark->latest || number < mark->failure->known_from)
            return mark->failure;
    }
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
