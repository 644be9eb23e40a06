/* A thread that calls a function at a steady pace. */
#ifndef CLI_TICKER_H
#define CLI_TICKER_H

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>

#include <weir/error.h>

/* Fill in the first four, and leave the rest zero. */
struct ticker {
    void (*tick)(void *context);
    void *context;
    double first, period; /* seconds */

    bool is_running;
    double next;
    sem_t stop;
    pthread_t thread;
};

weir_status ticker_start(struct ticker *ticker, weir_error *error);

/* Does not wait for the next tick. Accepts a ticker that never started. */
void ticker_stop(struct ticker *ticker);

#endif
