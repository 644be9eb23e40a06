#include "pipeline/tasks/damage.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    STAMP_PERIOD = 8,
    MIN_STAMP = 4, /* fewer bytes could be a refill's by chance */
};

struct mark {
    struct node node;
    struct failure *failure;
};

/* Its first reference is never released. */
static struct failure no_memory = {
    .references = 1,
    .root = &no_memory,
    .status = WEIR_ERROR_SYSTEM,
    .message = "there was no memory to keep track of the tasks",
};

static struct failure *share(struct failure *failure)
{
    failure->references++;
    return failure;
}

/* The list of those untold has a reference too. */
static struct failure *create(struct damage *damage, struct failure *cause, const weir_error *error)
{
    const size_t size = error ? strlen(error->message) + 1 : 0;
    struct failure *failure = malloc(sizeof *failure + size);
    if (!failure) {
        damage->is_total = true;
        return share(&no_memory);
    }
    *failure = (struct failure){
        .references = 2,
        .cause = cause ? share(cause) : NULL,
        .root = cause ? cause->root : failure,
        .is_untold = true,
        .told_from = UINT64_MAX,
        .status = error ? error->status : WEIR_OK,
        .message = error ? memcpy(failure + 1, error->message, size) : NULL,
    };
    LIST_INSERT_HEAD(&damage->untold, failure, untold_link);
    return failure;
}

struct failure *failure_create(struct damage *damage, weir_status status, const char *format, ...)
{
    weir_error error = {.status = status};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.message, sizeof error.message, format, arguments);
    va_end(arguments);
    return create(damage, NULL, &error);
}

struct failure *failure_derive(struct damage *damage, struct failure *cause)
{
    return create(damage, cause, NULL);
}

void failure_release(struct failure *failure)
{
    while (failure && --failure->references == 0 && failure != &no_memory) {
        struct failure *cause = failure->cause;
        free(failure);
        failure = cause;
    }
}

static void note_as_told(struct failure *failure, uint64_t next)
{
    LIST_REMOVE(failure, untold_link);
    failure->told_from = next;
    failure->is_untold = false;
}

/* The caller has a reference, and each failure has one to its cause, so none is freed here. */
void failure_tell(struct failure *failure, uint64_t next)
{
    for (; failure && failure->is_untold; failure = failure->cause) {
        note_as_told(failure, next);
        failure->references--;
    }
}

static void add_mark(struct damage *damage, struct key range, struct failure *failure)
{
    if (range.major >= range.minor)
        return;
    struct mark *mark = malloc(sizeof *mark);
    if (!mark) {
        damage->is_total = true;
        return;
    }
    *mark = (struct mark){.node.key = range, .failure = share(failure)};
    tree_insert_range(&damage->marks, &mark->node);
}

void damage_mend(struct damage *damage, struct key range)
{
    for (struct mark *mark; (mark = (struct mark *)tree_first_overlap(&damage->marks, range));) {
        tree_remove(&damage->marks, &mark->node);
        add_mark(damage, (struct key){mark->node.key.major, range.major}, mark->failure);
        add_mark(damage, (struct key){range.minor, mark->node.key.minor}, mark->failure);
        failure_release(mark->failure);
        free(mark);
    }
}

void damage_mark(struct damage *damage, struct key range, struct failure *failure)
{
    damage_mend(damage, range);
    add_mark(damage, range, failure);
}

/* A NaN, as floats and as doubles. */
static uint8_t stamp_at(const uint8_t *byte)
{
    return (uint8_t)(UINT64_C(0x7ff9e1d77fd5c3a9) >> 8 * ((uintptr_t)byte % STAMP_PERIOD));
}

/* These two hold up every other task, so they take only the first period byte by byte. */
void damage_stamp(uint8_t *bytes, size_t size)
{
    for (uint8_t *byte = bytes; byte < bytes + MIN(size, STAMP_PERIOD); byte++)
        *byte = stamp_at(byte);
    for (size_t done = STAMP_PERIOD; done < size; done *= 2)
        memcpy(bytes + done, bytes, MIN(done, size - done));
}

static bool is_stamped(const uint8_t *bytes, size_t size)
{
    const size_t head = MIN(size, STAMP_PERIOD);
    for (const uint8_t *byte = bytes; byte < bytes + head; byte++)
        if (*byte != stamp_at(byte))
            return false;
    return size >= MIN_STAMP && memcmp(bytes, bytes + head, size - head) == 0;
}

struct failure *damage_find(const struct damage *damage, const uint8_t *bytes, size_t size,
                            uint64_t since)
{
    const struct key range = {(uintptr_t)bytes, (uintptr_t)bytes + size};
    for (struct node *node = tree_first_overlap(&damage->marks, range); node;
         node = tree_next_overlap(node, range)) {
        struct failure *failure = ((struct mark *)node)->failure;
        const uint64_t begin = MAX(node->key.major, range.major);
        const uint64_t end = MIN(node->key.minor, range.minor);
        if (since < failure->told_from || is_stamped(bytes + (begin - range.major), end - begin))
            return failure;
    }
    return NULL;
}

struct failure *damage_find_total(const struct damage *damage)
{
    return damage->is_total ? &no_memory : NULL;
}

void damage_tell_all(struct damage *damage)
{
    for (struct failure *failure = LIST_FIRST(&damage->untold), *next; failure; failure = next) {
        next = LIST_NEXT(failure, untold_link);
        note_as_told(failure, 0);
        failure_release(failure);
    }
    damage->is_total = false;
}

void damage_free(struct damage *damage)
{
    damage_mend(damage, (struct key){0, UINT64_MAX});
}
