#include "pipeline/analysis/timeline.h"

#include <string.h>
#include <sys/param.h>

enum {
    /* The outermost packet at each end, or one in this many, may be stray. */
    STRAY_SHARE = 100,
    MIN_PACKETS_FOR_STRAYS = 4,
    /* It is stray beyond a gap of both so many milliseconds and so many times the others' span. */
    STRAY_GAP = 60000,
    STRAY_SPANS = 4,
};

/* Places of periods, both included. */
struct extent {
    uint32_t first, last;
};

static void double_width(struct timeline *timeline)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < timeline->count; i++) {
        const int64_t number = timeline->numbers[i] >> 1;
        if (count > 0 && timeline->numbers[count - 1] == number) {
            weir_tally_add(&timeline->tallies[count - 1], &timeline->tallies[i]);
        } else {
            timeline->numbers[count] = number;
            timeline->tallies[count++] = timeline->tallies[i];
        }
    }
    timeline->count = count;
    timeline->shift++;
}

/* Of the first period that is not before `number`. */
static uint32_t place_of(const struct timeline *timeline, int64_t number)
{
    uint32_t low = 0;
    for (uint32_t high = timeline->count; low < high;) {
        const uint32_t middle = (low + high) / 2;
        if (timeline->numbers[middle] < number)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void insert(struct timeline *timeline, uint32_t place, int64_t number)
{
    const uint32_t later = timeline->count++ - place;
    memmove(&timeline->numbers[place + 1], &timeline->numbers[place], later * sizeof(int64_t));
    memmove(&timeline->tallies[place + 1], &timeline->tallies[place], later * sizeof(weir_tally));
    timeline->numbers[place] = number;
    timeline->tallies[place] = (weir_tally){0};
}

weir_tally *timeline_find(struct timeline *timeline, int64_t millisecond)
{
    for (;; double_width(timeline)) {
        const int64_t number = millisecond >> timeline->shift;
        const uint32_t place = place_of(timeline, number);
        if (place == timeline->count || timeline->numbers[place] != number) {
            if (timeline->count == MAX_PERIODS)
                continue;
            insert(timeline, place, number);
        }
        timeline->latest = place;
        return &timeline->tallies[place];
    }
}

void timeline_merge(struct timeline *sum, const struct timeline *part)
{
    while (sum->shift < part->shift)
        double_width(sum);
    for (uint32_t i = 0; i < part->count; i++)
        weir_tally_add(timeline_find(sum, part->numbers[i] * (INT64_C(1) << part->shift)),
                       &part->tallies[i]);
    weir_tally_add(&sum->untimed, &part->untimed);
}

/* Leaves out as many periods at each end as could be stray. */
static struct extent core_of(const struct timeline *timeline)
{
    const weir_tally *tallies = timeline->tallies;
    uint64_t packets = 0;
    for (uint32_t i = 0; i < timeline->count; i++)
        packets += tallies[i].packets;
    const uint64_t spare = packets < MIN_PACKETS_FOR_STRAYS ? 0 : MAX(1, packets / STRAY_SHARE);
    struct extent core = {0, timeline->count - 1};
    for (uint64_t left = spare; tallies[core.first].packets <= left; core.first++)
        left -= tallies[core.first].packets;
    for (uint64_t left = spare; tallies[core.last].packets <= left; core.last--)
        left -= tallies[core.last].packets;
    return core;
}

/* Whether the gap after the period at `place` is small beside the extent. */
static bool can_bridge(const struct timeline *timeline, struct extent extent, uint32_t place)
{
    const int64_t *numbers = timeline->numbers;
    const int64_t gap = numbers[place + 1] - numbers[place];
    return gap <= (int64_t)STRAY_GAP >> timeline->shift ||
           gap <= STRAY_SPANS * (numbers[extent.last] - numbers[extent.first] + 1);
}

static struct extent without_strays(const struct timeline *timeline)
{
    for (struct extent extent = core_of(timeline);;) {
        if (extent.first > 0 && can_bridge(timeline, extent, extent.first - 1))
            extent.first--;
        else if (extent.last + 1 < timeline->count && can_bridge(timeline, extent, extent.last))
            extent.last++;
        else
            return extent;
    }
}

void timeline_report(struct timeline *timeline, weir_analysis_report *report)
{
    report->bins = timeline->bins;
    report->bin_width = MILLISECOND;
    report->untimed = timeline->untimed;
    if (timeline->count == 0)
        return;

    const struct extent extent = without_strays(timeline);
    const int64_t first = timeline->numbers[extent.first];
    const int64_t last = timeline->numbers[extent.last];
    uint32_t shift = 0;
    while ((last >> shift) - (first >> shift) >= WEIR_MAX_TIME_BINS)
        shift++;
    for (uint32_t i = 0; i < timeline->count; i++)
        weir_tally_add(i < extent.first || i > extent.last
                           ? &report->untimed
                           : &timeline->bins[(timeline->numbers[i] >> shift) - (first >> shift)],
                       &timeline->tallies[i]);
    report->bin_count = (size_t)((last >> shift) - (first >> shift)) + 1;
    report->bin_width <<= timeline->shift + shift;
    report->first_bin_time = (first >> shift) * (int64_t)report->bin_width;
}
