#include "pipeline/timeline/gpu_load.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    RUN_OF_TRIPS = 32, /* several for each stream */
    EARLY_TRIPS = 128,
    SAMPLE_PERIOD = 4096,
};

/* Units that were at least this busy, beside the busiest, are told apart by their queues. */
#define CLOSE 0.8

static void clear_sample(struct gpu_sample *sample)
{
    sample->trips = sample->nanoseconds = 0;
    for (struct unit_load *unit = sample->units; unit < sample->units + GPU_UNITS; unit++) {
        sums_clear(&unit->work);
        unit->presence = unit->counted_until = unit->span_count = 0;
    }
}

void gpu_load_clear(struct gpu_load *load)
{
    clear_sample(&load->early);
    clear_sample(&load->later);
}

bool gpu_load_wants(uint64_t trip)
{
    return (trip < EARLY_TRIPS ? trip : (trip - EARLY_TRIPS) % SAMPLE_PERIOD) < RUN_OF_TRIPS;
}

static int by_end(const void *left, const void *right)
{
    const uint64_t a = ((const struct span *)left)->end;
    const uint64_t b = ((const struct span *)right)->end;
    return (a > b) - (a < b);
}

/* Gives each span the time that none with an earlier end covers. What is covered so far is a stack
 * of ranges, which takes the place of the spans that have been counted. */
static void count_spans(struct unit_load *unit)
{
    struct span *spans = unit->spans;
    qsort(spans, unit->span_count, sizeof *spans, by_end);
    uint32_t depth = 0;
    for (uint32_t i = 0; i < unit->span_count; i++) {
        struct span span = spans[i];
        span.begin = MAX(span.begin, unit->counted_until);
        if (span.end <= span.begin)
            continue;
        uint64_t covered = 0;
        for (; depth > 0 && spans[depth - 1].end >= span.begin; depth--) {
            covered += spans[depth - 1].end - spans[depth - 1].begin;
            span.begin = MIN(span.begin, spans[depth - 1].begin);
        }
        span.sum->nanoseconds += span.end - span.begin - covered;
        spans[depth++] = span;
    }
    if (depth > 0)
        unit->counted_until = spans[depth - 1].end;
    unit->span_count = 0;
}

void gpu_load_add(struct gpu_load *load, const struct trip *trip, uint64_t end, bool samples_all)
{
    struct gpu_sample *sample =
        samples_all || trip->number < EARLY_TRIPS ? &load->early : &load->later;
    sample->trips++;
    sample->nanoseconds += end - trip->begin;
    for (const struct gpu_step *step = trip->steps; step < trip->steps + trip->step_count; step++) {
        struct unit_load *unit = &sample->units[step->unit];
        if (unit->span_count == MAX_SPANS)
            count_spans(unit);
        const struct step named = {.kind = STEP_RUN, .name = step->label.text};
        const uint64_t begin = MIN(MAX(step->begin, step->queued), step->end);
        unit->spans[unit->span_count++] =
            (struct span){begin, step->end, sums_find(&unit->work, &named)};
        unit->presence += step->end - begin;
    }
}

/* Kernels run side by side, so their unit can be busy all the time and have room for more. The
 * queue forms at the unit that has none. */
static const struct unit_load *tightest_unit(const struct unit_load *units)
{
    const struct unit_load *tightest = units;
    for (const struct unit_load *unit = units; unit < units + GPU_UNITS; unit++)
        if (sums_total(&unit->work) > sums_total(&tightest->work))
            tightest = unit;
    const double close = CLOSE * (double)sums_total(&tightest->work);
    for (const struct unit_load *unit = units; unit < units + GPU_UNITS; unit++)
        if ((double)sums_total(&unit->work) >= close && unit->presence > tightest->presence)
            tightest = unit;
    return tightest;
}

struct gpu_bottleneck gpu_load_bottleneck(struct gpu_load *load, uint64_t all_trips)
{
    struct gpu_sample *sample = load->later.trips >= RUN_OF_TRIPS ? &load->later : &load->early;
    uint64_t presence = 0;
    for (struct unit_load *unit = sample->units; unit < sample->units + GPU_UNITS; unit++) {
        count_spans(unit);
        presence += unit->presence;
    }
    const struct sums *work = &tightest_unit(sample->units)->work;
    if (work->count == 0 || sample->nanoseconds == 0)
        return (struct gpu_bottleneck){0};
    /* By time and not by count, since timed trips are slower, and one that stalled would be
     * multiplied. */
    const double scale = (double)all_trips / (double)sample->nanoseconds;
    return (struct gpu_bottleneck){sums_largest(work)->name, scale * (double)sums_total(work),
                                   scale * (double)presence};
}
