/* Each of the library's paths from memory, on each input and back end, beside memcpy. */
#include "bench/breadth/inputs.h"
#include "bench/breadth/table.h"
#include "bench/calls/copying.h"
#include "bench/calls/paths.h"
#include "bench/tasks_setup.h"
#include "bench/timed_link.h"

enum {
    INPUT_SHARE = 8, /* of the commands' size, since a call has no start to outlast */
    MAX_RUNS = 5,
    MOST_ON_LINK = 128 << 20,
};

/* In seconds. A path is run again until it has taken this long in all, with its setting up. */
#define ENOUGH 0.06

static const char *const backend_names[] = {"caller", "cpu", "cuda", "hybrid"};

struct engines {
    weir_engine *on[WEIR_BACKEND_HYBRID + 1]; /* by back end; NULL where there is none */
};

struct visit {
    const char *input;
    struct sample sample;
    double copying_alone, copying_on_all; /* bytes a second */
};

static weir_source *open_file(const char *path)
{
    weir_error error;
    weir_source *source;
    require_ok(weir_source_open_file(&source, path, NULL, &error), &error);
    return source;
}

static struct sample hold_sample(weir_engine *engine, const struct breadth_input *input)
{
    struct sample sample = {.trace = held_trace_create(input->packets, input->file_bytes)};
    const weir_sink sink = held_trace_sink(&sample.trace);
    weir_dedup *dedup = new_dedup();
    weir_error error;
    weir_source *source = open_file(input->path);
    require_ok(weir_engine_dedup(engine, dedup, source, &sink, &error), &error);
    weir_source_close(source);
    sample.trace.duplicates =
        input->knows_duplicates ? input->duplicates : weir_dedup_count(dedup, WEIR_DUPLICATES);
    check_and_destroy_dedup(dedup, &sample.trace);

    source = open_file(input->path);
    require_ok(weir_engine_run(engine, source, NULL, &error), &error);
    weir_source_close(source);
    sample.answer = (struct answer){weir_engine_counter(engine, WEIR_FINGERPRINTS),
                                    weir_engine_counter(engine, WEIR_FINGERPRINTS_XOR)};
    return sample;
}

static void print_beside_copying(const struct visit *visit, struct row row, weir_backend backend)
{
    const bool is_alone = backend == WEIR_BACKEND_AUTO;
    row.input = visit->input;
    row.backend = backend_names[backend];
    row.limit = is_alone ? "memcpy, 1 core" : "memcpy";
    row.limit_seconds =
        (double)row.bytes / (is_alone ? visit->copying_alone : visit->copying_on_all);
    print_row(&row);
}

static void measure(struct visit *visit, const struct path *path, weir_engine *engine,
                    weir_backend backend)
{
    const struct held_trace *trace = &visit->sample.trace;
    double seconds[MAX_RUNS];
    size_t runs = 0;
    for (const double start = seconds_now(); runs < MAX_RUNS && seconds_now() - start < ENOUGH;)
        seconds[runs++] = path->run(&(struct trial){&visit->sample, engine});
    print_beside_copying(visit,
                         (struct row){path->name, .bytes = trace->used, .packets = trace->count,
                                      .seconds = median_of(seconds, runs)},
                         backend);
}

static void measure_path(struct visit *visit, const struct path *path,
                         const struct engines *engines)
{
    if (path->last_backend == WEIR_BACKEND_AUTO && is_backend_chosen(backend_names[0]))
        measure(visit, path, NULL, WEIR_BACKEND_AUTO);
    for (weir_backend backend = WEIR_BACKEND_CPU; backend <= WEIR_BACKEND_HYBRID; backend++)
        if (backend <= path->last_backend && engines->on[backend] &&
            is_backend_chosen(backend_names[backend]))
            measure(visit, path, engines->on[backend], backend);
}

/* One run times both ends. */
static void measure_link(const struct visit *visit)
{
    const struct held_trace *trace = &visit->sample.trace;
    struct row row = {0};
    while (row.packets < trace->count && row.bytes < MOST_ON_LINK)
        row.bytes += trace->packets[row.packets++].length;
    struct timed_link *link = timed_link_create();
    const struct link_times times = timed_link_send(link, trace->packets, row.packets);
    timed_link_destroy(link);
    for (int end = 0; end < 2; end++) {
        row.job = end == 0 ? "link-encode" : "link-decode";
        row.seconds = end == 0 ? times.encoding : times.decoding;
        print_beside_copying(visit, row, WEIR_BACKEND_AUTO);
    }
}

static void measure_paths(void *context, const struct breadth_input *input)
{
    const struct engines *engines = context;
    struct visit visit = {input->name, .sample = hold_sample(engines->on[WEIR_BACKEND_CPU], input)};
    struct held_trace *trace = &visit.sample.trace;
    visit.copying_alone = copying_rate(trace->data, trace->used, 1);
    visit.copying_on_all = copying_rate(trace->data, trace->used, core_count());
    for (const struct path *path = paths; path < paths + path_count; path++)
        if (is_job_chosen(path->name))
            measure_path(&visit, path, engines);
    if ((is_job_chosen("link-encode") || is_job_chosen("link-decode")) &&
        is_backend_chosen(backend_names[0]))
        measure_link(&visit);
    scratch_path(SCRATCH_OUTPUT);
    held_trace_free(trace);
}

void bench_calls(const char *weir)
{
    const weir_backend last = has_gpu() ? WEIR_BACKEND_HYBRID : WEIR_BACKEND_CPU;
    struct engines engines = {0};
    weir_error error;
    for (weir_backend backend = WEIR_BACKEND_CPU; backend <= last; backend++) {
        engines.on[backend] = engine_on(backend, 0);
        require_ok(weir_engine_activate(engines.on[backend], &error), &error);
    }
    print_heading("The library, on packets of many kinds in the caller's memory");
    print_column_names();
    visit_inputs(weir, usual_input_size() / INPUT_SHARE, measure_paths, &engines);
    for (weir_backend backend = WEIR_BACKEND_CPU; backend <= last; backend++)
        weir_engine_destroy(engines.on[backend]);
}
