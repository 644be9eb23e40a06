/* The public engine: settings, defaults and the choice of device. */
#include "pipeline/engine.h"

#include <stdlib.h>
#include <string.h>

#include "io/cores.h"
#include "pipeline/device/cpu.h"
#include "pipeline/device/cuda.h"
#include "pipeline/run.h"
#include "pipeline/setting.h"

enum {
    SETTINGS = WEIR_SCOPE + 1,

    /* A CPU batch is read and scanned within a core's own cache. A GPU batch is long enough for the
     * link to near its full rate. More threads than these find memory or the link saturated. */
    CPU_BATCH_SIZE = 256 << 10,
    CUDA_BATCH_SIZE = 4 << 20,
    CPU_MAX_THREADS = 32,
    CUDA_MAX_CORES = 16,
};

struct weir_engine {
    uint64_t setting[SETTINGS]; /* but see `threads` */
    _Atomic uint32_t threads;   /* of the latest run, or 0 */
    bool chooses_threads;
    struct rabin rabin;
    struct device *device; /* once active */
    uint64_t unreported_startup;
    struct counters counters;
};

static const struct setting_range ranges[SETTINGS] = {
    [WEIR_BACKEND] = {0, WEIR_BACKEND_AUTO, WEIR_BACKEND_CUDA},
    [WEIR_ISA] = {0, WEIR_ISA_AUTO, WEIR_ISA_AVX512},
    [WEIR_THREADS] = {0, 0, 1024},
    [WEIR_STREAMS] = {0, 0, 64},
    [WEIR_BATCH_SIZE] = {0, 64, 1 << 30, "from 64 to 1073741824 bytes"},
    [WEIR_RABIN_WINDOW] = {32, RABIN_MIN_WINDOW, RABIN_MAX_WINDOW, "from 16 to 64 bytes"},
    [WEIR_SELECT_BITS] = {8, 0, RABIN_MIN_DEGREE},
    [WEIR_POLYNOMIAL] = {RABIN_DEFAULT_POLYNOMIAL, 0, UINT64_MAX},
    [WEIR_MAX_PER_PACKET] = {0, 0, UINT32_MAX},
    [WEIR_SCOPE] = {WEIR_SCOPE_PAYLOAD, WEIR_SCOPE_PAYLOAD, WEIR_SCOPE_FRAME},
};

weir_status weir_engine_create(weir_engine **engine, weir_error *error)
{
    *engine = calloc(1, sizeof **engine);
    if (!*engine)
        return weir_fail_errno(error, "cannot create an engine");
    for (size_t i = 0; i < SETTINGS; i++)
        (*engine)->setting[i] = ranges[i].initial;
    return WEIR_OK;
}

weir_status weir_engine_set(weir_engine *engine, weir_setting setting, uint64_t value,
                            weir_error *error)
{
    if (engine->device)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "cannot be changed once the engine is active");
    if (setting_check(ranges, SETTINGS, setting, value, error))
        return error->status;
    if (setting == WEIR_POLYNOMIAL && rabin_check_polynomial(value, error))
        return error->status;
    engine->setting[setting] = value;
    return WEIR_OK;
}

uint64_t weir_engine_get(const weir_engine *engine, weir_setting setting)
{
    if (setting == WEIR_THREADS && engine->threads > 0)
        return engine->threads;
    return (size_t)setting < SETTINGS ? engine->setting[setting] : 0;
}

static uint32_t choose(weir_engine *engine, weir_setting setting, uint32_t choice)
{
    if (engine->setting[setting] == 0)
        engine->setting[setting] = choice;
    return (uint32_t)engine->setting[setting];
}

static uint32_t threads_for(weir_backend backend, uint32_t cores_taken)
{
    const uint32_t all = usable_cores(CPU_SETSIZE);
    const uint32_t limit = backend == WEIR_BACKEND_CUDA ? CUDA_MAX_CORES : CPU_MAX_THREADS;
    const uint32_t left = all > cores_taken ? all - cores_taken : 1;
    const uint32_t cores = left < limit ? left : limit;
    /* With a reader on every core, the streams' threads wake late and the link idles. */
    return backend == WEIR_BACKEND_CUDA ? cores - cores / 4 : cores;
}

static weir_status open_cpu(weir_engine *engine, weir_error *error)
{
    struct rabin_variant variant = rabin_best_variant((weir_isa)engine->setting[WEIR_ISA]);
    choose(engine, WEIR_BACKEND, WEIR_BACKEND_CPU);
    choose(engine, WEIR_ISA, variant.isa);
    choose(engine, WEIR_BATCH_SIZE, CPU_BATCH_SIZE);
    return cpu_open(&engine->device, &engine->rabin, variant,
                    choose(engine, WEIR_THREADS, threads_for(WEIR_BACKEND_CPU, 0)), error);
}

static weir_status open_cuda(weir_engine *engine, weir_error *error)
{
    choose(engine, WEIR_THREADS, threads_for(WEIR_BACKEND_CUDA, 0));
    const struct cuda_options options = {
        .streams = choose(engine, WEIR_STREAMS, CUDA_DEFAULT_STREAMS),
        .batch_size = choose(engine, WEIR_BATCH_SIZE, CUDA_BATCH_SIZE),
    };
    return cuda_open(&engine->device, &engine->rabin, &options, error);
}

weir_status weir_engine_activate(weir_engine *engine, weir_error *error)
{
    if (engine->device)
        return WEIR_OK;
    uint64_t start = nanoseconds_now();
    const struct rabin_settings settings = {
        .polynomial = engine->setting[WEIR_POLYNOMIAL],
        .window = (uint32_t)engine->setting[WEIR_RABIN_WINDOW],
        .select_bits = (uint32_t)engine->setting[WEIR_SELECT_BITS],
        .max_per_packet = (uint32_t)engine->setting[WEIR_MAX_PER_PACKET],
        .whole_frame = engine->setting[WEIR_SCOPE] == WEIR_SCOPE_FRAME,
    };
    rabin_init(&engine->rabin, &settings);

    /* A failure leaves the settings as they were, so that the caller can try another device. */
    uint64_t asked[SETTINGS];
    memcpy(asked, engine->setting, sizeof asked);
    engine->chooses_threads = asked[WEIR_THREADS] == 0;
    weir_status status = engine->setting[WEIR_BACKEND] == WEIR_BACKEND_CUDA
                             ? open_cuda(engine, error)
                             : open_cpu(engine, error);
    if (status != WEIR_OK)
        memcpy(engine->setting, asked, sizeof asked);
    engine->unreported_startup = nanoseconds_now() - start;
    return status;
}

weir_status engine_plan_job(weir_engine *engine, weir_source *source, const weir_sink *sink,
                            struct job *job, weir_error *error)
{
    for (size_t counter = 0; counter < COUNTERS; counter++)
        counter_set(&engine->counters, (weir_counter)counter, 0);
    latencies_clear(&engine->counters.latencies);
    if (sink && !sink->deliver)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "a sink needs a deliver function");
    if (weir_engine_activate(engine, error))
        return error->status;
    counter_set(&engine->counters, WEIR_STARTUP_NANOSECONDS, engine->unreported_startup);
    engine->unreported_startup = 0;

    job->source = source;
    job->device = engine->device;
    job->sink = sink;
    job->counters = &engine->counters;
    job->threads = (uint32_t)engine->setting[WEIR_THREADS];
    if (engine->chooses_threads && source->spinning_threads > 0) {
        const uint32_t fewer =
            threads_for((weir_backend)engine->setting[WEIR_BACKEND], source->spinning_threads);
        job->threads = fewer < job->threads ? fewer : job->threads;
    }
    engine->threads = job->threads;
    job->batch_size = engine->setting[WEIR_BATCH_SIZE];
    return WEIR_OK;
}

weir_status weir_engine_run(weir_engine *engine, weir_source *source, const weir_sink *sink,
                            weir_error *error)
{
    struct job job = {.stage = &fingerprint_stage};
    return engine_plan_job(engine, source, sink, &job, error) ? error->status
                                                              : run_job(&job, error);
}

weir_status weir_engine_dedup(weir_engine *engine, weir_dedup *dedup, weir_source *source,
                              const weir_sink *sink, weir_error *error)
{
    struct job job = {.dedup = dedup};
    return engine_plan_job(engine, source, sink, &job, error) ? error->status
                                                              : run_dedup(job, error);
}

weir_status weir_engine_forward(weir_engine *engine, weir_source *source, const weir_sink *sink,
                                weir_error *error)
{
    struct job job = {.stage = &forward_stage};
    return engine_plan_job(engine, source, sink, &job, error) ? error->status
                                                              : run_job(&job, error);
}

uint64_t weir_engine_latency(const weir_engine *engine, double share)
{
    return latencies_within(&engine->counters.latencies, share);
}

struct device *engine_device(const weir_engine *engine)
{
    return engine->device;
}

uint64_t weir_engine_counter(const weir_engine *engine, weir_counter counter)
{
    return (size_t)counter < COUNTERS ? counter_get(&engine->counters, counter) : 0;
}

void weir_engine_destroy(weir_engine *engine)
{
    if (engine && engine->device)
        engine->device->ops->close(engine->device);
    free(engine);
}

void weir_list_devices(weir_device_visitor *visit, void *context)
{
    cpu_list(visit, context);
    cuda_list(visit, context);
}
