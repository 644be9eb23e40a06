/* Duplicate-packet removal. An instance is created, configured, used and destroyed.
 * Instances share nothing. One thread at a time uses each, but any may read its counters. */
#ifndef WEIR_DEDUP_H
#define WEIR_DEDUP_H

#include <stddef.h>

#include <weir/engine.h>
#include <weir/packets.h>
#include <weir/verdict.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct weir_dedup weir_dedup;

typedef enum weir_dedup_setting {
    WEIR_DEDUP_WINDOW,    /* in nanoseconds, up to a year; 50 ms */
    WEIR_DEDUP_MEMORY,    /* 64 KiB to 64 GiB, taken only as needed; 1 GiB */
    WEIR_DEDUP_KEY_BYTES, /* of the IP packet, 20 or more; 0, the default, is all of it */

    /* These are 0, the default, or 1. */
    WEIR_DEDUP_MATCH_FRAME, /* excludes KEY_BYTES, INNER and IGNORE_L4_CHECKSUM */
    WEIR_DEDUP_DROP_AMBIGUOUS,
    WEIR_DEDUP_INNER,
    WEIR_DEDUP_PER_VLAN,
    WEIR_DEDUP_IGNORE_L4_CHECKSUM,
    WEIR_DEDUP_UNORDERED, /* time may go far back, so forget only when the memory is full */
} weir_dedup_setting;

weir_status weir_dedup_create(weir_dedup **dedup, weir_error *error);

/* Before the first packet. It refuses a value as weir_engine_set does. */
weir_status weir_dedup_set(weir_dedup *dedup, weir_dedup_setting setting, uint64_t value,
                           weir_error *error);
uint64_t weir_dedup_get(const weir_dedup *dedup, weir_dedup_setting setting);

/* Gives a verdict for each packet, on the calling thread. It reads only the `length` bytes of each,
 * and keeps neither them nor the pointers. Bursts of 16 or more are fastest.
 * After a failure, the packets that it could not judge are WEIR_KIND_UNIQUE. */
weir_status weir_dedup_burst(weir_dedup *dedup, const weir_packet *packets, size_t count,
                             weir_verdict *verdicts, weir_error *error);

/* As weir_engine_run, but the sink gets verdicts in place of hits, and its `render` is not called.
 * It also gets batches with no packets. `dedup` starts afresh, and afterwards holds the counters:
 * after a failure, those of the batches that were delivered. */
weir_status weir_engine_dedup(weir_engine *engine, weir_dedup *dedup, weir_source *source,
                              const weir_sink *sink, weir_error *error);

typedef enum weir_dedup_counter {
    WEIR_DUPLICATES,
    WEIR_EVICTED,     /* kept packets that the memory limit pushed out of the window */
    WEIR_LONGEST_GAP, /* between a duplicate and its match, in nanoseconds */
} weir_dedup_counter;

uint64_t weir_dedup_count(const weir_dedup *dedup, weir_dedup_counter counter);

/* The verdicts of any kind but WEIR_KIND_UNIQUE. */
uint64_t weir_dedup_count_kind(const weir_dedup *dedup, weir_kind kind);

/* Duplicates by the size of their gap. Class 0 is up to 1 us, and each later one ends at ten times
 * the one before, but the last has no end. */
enum { WEIR_GAP_CLASSES = 8 };
uint64_t weir_dedup_count_gaps(const weir_dedup *dedup, unsigned gap_class);

/* Whether many copies came late in the window, or after it. */
bool weir_dedup_window_looks_short(const weir_dedup *dedup);

/* Whether the input went back to times whose packets had been forgotten, as captures that were
 * joined end to end do. Copies may then have been missed, which WEIR_DEDUP_UNORDERED finds. */
bool weir_dedup_time_went_back(const weir_dedup *dedup);

/* For weir_loop_options: after this gap, nothing that came before can affect a verdict. */
uint64_t weir_dedup_loop_gap(const weir_dedup *dedup);

/* Accepts NULL. */
void weir_dedup_destroy(weir_dedup *dedup);

#ifdef __cplusplus
}
#endif
#endif
