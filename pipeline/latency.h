/* A histogram of nanoseconds. One thread at a time adds to it, and any may read it. */
#ifndef PIPELINE_LATENCY_H
#define PIPELINE_LATENCY_H

#include <stdatomic.h>
#include <stdint.h>

/* Each doubling is cut into this many bins. */
enum { LATENCY_STEP_BITS = 4, LATENCY_BINS = 64 << LATENCY_STEP_BITS };

struct latencies {
    _Atomic uint64_t count[LATENCY_BINS];
};

void latencies_clear(struct latencies *latencies);
void latencies_add(struct latencies *latencies, uint64_t nanoseconds, uint32_t count);

/* The end of the bin that takes the count to that share of all; 0 if there are none. */
uint64_t latencies_within(const struct latencies *latencies, double share);

#endif
