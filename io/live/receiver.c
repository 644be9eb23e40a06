/* A receive queue's thread: it fills the lane, counts losses, and calls for cuts. */
#include <poll.h>
#include <sched.h>
#include <sys/param.h>
#include <sys/prctl.h>

#include "io/clock.h"
#include "io/live/live.h"

/* In nanoseconds. */
enum {
    WATCH_PERIOD = 100000000, /* for the link and the losses */
    SLEEPING_RETRY = 200000,  /* of a cut, or of a full lane */
    SPINNING_RETRY = 5000,
    TIMER_SLACK = 1000,
};

enum { TRIES_IN_A_BATCH = 4, GRACES_IN_A_DELAY = 8 };

struct receiver {
    struct queue *queue;
    struct lane lane;
    struct lane_place freed; /* as last seen */
    uint64_t now;
    uint64_t tried_at, tried_weight; /* to cut */
    uint64_t counted_at, drops, stalls;
    bool is_shut, has_ended;
};

/* One frame's bytes are set aside for what a wrap wastes. */
static uint64_t frames_that_fit(const struct receiver *receiver)
{
    const struct lane *lane = &receiver->lane;
    const uint64_t bytes = lane->size - (lane->end.byte - receiver->freed.byte);
    const uint64_t entries = lane->entry_mask + 1 - (lane->end.entry - receiver->freed.entry);
    const uint64_t frame = receiver->queue->inlet->max_frame + MAX_ALIGNMENT;
    if (bytes >= (MAX_BURST + 1) * frame)
        return MIN(entries, MAX_BURST);
    return bytes < frame ? 0 : MIN(entries, bytes / frame - 1);
}

static uint32_t room(struct receiver *receiver)
{
    if (frames_that_fit(receiver) == MAX_BURST)
        return MAX_BURST;
    receiver->freed.entry = receiver->queue->entries_freed;
    receiver->freed.byte = receiver->queue->bytes_freed;
    return (uint32_t)frames_that_fit(receiver);
}

static void finish_burst(struct receiver *receiver, uint64_t first_entry)
{
    struct queue *queue = receiver->queue;
    struct lane *lane = &receiver->lane;
    for (uint64_t i = first_entry; queue->filter && i < lane->end.entry; i++) {
        struct lane_entry *entry = &lane->entries[i & lane->entry_mask];
        entry->keep = filter_accepts(queue->filter, lane->bytes + entry->offset, entry->length,
                                     entry->wire_length);
    }
    for (; lane->first_run < lane->end.run; lane->first_run++)
        lane->runs[lane->first_run & lane->entry_mask].arrival = receiver->now;
    atomic_store_explicit(&queue->runs_added, lane->end.run, memory_order_release);
}

/* The other queues deliver what they hold, and then the run gives the failure. */
static void fail(struct live *live, const weir_error *error)
{
    pthread_mutex_lock(&live->lock);
    if (live->failure.status == WEIR_OK)
        live->failure = *error;
    pthread_mutex_unlock(&live->lock);
    live_advance(live, LIVE_DRAINING);
}

static enum reception receive(struct receiver *receiver, uint32_t most)
{
    struct queue *queue = receiver->queue;
    const uint64_t before = receiver->now;
    const uint64_t first_entry = receiver->lane.end.entry;
    weir_error error;
    const enum reception reception =
        queue->inlet->ops->receive(queue->inlet, queue->index, &receiver->lane, most, &error);
    receiver->now = nanoseconds_now();
    if (receiver->lane.end.entry != first_entry)
        finish_burst(receiver, first_entry);

    if (reception == RECEIVED_ALL)
        atomic_store_explicit(&queue->emptied_at, before, memory_order_release);
    if (reception == RECEPTION_FAILED)
        fail(queue->live, &error);
    if (reception == RECEIVED_LAST || reception == RECEPTION_FAILED)
        queue->has_ended = receiver->has_ended = true;
    return reception;
}

/* A port counts for all its queues together, so a full lane in any of them takes the blame. */
static void count_drops(struct receiver *receiver)
{
    const struct queue *queue = receiver->queue;
    const uint64_t drops = queue->inlet->ops->count_drops(queue->inlet, queue->index);
    const uint64_t stalls = queue->live->stalls[queue->input];
    queue->live->counts[stalls != receiver->stalls ? WEIR_BUFFER_DROPS : WEIR_CAPTURE_DROPS] +=
        drops - receiver->drops;
    receiver->drops = drops;
    receiver->stalls = stalls;
    receiver->counted_at = receiver->now;
}

static uint64_t first_uncut(const struct receiver *receiver)
{
    return atomic_load_explicit(&receiver->queue->runs_cut, memory_order_relaxed);
}

static bool is_done(const struct receiver *receiver)
{
    const struct live *live = receiver->queue->live;
    return receiver->has_ended && first_uncut(receiver) == receiver->lane.end.run &&
           (live->has_last_cut || !all_queues_have_ended(live));
}

static uint64_t time_to_cut(const struct receiver *receiver)
{
    const struct queue *queue = receiver->queue;
    const uint64_t retry =
        receiver->tried_at + (queue->descriptor < 0 ? SPINNING_RETRY : SLEEPING_RETRY);
    const uint64_t uncut = first_uncut(receiver);
    if (uncut == receiver->lane.end.run)
        return receiver->tried_at + WATCH_PERIOD;
    const uint64_t deadline = deadline_of(queue, run_at(&receiver->lane, uncut));
    return deadline > receiver->tried_at ? deadline : retry;
}

/* The kernel hands over a block of frames at once, already due. They make one batch and not
 * several, each with its wake-ups, if the cut can wait a little while more are coming. */
static uint64_t grace_of(const struct queue *queue)
{
    return MIN(queue->inlet->lag, queue->live->max_delay / GRACES_IN_A_DELAY);
}

static void cut_if_due(struct receiver *receiver, bool is_urgent, bool expects_more)
{
    struct live *live = receiver->queue->live;
    const uint64_t weight = weight_of(receiver->lane.end);
    const uint64_t batch = atomic_load_explicit(&live->batch_weight, memory_order_relaxed);
    const uint64_t due = time_to_cut(receiver) + (expects_more ? grace_of(receiver->queue) : 0);
    if (!is_urgent && receiver->now < due &&
        (weight - receiver->tried_weight) * TRIES_IN_A_BATCH * live->queue_count <= batch)
        return;
    cutter_run(live, receiver->now, is_urgent);
    receiver->tried_at = receiver->now;
    receiver->tried_weight = weight;
}

static void pause_briefly(struct receiver *receiver)
{
    nanosleep(&(struct timespec){.tv_nsec = SLEEPING_RETRY}, NULL);
    receiver->now = nanoseconds_now();
}

static void wait_for_frames(struct receiver *receiver)
{
    struct queue *queue = receiver->queue;
    if (queue->descriptor < 0) {
        sched_yield();
        return;
    }
    const uint64_t cut_at = time_to_cut(receiver);
    const uint64_t until = MIN(cut_at, receiver->counted_at + WATCH_PERIOD);
    const struct timespec timeout = {.tv_nsec = (long)(until - MIN(until, receiver->now))};
    struct pollfd watched[] = {{queue->descriptor, POLLIN, 0},
                               {queue->live->wake_descriptor, POLLIN, 0}};
    queue->naps++;
    ppoll(watched, 2, &timeout, NULL);
    queue->naps++;
    receiver->now = nanoseconds_now();
}

static void take_turn(struct receiver *receiver)
{
    struct queue *queue = receiver->queue;
    const uint32_t most = receiver->has_ended ? 0 : room(receiver);
    if (most == 0 && !receiver->has_ended)
        queue->live->stalls[queue->input]++;
    const bool has_emptied = most > 0 && receive(receiver, most) == RECEIVED_ALL;
    if (receiver->now >= receiver->counted_at + WATCH_PERIOD)
        count_drops(receiver);

    cut_if_due(receiver, most == 0, !has_emptied);
    if (most == 0 || (has_emptied && receiver->is_shut))
        pause_briefly(receiver);
    else if (has_emptied)
        wait_for_frames(receiver);
}

/* The run has failed, so what still waits in the kernel or the NIC can only be counted. */
static void discard_the_rest(struct receiver *receiver)
{
    struct queue *queue = receiver->queue;
    uint64_t lost = 0;
    for (enum reception reception = RECEIVED_SOME;
         !receiver->has_ended && (reception == RECEIVED_SOME || reception == RECEIVED_ALL);) {
        if (reception == RECEIVED_ALL)
            pause_briefly(receiver);
        weir_error error;
        struct lane_entry entry;
        struct lane_run run;
        struct lane one = {queue->rings.bytes, &entry, &run, .size = queue->rings.size};
        reception = queue->inlet->ops->receive(queue->inlet, queue->index, &one, 1, &error);
        lost += one.end.entry;
    }
    queue->live->counts[WEIR_BUFFER_DROPS] += lost;
}

void *receiver_run(void *argument)
{
    struct queue *queue = argument;
    struct receiver receiver = {.queue = queue, .lane = queue->rings, .now = nanoseconds_now()};
    prctl(PR_SET_NAME, "weir-receive");
    prctl(PR_SET_TIMERSLACK, TIMER_SLACK);
    enum live_state state = LIVE_RECEIVING;
    while (state <= LIVE_DRAINING && !is_done(&receiver)) {
        take_turn(&receiver);
        state = queue->live->state;
        if (state != LIVE_RECEIVING && !receiver.is_shut && !receiver.has_ended) {
            queue->inlet->ops->shut(queue->inlet, queue->index);
            receiver.is_shut = true;
        }
    }
    if (state == LIVE_ABANDONED)
        discard_the_rest(&receiver);
    count_drops(&receiver);
    return NULL;
}
