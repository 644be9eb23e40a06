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
    struct tree unknown; /* its marks that the program has not been told of, by their makers */
    atomic_bool has_unknown;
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

/* `maker` is the number of the task that failed, or 0 if a device did. */
void damage_mark(struct damage *damage, struct key range, struct failure *failure, uint64_t maker);
void damage_mend(struct damage *damage, struct key range);

/* The program knows that the task `told` has failed, and may have refilled what that task and
 * earlier ones spoiled. So those marks do not stop the tasks from number `next` on. */
void damage_acknowledge(struct failure *failure, uint64_t told, uint64_t next);

/* What stops the task of that number from reading the range, or NULL. It is not shared. */
struct failure *damage_find(const struct damage *damage, struct key range, uint64_t number);
/* The same, whatever it reads. */
struct failure *damage_find_total(const struct damage *damage);

void damage_clear(struct damage *damage);

#endif
