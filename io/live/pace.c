#include "io/live/pace.h"

#include <math.h>

#include "io/capture.h"
#include "io/clock.h"

/* A time beyond these from the one before is wrong, or is from another clock. */
#define MAX_STEP_FORWARD ((uint64_t)(24 * 3600 * NANOSECONDS))
#define MAX_STEP_BACK ((uint64_t)NANOSECONDS)

/* Over a century, and far from overflowing when added to the clock. */
#define NEVER 0x1p62

/* The kernel's usual timer slack. A sleep ends about this late, so little is left to spin. */
enum { SPIN_NANOSECONDS = 50000 };

static uint64_t read_clock(void *context)
{
    (void)context;
    return nanoseconds_now();
}

static void wait_until(void *context, uint64_t deadline)
{
    (void)context;
    const int64_t waking = (int64_t)deadline - SPIN_NANOSECONDS;
    const struct timespec when = {waking / NANOSECONDS, waking % NANOSECONDS};
    for (uint64_t now; (now = nanoseconds_now()) < deadline;)
        if ((int64_t)now < waking)
            clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &when, NULL);
}

const struct pace_clock system_clock = {.now = read_clock, .wait_until = wait_until};

weir_status pacer_start(struct pacer *pacer, weir_pace pace, double rate, weir_error *error)
{
    *pacer = (struct pacer){.pace = pace, .believed = WEIR_NO_TIME, .doubted = WEIR_NO_TIME};
    if ((unsigned)pace > WEIR_PACE_BITS)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "no such pace");
    if (pace == WEIR_PACE_NONE)
        return WEIR_OK;
    if (rate > 0)
        pacer->nanoseconds_per_unit = (pace == WEIR_PACE_RECORDED ? 1 : (double)NANOSECONDS) / rate;
    if (!isnormal(pacer->nanoseconds_per_unit))
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "cannot pace at a rate of %g", rate);
    return WEIR_OK;
}

static bool can_follow(int64_t time, int64_t before)
{
    const uint64_t step = (uint64_t)time - (uint64_t)before;
    return before != WEIR_NO_TIME &&
           (time >= before ? step <= MAX_STEP_FORWARD : -step <= MAX_STEP_BACK);
}

/* A packet whose time is in doubt goes at once. The next shows whether the clock has changed. */
static void follow_recording(struct pacer *pacer, int64_t time)
{
    if (time == WEIR_NO_TIME)
        return;
    if (!can_follow(time, pacer->believed)) {
        if (!can_follow(time, pacer->doubted)) {
            pacer->doubted = time;
            return;
        }
        pacer->believed = pacer->doubted;
    }
    pacer->doubted = WEIR_NO_TIME;
    if (time > pacer->believed) {
        pacer->units += (uint64_t)(time - pacer->believed);
        pacer->believed = time;
    }
}

uint64_t pacer_next(struct pacer *pacer, int64_t time, uint32_t length)
{
    if (pacer->pace == WEIR_PACE_RECORDED)
        follow_recording(pacer, time);
    const double due = (double)pacer->units * pacer->nanoseconds_per_unit;
    if (pacer->pace != WEIR_PACE_RECORDED)
        pacer->units += pacer->pace == WEIR_PACE_BITS ? 8 * (uint64_t)length : 1;
    return (uint64_t)(int64_t)(due < NEVER ? due : NEVER);
}
