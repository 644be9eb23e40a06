/* The times of the packets that have been forgotten, to tell when an input goes back to them. */
#ifndef PIPELINE_DEDUP_FORGOTTEN_H
#define PIPELINE_DEDUP_FORGOTTEN_H

#include <stdbool.h>
#include <stdint.h>

enum { FORGOTTEN_SPANS = 16 };

/* A span for each stretch of the input in which time went forward. The last takes in all that do
 * not fit. Start from {0}. */
struct forgotten {
    struct time_span {
        int64_t first, last;
    } spans[FORGOTTEN_SPANS];
    uint32_t count;
};

/* The times are samples, in input order. */
void forgotten_add(struct forgotten *forgotten, const int64_t *times, uint32_t count);

bool forgotten_covers(const struct forgotten *forgotten, int64_t time);

#endif
