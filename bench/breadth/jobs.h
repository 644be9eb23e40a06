/* What the command is asked to do with each input. */
#ifndef BENCH_BREADTH_JOBS_H
#define BENCH_BREADTH_JOBS_H

#include <stdbool.h>
#include <stddef.h>

/* Commands are for the shell. $WEIR is the program and $IN the input. $MADE and $OUT are free
 * names, which may take a suffix. */
struct peer {
    const char *name, *command;
};

struct job {
    const char *name;
    const char *inputs;  /* a list with commas, or NULL for all */
    const char *prepare; /* or NULL */
    const char *command;
    struct peer peer; /* without one, the limit is reading the file, or the link for `cuda` */
    bool is_for_cpu;  /* the back end makes no difference */
    bool reads_other_packets;
    const char
        *bytes_key; /* in the statistics, if it is not input_bytes; it must be the input's size */
};

extern const struct job jobs[];
extern const size_t job_count;

#endif
