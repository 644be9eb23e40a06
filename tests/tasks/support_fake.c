#include "tests/tasks/support_fake.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "io/clock.h"
#include "io/generate_record.h"

enum { HEADER = 256, JUNK = 0xa5, MAX_JUNK = 1 << 20 };

struct fake_runner {
    struct runner runner;
    struct fake_gpu *gpu;
};

/* Stands for a cudaStream_t. */
struct fake_stream {
    const struct fake_gpu *gpu;
    double nanoseconds;
};

void fake_spend(const weir_call *call, double nanoseconds)
{
    struct fake_stream *stream = (struct fake_stream *)call->stream;
    stream->nanoseconds += nanoseconds / stream->gpu->speed;
}

uint32_t fake_index(const weir_call *call)
{
    return (uint32_t)(((struct fake_stream *)call->stream)->gpu->device.name[5] - '0');
}

static struct fake_gpu *gpu_of(struct runner *runner)
{
    return ((struct fake_runner *)runner)->gpu;
}

static void *allocate(struct runner *runner, size_t size)
{
    struct fake_gpu *gpu = gpu_of(runner);
    if (size > gpu->memory - gpu->allocated)
        return NULL;
    uint8_t *slab = aligned_alloc(HEADER, HEADER + size);
    if (!slab)
        return NULL;
    memcpy(slab, &size, sizeof size);
    memset(slab + HEADER, JUNK, MIN(size, MAX_JUNK));
    gpu->allocated += size;
    gpu->most_allocated = MAX(gpu->most_allocated, gpu->allocated);
    gpu->slabs++;
    return slab + HEADER;
}

static void release(struct runner *runner, void *memory)
{
    size_t *slab = (size_t *)((uint8_t *)memory - HEADER);
    gpu_of(runner)->allocated -= *slab;
    free(slab);
}

/* Gives whether the GPU lives through the step, and was alive as it began. */
static bool begin_step(struct fake_gpu *gpu, enum gpu_unit unit, size_t bytes, bool *was_alive)
{
    pthread_mutex_lock(&gpu->lock);
    *was_alive = !gpu->is_dead;
    gpu->bytes[unit] += bytes;
    gpu->is_dead |= ++gpu->steps[unit] == gpu->fatal_step[unit];
    const bool lives = !gpu->is_dead;
    pthread_mutex_unlock(&gpu->lock);
    return lives;
}

static bool copy(struct fake_gpu *gpu, const struct errand *errand, enum copy_way way, double *time)
{
    for (size_t i = 0; i < errand->copies[way].count; i++) {
        const struct transfer *item = &errand->copies[way].items[i];
        bool was_alive;
        const bool lives = begin_step(gpu, unit_of(way), item->size, &was_alive);
        const size_t size = lives ? item->size : was_alive * (item->size + 1) / 2;
        memcpy(way == TO_HOST ? item->host : item->remote,
               way == TO_HOST ? item->remote : item->host, size);
        if (!lives)
            return false;
        *time += gpu->link_rate > 0 ? (double)size / gpu->link_rate : 1;
    }
    return true;
}

static weir_status take_steps(struct fake_gpu *gpu, struct errand *errand, double times[GPU_UNITS],
                              weir_error *error)
{
    bool lives = copy(gpu, errand, TO_DEVICE, &times[UNIT_UPLOAD]);
    if (lives && errand->kernel) {
        bool was_alive;
        struct fake_stream stream = {gpu, 1};
        errand->call->stream = (struct CUstream_st *)&stream;
        lives = begin_step(gpu, UNIT_KERNEL, 0, &was_alive);
        const weir_status status = was_alive ? errand->kernel->cuda(errand->call, error) : WEIR_OK;
        errand->call->stream = NULL;
        if (lives && status != WEIR_OK)
            return status;
        times[UNIT_KERNEL] = stream.nanoseconds;
    }
    errand->is_lost = !lives || !copy(gpu, errand, TO_HOST, &times[UNIT_DOWNLOAD]);
    return errand->is_lost ? weir_fail(error, WEIR_ERROR_DEVICE, "the fake died") : WEIR_OK;
}

/* With the fake's lock. Gives the time at which the errand ends. */
static uint64_t book_units(struct fake_gpu *gpu, struct errand *errand, uint64_t time,
                           const double times[GPU_UNITS])
{
    for (size_t unit = 0; unit < GPU_UNITS; unit++) {
        if (times[unit] == 0)
            continue;
        errand->periods[unit].begin = time;
        time = MAX(time, gpu->free_at[unit]) + (uint64_t)times[unit];
        errand->periods[unit].end = gpu->free_at[unit] = time;
    }
    const uint64_t random = trace_random(gpu->seed++, 0);
    return time + (random % 4 == 0 ? random / 4 % (gpu->jitter + 1) * 1000 : 0);
}

static weir_status run(struct runner *runner, struct errand *errand, weir_error *error)
{
    struct fake_gpu *gpu = gpu_of(runner);
    pthread_mutex_lock(&gpu->lock);
    gpu->was_misused |= gpu->is_busy[errand->stream];
    gpu->is_busy[errand->stream] = true;
    if (errand->copies[TO_DEVICE].count > 0)
        gpu->streams_that_copied |= 1U << errand->stream;
    pthread_mutex_unlock(&gpu->lock);

    double times[GPU_UNITS] = {0};
    const weir_status status = take_steps(gpu, errand, times, error);
    pthread_mutex_lock(&gpu->lock);
    const uint64_t end = book_units(gpu, errand, nanoseconds_now(), times);
    pthread_mutex_unlock(&gpu->lock);
    const struct timespec until = {(time_t)(end / 1000000000), (long)(end % 1000000000)};
    while (nanoseconds_now() < end)
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);

    pthread_mutex_lock(&gpu->lock);
    gpu->is_busy[errand->stream] = false;
    pthread_mutex_unlock(&gpu->lock);
    return status;
}

static void close_runner(struct runner *runner)
{
    gpu_of(runner)->was_misused |= gpu_of(runner)->allocated > 0;
    free(runner);
}

static weir_status open_runner(struct device *device, uint32_t streams, struct runner **runner,
                               weir_error *error)
{
    static const struct runner_ops ops = {
        .allocate = allocate, .release = release, .run = run, .close = close_runner};
    struct fake_gpu *gpu = (struct fake_gpu *)device;
    struct fake_runner *fake =
        gpu->refuses_to_open || streams > MAX_FAKE_STREAMS ? NULL : malloc(sizeof *fake);
    if (!fake)
        return weir_fail(error, WEIR_ERROR_DEVICE, "the fake will not open");
    *fake = (struct fake_runner){{&ops, gpu->capacity}, gpu};
    *runner = &fake->runner;
    return WEIR_OK;
}

static bool is_pinned(struct device *device, const void *memory)
{
    (void)memory;
    return ((struct fake_gpu *)device)->is_pinned;
}

static weir_status open_gpus(struct fleet *fleet, weir_error *error)
{
    struct fake_fleet *fake = (struct fake_fleet *)fleet;
    for (uint32_t i = 0; i < fake->count; i++)
        fleet->gpus[i] = &fake->gpus[i].device;
    fleet->gpu_count = fake->count;
    return fake->count > 0 ? WEIR_OK : weir_fail(error, WEIR_ERROR_DEVICE, "no fake was found");
}

void fake_fleet_init(struct fake_fleet *fake, uint32_t count, uint32_t streams)
{
    static const struct device_ops ops = {.is_pinned = is_pinned, .open_runner = open_runner};
    *fake = (struct fake_fleet){
        .fleet = {.cpu = &fake->cpu, .open_gpus = open_gpus}, .cpu.name = "cpu", .count = count};
    for (uint32_t i = 0; i < count; i++) {
        struct fake_gpu *gpu = &fake->gpus[i];
        *gpu = (struct fake_gpu){
            .device = {.ops = &ops, .streams = streams},
            .speed = 1,
            .capacity = 1 << 20,
            .memory = SIZE_MAX,
            .lock = PTHREAD_MUTEX_INITIALIZER,
            .seed = (uint64_t)i << 32,
        };
        snprintf(gpu->device.name, sizeof gpu->device.name, "fake %u", i);
    }
}
