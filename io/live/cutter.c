/* Decides where batches end. */
#include <poll.h>
#include <sys/param.h>

#include "io/live/live.h"

enum {
    /* While the engine is this far behind, a short batch would only wait, so it goes on filling. */
    MAX_SHORT_CUTS = 2,
    /* Nanoseconds between the empty batches that let sinks keep time. */
    HEARTBEAT = 1000000000,
};

/* What the lanes held at one moment. */
struct survey {
    struct lane_range left[MAX_QUEUES]; /* of the ends, only the runs are set */
    uint64_t emptied_at[MAX_QUEUES];
    uint64_t weight, deadline;
};

bool all_queues_have_ended(const struct live *live)
{
    for (uint32_t i = 0; i < live->queue_count; i++)
        if (!live->queues[i].has_ended)
            return false;
    return true;
}

static void take_survey(const struct live *live, struct survey *survey)
{
    survey->weight = 0;
    survey->deadline = UINT64_MAX;
    for (uint32_t i = 0; i < live->queue_count; i++) {
        const struct queue *queue = &live->queues[i];
        /* Before the runs, since the receiver sets these after them. */
        survey->emptied_at[i] = queue->has_ended ? UINT64_MAX : queue->emptied_at;
        struct lane_range *left = &survey->left[i];
        *left = (struct lane_range){queue->cut, {.run = queue->runs_added}};
        if (left->begin.run == left->end.run)
            continue;
        struct lane_place end = {0};
        step_over(&end, run_at(&queue->rings, left->end.run - 1));
        survey->weight += weight_of(end) - weight_of(left->begin);
        const uint64_t deadline = deadline_of(queue, run_at(&queue->rings, left->begin.run));
        survey->deadline = MIN(deadline, survey->deadline);
    }
}

/* Looks on behalf of a sleeping receiver, which may have been woken but have no core yet. */
static bool is_idle(const struct queue *queue, uint64_t runs_seen)
{
    const uint64_t naps = queue->naps;
    return naps % 2 == 1 && poll(&(struct pollfd){queue->descriptor, POLLIN, 0}, 1, 0) == 0 &&
           queue->naps == naps && queue->runs_added == runs_seen;
}

/* Whether a queue with no runs left can still get a frame that was stamped before `arrival`. */
static bool must_wait(struct live *live, const struct survey *survey, uint64_t arrival,
                      uint64_t now)
{
    for (uint32_t i = 0; i < live->queue_count; i++) {
        struct queue *queue = &live->queues[i];
        const uint64_t settled_at = arrival + queue->inlet->lag;
        if (survey->left[i].begin.run != survey->left[i].end.run ||
            survey->emptied_at[i] >= settled_at || queue->seen_idle_at >= settled_at)
            continue;
        if (now < settled_at || !is_idle(queue, survey->left[i].end.run))
            return true;
        queue->seen_idle_at = now;
    }
    return false;
}

/* Takes runs off the survey while their order is certain, and gives their weight. */
static uint64_t merge(struct live *live, struct survey *survey, uint64_t now)
{
    const uint64_t most = live->batch_weight;
    uint64_t weight = 0;
    for (uint32_t i;
         weight < most && (i = earliest_queue(live, survey->left)) < live->queue_count;) {
        struct lane_place *place = &survey->left[i].begin;
        const struct lane_run *run = run_at(&live->queues[i].rings, place->run);
        if (must_wait(live, survey, run->arrival, now))
            break;
        weight -= weight_of(*place);
        step_over(place, run);
        weight += weight_of(*place);
    }
    return weight;
}

static void publish(struct live *live, const struct survey *survey, bool is_last, uint64_t now)
{
    struct cut *cut = &live->cuts[live->cuts_made % MAX_CUTS];
    for (uint32_t i = 0; i < live->queue_count; i++) {
        struct queue *queue = &live->queues[i];
        cut->ranges[i] = (struct lane_range){queue->cut, survey->left[i].begin};
        queue->cut = survey->left[i].begin;
        atomic_store_explicit(&queue->runs_cut, queue->cut.run, memory_order_relaxed);
    }
    live->has_last_cut = cut->is_last = is_last;
    live->last_cut_at = now;
    live->cuts_made++;
    live->notice(live->notice_context);
}

static bool cut_once(struct live *live, uint64_t now, bool is_urgent)
{
    const uint64_t waiting = live->cuts_made - live->cuts_sealed;
    if (!live->notice || live->has_last_cut || waiting == MAX_CUTS)
        return false;
    const bool has_ended = all_queues_have_ended(live);
    struct survey survey;
    take_survey(live, &survey);

    const bool may_be_short = waiting < MAX_SHORT_CUTS;
    const bool beats = may_be_short && now >= live->last_cut_at + HEARTBEAT;
    const bool is_due = has_ended || (may_be_short && (is_urgent || survey.deadline <= now));
    if (!beats && !is_due && survey.weight < live->batch_weight)
        return false;
    const uint64_t weight = merge(live, &survey, now);
    const bool is_last = has_ended && weight == survey.weight;
    if (!beats && !is_last && weight < (is_due ? 1 : live->batch_weight / 2))
        return false;
    publish(live, &survey, is_last, now);
    return true;
}

void cutter_run(struct live *live, uint64_t now, bool is_urgent)
{
    if (pthread_mutex_trylock(&live->lock) != 0)
        return;
    while (cut_once(live, now, is_urgent))
        continue;
    pthread_mutex_unlock(&live->lock);
}
