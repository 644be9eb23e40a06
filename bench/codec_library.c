/* weir_engine_encode on the object workload, from the caller's memory to /dev/null. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "bench/encoding.h"
#include "io/weir_format.h"

enum { RUNS = 3, FEW_CORES = 4 };
_Static_assert(RUNS % 2 == 1, "the median is one run's time");

struct hashed_part {
    pthread_t thread;
    const uint8_t *bytes;
    size_t size;
    uint64_t digest;
};

struct hash_run {
    const struct held_bytes *input;
    uint32_t threads;
    uint64_t digest; /* 0 before the first run */
};

static void *hash_part(void *context)
{
    struct hashed_part *part = context;
    for (size_t at = 0; at < part->size; at += MAX_FRAME_SIZE)
        part->digest += checksum(part->bytes + at, MIN(MAX_FRAME_SIZE, part->size - at), 0);
    return NULL;
}

static double run_hash(void *context)
{
    struct hash_run *run = context;
    struct hashed_part parts[FEW_CORES];
    const double start = seconds_now();
    for (uint32_t i = 0; i < run->threads; i++) {
        const size_t begin = run->input->size * i / run->threads;
        const size_t end = run->input->size * (i + 1) / run->threads;
        parts[i] = (struct hashed_part){.bytes = run->input->bytes + begin, .size = end - begin};
        if (pthread_create(&parts[i].thread, NULL, hash_part, &parts[i]) != 0)
            die("cannot start a thread");
    }
    uint64_t digest = 0;
    for (uint32_t i = 0; i < run->threads; i++) {
        pthread_join(parts[i].thread, NULL);
        digest += parts[i].digest;
    }
    const double seconds = seconds_now() - start;
    if (run->digest != 0 && run->digest != digest)
        die("wrong result: the input's hash changed");
    run->digest = digest;
    return seconds;
}

/* The frames' checks, which bound any encoder that takes them on the host. */
static double hash_rate(const struct held_bytes *input)
{
    struct hash_run run = {.input = input, .threads = MIN(core_count(), FEW_CORES)};
    return gigabytes_a_second(input->size, median_seconds_cold(run_hash, &run, RUNS));
}

struct copy_run {
    const struct held_bytes *input;
    struct held_bytes ring;
};

static double run_copy(void *context)
{
    const struct copy_run *run = context;
    const size_t ring_size = run->ring.capacity;
    const double start = seconds_now();
    for (size_t at = 0; at < run->input->size; at += ring_size)
        memcpy(run->ring.bytes, run->input->bytes + at, MIN(ring_size, run->input->size - at));
    const double seconds = seconds_now() - start;
    const size_t last = run->input->size - 1;
    if (run->ring.bytes[last % ring_size] != run->input->bytes[last])
        die("wrong result: the copy differs");
    return seconds;
}

/* Into as much memory as the cache has. The median leaves out the run that brings it in. */
static double copy_rate(const struct held_bytes *input)
{
    struct copy_run run = {input, held_bytes_create(WEIR_DEFAULT_CACHE)};
    const double seconds = median_seconds_cold(run_copy, &run, RUNS);
    held_bytes_free(&run.ring);
    return gigabytes_a_second(input->size, seconds);
}

struct timed_run {
    double seconds, startup_seconds, call_seconds;
    uint64_t matched, output_bytes;
};

struct encode_runs {
    weir_engine *engine;
    const struct match_tally *checked;
    struct timed_run runs[RUNS];
    size_t count;
};

static double run_encode(void *context)
{
    struct encode_runs *runs = context;
    struct timed_run *run = &runs->runs[runs->count++];
    run->call_seconds = encode_objects(runs->engine, NULL, runs->checked);
    run->seconds = (double)weir_engine_counter(runs->engine, WEIR_RUN_NANOSECONDS) / 1e9;
    run->startup_seconds =
        (double)weir_engine_counter(runs->engine, WEIR_STARTUP_NANOSECONDS) / 1e9;
    run->matched = weir_engine_counter(runs->engine, WEIR_REDUNDANT_BYTES);
    run->output_bytes = weir_engine_counter(runs->engine, WEIR_OUTPUT_BYTES);
    return run->seconds;
}

/* All the figures are those of the run with the median time. */
static void print_encoding(weir_engine *engine, const struct match_tally *checked,
                           const char *baseline_name, double baseline)
{
    struct encode_runs runs = {.engine = engine, .checked = checked};
    const double seconds = median_seconds_cold(run_encode, &runs, RUNS);
    const struct timed_run *run = runs.runs;
    while (run->seconds != seconds)
        run++;

    const size_t size = checked->input->size;
    char what[64];
    snprintf(what, sizeof what, "%s on %u core%s, first read to last write",
             weir_engine_get(engine, WEIR_BACKEND) == WEIR_BACKEND_CUDA ? "cuda" : "cpu",
             core_count(), core_count() == 1 ? "" : "s");
    print_figure(what, gigabytes_a_second(size, seconds), "GB/s", baseline_name, baseline);
    print_figure("  the whole call", gigabytes_a_second(size, run->call_seconds), "GB/s", NULL, 0);
    print_figure("  start-up", 1000 * run->startup_seconds, "ms", NULL, 0);
    print_figure("  matched, with headers, of the repeated",
                 percent(run->matched, checked->repeats->bytes), "%", NULL, 0);
    print_figure("  output, of the input", percent(run->output_bytes, size), "%", NULL, 0);
}

/* Gives the tally, against which the back end's other runs are checked too. */
static struct match_tally bench_backend(weir_backend backend, const struct held_objects *objects,
                                        const char *baseline_name, double baseline)
{
    weir_engine *engine = start_engine(backend);
    const struct match_tally checked = check_matches(engine, NULL, objects);
    print_encoding(engine, &checked, baseline_name, baseline);
    print_figure("  repeated payload found, exactly",
                 percent(checked.matched_repeats, objects->repeats.bytes), "%", NULL, 0);
    weir_engine_destroy(engine);
    return checked;
}

static void bench_cpu_again(const struct match_tally *checked, const char *baseline_name,
                            double baseline)
{
    weir_engine *engine = start_engine(WEIR_BACKEND_CPU);
    print_encoding(engine, checked, baseline_name, baseline);
    weir_engine_destroy(engine);
}

void bench_codec_library(void)
{
    static const char hash_name[] = "XXH3 alone, the same cores";
    struct held_objects objects = hold_objects(object_capture());
    print_heading("weir_engine_encode, memory to /dev/null: %.2f GB of objects, %.2f GB repeated",
                  (double)objects.file.size / 1e9, (double)objects.repeats.bytes / 1e9);

    const cpu_set_t all = keep_to_cores(FEW_CORES);
    const double hashing = hash_rate(&objects.file);
    if (has_gpu())
        bench_backend(WEIR_BACKEND_CUDA, &objects, hash_name, hashing);
    const struct match_tally checked =
        bench_backend(WEIR_BACKEND_CPU, &objects, hash_name, hashing);
    keep_to_cores(1);
    bench_cpu_again(&checked, "memcpy", copy_rate(&objects.file));
    confine_every_thread(&all);
    if (core_count() > FEW_CORES)
        bench_cpu_again(&checked, NULL, 0);
    held_objects_free(&objects);
}
