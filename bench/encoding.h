/* Runs of the library's encoder over the object workload, held in memory. */
#ifndef BENCH_ENCODING_H
#define BENCH_ENCODING_H

#include <weir/codec.h>

#include "bench/objects.h"

struct held_objects {
    struct held_bytes file;
    struct repeat_map repeats;
};

struct held_objects hold_objects(const struct object_capture *capture);
void held_objects_free(struct held_objects *objects);

/* It takes the cores that the program has now. */
weir_engine *start_engine(weir_backend backend);

/* An untimed run, which compares the bytes of every match. `options` may be NULL. */
struct match_tally check_matches(weir_engine *engine, const weir_match_options *options,
                                 const struct held_objects *objects);

/* Encodes to /dev/null, checks the counters against `checked`, and gives the call's seconds. */
double encode_objects(weir_engine *engine, const weir_match_options *options,
                      const struct match_tally *checked);

#endif
