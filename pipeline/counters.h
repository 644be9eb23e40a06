/* A run's counters. One thread at a time adds to them, and any may read them. */
#ifndef PIPELINE_COUNTERS_H
#define PIPELINE_COUNTERS_H

#include <stdatomic.h>

#include <weir/engine.h>

#include "io/clock.h"
#include "pipeline/latency.h"

enum { COUNTERS = WEIR_PACKETS_DROPPED + 1 };

struct counters {
    _Atomic uint64_t value[COUNTERS];
    struct latencies latencies;
    /* What the run chose, or 0. */
    _Atomic uint32_t threads;
    _Atomic size_t batch_size;
};

static inline uint64_t counter_get(const struct counters *counters, weir_counter counter)
{
    return atomic_load_explicit(&counters->value[counter], memory_order_relaxed);
}

static inline void counter_set(struct counters *counters, weir_counter counter, uint64_t value)
{
    atomic_store_explicit(&counters->value[counter], value, memory_order_relaxed);
}

static inline void counter_add(struct counters *counters, weir_counter counter, uint64_t more)
{
    counter_set(counters, counter, counter_get(counters, counter) + more);
}

#endif
