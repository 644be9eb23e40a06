/* The public engine: settings, defaults and the choice of device. */
#include "pipeline/engine.h"

#include <stdlib.h>
#include <sys/param.h>

#include "io/cores.h"
#include "pipeline/device/cpu.h"
#include "pipeline/device/cuda.h"
#include "pipeline/device/cuda_choice.h"
#include "pipeline/device/gpu_opening.h"
#include "pipeline/run.h"
#include "pipeline/setting.h"

enum {
    SETTINGS = WEIR_SCOPE + 1,

    /* More threads than these find memory or the link saturated. */
    CPU_MAX_THREADS = 32,
    CUDA_MAX_CORES = 16,
};

struct weir_engine {
    struct fleet fleet;         /* has the CPU once the engine is active */
    uint64_t setting[SETTINGS]; /* as they were set */
    struct gpu_list gpus;
    bool has_gpu_list;
    atomic_bool has_tasks;

    uint32_t threads;
    weir_isa isa;
    struct rabin rabin;
    uint64_t unreported_startup;
    struct counters counters;
};

static const struct setting_range ranges[SETTINGS] = {
    [WEIR_BACKEND] = {0, WEIR_BACKEND_AUTO, WEIR_BACKEND_HYBRID},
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
    if (!*engine || !((*engine)->fleet.timeline = timeline_create())) {
        weir_fail_errno(error, "cannot create an engine");
        free(*engine);
        *engine = NULL;
        return error->status;
    }
    for (size_t i = 0; i < SETTINGS; i++)
        (*engine)->setting[i] = ranges[i].initial;
    return WEIR_OK;
}

static weir_status check_inactive(const weir_engine *engine, weir_error *error)
{
    if (engine->fleet.cpu)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "cannot be changed once the engine is active");
    return WEIR_OK;
}

weir_status weir_engine_set(weir_engine *engine, weir_setting setting, uint64_t value,
                            weir_error *error)
{
    if (check_inactive(engine, error) || setting_check(ranges, SETTINGS, setting, value, error))
        return error->status;
    if (setting == WEIR_POLYNOMIAL && rabin_check_polynomial(value, error))
        return error->status;
    engine->setting[setting] = value;
    return WEIR_OK;
}

weir_status weir_engine_set_gpus(weir_engine *engine, const uint32_t *numbers, size_t count,
                                 weir_error *error)
{
    if (check_inactive(engine, error))
        return error->status;
    if (count > WEIR_MAX_GPUS)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "can name at most %d GPUs", WEIR_MAX_GPUS);
    for (engine->gpus.count = 0; engine->gpus.count < count; engine->gpus.count++)
        engine->gpus.numbers[engine->gpus.count] = numbers[engine->gpus.count];
    engine->has_gpu_list = true;
    return WEIR_OK;
}

weir_backend engine_backend(const weir_engine *engine)
{
    return (weir_backend)engine->setting[WEIR_BACKEND];
}

static bool starts_on_gpus(const weir_engine *engine)
{
    return backend_starts_on_gpus(engine_backend(engine));
}

static uint64_t setting_or(const weir_engine *engine, weir_setting setting, uint64_t choice)
{
    return engine->setting[setting] ? engine->setting[setting] : choice;
}

uint64_t engine_setting(const weir_engine *engine, weir_setting setting)
{
    return engine->setting[setting];
}

size_t engine_batch_size(const weir_engine *engine)
{
    return setting_or(engine, WEIR_BATCH_SIZE,
                      starts_on_gpus(engine) ? GPU_BATCH_SIZE : CPU_BATCH_SIZE);
}

static weir_backend backend_used(const struct fleet *fleet)
{
    for (uint32_t i = 0; i < fleet->gpu_count; i++)
        if (fleet->gpus[i]->taken > 0)
            return fleet->cpu->taken > 0 ? WEIR_BACKEND_HYBRID : WEIR_BACKEND_CUDA;
    return WEIR_BACKEND_CPU;
}

uint64_t weir_engine_get(const weir_engine *engine, weir_setting setting)
{
    if ((size_t)setting >= SETTINGS)
        return 0;
    if (!engine->fleet.cpu || engine->setting[setting] != 0)
        return engine->setting[setting];
    const struct counters *latest = &engine->counters;
    switch (setting) {
    case WEIR_BACKEND:
        return backend_used(&engine->fleet);
    case WEIR_ISA:
        return engine->isa;
    case WEIR_THREADS:
        return latest->threads ? latest->threads : engine->threads;
    case WEIR_STREAMS:
        return engine->fleet.gpu_count > 0 ? GPU_DEFAULT_STREAMS : 0;
    case WEIR_BATCH_SIZE:
        return latest->batch_size ? latest->batch_size : engine_batch_size(engine);
    default:
        return 0;
    }
}

static uint32_t threads_for(weir_backend backend, uint32_t cores_taken)
{
    const uint32_t all = usable_cores(CPU_SETSIZE);
    const uint32_t limit = backend == WEIR_BACKEND_CUDA ? CUDA_MAX_CORES : CPU_MAX_THREADS;
    const uint32_t cores = MIN(all > cores_taken ? all - cores_taken : 1, limit);
    if (backend == WEIR_BACKEND_CUDA)
        return readers_for_gpus(cores);
    return backend == WEIR_BACKEND_HYBRID ? cores - cores / 16 : cores;
}

static weir_status open_gpus(struct fleet *fleet, weir_error *error)
{
    const weir_engine *engine = (weir_engine *)fleet;
    const weir_backend backend = engine_backend(engine);
    struct gpu_request request = {
        .list = engine->gpus,
        .are_named = engine->gpus.count > 0,
        .needs_one = backend == WEIR_BACKEND_CUDA,
        .open = cuda_open,
        .rabin = &engine->rabin,
        .streams = (uint32_t)setting_or(engine, WEIR_STREAMS, GPU_DEFAULT_STREAMS),
        .batch_size = setting_or(engine, WEIR_BATCH_SIZE, GPU_BATCH_SIZE),
    };
    if (cuda_choose(&request.list, engine->has_gpu_list || backend == WEIR_BACKEND_HYBRID, error))
        return error->status;
    return gpus_open(fleet, &request, error);
}

static weir_status open_devices(weir_engine *engine, weir_error *error)
{
    struct fleet *fleet = &engine->fleet;
    const weir_backend backend = engine_backend(engine);
    struct rabin_variant variant = rabin_best_variant((weir_isa)engine->setting[WEIR_ISA]);
    /* Under CUDA the CPU only stands by. */
    if (!variant.scan && backend == WEIR_BACKEND_CUDA)
        variant = rabin_best_variant(WEIR_ISA_AUTO);
    struct device *cpu;
    if (cpu_open(&cpu, &engine->rabin, variant, error))
        return error->status;

    /* Under auto another thread opens the GPU, and this one's choice does not show there. */
    if (backend == WEIR_BACKEND_AUTO && !engine->has_gpu_list)
        engine->gpus.count = gpu_current(engine->gpus.numbers);
    fleet->open_gpus = backend == WEIR_BACKEND_CPU ? NULL : open_gpus;
    fleet->refusal.status = WEIR_OK;
    if (starts_on_gpus(engine) && fleet_open_gpus(fleet, error)) {
        cpu->ops->close(cpu);
        return error->status;
    }
    static const double rates[] = {
        [WEIR_ISA_SCALAR] = 0.3, [WEIR_ISA_AVX2] = 4, [WEIR_ISA_AVX512] = 8};
    fleet->fingerprint_rate = rates[variant.isa];
    fleet->has_driver = cuda_has_driver;
    fleet->cpu = cpu;
    engine->isa = variant.isa;
    engine->threads = (uint32_t)setting_or(engine, WEIR_THREADS, threads_for(backend, 0));
    return WEIR_OK;
}

/* A failure leaves it inactive, so that the caller can try another back end. */
weir_status weir_engine_activate(weir_engine *engine, weir_error *error)
{
    if (engine->fleet.cpu)
        return WEIR_OK;
    const uint64_t start = nanoseconds_now();
    const struct rabin_settings settings = {
        .polynomial = engine->setting[WEIR_POLYNOMIAL],
        .window = (uint32_t)engine->setting[WEIR_RABIN_WINDOW],
        .select_bits = (uint32_t)engine->setting[WEIR_SELECT_BITS],
        .max_per_packet = (uint32_t)engine->setting[WEIR_MAX_PER_PACKET],
        .whole_frame = engine->setting[WEIR_SCOPE] == WEIR_SCOPE_FRAME,
    };
    rabin_init(&engine->rabin, &settings);
    const weir_status status = open_devices(engine, error);
    engine->unreported_startup = nanoseconds_now() - start;
    return status;
}

static struct device *device_at(const weir_engine *engine, size_t index)
{
    const struct fleet *fleet = &engine->fleet;
    if (index == 0)
        return fleet->cpu;
    return index <= fleet->gpu_count ? fleet->gpus[index - 1] : NULL;
}

void engine_note_tasks(weir_engine *engine, bool are_open)
{
    engine->has_tasks = are_open;
}

weir_status engine_start_afresh(weir_engine *engine, weir_error *error)
{
    if (engine->has_tasks)
        return weir_fail(error, WEIR_ERROR_ARGUMENT,
                         "the engine is in use until its tasks are closed");
    for (size_t counter = 0; counter < COUNTERS; counter++)
        counter_set(&engine->counters, (weir_counter)counter, 0);
    latencies_clear(&engine->counters.latencies);
    engine->counters.threads = 0;
    engine->counters.batch_size = 0;
    timeline_clear(engine->fleet.timeline);
    if (weir_engine_activate(engine, error))
        return error->status;
    for (size_t i = 0; device_at(engine, i); i++)
        device_clear_use(device_at(engine, i));
    counter_set(&engine->counters, WEIR_STARTUP_NANOSECONDS, engine->unreported_startup);
    engine->unreported_startup = 0;
    return WEIR_OK;
}

weir_status engine_plan_job(weir_engine *engine, weir_source *source, const weir_sink *sink,
                            struct job *job, weir_error *error)
{
    if (engine_start_afresh(engine, error))
        return error->status;
    if (sink && !sink->deliver)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "a sink needs a deliver function");
    if (source->ops->has_block)
        timeline_await_input(engine->fleet.timeline);
    job->source = source;
    job->fleet = &engine->fleet;
    job->sink = sink;
    job->counters = &engine->counters;
    job->backend = engine_backend(engine);
    job->chooses_threads = engine->setting[WEIR_THREADS] == 0;
    job->threads = engine->threads;
    if (job->chooses_threads && source->spinning_threads > 0)
        job->threads = MIN(job->threads, threads_for(job->backend, source->spinning_threads));
    job->chooses_batch_size = engine->setting[WEIR_BATCH_SIZE] == 0;
    job->batch_size = engine_batch_size(engine);
    return WEIR_OK;
}

bool weir_engine_device_use(const weir_engine *engine, size_t index, weir_device_use *use)
{
    const struct device *device = device_at(engine, index);
    if (device)
        *use = (weir_device_use){device->name, device->taken, device->redone,
                                 device->has_fault ? device->fault.message : NULL};
    return device != NULL;
}

uint64_t weir_engine_latency(const weir_engine *engine, double share)
{
    return latencies_within(&engine->counters.latencies, share);
}

struct fleet *engine_fleet(weir_engine *engine)
{
    return &engine->fleet;
}

const struct rabin *engine_rabin(const weir_engine *engine)
{
    return &engine->rabin;
}

uint64_t weir_engine_counter(const weir_engine *engine, weir_counter counter)
{
    return (size_t)counter < COUNTERS ? counter_get(&engine->counters, counter) : 0;
}

void weir_engine_destroy(weir_engine *engine)
{
    if (!engine)
        return;
    for (size_t i = 0; device_at(engine, i); i++)
        device_at(engine, i)->ops->close(device_at(engine, i));
    timeline_destroy(engine->fleet.timeline);
    free(engine);
}

void weir_list_devices(weir_device_visitor *visit, void *context)
{
    cpu_list(visit, context);
    cuda_list(visit, context);
}
