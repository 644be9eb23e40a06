/* GPUs made of host memory and sleeps, for tests and for a benchmark. Each has three units that
 * take their steps in turn. A kernel's `cuda` function does its work at once, on the fake's memory.
 */
#ifndef TESTS_TASKS_SUPPORT_FAKE_H
#define TESTS_TASKS_SUPPORT_FAKE_H

#include <pthread.h>

#include "pipeline/fleet.h"
#include "pipeline/tasks/runner.h"

enum { MAX_FAKE_GPUS = 4, MAX_FAKE_STREAMS = 16 };

struct fake_gpu {
    struct device device;

    /* Settings. */
    double speed;     /* of kernels; 1 */
    double link_rate; /* in bytes a nanosecond; 0 is instant */
    uint32_t jitter;  /* the most microseconds that an errand is held up at random */
    size_t capacity;  /* that it announces */
    size_t memory;    /* that it has */
    bool is_pinned;   /* all host memory is */
    bool refuses_to_open;
    uint64_t fatal_step[GPU_UNITS]; /* it dies halfway through that step of the unit, from 1 */

    /* What has happened. */
    pthread_mutex_t lock;
    uint64_t steps[GPU_UNITS], bytes[GPU_UNITS];
    uint64_t free_at[GPU_UNITS];
    size_t allocated, most_allocated, slabs;
    uint32_t streams_that_copied; /* a bit for each */
    bool is_dead, was_misused;
    uint64_t seed;
    bool is_busy[MAX_FAKE_STREAMS + 1];
};

struct fake_fleet {
    struct fleet fleet;
    struct device cpu;
    struct fake_gpu gpus[MAX_FAKE_GPUS];
    uint32_t count;
};

/* Its GPUs are found when they are first asked for. */
void fake_fleet_init(struct fake_fleet *fake, uint32_t count, uint32_t streams);

/* For a `cuda` function: the kernel takes that long at speed 1. */
void fake_spend(const weir_call *call, double nanoseconds);

/* The index of the fake that a `cuda` function is called for. */
uint32_t fake_index(const weir_call *call);

#endif
