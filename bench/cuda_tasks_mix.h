/* The independent tasks that the benchmark runs, and the check of their results. */
#ifndef BENCH_CUDA_TASKS_MIX_H
#define BENCH_CUDA_TASKS_MIX_H

#include "bench/cuda_lane.h"
#include "bench/cuda_tasks_kernel.h"

enum { MIX_TASKS = 256 };

/* A task's steps, each of which has an engine of its own on the GPU. */
enum task_step { UPLOAD, KERNEL, DOWNLOAD, TASK_STEPS };

enum task_order { RANDOM, ASCENDING, DESCENDING, GROUPED, TASK_ORDERS };

struct mixed_task {
    uint32_t number;         /* its place in the random order */
    enum task_step leaning;  /* its longest step */
    size_t cost[TASK_STEPS]; /* in bytes; a kernel's are those that an upload as long would move */
    struct stir_shape shape;
    uint32_t *in, *out;
    void *device_in, *device_out; /* for the baselines */
    uint32_t *weights;            /* of the input's slices, with the first word as zero */
};

/* Room for any mix's inputs, or for its outputs. */
struct arena {
    uint8_t *host, *device;
    size_t size;
};

struct mix {
    struct mixed_task tasks[MIX_TASKS];
    struct arena in, out;
    uint32_t blocks;
    uint32_t stamp; /* each input's first word */
};

/* Its memory is pinned. */
struct mix *mix_open(void);
void mix_unpin(struct mix *mix);
/* After mix_unpin. */
void mix_close(struct mix *mix);

/* Three fifths of the tasks lean to `heavy`, and a fifth to each other step. */
void mix_choose(struct mix *mix, enum task_step heavy, double rounds_a_byte);
void mix_arrange(struct mix *mix, enum task_order order);

/* Times `run`, and checks every word that it gives. No two calls have the same results. */
double mix_time(struct mix *mix, void (*run)(const struct mix *mix, void *context), void *context);

#endif
