#include "io/idle.h"

#include "io/clock.h"

_Thread_local uint64_t idle_nanoseconds;

void wait_idly(pthread_cond_t *condition, pthread_mutex_t *lock)
{
    const uint64_t start = nanoseconds_now();
    pthread_cond_wait(condition, lock);
    idle_nanoseconds += nanoseconds_now() - start;
}
