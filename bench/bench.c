#include "bench/bench.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "pipeline/counters.h"

void die(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    exit(1);
}

void require_ok(weir_status status, const weir_error *error)
{
    if (status != WEIR_OK)
        die("%s", error->message);
}

void require_answer(struct answer found, struct answer expected)
{
    if (found.fingerprints != expected.fingerprints ||
        found.fingerprints_xor != expected.fingerprints_xor)
        die("wrong result: %" PRIu64 " fingerprints with XOR %016" PRIx64 ", not %" PRIu64
            " with %016" PRIx64,
            found.fingerprints, found.fingerprints_xor, expected.fingerprints,
            expected.fingerprints_xor);
}

void require_duplicates(uint64_t found, uint64_t evicted, uint64_t expected)
{
    if (found != expected || evicted > 0)
        die("wrong result: %" PRIu64 " duplicates, not %" PRIu64 ", and %" PRIu64 " evicted", found,
            expected, evicted);
}

void require_no_fault(const weir_engine *engine)
{
    weir_device_use use;
    for (size_t i = 0; weir_engine_device_use(engine, i, &use); i++)
        if (use.fault)
            die("%s was given up: %s", use.name, use.fault);
}

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory)
        die("out of memory");
    return memory;
}

double seconds_now(void)
{
    return (double)nanoseconds_now() / 1e9;
}

struct cpu_time cpu_time_now(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (struct cpu_time){(double)clock() / CLOCKS_PER_SEC,
                             (double)usage.ru_utime.tv_sec + (double)usage.ru_utime.tv_usec / 1e6};
}

static int compare_values(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double median_of(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_values);
    return count > 0 ? (values[(count - 1) / 2] + values[count / 2]) / 2 : NAN;
}

double median_seconds_cold(double (*run)(void *context), void *context, int runs)
{
    double *times = allocate((size_t)runs, sizeof *times);
    for (int i = 0; i < runs; i++)
        times[i] = run(context);
    double median = median_of(times, (size_t)runs);
    free(times);
    return median;
}

double median_seconds(double (*run)(void *context), void *context, int runs)
{
    run(context);
    return median_seconds_cold(run, context, runs);
}

void print_heading(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    putchar('\n');
    vprintf(format, arguments);
    putchar('\n');
    fflush(stdout);
    va_end(arguments);
}

void print_figure(const char *what, double value, const char *unit, const char *baseline_name,
                  double baseline)
{
    printf("  %-42s %8.2f %-4s", what, value, unit);
    if (baseline_name)
        printf(" | %-28s %8.2f | x %.2f", baseline_name, baseline, value / baseline);
    putchar('\n');
    fflush(stdout);
}

void default_rabin(struct rabin *rabin, bool whole_frame)
{
    rabin_init(rabin, &(struct rabin_settings){RABIN_DEFAULT_POLYNOMIAL, 32, 8, 0, whole_frame});
}

uint32_t core_count(void)
{
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) != 0)
        die("cannot count the cores");
    return (uint32_t)CPU_COUNT(&cores);
}

/* The driver has threads of its own, which count too. */
void confine_every_thread(const cpu_set_t *cores)
{
    DIR *threads = opendir("/proc/self/task");
    if (!threads)
        die("cannot list the threads");
    for (struct dirent *thread; (thread = readdir(threads));)
        if (thread->d_name[0] != '.' &&
            sched_setaffinity((pid_t)strtol(thread->d_name, NULL, 10), sizeof *cores, cores) != 0 &&
            errno != ESRCH)
            die("cannot choose a thread's cores");
    closedir(threads);
}

cpu_set_t keep_to_cores(int count)
{
    cpu_set_t all;
    cpu_set_t few;
    CPU_ZERO(&few);
    if (sched_getaffinity(0, sizeof all, &all) != 0)
        die("cannot list the cores");
    for (size_t core = 0; core < CPU_SETSIZE && CPU_COUNT(&few) < count; core++)
        if (CPU_ISSET(core, &all))
            CPU_SET(core, &few);
    confine_every_thread(&few);
    return all;
}

static void note_gpu(void *found, const weir_device_info *device)
{
    *(bool *)found |= device->usable && strncmp(device->name, "cuda", 4) == 0;
}

bool has_gpu(void)
{
    bool found = false;
    weir_list_devices(note_gpu, &found);
    return found;
}

static char scratch_paths[SCRATCH_FILES][1024];

static void remove_scratch(void)
{
    for (size_t i = 0; i < SCRATCH_FILES; i++)
        unlink(scratch_paths[i]);
}

static void remove_scratch_and_end(int signal)
{
    remove_scratch();
    _exit(128 + signal);
}

const char *scratch_path(enum scratch_file file)
{
    if (!*scratch_paths[0]) {
        const char *folder = getenv("TMPDIR");
        for (size_t i = 0; i < SCRATCH_FILES; i++)
            snprintf(scratch_paths[i], sizeof scratch_paths[i], "%s/weir-bench-%d-%zu.pcap",
                     folder ? folder : "/dev/shm", getpid(), i);
        atexit(remove_scratch);
        signal(SIGINT, remove_scratch_and_end);
        signal(SIGTERM, remove_scratch_and_end);
    }
    unlink(scratch_paths[file]);
    return scratch_paths[file];
}

uint64_t wanted_bench_size(unsigned least, unsigned usual)
{
    const char *text = getenv("WEIR_BENCH_GIB");
    char *end = NULL;
    const uint64_t gibibytes = text ? strtoull(text, &end, 10) : usual;
    if ((end && *end) || gibibytes < least || gibibytes > 1024)
        die("WEIR_BENCH_GIB must be a whole number from %u to 1024", least);
    return gibibytes << 30;
}

weir_trace_totals generate_capture(const char *path, const weir_trace_options *options)
{
    weir_error error;
    weir_output *output;
    weir_trace_totals totals;
    require_ok(weir_output_open(&output, path, NULL, &error), &error);
    require_ok(weir_generate(options, output, &totals, &error), &error);
    require_ok(weir_output_close(output, true, &error), &error);
    return totals;
}

weir_trace_totals generate_object_capture(const char *path,
                                          const weir_object_trace_options *options)
{
    weir_error error;
    weir_output *output;
    weir_trace_totals totals;
    require_ok(weir_output_open(&output, path, NULL, &error), &error);
    require_ok(weir_generate_objects(options, output, &totals, &error), &error);
    require_ok(weir_output_close(output, true, &error), &error);
    return totals;
}

weir_trace_totals generate_into(const weir_sink *sink, const weir_trace_options *options)
{
    const char *path = scratch_path(SCRATCH_INPUT);
    const weir_trace_totals totals = generate_capture(path, options);
    weir_error error;
    weir_engine *engine;
    weir_source *source;
    require_ok(weir_engine_create(&engine, &error), &error);
    require_ok(weir_source_open_file(&source, path, NULL, &error), &error);
    require_ok(weir_engine_run(engine, source, sink, &error), &error);
    weir_source_close(source);
    weir_engine_destroy(engine);
    unlink(path);
    return totals;
}

weir_trace_options trace_with_copies(uint64_t frame_size, uint64_t packets, uint64_t rate)
{
    weir_trace_options options = weir_trace_defaults();
    options.sizes = frame_size == MIXED_SIZES ? WEIR_SIZES_MIXED : WEIR_SIZES_RANGE;
    options.min_frame = options.max_frame = frame_size;
    options.packets = packets;
    options.rate = rate;
    options.duplicates = 0.1;
    return options;
}
