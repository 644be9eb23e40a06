/* The DPDK benchmark's rows, and the run that they share. */
#ifndef BENCH_DPDK_ROWS_H
#define BENCH_DPDK_ROWS_H

#include <pthread.h>
#include <stdatomic.h>

#include "bench/dpdk/feed.h"

enum { MAX_THREAD_COUNTS = 8 };

struct settings {
    uint32_t queues;                     /* of the rows with several */
    uint64_t threads[MAX_THREAD_COUNTS]; /* each gets a run; 0 is the engine's choice */
    size_t thread_counts;
    uint64_t streams, batch_size, buffer_size, max_delay; /* 0 for the default */
    uint64_t packets;                                     /* in a feed, or 0 for the row's own */
    uint32_t load;                                        /* of the delay rows, in percent */
    double seconds;
    bool uses[WEIR_BACKEND_CUDA + 1];
};

extern struct settings settings;

/* A wrong result is reported and the other rows go on, but the program then fails. */
extern bool has_wrong_result;

struct engine_choice {
    weir_backend backend;
    uint64_t threads;
};

/* Steps through the back ends and thread counts. Start `place` from 0. */
bool next_choice(size_t *place, struct engine_choice *choice);

/* Deduplication of a port, on a thread of its own. Set the first fields. */
struct run {
    const char *port; /* without "dpdk:" */
    struct feed *feed;
    struct engine_choice choice;
    weir_live_options options;
    bool transmits; /* on the same port */

    weir_engine *engine;
    weir_dedup *dedup;
    weir_source *source;
    weir_transmitter *transmitter;
    pthread_t thread;
};

struct rates {
    double mpps, gigabits, cores; /* the last is the whole process's processor time */
    uint64_t threads;
};

weir_live_options options_for(uint32_t queues);
void run_start(struct run *run);
/* Waits out the warm-up, and then the measured time. */
struct rates run_measure(const struct run *run);
/* Stops it, and checks the copies, the losses and the length of the loop. */
void run_finish(struct run *run, struct rates rates);
void print_run(const char *what, const struct run *run, struct rates rates);

void pause_for(double seconds);
void start_thread(pthread_t *thread, void *(*work)(void *), void *context);

void row_pcap(void);
void row_rate(uint32_t queues, uint32_t frame_size, uint64_t packets);
void row_delay(void);
void row_upload(uint32_t frame_size);

#endif
