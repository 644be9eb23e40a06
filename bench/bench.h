/* What the benchmarks share. Any failure, and any wrong result, ends the program. */
#ifndef BENCH_BENCH_H
#define BENCH_BENCH_H

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

#include <weir/weir.h>

#include "kernels/rabin/rabin.h"

struct answer {
    uint64_t fingerprints, fingerprints_xor;
};

_Noreturn void die(const char *format, ...) __attribute__((format(printf, 1, 2)));
void require_ok(weir_status status, const weir_error *error);
void require_answer(struct answer found, struct answer expected);
void require_duplicates(uint64_t found, uint64_t evicted, uint64_t expected);
/* A GPU that fails leaves its work to the CPU, and the run still succeeds. */
void require_no_fault(const weir_engine *engine);

/* Zeroed. */
void *allocate(size_t count, size_t size);

double seconds_now(void);

/* Seconds that this process has run: in all, and outside the kernel. */
struct cpu_time {
    double total, user;
};
struct cpu_time cpu_time_now(void);

/* Sorts the values. The median of none is NaN. */
double median_of(double *values, size_t count);

/* The median of `runs` calls, after one more that warms up. Each call gives its own time. */
double median_seconds(double (*run)(void *context), void *context, int runs);
/* The same for long runs, with none to warm up. */
double median_seconds_cold(double (*run)(void *context), void *context, int runs);

void print_heading(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* A figure beside its baseline, which is in the same unit. */
void print_figure(const char *what, double value, const char *unit, const char *baseline_name,
                  double baseline);

static inline double gigabytes_a_second(uint64_t bytes, double seconds)
{
    return (double)bytes / seconds / 1e9;
}

static inline double percent(uint64_t part, uint64_t whole)
{
    return 100 * (double)part / (double)whole;
}

/* The engine's default fingerprints. */
void default_rabin(struct rabin *rabin, bool whole_frame);
uint32_t core_count(void);
bool has_gpu(void);

/* Gives the cores that the program had, for confine_every_thread to restore. */
cpu_set_t keep_to_cores(int count);
void confine_every_thread(const cpu_set_t *cores);

/* A free path for a large file, in TMPDIR or else in memory. It is removed when the program ends.
 */
enum scratch_file {
    SCRATCH_INPUT,
    SCRATCH_OUTPUT,
    SCRATCH_OBJECTS,
    SCRATCH_MANY, /* the first of several */
    SCRATCH_FILES = SCRATCH_MANY + 8
};
const char *scratch_path(enum scratch_file file);

/* In bytes: WEIR_BENCH_GIB, or else the usual. The arguments are in GiB. */
uint64_t wanted_bench_size(unsigned least, unsigned usual);

weir_trace_totals generate_capture(const char *path, const weir_trace_options *options);
weir_trace_totals generate_object_capture(const char *path,
                                          const weir_object_trace_options *options);
/* The sink gets the packets, some batches in several parts. */
weir_trace_totals generate_into(const weir_sink *sink, const weir_trace_options *options);

/* A tenth of the packets are copies. `rate` spaces the timestamps. */
enum { MIXED_SIZES = 0 };
#define MILLION UINT64_C(1000000)
weir_trace_options trace_with_copies(uint64_t frame_size, uint64_t packets, uint64_t rate);

/* The sections. `weir` is the command's path. */
void bench_breadth(const char *weir);
void bench_calls(const char *weir);
void bench_command(const char *weir);
void bench_dedup_command(const char *weir);
void bench_dedup_library(void);
void bench_codec_command(const char *weir);
void bench_codec_library(void);
void bench_anchors(void);
void bench_density(void);
void bench_link(void);
void bench_veth(const char *weir);
void bench_cpu(void);
void bench_hybrid(void);
void bench_auto(const char *weir);
void bench_ready_tasks(void);
void bench_tasks_fake(void);
void bench_cuda_tasks(void);
void bench_cuda_kernel(void);
void bench_cuda_streams(void);

#endif
