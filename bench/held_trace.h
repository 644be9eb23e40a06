/* A capture's packets in the caller's memory, and timed runs of deduplication over them. */
#ifndef BENCH_HELD_TRACE_H
#define BENCH_HELD_TRACE_H

#include "bench/bench.h"

enum { BURST = 32 };

/* Frames lie end to end. */
struct held_trace {
    uint8_t *data;
    size_t size, used;
    weir_packet *packets;
    size_t count;
    uint64_t duplicates;
};

/* The sink must be given just so many packets, of up to `size` bytes together. */
struct held_trace held_trace_create(size_t packets, size_t size);
weir_sink held_trace_sink(struct held_trace *trace);
void held_trace_free(struct held_trace *trace);

weir_dedup *new_dedup(void);
void check_and_destroy_dedup(weir_dedup *dedup, const struct held_trace *trace);

struct burst_run {
    const struct held_trace *trace;
    size_t burst; /* up to BURST */
};

struct queue_run {
    const struct held_trace *trace;
    weir_engine *engine;
    bool lends;
};

/* Each takes its structure above, checks the count of duplicates, and gives the seconds. */
double run_bursts(void *context);
double run_queue(void *context);

#endif
