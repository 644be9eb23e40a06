/* Failures, and the bytes that they have spoiled. A task that reads such a byte fails too, and one
 * that writes it mends it. Tasks that share bytes run in order, so that is exact. Once the program
 * has been told of a failure it may refill those bytes, or free them, so their marks lapse.
 *
 * A thread may submit a reader before it hears what another was told. So outputs that held nothing
 * of use are stamped, and their marks hold for as long as the stamp does. */
#ifndef PIPELINE_TASKS_DAMAGE_H
#define PIPELINE_TASKS_DAMAGE_H

#include <stdatomic.h>
#include <sys/queue.h>

#include <weir/error.h>

#include "pipeline/tasks/tree.h"

/* Of one task or one device. Handles keep it beyond the set's end. */
struct failure {
    atomic_size_t references;
    struct failure *cause;      /* that spoiled its input, or NULL */
    const struct failure *root; /* the first of those, or itself */

    atomic_bool is_untold; /* so the set is still open */
    LIST_ENTRY(failure) untold_link;
    uint64_t told_from; /* the first task that was submitted after it was told */

    /* Of a root. */
    weir_status status;
    const char *message;
};

/* Start from {0}. */
struct damage {
    struct tree marks; /* disjoint ranges */
    LIST_HEAD(, failure) untold;
    /* There was no memory to keep the records, so no task can be trusted to run. */
    bool is_total;
};

/* These never give NULL. */
struct failure *failure_create(struct damage *damage, weir_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
struct failure *failure_derive(struct damage *damage, struct failure *cause);
/* Accepts NULL. */
void failure_release(struct failure *failure);

/* The program has learned of it, and so of its causes. `next` is the next task's number. */
void failure_tell(struct failure *failure, uint64_t next);

void damage_mark(struct damage *damage, struct key range, struct failure *failure);
void damage_mend(struct damage *damage, struct key range);

/* Overwrites the bytes. */
void damage_stamp(uint8_t *bytes, size_t size);

/* What stops a task from reading the bytes, which the program last had before the task numbered
 * `since`; or NULL. */
struct failure *damage_find(const struct damage *damage, const uint8_t *bytes, size_t size,
                            uint64_t since);
/* The same, whatever it reads. */
struct failure *damage_find_total(const struct damage *damage);

/* These two while no task is under way. */
void damage_tell_all(struct damage *damage);
void damage_free(struct damage *damage);

#endif
