/* Figures as tab-separated rows, and the choice of which to measure. */
#ifndef BENCH_BREADTH_TABLE_H
#define BENCH_BREADTH_TABLE_H

#include "bench/bench.h"

struct row {
    const char *job, *input, *backend;
    uint64_t bytes, packets;
    double seconds, peak_mebibytes; /* the peak is 0 if it was not measured */
    const char *limit;              /* what bounds the job, or its peer */
    double limit_seconds;           /* for the same bytes */
};

void print_column_names(void);
void print_row(const struct row *row);

/* Commas part the names. NULL stands for all. */
bool is_in_list(const char *list, const char *name);

/* WEIR_BENCH_JOBS, WEIR_BENCH_INPUTS and WEIR_BENCH_BACKENDS are such lists. */
bool is_job_chosen(const char *job);
bool is_input_chosen(const char *input);
bool is_backend_chosen(const char *backend);

#endif
