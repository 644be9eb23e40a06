#include "bench/bench.h"

#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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

double seconds_now(void)
{
    return (double)nanoseconds_now() / 1e9;
}

static int compare_seconds(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double median_seconds(double (*run)(void *context), void *context, int runs)
{
    double *times = calloc((size_t)runs, sizeof *times);
    if (!times)
        die("out of memory");
    run(context);
    for (int i = 0; i < runs; i++)
        times[i] = run(context);
    qsort(times, (size_t)runs, sizeof *times, compare_seconds);
    double median = times[runs / 2];
    free(times);
    return median;
}

void print_heading(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    putchar('\n');
    vprintf(format, arguments);
    putchar('\n');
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

static char scratch_path[1024];

static void remove_scratch(void)
{
    unlink(scratch_path);
}

static void remove_scratch_and_end(int signal)
{
    remove_scratch();
    _exit(128 + signal);
}

const char *scratch_capture(void)
{
    if (!*scratch_path) {
        const char *folder = getenv("TMPDIR");
        snprintf(scratch_path, sizeof scratch_path, "%s/weir-bench-%d.pcap",
                 folder ? folder : "/dev/shm", getpid());
        atexit(remove_scratch);
        signal(SIGINT, remove_scratch_and_end);
        signal(SIGTERM, remove_scratch_and_end);
    }
    remove_scratch();
    return scratch_path;
}
