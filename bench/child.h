/* Runs commands, and measures them. */
#ifndef BENCH_CHILD_H
#define BENCH_CHILD_H

#include <jansson.h>

#include "bench/bench.h"

struct child {
    json_t *stats; /* the object on its standard output, or NULL */
    double seconds, peak_mebibytes;
};

/* The command must succeed. */
struct child child_run(const char *const *arguments);

struct child child_shell(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Frees the statistics, and gives the seconds. */
double child_finish(struct child child, bool leaves_out_startup);

static inline uint64_t stats_count(const json_t *stats, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(stats, key));
}

struct answer stats_answer(const json_t *stats);

bool has_program(const char *name);

/* Asks a child, so that this process stays small. */
bool child_has_gpu(void);

#endif
