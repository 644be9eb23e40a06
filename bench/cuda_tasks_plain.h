/* What weir's tasks are measured beside, in plain CUDA: three policies, and the lower bound. */
#ifndef BENCH_CUDA_TASKS_PLAIN_H
#define BENCH_CUDA_TASKS_PLAIN_H

#include "bench/cuda_tasks_mix.h"

enum { PLAIN_STREAMS = 4 };

/* Bytes a second. */
struct link_rates {
    double up, down;
};

struct plain {
    cudaStream_t streams[PLAIN_STREAMS];
    struct link_rates one_way, both_ways; /* the best of some long copies */
    double rounds_a_second;
};

/* Measures the GPU, in the mix's memory. */
void plain_open(struct plain *plain, const struct mix *mix);
void plain_close(struct plain *plain);

/* For mix_time, with a struct plain. */
void run_on_one_stream(const struct mix *mix, void *plain);
void run_on_four_streams(const struct mix *mix, void *plain);
void run_as_railgun(const struct mix *mix, void *plain);

/* Seconds that no order can beat. */
struct bound {
    double engine[TASK_STEPS]; /* each one's work, if it ran alone */
    double link;               /* the uploads and downloads together */
};
struct bound bound_of(const struct mix *mix, const struct plain *plain);

/* In seconds. The bound takes the rates of long copies, and leaves out what each copy costs. */
struct references {
    double copies_alone; /* back to back on a stream each way, with no kernel and no event */
    double hand_made;    /* a schedule that knows every cost, all queued in advance */
};
struct references references_of(struct mix *mix, const struct plain *plain);

#endif
