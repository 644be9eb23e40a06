/* Time that a thread spends within a step, but waiting for something that is no part of it: a
 * packet's due time, or another job. The timeline does not count it as the step's work. */
#ifndef IO_IDLE_H
#define IO_IDLE_H

#include <pthread.h>
#include <stdint.h>

/* Of the calling thread, so far. It only grows. */
extern _Thread_local uint64_t idle_nanoseconds;

/* pthread_cond_wait, counted there. */
void wait_idly(pthread_cond_t *condition, pthread_mutex_t *lock);

#endif
