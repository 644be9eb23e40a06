/* Reads a port's counts of losses on a thread of its own. A NIC's take hundreds of register reads,
 * or a millisecond's wait for its firmware, in which a receive thread's queue would overflow. */
#ifndef DPDK_DROP_WATCH_H
#define DPDK_DROP_WATCH_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Start from {0}. */
struct drop_watch {
    _Atomic uint64_t drops; /* since the start, as of a moment ago */
    uint16_t port;
    uint64_t last_total;
    pthread_t thread;
    int stop; /* an eventfd */
    bool is_running;
};

/* Gives 0 or an errno value. */
int drop_watch_start(struct drop_watch *watch, uint16_t port);

/* Makes `drops` exact and final. It does nothing unless the watch is running. */
void drop_watch_stop(struct drop_watch *watch);

#endif
