#include "pipeline/tasks/ready.h"

#include <math.h>
#include <sys/param.h>

#include "io/clock.h"
#include "pipeline/tasks/outlook.h"
#include "pipeline/tasks/residence.h"

enum {
    STARTS_IN_A_GENERATION = 1024,
    RANK_SHIFT = 56,
    MAX_RANK = 255,
    /* Between ratings, for each task. Rating one takes about a twentieth of that. */
    RATING_INTERVAL_NANOSECONDS = 4000,
};

/* Tasks of much the same length keep their order of submission. */
static uint64_t rank_of(double weight)
{
    const double rank = weight < 4 * STEP_NANOSECONDS ? 0 : 2 * log2(weight / STEP_NANOSECONDS);
    return (uint64_t)MIN(rank, MAX_RANK);
}

static enum gpu_unit heaviest(const double load[GPU_UNITS])
{
    const enum gpu_unit copy =
        load[UNIT_DOWNLOAD] > load[UNIT_UPLOAD] ? UNIT_DOWNLOAD : UNIT_UPLOAD;
    return load[UNIT_KERNEL] > load[copy] ? UNIT_KERNEL : copy;
}

static void rate_for_gpus(weir_tasks *tasks, weir_task *task, uint32_t gpus)
{
    const struct gpu *home = residence_of_inputs(task, gpus);
    double load[GPU_UNITS];
    outlook_typical_load(tasks, task, home ? home : tasks->gpus[__builtin_ctz(gpus)], load);
    const enum gpu_unit unit = heaviest(load);
    for (size_t i = 0; i < GPU_UNITS; i++)
        task->load[i] = (float)load[i];
    task->weight = task->load[unit];
    if (!task->is_scout)
        task->is_scout =
            costs_want_scout(&tasks->costs, &task->signature, (uint32_t)__builtin_ctz(gpus));
    if (home)
        task->lane = LANE_RESIDENT + home->index;
    else
        task->lane = (outlook_suits_host(tasks, task) ? LANE_EITHER : LANE_GPUS) + unit;
}

static void rate(weir_tasks *tasks, weir_task *task)
{
    const uint32_t gpus = outlook_suitable_gpus(tasks, task);
    if (gpus) {
        rate_for_gpus(tasks, task, gpus);
        return;
    }
    for (size_t i = 0; i < GPU_UNITS; i++)
        task->load[i] = 0;
    task->weight = (float)(1 + costs_of_kernel(&tasks->costs, &task->signature, HOST).time);
    task->lane = outlook_suits_host(tasks, task) ? LANE_HOST : LANE_GPUS;
}

static void count(struct ready *ready, const weir_task *task, double sign)
{
    for (size_t i = 0; i < GPU_UNITS; i++)
        ready->load[i] = ready->count > 0 ? ready->load[i] + sign * task->load[i] : 0;
    ready->weight = ready->count > 0 ? ready->weight + sign * task->weight : 0;
}

static void insert(weir_tasks *tasks, weir_task *task)
{
    struct ready *ready = &tasks->ready;
    rate(tasks, task);
    const uint64_t rank = task->is_scout ? MAX_RANK : rank_of(task->weight);
    task->node.key.minor = (MAX_RANK - rank) << RANK_SHIFT | task->number;
    tree_insert(&ready->lanes[task->lane], &task->node);
    ready->filled |= 1U << task->lane;
    ready->count++;
    count(ready, task, 1);
}

static void withdraw(struct ready *ready, weir_task *task)
{
    tree_remove(&ready->lanes[task->lane], &task->node);
    if (!ready->lanes[task->lane].root)
        ready->filled &= ~(1U << task->lane);
    ready->count--;
    count(ready, task, -1);
}

void ready_add(weir_tasks *tasks, weir_task *task)
{
    const uint64_t demotion = (uint64_t)((int64_t)INT32_MAX - task->priority);
    task->node.key.major = demotion << 32 | tasks->ready.generation;
    insert(tasks, task);
}

void ready_take(weir_tasks *tasks, weir_task *task)
{
    struct ready *ready = &tasks->ready;
    withdraw(ready, task);
    if (ready->count == 0) {
        ready->generation = ready->starts = 0;
    } else if (++ready->starts == STARTS_IN_A_GENERATION) {
        ready->generation++;
        ready->starts = 0;
    }
}

weir_task *ready_first(const struct ready *ready, uint32_t lane)
{
    return (weir_task *)ready->lanes[lane].first;
}

weir_task *ready_shortest(const struct ready *ready, const weir_task *first)
{
    const struct tree *lane = &ready->lanes[first->lane];
    struct key key = tree_below(lane, (struct key){first->node.key.major, UINT64_MAX})->key;
    key.minor = key.minor >> RANK_SHIFT << RANK_SHIFT;
    return (weir_task *)tree_from(lane, key);
}

void ready_rate_all(weir_tasks *tasks)
{
    struct ready *ready = &tasks->ready;
    weir_task *all = NULL;
    while (ready->filled) {
        weir_task *task = (weir_task *)ready->lanes[__builtin_ctz(ready->filled)].last;
        withdraw(ready, task);
        task->next = all;
        all = task;
    }
    for (; all; all = all->next)
        insert(tasks, all);
    ready->is_stale = false;
    ready->rated_at = nanoseconds_now();
}

void ready_refresh(weir_tasks *tasks)
{
    const struct ready *ready = &tasks->ready;
    if (ready->is_stale &&
        nanoseconds_now() - ready->rated_at > ready->count * RATING_INTERVAL_NANOSECONDS)
        ready_rate_all(tasks);
}

/* Two generations mix, or the last of each would all be of one lane and could not overlap. */
int ready_compare_urgency(const weir_task *a, const weir_task *b)
{
    if (a->priority != b->priority)
        return a->priority > b->priority ? 1 : -1;
    const int64_t lead = (int64_t)(b->node.key.major - a->node.key.major);
    return (lead > 1) - (lead < -1);
}
