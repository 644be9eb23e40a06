#include "pipeline/pacing.h"

#include <sys/param.h>

enum { FIRST_REST = 4, LONGEST_REST = 4096 }; /* in turns of the pool */

/* A pace falls at once and rises slowly, since a slow device that hogs the cores slows the rest. */
#define SLOW_TRIP_WEIGHT (1.0 / 256)

/* In batches a nanosecond. */
static double rate_of_others(const struct pacing *pacing, const struct pace *own)
{
    double rate = 0;
    for (const struct pace *pace = pacing->paces; pace < pacing->paces + pacing->count; pace++)
        if (pace != own && !pace->is_resting && pace->nanoseconds > 0)
            rate += pace->hands / pace->nanoseconds;
    return rate;
}

static bool begins_rest(struct pacing *pacing, struct pace *pace, double trip)
{
    const bool is_slower = pace->nanoseconds > 0 && trip > pace->nanoseconds;
    pace->nanoseconds += (trip - pace->nanoseconds) * (is_slower ? SLOW_TRIP_WEIGHT : 1);
    if (pace->is_resting)
        return false;
    if (trip * rate_of_others(pacing, pace) <= pacing->pool_size) {
        pace->slow_trips = 0;
        pace->rest_length = 0;
        return false;
    }
    /* One pause delays a batch in each of its hands. */
    if (++pace->slow_trips <= pace->hands)
        return false;
    pace->rest_length = MIN(MAX(2 * pace->rest_length, FIRST_REST), LONGEST_REST);
    pace->rest_end = pacing->batches + pace->rest_length * pacing->pool_size;
    return pace->is_resting = true;
}

bool pacing_note(struct pacing *pacing, uint32_t device, uint64_t nanoseconds)
{
    pacing->batches++;
    bool has_changed = begins_rest(pacing, &pacing->paces[device], (double)nanoseconds);
    for (struct pace *pace = pacing->paces; pace < pacing->paces + pacing->count; pace++) {
        if (pace->is_resting && pacing->batches >= pace->rest_end) {
            pace->is_resting = false;
            has_changed = true;
        }
    }
    return has_changed;
}
