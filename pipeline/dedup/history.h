/* The sightings of recent packets, by position in the input, from 0.
 *
 * They are held and forgotten an epoch at a time, and what is forgotten depends on the input alone.
 * One thread at a time admits packets and one retires them, both in order. In between, any thread
 * may use the sightings of admitted packets, and of those that they can still match. */
#ifndef PIPELINE_DEDUP_HISTORY_H
#define PIPELINE_DEDUP_HISTORY_H

#include <stdatomic.h>
#include <stddef.h>

#include "kernels/dedup/sighting.h"
#include "pipeline/dedup/forgotten.h"

enum { EPOCH_MARKS = 16, MAX_EPOCH_SIZE = 32768 };

struct epoch {
    struct sighting *sightings;
    struct sighting *spare; /* memory that was mapped for a later epoch, or NULL */
    uint64_t floor;         /* the oldest epoch that this one's packets can match */
    bool evicts;  /* the memory limit, and not the time, pushed out the one before `floor` */
    float growth; /* a guess at how many times as many packets the window will come to hold */
    uint32_t mark_count;
    int64_t marks[EPOCH_MARKS]; /* the times of packets spread over the epoch */
};

/* A ring that has been outgrown stays, since another thread may be reading it. */
struct epoch_ring {
    struct epoch_ring *outgrown;
    uint64_t mask;
    struct epoch *epochs[];
};

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps threads off one cache line
struct history {
    uint64_t window;
    uint32_t epoch_bits, max_epochs;
    bool is_unordered; /* nothing is forgotten for its time */
    struct epoch_ring *_Atomic ring;

    _Alignas(64) uint64_t admitted, next_mark;
    uint64_t first_held, end_held; /* epochs */
    struct sighting *spare;
    struct forgotten forgotten;
    int64_t last_time;
    _Atomic bool has_gone_back; /* to a time that was forgotten; any thread may read it */

    _Alignas(64) uint64_t epochs_retired;
    _Atomic uint64_t first_needed; /* epoch */
};

/* It remembers at most `capacity` packets, which is at least 512. */
void history_init(struct history *history, uint64_t window, uint64_t capacity, bool is_unordered);
void history_release(struct history *history);

/* Makes room for the next packets, whose times lie `stride` bytes apart. False, with errno, if
 * memory runs out. */
bool history_admit(struct history *history, const int64_t *times, size_t stride, size_t count);

/* After the last packet, whose time shows a short capture that was joined on after the last mark.
 */
void history_end(struct history *history);

/* Optional, for admitted packets. While the history grows, this faults its next memory in.
 * Otherwise every thread would reach that memory at once, and each would clear a page for it. */
void history_prepare(const struct history *history, uint64_t position, size_t count);

/* Every packet before `end` has its verdict. Gives the count of packets newly evicted. */
uint64_t history_retire(struct history *history, uint64_t end);

static inline uint64_t time_apart(int64_t a, int64_t b)
{
    return a > b ? (uint64_t)a - (uint64_t)b : (uint64_t)b - (uint64_t)a;
}

static inline struct epoch *history_epoch(const struct history *history, uint64_t epoch)
{
    const struct epoch_ring *ring = atomic_load_explicit(&history->ring, memory_order_acquire);
    return ring->epochs[epoch & ring->mask];
}

static inline uint32_t history_epoch_size(const struct history *history)
{
    return UINT32_C(1) << history->epoch_bits;
}

static inline struct sighting *history_at(const struct history *history, uint64_t position)
{
    return history_epoch(history, position >> history->epoch_bits)->sightings +
           position % history_epoch_size(history);
}

/* How many of `count` positions are in the epoch of the first, and so lie side by side. */
static inline uint32_t history_run(const struct history *history, uint64_t position, size_t count)
{
    const uint32_t size = history_epoch_size(history);
    const uint32_t left = size - (uint32_t)(position % size);
    return count < left ? (uint32_t)count : left;
}

#endif
