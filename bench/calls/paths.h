/* The library's ways to take packets or bytes from the caller's memory. */
#ifndef BENCH_CALLS_PATHS_H
#define BENCH_CALLS_PATHS_H

#include "bench/held_trace.h"

/* An input, with what the engine made of its file. */
struct sample {
    struct held_trace trace;
    struct answer answer;
    const char *encoded; /* the path of the frames' encoding, once there is one */
    uint64_t encoded_matches, analyzed_matches; /* bytes, in the first run of each */
};

struct trial {
    struct sample *sample;
    weir_engine *engine;
};

struct path {
    const char *name;
    /* Takes a struct trial, checks the result, and gives the seconds. */
    double (*run)(void *trial);
    weir_backend last_backend; /* from the CPU on; AUTO if it keeps to the caller's thread */
};

extern const struct path paths[];
extern const size_t path_count;

#endif
