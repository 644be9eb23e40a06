/* Searches an input with any rule's anchors, through the library's index and cover. */
#ifndef BENCH_ANCHOR_SEARCH_H
#define BENCH_ANCHOR_SEARCH_H

#include "bench/anchor_rules.h"
#include "bench/objects.h"

struct findings {
    uint64_t anchors;
    uint64_t found; /* bytes that matches cover */
    uint64_t net;   /* less their references, as an encoded stream holds them */
};

/* The whole input is within reach. The bytes of every match are compared. */
struct findings search_input(struct selector *selector, const struct held_bytes *input);

#endif
