/* The inputs on which rules for anchors are compared. Each is searched with a fresh cache. */
#ifndef BENCH_ANCHOR_INPUTS_H
#define BENCH_ANCHOR_INPUTS_H

#include "bench/objects.h"

enum input_view {
    WHOLE_FILE, /* decompressed, as the encoder sees it */
    PAYLOADS,   /* end to end, without those of duplicate packets, as the analysis sees them */
};

struct held_bytes hold_capture(const char *path, enum input_view view);

struct input_set {
    struct held_bytes *inputs;
    size_t count;
};

/* The captures that captures/MANIFEST.tsv lists, in the folder that WEIR_CORPUS names; or none. */
struct input_set hold_corpus(enum input_view view);
void input_set_free(struct input_set *set);

#endif
