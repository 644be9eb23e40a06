#include "pipeline/dedup/forgotten.h"

#include <sys/param.h>

static int64_t median_of_three(const int64_t *times)
{
    const int64_t low = MIN(times[0], times[1]);
    const int64_t high = MAX(times[0], times[1]);
    return times[2] < low ? low : MIN(high, times[2]);
}

static void add_time(struct forgotten *forgotten, int64_t time)
{
    const uint32_t count = forgotten->count;
    if (count == 0 || (time < forgotten->spans[count - 1].first && count < FORGOTTEN_SPANS))
        forgotten->spans[forgotten->count++] = (struct time_span){time, time};
    struct time_span *span = &forgotten->spans[forgotten->count - 1];
    *span = (struct time_span){MIN(span->first, time), MAX(span->last, time)};
}

/* A stray time would lie much further from the second than the third does. */
static bool first_is_in_step(const int64_t *times)
{
    enum { MAX_CHANGE_OF_PACE = 16 };
    return times[0] <= times[1] && times[1] <= times[2] &&
           ((uint64_t)times[1] - (uint64_t)times[0]) / MAX_CHANGE_OF_PACE <=
               (uint64_t)times[2] - (uint64_t)times[1];
}

/* By medians, so that a stray time does not stretch a span over all that is to come. */
void forgotten_add(struct forgotten *forgotten, const int64_t *times, uint32_t count)
{
    if (forgotten->count == 0 && count >= 3 && first_is_in_step(times))
        add_time(forgotten, times[0]);
    for (uint32_t i = 0; i + 3 <= count; i++)
        add_time(forgotten, median_of_three(times + i));
}

bool forgotten_covers(const struct forgotten *forgotten, int64_t time)
{
    /* The end is left out, since a clock that stands still has not gone back. */
    for (uint32_t i = 0; i < forgotten->count; i++)
        if (forgotten->spans[i].first <= time && time < forgotten->spans[i].last)
            return true;
    return false;
}
