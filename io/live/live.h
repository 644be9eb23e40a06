/* The parts of a live source.
 *
 * Each receive queue has a thread (receiver.c) that fills its lane. Whichever finds that a batch is
 * due makes a cut (cutter.c): a place in each lane, up to which the order by time is certain. The
 * engine turns cuts into blocks (block.c) in parallel, and reads the frames where they lie. */
#ifndef IO_LIVE_LIVE_H
#define IO_LIVE_LIVE_H

#include <pthread.h>

#include "io/filter.h"
#include "io/live/driver.h"
#include "io/source.h"

enum {
    MAX_QUEUES = 64,
    MAX_CUTS = 32,
};

struct live;

/* Each group of fields has one writer, and so its own cache line. */
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps threads off one cache line
struct queue {
    struct live *live;
    struct inlet *inlet;
    const struct filter_program *filter; /* or NULL */
    uint16_t input;
    uint32_t index; /* in its inlet */
    int descriptor; /* or -1 */
    pthread_t thread;
    struct lane rings; /* empty: the receiver adds to a copy of its own */

    /* From the receiver. */
    _Alignas(64) _Atomic uint64_t runs_added;
    _Atomic uint64_t emptied_at; /* all that could be received by then has been added */
    _Atomic uint64_t naps;       /* odd while it sleeps on the descriptor */
    atomic_bool has_ended;

    /* From the cutter. */
    _Alignas(64) _Atomic uint64_t runs_cut;
    struct lane_place cut;
    uint64_t seen_idle_at;

    /* From the engine, as blocks are delivered. */
    _Alignas(64) _Atomic uint64_t entries_freed, bytes_freed;
};

struct lane_range {
    struct lane_place begin, end;
};

struct cut {
    struct lane_range ranges[MAX_QUEUES];
    bool is_last;
};

enum live_state {
    LIVE_RECEIVING,
    LIVE_DRAINING,
    LIVE_ABANDONED, /* the run has returned, and what is left is lost */
    LIVE_HALTED,    /* what is left was never asked for */
};

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps threads off one cache line
struct live {
    weir_source source;
    struct queue queues[MAX_QUEUES];
    uint32_t queue_count, started_count;
    struct inlet *inlets[MAX_QUEUES];
    struct live_input inputs[MAX_QUEUES];
    struct filter *filter;
    uint64_t max_delay;
    size_t arena_size;
    int wake_descriptor; /* readable from the drain on */
    _Atomic enum live_state state;
    _Atomic uint64_t batch_weight; /* 0 until the run */

    _Alignas(64) _Atomic uint64_t counts[WEIR_PACKETS_CUT + 1];
    _Atomic uint64_t stalls[MAX_QUEUES]; /* by input: the times that a lane was found full */

    /* Guards the cutter's fields and these. The scheduler's lock may be taken inside it. */
    _Alignas(64) pthread_mutex_t lock;
    void (*notice)(void *context);
    void *notice_context;
    weir_error failure; /* the first */
    uint64_t last_cut_at;
    atomic_bool has_last_cut;
    _Atomic uint64_t cuts_made, cuts_sealed;
    struct cut cuts[MAX_CUTS];
};

static inline const struct lane_run *run_at(const struct lane *lane, uint64_t run)
{
    return &lane->runs[run & lane->entry_mask];
}

static inline uint64_t weight_of(struct lane_place place)
{
    return place.byte + PACKET_WEIGHT * place.entry;
}

/* When a run must be on its way. The driver has used up some of the delay already. */
static inline uint64_t deadline_of(const struct queue *queue, const struct lane_run *run)
{
    const uint64_t delay = queue->live->max_delay;
    return run->arrival + (delay > queue->inlet->lag ? delay - queue->inlet->lag : 0);
}

/* The merge: the queue whose next run is the earliest, or queue_count if no range has one. */
static inline uint32_t earliest_queue(const struct live *live, const struct lane_range *ranges)
{
    uint32_t earliest = live->queue_count;
    int64_t time = 0;
    for (uint32_t i = 0; i < live->queue_count; i++) {
        if (ranges[i].begin.run == ranges[i].end.run)
            continue;
        const int64_t next = run_at(&live->queues[i].rings, ranges[i].begin.run)->time;
        if (earliest == live->queue_count || next < time) {
            earliest = i;
            time = next;
        }
    }
    return earliest;
}

static inline void step_over(struct lane_place *place, const struct lane_run *run)
{
    *place = (struct lane_place){place->run + 1, run->entry_end, run->byte_end};
}

/* As weir_source_open_live, but with one driver for every name, unless that is NULL. */
weir_status live_open(weir_source **source, const char *const *names, size_t count,
                      const weir_live_options *options, const struct driver *driver,
                      weir_error *error);

/* Moves the state on, and wakes the receivers. */
void live_advance(struct live *live, enum live_state state);

/* A queue's thread. It takes the struct queue. */
void *receiver_run(void *argument);

/* Makes every cut that is due, unless another thread is at it. `is_urgent` waives the delay. */
void cutter_run(struct live *live, uint64_t now, bool is_urgent);
bool all_queues_have_ended(const struct live *live);

/* As in struct source_ops. */
struct block *live_create_block(void *buffer, size_t batch_size);
void live_destroy_block(struct block *block);
void live_fill(weir_source *source, struct block *base, uint64_t sequence);
void live_release(struct block *base);

#endif
