/* Captures of many kinds, which nothing is tuned to. */
#ifndef BENCH_BREADTH_INPUTS_H
#define BENCH_BREADTH_INPUTS_H

#include "bench/bench.h"

struct breadth_input {
    const char *name, *path;
    uint64_t file_bytes, packets;
    bool knows_duplicates;
    uint64_t duplicates;
};

/* In bytes: WEIR_BENCH_GIB, or 2 GiB. */
uint64_t usual_input_size(void);

/* Makes each chosen input, of about `size` bytes unless its name says otherwise, visits it and
 * removes it. Nothing else runs during a visit. The real ones need WEIR_CORPUS. */
void visit_inputs(const char *weir, uint64_t size,
                  void (*visit)(void *context, const struct breadth_input *input), void *context);

#endif
