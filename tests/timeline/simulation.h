/* A timeline whose clock the test sets. */
#ifndef TESTS_TIMELINE_SIMULATION_H
#define TESTS_TIMELINE_SIMULATION_H

#include <string.h>

#include "pipeline/timeline/timeline.h"
#include "pipeline/timeline/trip.h"
#include "tests/support/check.h"

enum { MAX_WORKERS = 8 };

#define MICROSECONDS UINT64_C(1000)

static uint64_t simulated_time;

static inline uint64_t read_simulated_time(void)
{
    return simulated_time;
}

static inline struct timeline *simulated_timeline(uint32_t cores)
{
    struct timeline *timeline = timeline_create();
    assert_non_null(timeline);
    simulated_time = 0;
    timeline_simulate(timeline, read_simulated_time, cores);
    return timeline;
}

struct workers {
    uint32_t count;
    struct track *tracks[MAX_WORKERS];
};

/* Any device but "cpu" is a GPU. */
static inline struct workers open_workers(struct timeline *timeline, const void *owner,
                                          const char *device, uint32_t count)
{
    struct workers workers = {.count = count};
    for (uint32_t i = 0; i < count; i++) {
        workers.tracks[i] = track_open(timeline, owner, device, i, strcmp(device, "cpu") == 0);
        assert_non_null(workers.tracks[i]);
    }
    return workers;
}

static inline void close_workers(const struct workers *workers)
{
    for (uint32_t i = 0; i < workers->count; i++)
        track_close(workers->tracks[i]);
}

/* Times are in microseconds. */
static inline void take_step(struct track *track, struct step step, uint64_t begin, uint64_t length)
{
    simulated_time = begin * MICROSECONDS;
    track_begin(track, step);
    simulated_time += length * MICROSECONDS;
    assert_int_equal(track_end(track), length * MICROSECONDS);
}

static inline void add_gpu_step(struct trip *trip, enum gpu_unit unit, const char *name,
                                uint64_t begin, uint64_t end)
{
    trip->steps[trip->step_count++] = (struct gpu_step){
        label_of(name, NULL), unit, .begin = begin * MICROSECONDS, .end = end * MICROSECONDS};
}

#endif
