/* What a CPU task costs, and the ready-made tasks from submission to the end of the wait. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/empty_tasks.h"
#include "io/generate_record.h"

enum { IN_A_CALL = 1000, SORTED_KEYS = 4 << 20, PLAIN_SIZE = 256 << 20, RUNS = 3 };

static void print_empty(struct empty_load load, const char *name)
{
    print_figure(name, empty_task_rate(load, IN_A_CALL), "M/s", "one at a time",
                 empty_task_rate(load, 1));
}

static void fill_randomly(uint64_t *words, size_t size)
{
    for (size_t i = 0; i < size / sizeof *words; i++)
        words[i] = trace_random(1, i);
}

static int compare_32(const void *a, const void *b)
{
    return (*(const uint32_t *)a > *(const uint32_t *)b) -
           (*(const uint32_t *)a < *(const uint32_t *)b);
}

static int compare_64(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* The first is the CPU, with one thread. */
struct places {
    size_t count;
    weir_engine *engines[2];
    weir_tasks *tasks[2];
};

static void print_place(const char *what, size_t place, double value, const char *unit,
                        const char *baseline_name, double baseline)
{
    char name[64];
    snprintf(name, sizeof name, "%s, %s", what, place == 0 ? "one core" : "GPU with its copies");
    print_figure(name, value, unit, baseline_name, baseline);
}

struct sort_run {
    weir_tasks *tasks;
    weir_sort_options options;
    const void *expected;
};

static double time_sort(void *context)
{
    const struct sort_run *run = context;
    const size_t size = run->options.count * run->options.key_size;
    weir_error error;
    fill_randomly(run->options.keys, size);
    const double start = seconds_now();
    require_ok(weir_tasks_sort(run->tasks, &run->options, NULL, &error), &error);
    require_ok(weir_tasks_wait(run->tasks, &error), &error);
    const double seconds = seconds_now() - start;
    if (memcmp(run->options.keys, run->expected, size) != 0)
        die("wrong result: the keys are not in qsort's order");
    return seconds;
}

static void bench_sort(const struct places *places, size_t key_size)
{
    void *expected = allocate(SORTED_KEYS, key_size);
    fill_randomly(expected, SORTED_KEYS * key_size);
    const double start = seconds_now();
    qsort(expected, SORTED_KEYS, key_size, key_size == 4 ? compare_32 : compare_64);
    const double baseline = SORTED_KEYS / (seconds_now() - start) / 1e6;

    struct sort_run run = {
        .options = {allocate(SORTED_KEYS, key_size), key_size, .count = SORTED_KEYS},
        .expected = expected,
    };
    for (size_t i = 0; i < places->count; i++) {
        run.tasks = places->tasks[i];
        print_place(key_size == 4 ? "sort, 32-bit keys" : "sort, 64-bit keys", i,
                    SORTED_KEYS / median_seconds(time_sort, &run, RUNS) / 1e6, "M/s", "qsort",
                    baseline);
    }
    free(run.options.keys);
    free(expected);
}

struct fingerprint_run {
    weir_tasks *tasks;
    weir_fingerprint_options options;
    struct answer expected; /* the first run's */
};

static double time_fingerprint(void *context)
{
    struct fingerprint_run *run = context;
    weir_error error;
    memset(run->options.hits, 0, run->options.hit_capacity * sizeof(weir_hit));
    const double start = seconds_now();
    require_ok(weir_tasks_fingerprint(run->tasks, &run->options, NULL, &error), &error);
    require_ok(weir_tasks_wait(run->tasks, &error), &error);
    const double seconds = seconds_now() - start;
    struct answer answer = {run->options.hit_count->found, 0};
    for (size_t i = 0; i < run->options.hit_capacity; i++)
        answer.fingerprints_xor ^= run->options.hits[i].fingerprint;
    if (run->expected.fingerprints == 0)
        run->expected = answer;
    require_answer(answer, run->expected);
    return seconds;
}

static void bench_fingerprint(const struct places *places)
{
    void *data = allocate(PLAIN_SIZE, 1);
    fill_randomly(data, PLAIN_SIZE);
    const size_t capacity = PLAIN_SIZE / 240;
    weir_hit_count count;
    struct fingerprint_run run = {.options = {data, PLAIN_SIZE,
                                              .hits = allocate(capacity, sizeof(weir_hit)),
                                              .hit_capacity = capacity, .hit_count = &count}};
    for (size_t i = 0; i < places->count; i++) {
        run.tasks = places->tasks[i];
        print_place("fingerprints", i,
                    gigabytes_a_second(PLAIN_SIZE, median_seconds(time_fingerprint, &run, RUNS)),
                    "GB/s", NULL, 0);
    }
    free(run.options.hits);
    free(data);
}

static struct places open_places(void)
{
    struct places places = {.count = has_gpu() ? 2 : 1};
    for (size_t i = 0; i < places.count; i++) {
        places.engines[i] =
            i == 0 ? engine_on(WEIR_BACKEND_CPU, 1) : engine_on(WEIR_BACKEND_CUDA, 0);
        places.tasks[i] = open_tasks(places.engines[i]);
    }
    return places;
}

void bench_ready_tasks(void)
{
    print_heading("Empty CPU tasks, %d in a call", IN_A_CALL);
    for_each_empty_load(print_empty);

    print_heading("Ready-made tasks in ordinary memory: %d random keys, and %d MiB of random bytes",
                  SORTED_KEYS, PLAIN_SIZE >> 20);
    const struct places places = open_places();
    bench_sort(&places, sizeof(uint32_t));
    bench_sort(&places, sizeof(uint64_t));
    bench_fingerprint(&places);
    for (size_t i = 0; i < places.count; i++) {
        close_tasks(places.tasks[i], places.engines[i]);
        weir_engine_destroy(places.engines[i]);
    }
}
