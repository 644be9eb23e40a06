/* Deduplication of packets in the caller's memory, by bursts and through the queue. */
#include <string.h>

#include "bench/held_trace.h"
#include "bench/workload.h"
#include "io/generate_record.h"

enum { RUNS = 3 };

static struct held_trace hold(weir_trace_options options)
{
    const uint64_t longest = options.sizes == WEIR_SIZES_RANGE ? options.max_frame : MAX_FRAME;
    struct held_trace trace = held_trace_create(options.packets, options.packets * longest);
    const weir_sink sink = held_trace_sink(&trace);
    trace.duplicates = generate_into(&sink, &options).duplicates;
    return trace;
}

/* The generator's copies follow within 20 packets. These are up to 40 ms late, so that the original
 * is in no cache, and the count proves the whole window. */
static struct held_trace hold_with_distant_copies(uint64_t packets, uint64_t rate)
{
    enum { FRAME = 64, ONE_COPY_IN = 10 };
    weir_trace_options options = trace_with_copies(FRAME, packets, rate);
    options.duplicates = 0;
    struct held_trace trace = hold(options);
    for (size_t i = ONE_COPY_IN; i < trace.count; i += ONE_COPY_IN) {
        const size_t reach = (i < rate / 25 ? i : rate / 25) / ONE_COPY_IN;
        const size_t original = i - 1 - trace_random(0, i) % reach * ONE_COPY_IN;
        memcpy(trace.data + i * FRAME, trace.packets[original].data, FRAME);
        trace.duplicates++;
    }
    return trace;
}

static double burst_mpps(const struct held_trace *trace, size_t burst)
{
    return (double)trace->count / MILLION /
           median_seconds(run_bursts, &(struct burst_run){trace, burst}, RUNS);
}

static void bench_bursts(void)
{
    print_heading("The burst interface, on one core");
    struct held_trace trace = hold(trace_with_copies(64, 15 * MILLION, 15 * MILLION));
    print_figure("64-byte packets at 15 Mpps, bursts of 32", burst_mpps(&trace, BURST), "Mpps",
                 "one at a time", burst_mpps(&trace, 1));
    held_trace_free(&trace);
    trace = hold_with_distant_copies(15 * MILLION, 15 * MILLION);
    print_figure("the same, with copies up to 40 ms late", burst_mpps(&trace, BURST), "Mpps", NULL,
                 0);
    held_trace_free(&trace);
    trace = hold(trace_with_copies(MIXED_SIZES, 2 * MILLION, 5 * MILLION));
    print_figure("mixed sizes at 5 Mpps, bursts of 32", burst_mpps(&trace, BURST), "Mpps", NULL, 0);
    held_trace_free(&trace);
}

/* Prints `amount` a second. */
static void bench_queue(const char *what, const struct held_trace *trace, weir_backend backend,
                        double amount, const char *unit)
{
    weir_error error;
    struct queue_run run = {.trace = trace};
    require_ok(weir_engine_create(&run.engine, &error), &error);
    require_ok(weir_engine_set(run.engine, WEIR_BACKEND, backend, &error), &error);
    const double copied = amount / median_seconds(run_queue, &run, RUNS);
    run.lends = true;
    print_figure(what, amount / median_seconds(run_queue, &run, RUNS), unit, "memory not lent",
                 copied);
    weir_engine_destroy(run.engine);
}

static void bench_small_packets(void)
{
    print_heading("The queue, 64-byte packets at 100 Mpps");
    struct held_trace trace = hold(trace_with_copies(64, 50 * MILLION, 100 * MILLION));
    const double millions = (double)trace.count / MILLION;
    bench_queue("defaults", &trace, WEIR_BACKEND_AUTO, millions, "Mpps");
    if (has_gpu())
        bench_queue("cuda", &trace, WEIR_BACKEND_CUDA, millions, "Mpps");
    held_trace_free(&trace);
    trace = hold_with_distant_copies(50 * MILLION, 100 * MILLION);
    bench_queue("defaults, with copies up to 40 ms late", &trace, WEIR_BACKEND_AUTO, millions,
                "Mpps");
    held_trace_free(&trace);
}

static void bench_mixed_sizes(void)
{
    print_heading("The queue, mixed sizes at 31.25 Mpps, which is 25 GB/s");
    struct held_trace trace = hold(trace_with_copies(MIXED_SIZES, 8 * MILLION, 31250000));
    const double gigabytes = (double)trace.used / 1e9;
    bench_queue("defaults", &trace, WEIR_BACKEND_AUTO, gigabytes, "GB/s");
    if (has_gpu()) {
        const cpu_set_t all = keep_to_cores(4);
        bench_queue("defaults, on 4 cores", &trace, WEIR_BACKEND_AUTO, gigabytes, "GB/s");
        bench_queue("cuda, on 4 cores", &trace, WEIR_BACKEND_CUDA, gigabytes, "GB/s");
        confine_every_thread(&all);
    }
    held_trace_free(&trace);
}

void bench_dedup_library(void)
{
    bench_bursts();
    bench_small_packets();
    bench_mixed_sizes();
}
