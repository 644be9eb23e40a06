/* A run has several things that it can run out of: a step that threads take one at a time, a shard,
 * a crew's workers, the cores, and each unit of a GPU. The fullest limited it, and is named by the
 * step that took most of it. */
#include "pipeline/timeline/totals.h"

#include <string.h>
#include <sys/param.h>

/* An ordered step that was this full is the limit, whatever else was: threads that share a core
 * seem to fill it even while they sleep. */
#define SATURATED 0.9
/* With nothing this full, a run that takes its input as it comes was keeping up. */
#define PRESSED 0.75

_Static_assert(sizeof((weir_limit){0}.step) == LABEL_SIZE, "a limit is named by a label");

/* Keeps the fuller of the two. */
static void consider(weir_limit *limit, struct label label, double share)
{
    if (limit->step[0] && share <= limit->share)
        return;
    memcpy(limit->step, label.text, LABEL_SIZE);
    limit->share = share;
}

static struct label sum_label(const struct sum *sum)
{
    return step_label(sum->kind, sum->name);
}

/* Each shard of each stage goes its own way. Otherwise the steps of a kind share their turns. */
static bool share_turns(const struct sum *a, const struct sum *b)
{
    return a->kind == STEP_SETTLE ? a == b : a->kind == b->kind && b->width > 0;
}

static void consider_turns(weir_limit *limit, const struct sums *sums, double span)
{
    const struct sum *end = sums->sums + sums->count;
    for (const struct sum *sum = sums->sums; sum < end; sum++) {
        uint64_t total = 0;
        bool is_largest = sum->width > 0;
        for (const struct sum *other = sums->sums; is_largest && other < end; other++)
            if (share_turns(sum, other)) {
                total += other->nanoseconds;
                is_largest = other->nanoseconds <= sum->nanoseconds;
            }
        const uint32_t width = sum->kind == STEP_SETTLE ? 1 : sum->width;
        if (is_largest)
            consider(limit, sum_label(sum), (double)total / (span * width));
    }
}

static void consider_ordered_steps(weir_limit *limit, const struct crew *crews, double span)
{
    for (const struct crew *host = crews; host; host = host->next) {
        if (host->gpu)
            continue;
        struct sums sums;
        sums_clear(&sums);
        for (const struct crew *crew = crews; crew; crew = crew->next)
            if (crew->job == host->job)
                sums_merge(&sums, &crew->sums, true);
        consider_turns(limit, &sums, span);
    }
}

/* The thread of a stream sleeps through most of its runs, so those take no core. */
static void consider_cores(weir_limit *limit, const struct crew *crews, double span, uint32_t cores)
{
    struct sums all;
    sums_clear(&all);
    for (const struct crew *crew = crews; crew; crew = crew->next)
        for (const struct sum *sum = crew->sums.sums; sum < crew->sums.sums + crew->sums.count;
             sum++)
            if (!crew->gpu || sum->kind != STEP_RUN)
                sums_find(&all, &(struct step){.kind = sum->kind, .name = sum->name})
                    ->nanoseconds += sum->nanoseconds;
    if (all.count > 0)
        consider(limit, sum_label(sums_largest(&all)), (double)sums_total(&all) / (span * cores));
}

static void consider_crew(weir_limit *limit, const struct crew *crew, double span)
{
    struct sums sums;
    sums_clear(&sums);
    sums_merge(&sums, &crew->sums, false);
    const struct sum *largest = sums_largest(&sums);
    if (!largest)
        return;
    const double total = (double)sums_total(&sums);
    struct label label = sum_label(largest);

    const struct gpu_bottleneck gpu =
        crew->gpu ? gpu_load_bottleneck(&crew->gpu->load, crew->gpu->nanoseconds)
                  : (struct gpu_bottleneck){0};
    if (gpu.step) {
        consider(limit, label_of(gpu.step, NULL), MIN(1, gpu.busy / span));
        if (largest->kind == STEP_RUN && gpu.presence >= total / 2)
            label = label_of(gpu.step, NULL);
    }
    consider(limit, label, total / (span * crew->workers));
}

static bool was_keeping_up(const struct totals *totals, double fullest, double span)
{
    /* One job may be idle only because it waits for another, so that takes more to show. */
    return (totals->awaits_input && fullest < PRESSED) ||
           ((double)totals->idle >= span / 2 && fullest < 0.5);
}

weir_limit totals_limit(const struct totals *totals, uint32_t cores)
{
    weir_limit limit = {0};
    if (totals->end < totals->begin)
        return limit;
    const double span = (double)MAX(1, totals->end - totals->begin);
    consider_ordered_steps(&limit, totals->crews, span);
    if (limit.share < SATURATED) {
        for (const struct crew *crew = totals->crews; crew; crew = crew->next)
            consider_crew(&limit, crew, span);
        consider_cores(&limit, totals->crews, span, cores);
    }
    if (was_keeping_up(totals, limit.share, span))
        return (weir_limit){"input", 1 - limit.share};
    limit.share = MIN(1, limit.share);
    return limit;
}
