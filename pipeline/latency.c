#include "pipeline/latency.h"

enum { STEPS = 1 << LATENCY_STEP_BITS };

static uint64_t count_of(const struct latencies *latencies, uint32_t bin)
{
    return atomic_load_explicit(&latencies->count[bin], memory_order_relaxed);
}

void latencies_clear(struct latencies *latencies)
{
    for (uint32_t bin = 0; bin < LATENCY_BINS; bin++)
        atomic_store_explicit(&latencies->count[bin], 0, memory_order_relaxed);
}

void latencies_add(struct latencies *latencies, uint64_t nanoseconds, uint32_t count)
{
    const uint32_t shift = 63 - LATENCY_STEP_BITS - (uint32_t)__builtin_clzll(nanoseconds | STEPS);
    const uint32_t bin = shift * STEPS + (uint32_t)(nanoseconds >> shift);
    atomic_store_explicit(&latencies->count[bin], count_of(latencies, bin) + count,
                          memory_order_relaxed);
}

static uint64_t end_of(uint32_t bin)
{
    const uint32_t shift = bin < STEPS ? 0 : bin / STEPS - 1;
    return ((uint64_t)(bin - shift * STEPS + 1) << shift) - 1;
}

uint64_t latencies_within(const struct latencies *latencies, double share)
{
    uint64_t all = 0;
    for (uint32_t bin = 0; bin < LATENCY_BINS; bin++)
        all += count_of(latencies, bin);

    uint64_t within = 0;
    uint64_t seen = 0;
    for (uint32_t bin = 0; bin < LATENCY_BINS; bin++) {
        if (count_of(latencies, bin) == 0)
            continue;
        within = end_of(bin);
        seen += count_of(latencies, bin);
        if ((double)seen >= share * (double)all)
            break;
    }
    return within;
}
