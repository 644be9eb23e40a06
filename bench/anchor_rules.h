/* Rules for choosing anchors: the library's own, and the others that it is measured against. */
#ifndef BENCH_ANCHOR_RULES_H
#define BENCH_ANCHOR_RULES_H

#include "kernels/match/cover.h"
#include "kernels/rabin/scan.h"

enum anchor_rule {
    LOW_BITS_ZERO,
    WINNOWING, /* the greatest fingerprint in each run of windows */
    MAXP,      /* a fingerprint with none greater nearby, on either side */
    /* The same two among only the windows that pass the vector filter, at four times the density.
     * That spares them the fingerprint of every window. */
    FILTERED_WINNOWING,
    FILTERED_MAXP,
    EVERY_WINDOW,
};

const char *anchor_rule_name(enum anchor_rule rule);

/* The vector filter cannot pass more than one window in 16. */
bool anchor_rule_can_give(enum anchor_rule rule, uint32_t select_bits);

struct selector {
    enum anchor_rule rule;
    uint32_t select_bits; /* random bytes give an anchor in 2^select_bits windows */
    struct rabin rabin;
    struct rabin_variant kernels;
    uint32_t offsets[SLICE_SIZE];
    uint64_t fingerprints[SLICE_SIZE];
    weir_hit hits[SLICE_SIZE];
};

/* Free the result. */
struct selector *selector_create(enum anchor_rule rule, uint32_t select_bits);

/* Leaves a slice's anchors in the selector's `offsets` and `fingerprints`, and returns how many. */
uint32_t select_anchors(struct selector *selector, const uint8_t *bytes, uint32_t size);

#endif
