/* The CPU kernels on batches in memory. */
#include <stdio.h>

#include "bench/workload.h"

/* Gear, the hash of FastCDC, is the cheapest rolling hash in wide use. This only counts its hits.
 */
static double run_gear(void *context)
{
    const struct workload *workload = context;
    const uint64_t *table = (const uint64_t *)(workload->data + workload->columns.offset[0]);
    const uint8_t *data = workload->data;
    double start = seconds_now();
    uint64_t hash = 0;
    uint64_t selected = 0;
    for (uint32_t at = workload->columns.offset[0], end = workload->end; at < end; at++) {
        hash = (hash << 1) + table[data[at]];
        selected += hash >> 56 == 0;
    }
    double seconds = seconds_now() - start;
    if (selected < workload->bytes / 512 || selected > workload->bytes / 128)
        die("Gear should select one position in 256");
    return seconds;
}

void bench_cpu(void)
{
    struct workload workload;
    workload_of_payloads(&workload);
    print_heading("CPU, bare payloads in memory");

    const struct rabin_variant scalar = rabin_best_variant(WEIR_ISA_SCALAR);
    double table = workload_variant_rate(&workload, scalar, 1, 1, 1);
    double gear = gigabytes_a_second(workload.bytes, median_seconds(run_gear, &workload, 1));
    print_figure("1 core, scalar (table Rabin)", table, "GB/s", "Gear hash", gear);
    for (size_t i = 1; i < RABIN_VARIANTS; i++) {
        struct rabin_variant variant = rabin_variant(i);
        char what[128];
        snprintf(what, sizeof what, "1 core, %s", variant.needs);
        if (variant.scan)
            print_figure(what, workload_variant_rate(&workload, variant, 1, 1, 5), "GB/s",
                         "Gear hash", gear);
    }

    const uint32_t cores = core_count();
    const struct rabin_variant best = rabin_best_variant(WEIR_ISA_AUTO);
    char what[128];
    snprintf(what, sizeof what, "%u cores, %s", cores, best.name);
    print_figure(what, workload_variant_rate(&workload, best, cores, cores | 1, 5), "GB/s",
                 "table Rabin, same cores", workload_variant_rate(&workload, scalar, cores, 1, 1));

    print_figure("reading the same memory, 1 core", workload_reading_rate(&workload, 1, 1, 5),
                 "GB/s", NULL, 0);
    print_figure("reading the same memory, all cores",
                 workload_reading_rate(&workload, cores, cores | 1, 5), "GB/s", NULL, 0);
    workload_free(&workload);
}
