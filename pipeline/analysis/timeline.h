/* Tallies by time. Only periods that have packets are held, so a stray time costs one period and
 * no detail. Which times are stray is decided at the end, when all are known. */
#ifndef PIPELINE_ANALYSIS_TIMELINE_H
#define PIPELINE_ANALYSIS_TIMELINE_H

#include <weir/analysis.h>

enum { MAX_PERIODS = 4 * WEIR_MAX_TIME_BINS, MILLISECOND = 1000000 };

/* Start from {0}. A period is 2^shift milliseconds, and they are numbered from 1970. */
struct timeline {
    uint32_t shift, count;
    uint32_t latest; /* the place that was last asked for */
    weir_tally untimed;
    int64_t numbers[MAX_PERIODS]; /* rising */
    weir_tally tallies[MAX_PERIODS];
    weir_tally bins[WEIR_MAX_TIME_BINS];
};

weir_tally *timeline_find(struct timeline *timeline, int64_t millisecond);

/* Valid until the next call. */
static inline weir_tally *timeline_tally(struct timeline *timeline, int64_t time)
{
    /* Within 146 years of 1970, the borders of the widest bins cannot overflow. */
    const int64_t limit = INT64_MAX / 2;
    if (time < -limit || time > limit)
        return &timeline->untimed;
    const int64_t millisecond = time / MILLISECOND - (time % MILLISECOND < 0);
    if (timeline->count > 0 &&
        timeline->numbers[timeline->latest] == millisecond >> timeline->shift)
        return &timeline->tallies[timeline->latest];
    return timeline_find(timeline, millisecond);
}

/* The sum is what one timeline would have made of both their packets, in any order. */
void timeline_merge(struct timeline *sum, const struct timeline *part);

/* Once, at the end. */
void timeline_report(struct timeline *timeline, weir_analysis_report *report);

#endif
