#include "cli/ticker.h"

#include <errno.h>
#include <math.h>

#include "cli/clock.h"

static bool stops_before_next(struct ticker *ticker)
{
    struct timespec deadline = timespec_of(ticker->next);
    while (sem_clockwait(&ticker->stop, CLOCK_MONOTONIC, &deadline) != 0)
        if (errno != EINTR)
            return false;
    return true;
}

static void *keep_ticking(void *context)
{
    struct ticker *ticker = context;
    while (!stops_before_next(ticker)) {
        ticker->tick(ticker->context);
        /* Ticks that were missed are not made up for. */
        ticker->next +=
            ticker->period * (1 + floor((seconds_now() - ticker->next) / ticker->period));
    }
    return NULL;
}

weir_status ticker_start(struct ticker *ticker, weir_error *error)
{
    ticker->next = seconds_now() + ticker->first;
    sem_init(&ticker->stop, 0, 0);
    errno = pthread_create(&ticker->thread, NULL, keep_ticking, ticker);
    ticker->is_running = errno == 0;
    return ticker->is_running ? WEIR_OK : weir_fail_errno(error, "cannot start a thread");
}

void ticker_stop(struct ticker *ticker)
{
    if (!ticker->is_running)
        return;
    sem_post(&ticker->stop);
    pthread_join(ticker->thread, NULL);
    sem_destroy(&ticker->stop);
    ticker->is_running = false;
}
