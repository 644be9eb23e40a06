/* The whole encoder on one core, at each density of anchors. */
#include <stdio.h>

#include "bench/encoding.h"
#include "kernels/match/index.h"
#include "kernels/rabin/anchors.h"

enum { RUNS = 5 };

/* The kernel's time goes on fresh pages for the cache and the index, and varies most. */
static void print_density(weir_engine *engine, const struct held_objects *objects, uint32_t bits)
{
    const weir_match_options options = {.select_bits = bits};
    const struct match_tally checked = check_matches(engine, &options, objects);
    double total[RUNS];
    double user[RUNS];
    for (size_t i = 0; i < RUNS; i++) {
        const struct cpu_time start = cpu_time_now();
        encode_objects(engine, &options, &checked);
        const struct cpu_time end = cpu_time_now();
        total[i] = end.total - start.total;
        user[i] = end.user - start.user;
    }
    const size_t size = objects->file.size;
    printf("  1/%-4u %24.2f %9.2f %10zu %17.2f %13.2f\n", 1U << bits,
           percent(checked.matched_repeats, objects->repeats.bytes),
           percent(weir_engine_counter(engine, WEIR_OUTPUT_BYTES), size),
           sizeof(struct index_bucket) << index_bits_for(WEIR_DEFAULT_CACHE, bits) >> 20,
           gigabytes_a_second(size, median_of(total, RUNS)),
           gigabytes_a_second(size, median_of(user, RUNS)));
    fflush(stdout);
}

void bench_density(void)
{
    struct held_objects objects = hold_objects(object_capture());
    print_heading("The whole encoder on one core, by density, on %.2f GB of objects",
                  (double)objects.file.size / 1e9);
    printf("  %-6s %24s %9s %10s %17s %13s\n", "", "repeated payload found %", "output %",
           "index MiB", "GB/s of CPU time", "of user time");
    const cpu_set_t all = keep_to_cores(1);
    weir_engine *engine = start_engine(WEIR_BACKEND_CPU);
    for (uint32_t bits = ANCHOR_MIN_SELECT_BITS; bits <= ANCHOR_MAX_SELECT_BITS; bits++)
        print_density(engine, &objects, bits);
    weir_engine_destroy(engine);
    confine_every_thread(&all);
    held_objects_free(&objects);
}
