/* How long kernels and copies take, as learned from those that have run. Times are nanoseconds. */
#ifndef PIPELINE_TASKS_COSTS_H
#define PIPELINE_TASKS_COSTS_H

#include "pipeline/tasks/runner.h"

/* Devices are numbered as their teams are, and the host comes last. */
enum { HOST = WEIR_MAX_GPUS };

/* How much an estimate rests on, from most to least. */
enum likeness {
    SAME_CALL, /* the kernel, its sizes, its launch and its scalars */
    SAME_SIZE, /* the kernel, and its size within a factor of two */
    SAME_KERNEL,
    UNLIKE_ANY,
};

struct signature {
    uint64_t key[UNLIKE_ANY];
    double size; /* its buffers' bytes and its threads */
};

struct estimate {
    double time;
    enum likeness likeness;
};

/* Sums in which old samples fade. */
struct average {
    double time, size, count;
};

/* `memory` is the share of the samples so far that is kept. */
void average_add(struct average *average, double memory, double time, double size);

enum { LESSONS = 4096 };

/* Start from {0}. A lesson may take the place of another, so memory is fixed. */
struct costs {
    struct lesson {
        uint64_t key;
        struct average average;
    } lessons[UNLIKE_ANY][LESSONS];
    struct average links[WEIR_MAX_GPUS][2][2]; /* by way, and by whether the other way is busy */
};

struct signature signature_of(const weir_task_options *options);

/* From that device's own samples, or else a guess. */
struct estimate costs_of_kernel(const struct costs *costs, const struct signature *signature,
                                uint32_t device);

/* True for the first few tasks of a size that the kernel has not been timed at. */
bool costs_want_scout(struct costs *costs, const struct signature *signature, uint32_t device);

/* `elapsed` may include time behind other kernels. `own` leaves that out, but can miss either way.
 * Gives whether the estimate has changed enough to change the order of tasks. */
bool costs_learn_kernel(struct costs *costs, const struct signature *signature, uint32_t device,
                        double own, double elapsed);

double costs_of_copy(const struct costs *costs, uint32_t gpu, enum copy_way way, bool is_two_way,
                     double bytes);
void costs_learn_copy(struct costs *costs, uint32_t gpu, enum copy_way way, bool is_two_way,
                      double bytes, double time);

/* What any step on a GPU takes, and the difference in time that is too small to order tasks by. */
#define STEP_NANOSECONDS 10e3

#endif
