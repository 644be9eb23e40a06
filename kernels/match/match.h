/* A range of a block whose bytes came earlier in the stream too. */
#ifndef KERNELS_MATCH_MATCH_H
#define KERNELS_MATCH_MATCH_H

#include <stdint.h>

enum { MIN_MATCH = 16 }; /* longer than any reference to it */

/* The distance may be less than the length, as in a run. */
struct __attribute__((aligned(16))) match {
    uint64_t distance;
    uint32_t begin, length;
};

#endif
