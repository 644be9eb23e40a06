/* When each packet is due. Every deadline counts from the first packet's, so lateness in sending
 * one never delays the next. */
#ifndef IO_LIVE_PACE_H
#define IO_LIVE_PACE_H

#include <weir/transmit.h>

/* Monotonic nanoseconds. Tests bring their own. */
struct pace_clock {
    uint64_t (*now)(void *context);
    void (*wait_until)(void *context, uint64_t deadline);
    void *context;
};

extern const struct pace_clock system_clock;

struct pacer {
    weir_pace pace;
    double nanoseconds_per_unit;
    uint64_t units; /* so far: packets, bits or recorded nanoseconds */
    /* Recorded times, or WEIR_NO_TIME: the latest that was believed, and the last if it was not. */
    int64_t believed, doubted;
};

weir_status pacer_start(struct pacer *pacer, weir_pace pace, double rate, weir_error *error);

/* The nanoseconds from the first packet until this, the next one. */
uint64_t pacer_next(struct pacer *pacer, int64_t time, uint32_t length);

#endif
