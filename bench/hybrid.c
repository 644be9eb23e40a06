/* Packets in memory to results, on each back end. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/cuda_hybrid.h"
#include "bench/workload.h"
#include "io/memory.h"

#ifdef WEIR_WITH_CUDA
#include "bench/cuda_lane.h"
#endif

enum { RUNS = 3, CHAIN_LOOPS = 3, SEARCH_STAGE = 2 };

/* Far longer than a pass, and than deduplication remembers anything. */
#define LOOP_PERIOD INT64_C(100000000000)

static const char *const backend_names[] = {"auto", "cpu", "cuda", "hybrid"};

/* 0 leaves a setting to the engine. */
struct shape {
    weir_backend backend;
    uint32_t threads, streams;
    uint32_t batch_packets; /* in batches that are filled beforehand; 0 for a feed */
};

struct run {
    const struct workload *workload;
    uint32_t loops; /* odd, so that the XOR does not cancel */
    weir_engine *engine;
    uint32_t batch_packets;

    /* For a chain. */
    weir_dedup *dedup;
    uint64_t matches;
};

static size_t lent_size(const struct workload *workload)
{
    return workload->end + PAGE;
}

static weir_status give(void *context, uint64_t first, weir_packet *packets, size_t room,
                        size_t *count, weir_error *error)
{
    (void)error;
    const struct workload *workload = context;
    const struct columns columns = workload->columns;
    const uint8_t *data = workload->data;
    for (size_t i = 0; i < room; i++) {
        const uint64_t at = (first + i) % WORKLOAD_PACKETS;
        const int64_t loop = (int64_t)((first + i) / WORKLOAD_PACKETS);
        packets[i] = (weir_packet){data + columns.offset[at], columns.time[at] + loop * LOOP_PERIOD,
                                   columns.length[at], .link_type = columns.link_type[at]};
    }
    *count = room;
    return WEIR_OK;
}

static weir_source *open_source(const struct run *run)
{
    const weir_feed feed = {
        .context = (void *)run->workload,
        .read = give,
        .packets = (uint64_t)WORKLOAD_PACKETS * run->loops,
        .bytes = run->workload->bytes * run->loops,
        .memory = run->workload->data,
        .memory_size = lent_size(run->workload),
    };
    weir_source *source;
    weir_error error;
    require_ok(weir_source_open_feed(&source, &feed, &error), &error);
    return source;
}

static weir_engine *open_engine(const struct workload *workload, struct shape shape)
{
    const uint64_t settings[][2] = {
        {WEIR_BACKEND, shape.backend},
        {WEIR_THREADS, shape.threads},
        {WEIR_STREAMS, shape.streams},
        {WEIR_SCOPE, workload->rabin.settings.whole_frame ? WEIR_SCOPE_FRAME : WEIR_SCOPE_PAYLOAD},
    };
    weir_engine *engine;
    weir_error error;
    require_ok(weir_engine_create(&engine, &error), &error);
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
        if (settings[i][1] != 0)
            require_ok(
                weir_engine_set(engine, (weir_setting)settings[i][0], settings[i][1], &error),
                &error);
    return engine;
}

static struct answer answer_of(const weir_engine *engine)
{
    return (struct answer){weir_engine_counter(engine, WEIR_FINGERPRINTS),
                           weir_engine_counter(engine, WEIR_FINGERPRINTS_XOR)};
}

static double end_run(const struct run *run, weir_source *source)
{
    weir_source_close(source);
    require_no_fault(run->engine);
    return (double)weir_engine_counter(run->engine, WEIR_RUN_NANOSECONDS) / 1e9;
}

static double fingerprint(void *context)
{
    const struct run *run = context;
    weir_source *source = run->batch_packets ? NULL : open_source(run);
    /* Not weir_engine_run, which with no sink would not bring the hits back. */
    const weir_stage stage = weir_fingerprint_stage();
    weir_error error;
    if (source)
        require_ok(weir_engine_run_chain(run->engine, &stage, 1, source, NULL, &error), &error);
    else
        workload_run_on_engine(&(struct workload_run){run->workload,
                                                      .batch_packets = run->batch_packets,
                                                      .loops = run->loops},
                               run->engine);
    struct answer expected = run->workload->answer;
    expected.fingerprints *= run->loops;
    require_answer(answer_of(run->engine), expected);
    return end_run(run, source);
}

static void print_run(const struct run *run, double seconds, const char *baseline_name,
                      double baseline)
{
    const weir_engine *engine = run->engine;
    uint64_t batches[2] = {0};
    weir_device_use use;
    for (size_t i = 0; weir_engine_device_use(engine, i, &use); i++)
        batches[i > 0] += use.taken;
    char what[96];
    snprintf(what, sizeof what, "%-6s %2u+%u threads, %4u KiB, %3.0f%% GPU",
             backend_names[weir_engine_get(engine, WEIR_BACKEND)],
             (unsigned)weir_engine_get(engine, WEIR_THREADS),
             (unsigned)weir_engine_get(engine, WEIR_STREAMS),
             (unsigned)(weir_engine_get(engine, WEIR_BATCH_SIZE) >> 10),
             percent(batches[1], batches[0] + batches[1]));
    print_figure(what, gigabytes_a_second(run->workload->bytes * run->loops, seconds), "GB/s",
                 baseline_name, baseline);
    const weir_limit limit = weir_engine_limit(engine);
    printf("    %s, limited by %s (%.0f%%)\n", run->batch_packets ? "filled batches" : "a feed",
           limit.step, 100 * limit.share);
}

static uint32_t loops_for(weir_backend backend)
{
    return (backend == WEIR_BACKEND_CUDA ? core_count() / 2 : core_count()) | 1;
}

static void measure(const struct workload *workload, struct shape shape, int runs,
                    const char *baseline_name, double baseline)
{
    struct run run = {workload, loops_for(shape.backend), open_engine(workload, shape),
                      .batch_packets = shape.batch_packets};
    print_run(&run, median_seconds(fingerprint, &run, runs), baseline_name, baseline);
    weir_engine_destroy(run.engine);
}

#ifdef WEIR_WITH_CUDA
static void measure_with_gpu(const struct workload *workload)
{
    const uint32_t cores = core_count();
    start_uploading(workload->data, workload->end);
    const double reading = workload_reading_rate(workload, cores - (cores > 1), cores | 1, RUNS);
    const double link = stop_uploading();
    for (int is_filled = 1; is_filled >= 0; is_filled--) {
        const uint32_t packets = is_filled ? SMALL_BATCH : 0;
        measure(workload, (struct shape){WEIR_BACKEND_CUDA, .batch_packets = packets}, RUNS,
                "the link, while cores read", link);
        measure(workload, (struct shape){WEIR_BACKEND_HYBRID, .batch_packets = packets},
                2 * RUNS - 1, "reading, with the link full", reading + link);
    }
}
#endif

static weir_status search_on_cpu(void *context, weir_batch *batch, weir_error *error)
{
    (void)context;
    const size_t size = strlen(SEARCHED_TEXT);
    weir_view view;
    const weir_span *payloads;
    if (weir_batch_view(batch, &view, error) || weir_batch_payloads(batch, &payloads, error))
        return error->status;
    for (uint32_t i = 0; i < view.packets.count; i++) {
        if (!view.keep[i] || payloads[i].end - payloads[i].begin < size)
            continue;
        const uint8_t *frame = view.packets.data + view.packets.offset[i];
        const uint8_t *end = frame + payloads[i].end - size + 1;
        for (const uint8_t *at = frame + payloads[i].begin;
             (at = memchr(at, SEARCHED_TEXT[0], (size_t)(end - at))); at++)
            ((uint32_t *)view.results)[i] += memcmp(at, SEARCHED_TEXT, size) == 0;
    }
    return WEIR_OK;
}

static weir_status add_matches(void *context, const weir_results *results, const void *rendered,
                               size_t rendered_size, weir_error *error)
{
    (void)rendered, (void)rendered_size, (void)error;
    const weir_attachment found = results->attachments[SEARCH_STAGE];
    uint64_t matches = 0;
    for (size_t i = 0; i < found.count; i++)
        matches += ((const uint32_t *)found.items)[i];
    ((struct run *)context)->matches += matches;
    return WEIR_OK;
}

static double run_chain(void *context)
{
    struct run *run = context;
    weir_stage stages[] = {
        weir_dedup_stage(run->dedup),
        weir_fingerprint_stage(),
        {"search", .result_size = sizeof(uint32_t), .cpu = search_on_cpu},
    };
#ifdef WEIR_WITH_CUDA
    stages[SEARCH_STAGE].cuda = search_on_gpu;
#endif
    const weir_sink sink = {run, .deliver = add_matches};
    weir_source *source = open_source(run);
    weir_error error;
    run->matches = 0;
    require_ok(weir_engine_run_chain(run->engine, stages, SEARCH_STAGE + 1, source, &sink, &error),
               &error);
    require_duplicates(weir_dedup_count(run->dedup, WEIR_DUPLICATES),
                       weir_dedup_count(run->dedup, WEIR_EVICTED),
                       run->workload->duplicates * run->loops);
    return end_run(run, source);
}

/* The GPU's fingerprints and matches must be the CPU's. */
static void measure_chains(const struct workload *workload, weir_backend last)
{
    struct run run = {workload, .loops = CHAIN_LOOPS};
    weir_error error;
    require_ok(weir_dedup_create(&run.dedup, &error), &error);
    struct answer answer = {0};
    uint64_t matches = 0;
    for (weir_backend backend = WEIR_BACKEND_CPU; backend <= last; backend++) {
        run.engine = open_engine(workload, (struct shape){.backend = backend});
        const double seconds = median_seconds(run_chain, &run, RUNS);
        if (backend == WEIR_BACKEND_CPU) {
            answer = answer_of(run.engine);
            matches = run.matches;
        }
        require_answer(answer_of(run.engine), answer);
        if (run.matches != matches || matches == 0)
            die("wrong result: the search's matches differ, or there are none");
        print_run(&run, seconds, NULL, 0);
        weir_engine_destroy(run.engine);
    }
    weir_dedup_destroy(run.dedup);
}

static void measure_fingerprints(const struct workload *workload, weir_backend last)
{
    const double reading = workload_reading_rate(workload, core_count(), core_count() | 1, RUNS);
    measure(workload, (struct shape){WEIR_BACKEND_CPU, .batch_packets = SMALL_BATCH}, RUNS,
            "reading the same memory", reading);
    measure(workload, (struct shape){.backend = WEIR_BACKEND_CPU}, RUNS, "reading the same memory",
            reading);
#ifdef WEIR_WITH_CUDA
    if (last != WEIR_BACKEND_CPU)
        measure_with_gpu(workload);
#else
    (void)last;
#endif
}

/* The memory is pinned once, for all the runs. */
static void on_workload(void (*make)(struct workload *),
                        void (*measure_it)(const struct workload *, weir_backend))
{
    const weir_backend last = has_gpu() ? WEIR_BACKEND_HYBRID : WEIR_BACKEND_CPU;
    struct workload workload;
    make(&workload);
#ifdef WEIR_WITH_CUDA
    if (last != WEIR_BACKEND_CPU)
        require_cuda(
            cudaHostRegister(workload.data, lent_size(&workload), cudaHostRegisterPortable));
#endif
    measure_it(&workload, last);
#ifdef WEIR_WITH_CUDA
    if (last != WEIR_BACKEND_CPU)
        require_cuda(cudaHostUnregister(workload.data));
#endif
    workload_free(&workload);
}

void bench_hybrid(void)
{
    print_heading("Fingerprints of bare payloads, from memory to results");
    on_workload(workload_of_payloads, measure_fingerprints);
    print_heading(
        "A chain of dedup, fingerprint and a search, on frames in memory with 10%% copies");
    on_workload(workload_with_copies, measure_chains);
}
