/* Failures, and the bytes that they have spoiled. A task that reads such a byte fails too, and one
 * that writes it mends it. Tasks that share bytes run in order, so that is exact. */
#ifndef PIPELINE_TASKS_DAMAGE_H
#define PIPELINE_TASKS_DAMAGE_H

#include <stdatomic.h>

#include <weir/error.h>

#include "pipeline/tasks/tree.h"

/* A first cause. The tasks that fail through it share it, and their handles outlive the set. */
struct failure {
    atomic_size_t references;
    atomic_size_t marks;
    /* Tasks from this number on were submitted by a program that knew, so it does not stop them. */
    uint64_t known_from;
    weir_error error;
};

/* Start from {0}. */
struct damage {
    struct tree marks; /* disjoint ranges */
    /* There was no memory to keep the records, so no task can be trusted to run. */
    bool is_total;
};

/* These never give NULL. */
struct failure *failure_create(struct damage *damage, weir_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
struct failure *failure_share(struct failure *failure);
/* Accepts NULL. */
void failure_release(struct failure *failure);

/* The tasks up to number `latest` have been submitted, so the program cannot refill the range for
 * them, whatever it knows. */
void damage_mark(struct damage *damage, struct key range, struct failure *failure, uint64_t latest);
void damage_mend(struct damage *damage, struct key range);

/* What stops the task of that number from reading the range, or NULL. It is not shared. */
struct failure *damage_find(const struct damage *damage, struct key range, uint64_t number);
/* The same, whatever it reads. */
struct failure *damage_find_total(const struct damage *damage);

void damage_clear(struct damage *damage);

#endif
