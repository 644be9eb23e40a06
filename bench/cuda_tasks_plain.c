#include "bench/cuda_tasks_plain.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { PROBE_SIZE = 256 << 20, PROBE_ROUNDS = 1 << 16, PROBES = 4 };

static void enqueue(const struct mixed_task *task, enum task_step step, cudaStream_t stream)
{
    if (step == UPLOAD)
        require_cuda(cudaMemcpyAsync(task->device_in, task->in, task->cost[UPLOAD],
                                     cudaMemcpyHostToDevice, stream));
    else if (step == KERNEL)
        require_cuda(stir_launch(task->shape, task->device_in, task->device_out, stream));
    else
        require_cuda(cudaMemcpyAsync(task->out, task->device_out, task->cost[DOWNLOAD],
                                     cudaMemcpyDeviceToHost, stream));
}

static void run_in_order(const struct mix *mix, const struct plain *plain, size_t streams)
{
    for (size_t i = 0; i < MIX_TASKS; i++)
        for (enum task_step step = 0; step < TASK_STEPS; step++)
            enqueue(&mix->tasks[i], step, plain->streams[i % streams]);
    require_cuda(cudaDeviceSynchronize());
}

void run_on_one_stream(const struct mix *mix, void *plain)
{
    run_in_order(mix, plain, 1);
}

void run_on_four_streams(const struct mix *mix, void *plain)
{
    run_in_order(mix, plain, PLAIN_STREAMS);
}

static size_t bytes_of(const struct mixed_task *task)
{
    return task->cost[UPLOAD] + task->cost[DOWNLOAD];
}

static int compare_bytes(const void *a, const void *b)
{
    return (bytes_of(a) > bytes_of(b)) - (bytes_of(a) < bytes_of(b));
}

/* A group does not wait for the whole of the one before, which can only help this policy. */
void run_as_railgun(const struct mix *mix, void *plain)
{
    struct mixed_task tasks[MIX_TASKS];
    memcpy(tasks, mix->tasks, sizeof tasks);
    qsort(tasks, MIX_TASKS, sizeof *tasks, compare_bytes);
    for (size_t group = 0; group < MIX_TASKS; group += PLAIN_STREAMS)
        for (enum task_step step = 0; step < TASK_STEPS; step++)
            for (size_t i = 0; i < PLAIN_STREAMS; i++)
                enqueue(&tasks[group + i], step, ((struct plain *)plain)->streams[i]);
    require_cuda(cudaDeviceSynchronize());
}

static int compare_longest(const void *a, const void *b)
{
    const struct mixed_task *tasks[] = {a, b};
    const size_t costs[] = {tasks[0]->cost[tasks[0]->leaning], tasks[1]->cost[tasks[1]->leaning]};
    return (costs[0] < costs[1]) - (costs[0] > costs[1]);
}

/* Each task is the longest that leans on the engine with the largest share of its work left. The
 * later engines are given a small lead, so that they never wait. */
static void arrange_by_hand(const struct mix *mix, struct mixed_task tasks[MIX_TASKS])
{
    const double lead = 0.02;
    double total[TASK_STEPS] = {0};
    double done[TASK_STEPS] = {0};
    memcpy(tasks, mix->tasks, MIX_TASKS * sizeof *tasks);
    qsort(tasks, MIX_TASKS, sizeof *tasks, compare_longest);
    for (size_t i = 0; i < MIX_TASKS; i++)
        for (enum task_step step = 0; step < TASK_STEPS; step++)
            total[step] += (double)tasks[i].cost[step];
    for (size_t placed = 0; placed < MIX_TASKS; placed++) {
        double progress[TASK_STEPS];
        for (enum task_step step = 0; step < TASK_STEPS; step++)
            progress[step] = done[step] / total[step] - lead * step;
        size_t best = placed;
        for (size_t i = placed; i < MIX_TASKS; i++)
            best = progress[tasks[i].leaning] < progress[tasks[best].leaning] ? i : best;
        const struct mixed_task task = tasks[best];
        memmove(&tasks[placed + 1], &tasks[placed], (best - placed) * sizeof *tasks);
        tasks[placed] = task;
        for (enum task_step step = 0; step < TASK_STEPS; step++)
            done[step] += (double)task.cost[step];
    }
}

static void follow(cudaStream_t stream, cudaStream_t before, cudaEvent_t event)
{
    require_cuda(cudaEventRecord(event, before));
    require_cuda(cudaStreamWaitEvent(stream, event, 0));
}

struct hand_made {
    const struct plain *plain;
    struct mixed_task tasks[MIX_TASKS];
    cudaEvent_t event;
};

static void run_by_hand(const struct mix *mix, void *context)
{
    (void)mix;
    const struct hand_made *hand = context;
    const cudaStream_t *streams = hand->plain->streams;
    for (size_t i = 0; i < MIX_TASKS; i++) {
        const cudaStream_t route[] = {streams[0], streams[1 + i % 2], streams[3]};
        for (enum task_step step = 0; step < TASK_STEPS; step++) {
            if (step != UPLOAD)
                follow(route[step], route[step - 1], hand->event);
            enqueue(&hand->tasks[i], step, route[step]);
        }
    }
    require_cuda(cudaDeviceSynchronize());
}

static double time_copies(const struct hand_made *hand)
{
    const double start = seconds_now();
    for (size_t i = 0; i < MIX_TASKS; i++) {
        enqueue(&hand->tasks[i], UPLOAD, hand->plain->streams[0]);
        enqueue(&hand->tasks[i], DOWNLOAD, hand->plain->streams[3]);
    }
    require_cuda(cudaDeviceSynchronize());
    return seconds_now() - start;
}

struct references references_of(struct mix *mix, const struct plain *plain)
{
    struct hand_made hand = {.plain = plain};
    double copies[PROBES];
    double by_hand[PROBES];
    arrange_by_hand(mix, hand.tasks);
    require_cuda(cudaEventCreateWithFlags(&hand.event, cudaEventDisableTiming));
    for (int i = 0; i < PROBES; i++) {
        copies[i] = time_copies(&hand);
        by_hand[i] = mix_time(mix, run_by_hand, &hand);
    }
    cudaEventDestroy(hand.event);
    return (struct references){median_of(copies, PROBES), median_of(by_hand, PROBES)};
}

/* Starts the steps together, each on a stream of its own, and times each. */
static void time_steps(const struct plain *plain, const struct mixed_task *task,
                       const enum task_step *steps, size_t count, double *seconds)
{
    cudaEvent_t events[TASK_STEPS][2];
    for (size_t i = 0; i < 2 * count; i++)
        require_cuda(cudaEventCreate(&events[i / 2][i % 2]));
    for (size_t i = 0; i < count; i++) {
        require_cuda(cudaEventRecord(events[i][0], plain->streams[i]));
        enqueue(task, steps[i], plain->streams[i]);
        require_cuda(cudaEventRecord(events[i][1], plain->streams[i]));
    }
    require_cuda(cudaDeviceSynchronize());
    for (size_t i = 0; i < count; i++) {
        float milliseconds = 0;
        require_cuda(cudaEventElapsedTime(&milliseconds, events[i][0], events[i][1]));
        seconds[i] = milliseconds / 1e3;
        cudaEventDestroy(events[i][0]);
        cudaEventDestroy(events[i][1]);
    }
}

static double best_rate(const struct plain *plain, const struct mixed_task *probe,
                        enum task_step step, double amount)
{
    double best = 0;
    for (int i = 0; i < PROBES; i++) {
        double seconds;
        time_steps(plain, probe, &step, 1, &seconds);
        best = fmax(best, amount / seconds);
    }
    return best;
}

/* The copy that ends later has the link to itself for the rest. */
static struct link_rates rates_both_ways(const struct plain *plain, const struct mixed_task *probe)
{
    struct link_rates best = {0, 0};
    for (int i = 0; i < PROBES; i++) {
        double seconds[2];
        time_steps(plain, probe, (enum task_step[]){UPLOAD, DOWNLOAD}, 2, seconds);
        const double shared = fmin(seconds[0], seconds[1]);
        const struct link_rates rates = {
            fmax(PROBE_SIZE - plain->one_way.up * (seconds[0] - shared), 1) / shared,
            fmax(PROBE_SIZE - plain->one_way.down * (seconds[1] - shared), 1) / shared,
        };
        if (rates.up + rates.down > best.up + best.down)
            best = rates;
    }
    return best;
}

void plain_open(struct plain *plain, const struct mix *mix)
{
    for (size_t i = 0; i < PLAIN_STREAMS; i++)
        require_cuda(cudaStreamCreateWithFlags(&plain->streams[i], cudaStreamNonBlocking));
    const struct mixed_task probe = {
        .cost = {[UPLOAD] = PROBE_SIZE, [DOWNLOAD] = PROBE_SIZE},
        .shape = {mix->blocks, 1, 1, PROBE_ROUNDS, {3, 1}},
        .in = (uint32_t *)mix->in.host,
        .out = (uint32_t *)mix->out.host,
        .device_in = mix->in.device,
        .device_out = mix->out.device,
    };
    plain->one_way.up = best_rate(plain, &probe, UPLOAD, PROBE_SIZE);
    plain->rounds_a_second = best_rate(plain, &probe, KERNEL, PROBE_ROUNDS);
    plain->one_way.down = best_rate(plain, &probe, DOWNLOAD, PROBE_SIZE);
    plain->both_ways = rates_both_ways(plain, &probe);
}

void plain_close(struct plain *plain)
{
    for (size_t i = 0; i < PLAIN_STREAMS; i++)
        cudaStreamDestroy(plain->streams[i]);
}

/* On several streams, one kernel's start hides behind another's end. */
static double time_kernels(const struct mix *mix, const struct plain *plain, size_t streams)
{
    const double start = seconds_now();
    for (size_t i = 0; i < MIX_TASKS; i++)
        enqueue(&mix->tasks[i], KERNEL, plain->streams[i % streams]);
    require_cuda(cudaDeviceSynchronize());
    return seconds_now() - start;
}

struct bound bound_of(const struct mix *mix, const struct plain *plain)
{
    double up = 0;
    double down = 0;
    for (size_t i = 0; i < MIX_TASKS; i++) {
        up += (double)mix->tasks[i].cost[UPLOAD];
        down += (double)mix->tasks[i].cost[DOWNLOAD];
    }
    struct bound bound = {.engine = {up / plain->one_way.up, INFINITY, down / plain->one_way.down}};
    for (size_t streams = 1; streams <= PLAIN_STREAMS; streams++)
        bound.engine[KERNEL] = fmin(bound.engine[KERNEL], time_kernels(mix, plain, streams));

    /* At best the link runs both ways until one is done, unless taking turns is faster. */
    const double shared = fmin(up / plain->both_ways.up, down / plain->both_ways.down);
    const double rest = (up - shared * plain->both_ways.up) / plain->one_way.up +
                        (down - shared * plain->both_ways.down) / plain->one_way.down;
    bound.link = fmin(shared + rest, bound.engine[UPLOAD] + bound.engine[DOWNLOAD]);
    return bound;
}
