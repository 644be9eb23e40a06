#include "pipeline/tasks/choice.h"

#include <math.h>
#include <sys/param.h>

#include "pipeline/tasks/outlook.h"

enum { MIN_VISITS = 8, MAX_BACKLOG_NANOSECONDS = 4000000 };

/* A lane's first task, as one device sees it. The lower, the better. */
struct candidate {
    weir_task *task;
    enum { OURS_ALONE, ANYONES, ANOTHERS } claim;
    double score;
};

/* What the other devices could do between them. */
struct rivals {
    double first_finish;
    double rate, queued; /* in tasks like this one */
};

static bool suits(const weir_tasks *tasks, const weir_task *task, const struct gpu *gpu)
{
    return gpu ? outlook_suitable_gpus(tasks, task) >> gpu->index & 1
               : outlook_suits_host(tasks, task);
}

static void add_rival(struct rivals *rivals, struct outlook outlook)
{
    rivals->first_finish = MIN(rivals->first_finish, outlook.finish);
    rivals->rate += 1 / outlook.period;
    rivals->queued += outlook.backlog / outlook.period;
}

/* It is, unless the others would end both this task and all that are ready before we ended it. */
static bool is_worth_taking(const weir_tasks *tasks, const weir_task *task, const struct gpu *gpu)
{
    if (!suits(tasks, task, gpu))
        return false;
    struct rivals rivals = {.first_finish = INFINITY};
    if (gpu && outlook_suits_host(tasks, task))
        add_rival(&rivals, outlook_on(tasks, task, NULL));
    for (uint32_t rest = outlook_suitable_gpus(tasks, task); rest;) {
        const struct gpu *other = tasks->gpus[take_lowest(&rest)];
        if (other != gpu)
            add_rival(&rivals, outlook_on(tasks, task, other));
    }
    if (isinf(rivals.first_finish))
        return true;
    const double all_done = (rivals.queued + tasks->ready.weight / task->weight) / rivals.rate;
    return outlook_on(tasks, task, gpu).finish <= MAX(rivals.first_finish, all_done);
}

/* The host learns a kernel's time on its shortest task, since it may be far slower than a GPU. */
static weir_task *choose_in_lane(const weir_tasks *tasks, weir_task *first, const struct gpu *gpu)
{
    const bool is_trial =
        !gpu && costs_of_kernel(&tasks->costs, &first->signature, HOST).likeness == UNLIKE_ANY;
    if (!is_trial && is_worth_taking(tasks, first, gpu))
        return first;
    weir_task *shortest = ready_shortest(&tasks->ready, first);
    if (is_worth_taking(tasks, shortest, gpu))
        return shortest;
    return is_trial && is_worth_taking(tasks, first, gpu) ? first : NULL;
}

/* A unit goes idle when it has no work queued beyond that of the unit that feeds it. The one whose
 * lead is least, for the work that it has yet to be given, most needs a task. */
static void score_units(const weir_tasks *tasks, const struct gpu *gpu, double scores[GPU_UNITS])
{
    double free_at[GPU_UNITS];
    outlook_free_times(tasks, gpu, free_at);
    double fed_until = 0;
    for (size_t unit = 0; unit < GPU_UNITS; unit++) {
        const double lead = MAX(free_at[unit] - fed_until, 0);
        scores[unit] = (lead + STEP_NANOSECONDS) / MAX(tasks->ready.load[unit], 1);
        fed_until = MAX(fed_until, free_at[unit]);
    }
}

/* Deep queues hide the time that threads take to wake. Long tasks do not need that, and would hold
 * up an urgent one. */
static bool is_fed(const weir_tasks *tasks, const struct gpu *gpu)
{
    return gpu->visit_count >= MIN_VISITS && outlook_backlog(tasks, gpu) > MAX_BACKLOG_NANOSECONDS;
}

static struct candidate consider(weir_task *task, const struct gpu *gpu,
                                 const double scores[GPU_UNITS])
{
    if (task->lane == LANE_HOST || (gpu && task->lane == LANE_RESIDENT + gpu->index))
        return (struct candidate){task, OURS_ALONE, 0};
    if (task->lane >= LANE_RESIDENT)
        return (struct candidate){task, ANOTHERS, -task->weight};
    if (gpu)
        return (struct candidate){task, ANYONES, scores[(task->lane - LANE_GPUS) % GPU_UNITS]};
    /* The host relieves a GPU most by taking what would load its link. */
    return (struct candidate){task, ANYONES, task->load[UNIT_KERNEL] / task->weight};
}

static bool is_better(const struct candidate *a, const struct candidate *b)
{
    const int urgency = ready_compare_urgency(a->task, b->task);
    if (urgency != 0)
        return urgency > 0;
    return a->claim != b->claim ? a->claim < b->claim : a->score < b->score;
}

weir_task *choose_task(const weir_tasks *tasks, const struct gpu *gpu)
{
    const struct ready *ready = &tasks->ready;
    if (ready->filled == 0 || ready->filled == 1U << LANE_HOST)
        return gpu ? NULL : ready_first(ready, LANE_HOST);

    if (gpu && is_fed(tasks, gpu))
        return NULL;
    double scores[GPU_UNITS] = {0};
    if (gpu)
        score_units(tasks, gpu, scores);
    struct candidate candidates[LANES];
    size_t count = 0;
    for (uint32_t rest = ready->filled; rest;)
        candidates[count++] = consider(ready_first(ready, take_lowest(&rest)), gpu, scores);

    while (count > 0) {
        struct candidate *best = candidates;
        for (struct candidate *other = best + 1; other < candidates + count; other++)
            if (is_better(other, best))
                best = other;
        const bool has_no_rival = !gpu && best->task->lane == LANE_HOST;
        weir_task *task = has_no_rival ? best->task : choose_in_lane(tasks, best->task, gpu);
        if (task)
            return task;
        *best = candidates[--count];
    }
    return NULL;
}
