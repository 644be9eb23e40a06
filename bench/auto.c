/* The whole command under `auto`, beside each fixed back end, on cached files of many sizes. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "bench/child.h"

enum { AUTO, CPU, CUDA, HYBRID, BACKENDS, MIN_ROUNDS = 3, MAX_ROUNDS = 31 };

/* In seconds. Rounds go on for the first, and none starts after the second. */
#define SHORTEST_TRIAL 0.3
#define LONGEST_TRIAL 3.0
/* A fixed back end that takes this many times as long as another is not run again. */
#define HOPELESS 1.5

static const char *const backends[BACKENDS] = {"auto", "cpu", "cuda", "hybrid"};

struct capture {
    const char *weir, *path;
    size_t backend_count;
    weir_trace_totals totals;
    struct answer answer;
};

struct trial {
    const struct capture *capture;
    const char *command, *option;
    double seconds[BACKENDS][MAX_ROUNDS];
    size_t runs[BACKENDS];
    bool auto_used_gpu;
};

static struct child run(const struct trial *trial, size_t backend)
{
    return child_run((const char *[]){trial->capture->weir, trial->command, "-q", "-r",
                                      trial->capture->path, "--stats-json", "-", "--backend",
                                      backends[backend], trial->option, NULL});
}

static void run_and_check(struct trial *trial, size_t backend)
{
    const struct child child = run(trial, backend);
    if (strcmp(trial->command, "dedup") == 0)
        require_duplicates(stats_count(child.stats, "duplicates"),
                           stats_count(child.stats, "evicted"), trial->capture->totals.duplicates);
    else
        require_answer(stats_answer(child.stats), trial->capture->answer);
    if (backend == AUTO)
        trial->auto_used_gpu |=
            strcmp(json_string_value(json_object_get(child.stats, "backend")), "cpu") != 0;
    trial->seconds[backend][trial->runs[backend]++] = child_finish(child, false);
}

static double seconds_of(struct trial *trial, size_t backend)
{
    return median_of(trial->seconds[backend], trial->runs[backend]);
}

static double best_fixed(struct trial *trial)
{
    double best = INFINITY;
    for (size_t backend = CPU; backend < trial->capture->backend_count; backend++)
        best = fmin(best, seconds_of(trial, backend));
    return best;
}

/* They take turns, so that a slow spell of the machine hits them all. */
static void run_rounds(struct trial *trial)
{
    double spent = 0;
    for (size_t round = 0; round < MAX_ROUNDS && spent < LONGEST_TRIAL &&
                           (round < MIN_ROUNDS || spent < SHORTEST_TRIAL);
         round++) {
        const double start = seconds_now();
        for (size_t backend = 0; backend < trial->capture->backend_count; backend++)
            if (round == 0 || backend == AUTO ||
                seconds_of(trial, backend) < HOPELESS * best_fixed(trial))
                run_and_check(trial, backend);
        spent += round > 0 ? seconds_now() - start : 2 * seconds_of(trial, AUTO);
    }
}

static void compare(const struct capture *capture, const char *size, const char *command,
                    const char *option)
{
    struct trial trial = {capture, command, .option = option};
    run_rounds(&trial);
    printf("  %-7s %-11s %-12s", size, command, option ? option : "");
    for (size_t backend = 0; backend < capture->backend_count; backend++)
        printf(" | %s %7.1f", backends[backend], 1e3 * seconds_of(&trial, backend));
    printf(" | x %.2f of the best, %zu runs%s\n", seconds_of(&trial, AUTO) / best_fixed(&trial),
           trial.runs[AUTO], trial.auto_used_gpu ? ", with the GPU" : "");
    fflush(stdout);
}

/* The CPU's answer stands for all, and finding it warms the cache. */
static void prepare(struct capture *capture, uint64_t size)
{
    weir_trace_options options = trace_with_copies(MIXED_SIZES, 0, 25 * MILLION);
    options.file_bytes = size;
    capture->path = scratch_path(SCRATCH_INPUT);
    capture->totals = generate_capture(capture->path, &options);
    const struct child child = run(&(struct trial){capture, .command = "fingerprint"}, CPU);
    capture->answer = stats_answer(child.stats);
    json_decref(child.stats);
}

void bench_auto(const char *weir)
{
    const uint64_t largest = wanted_bench_size(1, 16);
    char largest_name[16];
    snprintf(largest_name, sizeof largest_name, "%u GiB", (unsigned)(largest >> 30));
    const struct {
        uint64_t bytes;
        const char *name;
    } sizes[] = {{100000, "100 KB"},
                 {30 * MILLION, "30 MB"},
                 {1000 * MILLION, "1 GB"},
                 {largest, largest_name}};

    struct capture capture = {weir, .backend_count = child_has_gpu() ? BACKENDS : CUDA};
    print_heading("The whole command, in ms, on a cached pcap of mixed sizes with 10%% copies");
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        prepare(&capture, sizes[i].bytes);
        compare(&capture, sizes[i].name, "fingerprint", NULL);
        compare(&capture, sizes[i].name, "dedup", NULL);
    }
    compare(&capture, largest_name, "fingerprint", "--isa=scalar");
    compare(&capture, largest_name, "fingerprint", "--threads=2");
    scratch_path(SCRATCH_INPUT);
}
