#include <stdlib.h>
#include <string.h>

#include "io/clock.h"
#include "io/cores.h"
#include "pipeline/timeline/ledger.h"

struct timeline *timeline_create(void)
{
    struct timeline *timeline = malloc(sizeof *timeline);
    if (!timeline)
        return NULL;
    *timeline = (struct timeline){.now = nanoseconds_now, .lock = PTHREAD_MUTEX_INITIALIZER};
    timeline_clear(timeline);
    return timeline;
}

void timeline_destroy(struct timeline *timeline)
{
    if (!timeline)
        return;
    trace_abandon(&timeline->trace);
    for (struct crew *crew = timeline->totals.crews, *next; crew; crew = next) {
        next = crew->next;
        if (crew->owns_gpu)
            free(crew->gpu);
        free(crew);
    }
    free(timeline);
}

void timeline_simulate(struct timeline *timeline, uint64_t (*now)(void), uint32_t cores)
{
    timeline->now = now;
    timeline->cores = cores;
}

static void clear_crew(struct crew *crew)
{
    crew->workers = crew->open_tracks;
    sums_clear(&crew->sums);
    if (!crew->owns_gpu)
        return;
    crew->gpu->started = 0;
    crew->gpu->nanoseconds = 0;
    gpu_load_clear(&crew->gpu->load);
}

void timeline_clear(struct timeline *timeline)
{
    pthread_mutex_lock(&timeline->lock);
    timeline->totals = (struct totals){.crews = timeline->totals.crews, .begin = UINT64_MAX};
    for (struct crew *crew = timeline->totals.crews; crew; crew = crew->next)
        clear_crew(crew);
    pthread_mutex_unlock(&timeline->lock);
}

void timeline_await_input(struct timeline *timeline)
{
    pthread_mutex_lock(&timeline->lock);
    timeline->totals.awaits_input = true;
    pthread_mutex_unlock(&timeline->lock);
}

weir_limit timeline_limit(struct timeline *timeline)
{
    const uint32_t cores = timeline->cores ? timeline->cores : usable_cores(CPU_SETSIZE);
    pthread_mutex_lock(&timeline->lock);
    const weir_limit limit = totals_limit(&timeline->totals, cores);
    pthread_mutex_unlock(&timeline->lock);
    return limit;
}

static bool is_job_running(const struct crew *crews, uint32_t job)
{
    for (const struct crew *crew = crews; crew; crew = crew->next)
        if (crew->open_tracks > 0 && crew->job == job)
            return true;
    return false;
}

/* The one that it has, or else the first that is free. */
static uint32_t job_of(const struct crew *crews, const void *owner)
{
    for (const struct crew *crew = crews; crew; crew = crew->next)
        if (crew->open_tracks > 0 && crew->owner == owner)
            return crew->job;
    uint32_t job = 0;
    while (is_job_running(crews, job))
        job++;
    return job;
}

/* `gpu` is that of another crew on the device, or NULL. */
static struct crew *create_crew(struct gpu_trips *gpu, bool is_on_host)
{
    struct crew *crew = malloc(sizeof *crew);
    if (!crew)
        return NULL;
    crew->next = NULL;
    crew->open_tracks = 0;
    crew->owns_gpu = !is_on_host && !gpu;
    crew->gpu = crew->owns_gpu ? malloc(sizeof *gpu) : gpu;
    if (crew->owns_gpu && !crew->gpu) {
        free(crew);
        return NULL;
    }
    clear_crew(crew);
    return crew;
}

struct crew *timeline_crew(struct timeline *timeline, const void *owner, const char *device,
                           bool is_on_host)
{
    const struct label name = label_of(device, NULL);
    const uint32_t job = job_of(timeline->totals.crews, owner);
    struct gpu_trips *gpu = NULL;
    uint32_t number = 1;
    struct crew **place = &timeline->totals.crews;
    for (; *place; place = &(*place)->next, number++) {
        if (strcmp((*place)->device.text, name.text) != 0 || !(*place)->gpu != is_on_host)
            continue;
        if ((*place)->job == job)
            break;
        gpu = (*place)->gpu;
    }
    struct crew *crew = *place = *place ? *place : create_crew(gpu, is_on_host);
    if (!crew)
        return NULL;
    crew->number = number;
    crew->job = job;
    crew->device = name;
    crew->owner = owner;
    return crew;
}

static weir_status check_at_rest(struct timeline *timeline, weir_error *error)
{
    uint32_t open_tracks = 0;
    pthread_mutex_lock(&timeline->lock);
    for (const struct crew *crew = timeline->totals.crews; crew; crew = crew->next)
        open_tracks += crew->open_tracks;
    pthread_mutex_unlock(&timeline->lock);
    return open_tracks == 0
               ? WEIR_OK
               : weir_fail(error, WEIR_ERROR_ARGUMENT,
                           "a trace cannot start or end during a run, or while tasks are open");
}

weir_status timeline_start_trace(struct timeline *timeline, weir_output *output, weir_error *error)
{
    if (!output)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "a trace needs an output");
    if (timeline->trace.output)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "the engine already has a trace");
    return check_at_rest(timeline, error)
               ? error->status
               : trace_start(&timeline->trace, output, timeline->now(), error);
}

weir_status timeline_end_trace(struct timeline *timeline, weir_error *error)
{
    if (!timeline->trace.output)
        return WEIR_OK;
    return check_at_rest(timeline, error) ? error->status : trace_end(&timeline->trace, error);
}
