#include "bench/breadth/table.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void print_column_names(void)
{
    puts("job\tinput\tbackend\tms\tGB/s\tMpps\tMiB\tlimit\tlimit GB/s\tshare");
}

void print_row(const struct row *row)
{
    printf("%s\t%s\t%s\t%.1f\t%.2f\t%.1f\t%.0f\t%s\t%.2f\t%.2f\n", row->job, row->input,
           row->backend, 1e3 * row->seconds, gigabytes_a_second(row->bytes, row->seconds),
           (double)row->packets / row->seconds / 1e6, row->peak_mebibytes, row->limit,
           gigabytes_a_second(row->bytes, row->limit_seconds), row->limit_seconds / row->seconds);
    fflush(stdout);
}

bool is_in_list(const char *list, const char *name)
{
    for (const char *word = list; word && *word; word += strspn(word, ",")) {
        const size_t size = strcspn(word, ",");
        if (size == strlen(name) && memcmp(word, name, size) == 0)
            return true;
        word += size;
    }
    return !list;
}

bool is_job_chosen(const char *job)
{
    return is_in_list(getenv("WEIR_BENCH_JOBS"), job);
}

bool is_input_chosen(const char *input)
{
    return is_in_list(getenv("WEIR_BENCH_INPUTS"), input);
}

bool is_backend_chosen(const char *backend)
{
    return is_in_list(getenv("WEIR_BENCH_BACKENDS"), backend);
}
