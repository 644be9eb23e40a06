#include "pipeline/dedup/history.h"

#include <math.h>
#include <stdlib.h>

#include <weir/packets.h>

#include "io/memory.h"

enum {
    MIN_EPOCHS_IN_CAPACITY = 8,
    /* These stay whatever their times, for captures that are written out of order. */
    EPOCHS_ALWAYS_KEPT = 2,
    SPARE_EPOCHS = 4,
    FIRST_RING_SIZE = 8,
    FIRST_GROWTH = 4,
    MAX_GROWTH = 8,
};

void history_init(struct history *history, uint64_t window, uint64_t capacity, bool is_unordered)
{
    uint32_t bits = 0;
    while (2U << bits <= MAX_EPOCH_SIZE && 2U << bits <= capacity / MIN_EPOCHS_IN_CAPACITY)
        bits++;
    *history = (struct history){
        .window = window,
        .epoch_bits = bits,
        .max_epochs = (uint32_t)(capacity >> bits),
        .is_unordered = is_unordered,
    };
}

/* Off the start of a page. Otherwise each in an array of 64-byte frames would have the same offset
 * in its page as its sighting, and the processor would make loads from one wait for stores to the
 * other. */
enum { SIGHTINGS_SHIFT = PAGE / 2 / sizeof(struct sighting) };

static size_t sightings_size(const struct history *history)
{
    return (SIGHTINGS_SHIFT + history_epoch_size(history)) * sizeof(struct sighting);
}

static struct sighting *map_sightings(const struct history *history)
{
    struct sighting *memory = (struct sighting *)memory_map_huge(sightings_size(history));
    return memory ? memory + SIGHTINGS_SHIFT : NULL;
}

static void unmap_sightings(const struct history *history, struct sighting *sightings)
{
    if (sightings)
        memory_unmap(sightings - SIGHTINGS_SHIFT, sightings_size(history));
}

static void free_oldest(struct history *history)
{
    struct epoch *epoch = history_epoch(history, history->first_held++);
    unmap_sightings(history, epoch->sightings);
    free(epoch);
}

void history_release(struct history *history)
{
    while (history->first_held < history->end_held)
        free_oldest(history);
    for (struct epoch_ring *ring = history->ring, *next; ring; ring = next) {
        next = ring->outgrown;
        free(ring);
    }
    history->ring = NULL;
    unmap_sightings(history, history->spare);
    history->spare = NULL;
}

static bool make_room_in_ring(struct history *history)
{
    struct epoch_ring *old = history->ring;
    if (old && history->end_held - history->first_held <= old->mask)
        return true;
    const uint64_t size = old ? 2 * (old->mask + 1) : FIRST_RING_SIZE;
    struct epoch_ring *ring = malloc(sizeof *ring + size * sizeof(struct epoch *));
    if (!ring)
        return false;
    *ring = (struct epoch_ring){.outgrown = old, .mask = size - 1};
    for (uint64_t i = history->first_held; old && i < history->end_held; i++)
        ring->epochs[i & ring->mask] = old->epochs[i & old->mask];
    atomic_store_explicit(&history->ring, ring, memory_order_release);
    return true;
}

/* Reuses an epoch that is no longer needed. A few such stay, so that jitter maps no memory. */
static struct epoch *take_epoch(struct history *history)
{
    const uint64_t needed = atomic_load_explicit(&history->first_needed, memory_order_acquire);
    while (needed - history->first_held > SPARE_EPOCHS + (history->end_held - needed) / 8)
        free_oldest(history);
    if (history->first_held < needed) {
        struct epoch *epoch = history_epoch(history, history->first_held++);
        *epoch = (struct epoch){.sightings = epoch->sightings};
        return epoch;
    }

    struct epoch *epoch = calloc(1, sizeof *epoch);
    if (!epoch || !(epoch->sightings = history->spare ? history->spare : map_sightings(history))) {
        free(epoch);
        return NULL;
    }
    /* A short input never needs one. */
    if (history->end_held > 0)
        epoch->spare = history->spare = map_sightings(history);
    return epoch;
}

void history_prepare(const struct history *history, uint64_t position, size_t count)
{
    const uint64_t last = (position + count - 1) >> history->epoch_bits;
    const struct epoch *epoch = history_epoch(history, last);
    if (position <= last << history->epoch_bits && epoch->spare)
        madvise(epoch->spare - SIGHTINGS_SHIFT, sightings_size(history), MADV_POPULATE_WRITE);
}

static bool is_near(const struct history *history, int64_t time, const struct epoch *epoch)
{
    for (uint32_t i = 0; i < epoch->mark_count; i++)
        if (time_apart(time, epoch->marks[i]) <= history->window)
            return true;
    return false;
}

/* Sampled times, and not a range, so that a stray one neither holds nor ends the window. */
static bool are_near(const struct history *history, const struct epoch *a, const struct epoch *b)
{
    for (uint32_t i = 0; i < a->mark_count; i++)
        if (is_near(history, a->marks[i], b))
            return true;
    return false;
}

/* An epoch has left the window once the one after it has. */
static void set_floor(struct history *history, struct epoch *epoch, uint64_t number)
{
    const struct epoch *latest = history_epoch(history, number - 1);
    uint64_t floor = latest->floor;
    while (!history->is_unordered && number - floor > EPOCHS_ALWAYS_KEPT &&
           !are_near(history, history_epoch(history, floor + 1), latest))
        floor++;
    epoch->evicts = number - floor >= history->max_epochs;
    epoch->floor = floor + epoch->evicts;
    for (uint64_t i = latest->floor; i < epoch->floor; i++) {
        const struct epoch *gone = history_epoch(history, i);
        forgotten_add(&history->forgotten, gone->marks, gone->mark_count);
    }
}

/* While the first window fills, the pace so far says how full it will get. */
static float guess_growth(const struct history *history, uint64_t number)
{
    if (number == 0)
        return FIRST_GROWTH;
    const struct epoch *first = history_epoch(history, 0);
    const struct epoch *latest = history_epoch(history, number - 1);
    if (first->mark_count == 0 || latest->mark_count == 0)
        return 1;
    const uint64_t span = time_apart(first->marks[0], latest->marks[latest->mark_count - 1]);
    const float by_time = (float)history->window / ((float)span + 1);
    const float by_memory = (float)history->max_epochs / (float)(number + 1);
    return fmaxf(1, fminf(fminf(by_time, by_memory), MAX_GROWTH));
}

static bool begin_epoch(struct history *history)
{
    struct epoch *epoch = make_room_in_ring(history) ? take_epoch(history) : NULL;
    if (!epoch)
        return false;
    if (history->end_held > 0)
        set_floor(history, epoch, history->end_held);
    epoch->growth = epoch->floor == 0 ? guess_growth(history, history->end_held) : 1;
    struct epoch_ring *ring = history->ring;
    ring->epochs[history->end_held++ & ring->mask] = epoch;
    return true;
}

static int64_t time_at(const int64_t *times, size_t stride, uint64_t index)
{
    return *(const int64_t *)((const uint8_t *)times + index * stride);
}

static void check_order(struct history *history, int64_t time)
{
    if (forgotten_covers(&history->forgotten, time))
        history->has_gone_back = true;
}

static void add_mark(struct history *history, struct epoch *epoch, int64_t time)
{
    epoch->marks[epoch->mark_count++] = time;
    check_order(history, time);
}

bool history_admit(struct history *history, const int64_t *times, size_t stride, size_t count)
{
    /* Odd, so that the marks do not keep step with a pattern in the input. */
    const uint32_t spacing = history_epoch_size(history) / EPOCH_MARKS + 1;
    const uint64_t first = history->admitted;
    while (history->admitted < first + count) {
        if (history->admitted % history_epoch_size(history) == 0 && !begin_epoch(history))
            return false;
        struct epoch *epoch = history_epoch(history, history->end_held - 1);
        history->admitted +=
            history_run(history, history->admitted, first + count - history->admitted);
        while (history->next_mark < history->admitted) {
            const int64_t time = time_at(times, stride, history->next_mark - first);
            if (time != WEIR_NO_TIME)
                add_mark(history, epoch, time);
            history->next_mark += time != WEIR_NO_TIME ? spacing : 1;
        }
    }
    if (count > 0)
        history->last_time = time_at(times, stride, count - 1);
    return true;
}

void history_end(struct history *history)
{
    check_order(history, history->last_time);
}

static uint64_t count_in_window(const struct history *history, const struct epoch *epoch,
                                const struct epoch *latest)
{
    uint64_t count = 0;
    for (uint32_t i = 0; i < history_epoch_size(history); i++)
        count +=
            epoch->sightings[i].count > 0 && is_near(history, epoch->sightings[i].time, latest);
    return count;
}

uint64_t history_retire(struct history *history, uint64_t end)
{
    uint64_t evicted = 0;
    while (history->epochs_retired << history->epoch_bits < end) {
        const uint64_t number = history->epochs_retired++;
        const struct epoch *epoch = history_epoch(history, number);
        if (epoch->evicts)
            evicted += count_in_window(history, history_epoch(history, epoch->floor - 1),
                                       history_epoch(history, number - 1));
        atomic_store_explicit(&history->first_needed, epoch->floor, memory_order_release);
    }
    return evicted;
}
