/* Deduplication of packets in the caller's memory, by bursts and through the queue. */
#include <stdlib.h>
#include <string.h>

#include "bench/workload.h"
#include "io/generate_record.h"
#include "io/memory.h"

enum { RUNS = 5, BURST = 32, IN_FLIGHT = 64 };

/* Frames lie end to end. */
struct held_trace {
    uint8_t *data;
    size_t size, used;
    weir_packet *packets;
    size_t count;
    uint64_t duplicates;
};

static weir_status hold_packets(void *context, const weir_results *results, const void *rendered,
                                size_t rendered_size, weir_error *error)
{
    (void)rendered, (void)rendered_size, (void)error;
    struct held_trace *trace = context;
    const weir_packets *batch = results->packets;
    for (uint32_t i = 0; results->part == 0 && i < batch->count; i++) {
        trace->packets[trace->count++] = (weir_packet){
            .data =
                memcpy(trace->data + trace->used, batch->data + batch->offset[i], batch->length[i]),
            .time = batch->time[i],
            .length = batch->length[i],
            .link_type = batch->link_type[i],
        };
        trace->used += batch->length[i];
    }
    return WEIR_OK;
}

static struct held_trace hold(weir_trace_options options)
{
    struct held_trace trace = {.size = options.packets * MAX_FRAME};
    if (options.sizes == WEIR_SIZES_RANGE)
        trace.size = options.packets * options.max_frame;
    trace.data = memory_map_huge(trace.size);
    trace.packets = (weir_packet *)memory_map_huge(options.packets * sizeof(weir_packet));
    if (!trace.data || !trace.packets)
        die("out of memory");
    trace.duplicates =
        generate_into(&(weir_sink){.context = &trace, .deliver = hold_packets}, &options)
            .duplicates;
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

static void let_go(struct held_trace *trace)
{
    memory_unmap(trace->data, trace->size);
    memory_unmap(trace->packets, trace->count * sizeof(weir_packet));
}

static size_t next_count(const struct held_trace *trace, size_t done, size_t most)
{
    return trace->count - done < most ? trace->count - done : most;
}

static weir_dedup *new_dedup(void)
{
    weir_error error;
    weir_dedup *dedup;
    require_ok(weir_dedup_create(&dedup, &error), &error);
    return dedup;
}

static void check_and_destroy(weir_dedup *dedup, const struct held_trace *trace)
{
    require_duplicates(weir_dedup_count(dedup, WEIR_DUPLICATES),
                       weir_dedup_count(dedup, WEIR_EVICTED), trace->duplicates);
    weir_dedup_destroy(dedup);
}

struct burst_run {
    const struct held_trace *trace;
    size_t burst;
};

static double run_bursts(void *context)
{
    const struct burst_run *run = context;
    const struct held_trace *trace = run->trace;
    weir_dedup *dedup = new_dedup();
    weir_error error;
    weir_verdict verdicts[BURST];
    const double start = seconds_now();
    for (size_t done = 0; done < trace->count; done += run->burst)
        require_ok(weir_dedup_burst(dedup, trace->packets + done,
                                    next_count(trace, done, run->burst), verdicts, &error),
                   &error);
    const double seconds = seconds_now() - start;
    check_and_destroy(dedup, trace);
    return seconds;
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
    let_go(&trace);
    trace = hold_with_distant_copies(15 * MILLION, 15 * MILLION);
    print_figure("the same, with copies up to 40 ms late", burst_mpps(&trace, BURST), "Mpps", NULL,
                 0);
    let_go(&trace);
    trace = hold(trace_with_copies(MIXED_SIZES, 2 * MILLION, 5 * MILLION));
    print_figure("mixed sizes at 5 Mpps, bursts of 32", burst_mpps(&trace, BURST), "Mpps", NULL, 0);
    let_go(&trace);
}

struct queue_run {
    const struct held_trace *trace;
    weir_engine *engine;
    bool lends;
};

static double run_queue(void *context)
{
    static weir_verdict verdicts[IN_FLIGHT][SMALL_BATCH];
    const struct queue_run *run = context;
    const struct held_trace *trace = run->trace;
    weir_dedup *dedup = new_dedup();
    weir_error error;
    weir_queue *queue;
    require_ok(weir_queue_open(&queue, run->engine, dedup, &error), &error);
    if (run->lends)
        require_ok(weir_queue_lend(queue, trace->data, trace->used, &error), &error);

    const double start = seconds_now();
    const size_t submissions = (trace->count + SMALL_BATCH - 1) / SMALL_BATCH;
    for (size_t i = 0; i < submissions + IN_FLIGHT; i++) {
        weir_verdict *filled;
        if (i >= IN_FLIGHT)
            require_ok(weir_queue_collect(queue, true, &filled, &error), &error);
        if (i < submissions)
            require_ok(weir_queue_submit(queue, trace->packets + i * SMALL_BATCH,
                                         next_count(trace, i * SMALL_BATCH, SMALL_BATCH),
                                         verdicts[i % IN_FLIGHT], &error),
                       &error);
    }
    const double seconds = seconds_now() - start;
    require_ok(weir_queue_close(queue, &error), &error);
    require_no_fault(run->engine);
    check_and_destroy(dedup, trace);
    return seconds;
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
    let_go(&trace);
    trace = hold_with_distant_copies(50 * MILLION, 100 * MILLION);
    bench_queue("defaults, with copies up to 40 ms late", &trace, WEIR_BACKEND_AUTO, millions,
                "Mpps");
    let_go(&trace);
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
    let_go(&trace);
}

void bench_dedup_library(void)
{
    bench_bursts();
    bench_small_packets();
    bench_mixed_sizes();
}
