#include "bench/cuda_tasks_mix.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "io/generate_record.h"

enum {
    /* A task's longest step, and how many times shorter each of its others is. */
    MIN_COST = 1 << 20,
    MAX_COST = 24 << 20,
    MIN_RATIO = 4,
    MAX_RATIO = 16,

    VECTOR_SIZE = STIR_VECTOR_WORDS * sizeof(uint32_t),
    BUFFER_ALIGNMENT = 4096,
    HUGE_PAGE = 2 << 20,
    MAX_CHECKERS = 16,
};

struct sweep {
    const struct mix *mix;
    void (*visit)(const struct mix *mix, size_t index);
    atomic_size_t next;
};

static void *take_indices(void *context)
{
    struct sweep *sweep = context;
    for (size_t i; (i = sweep->next++) < MIX_TASKS;)
        sweep->visit(sweep->mix, i);
    return NULL;
}

/* Visits each index below MIX_TASKS. On one core, checking would take most of the section's time.
 */
static void in_parallel(const struct mix *mix, void (*visit)(const struct mix *mix, size_t index))
{
    struct sweep sweep = {.mix = mix, .visit = visit};
    pthread_t threads[MAX_CHECKERS];
    const uint32_t count = MIN(core_count(), MAX_CHECKERS);
    for (uint32_t i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, take_indices, &sweep) != 0)
            die("cannot start a thread");
    for (uint32_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static double log_uniform(uint64_t random, double low, double high)
{
    return low * pow(high / low, ldexp((double)random, -64));
}

static uint32_t vectors_in_slice(const struct mix *mix, size_t size)
{
    return (uint32_t)(size / VECTOR_SIZE / mix->blocks + 1);
}

static struct mixed_task draw_task(const struct mix *mix, enum task_step heavy, uint32_t number)
{
    const uint64_t key = trace_random(heavy, number);
    const uint32_t fifth = (uint32_t)(trace_random(key, 0) % 5);
    struct mixed_task task = {.number = number,
                              .leaning = fifth < 3 ? heavy : (heavy + fifth - 2) % TASK_STEPS};
    const double longest = log_uniform(trace_random(key, 1), MIN_COST, MAX_COST);
    for (enum task_step step = 0; step < TASK_STEPS; step++) {
        const double ratio = log_uniform(trace_random(key, 2 + step), MIN_RATIO, MAX_RATIO);
        task.cost[step] = (size_t)(step == task.leaning ? longest : longest / ratio);
    }
    task.shape = (struct stir_shape){
        .blocks = mix->blocks,
        .in_vectors = vectors_in_slice(mix, task.cost[UPLOAD]),
        .out_vectors = vectors_in_slice(mix, task.cost[DOWNLOAD]),
        .step = {1664525, 1013904223},
    };
    task.cost[UPLOAD] = (size_t)task.shape.in_vectors * mix->blocks * VECTOR_SIZE;
    task.cost[DOWNLOAD] = (size_t)task.shape.out_vectors * mix->blocks * VECTOR_SIZE;
    return task;
}

static size_t room_for(const struct mixed_task *task, enum task_step copy)
{
    return roundup(task->cost[copy], (size_t)BUFFER_ALIGNMENT);
}

static struct arena open_arena(const struct mix *mix, enum task_step copy)
{
    size_t size = 0;
    for (enum task_step heavy = 0; heavy < TASK_STEPS; heavy++) {
        size_t needed = 0;
        for (uint32_t i = 0; i < MIX_TASKS; i++) {
            const struct mixed_task task = draw_task(mix, heavy, i);
            needed += room_for(&task, copy);
        }
        size = MAX(size, roundup(needed, (size_t)HUGE_PAGE));
    }
    const struct arena arena = {aligned_alloc(HUGE_PAGE, size), device_memory(size), size};
    if (!arena.host)
        die("out of memory");
    madvise(arena.host, size, MADV_HUGEPAGE);
    return arena;
}

static void fill_share(const struct arena *arena, size_t share)
{
    const size_t count = arena->size / MIX_TASKS / sizeof(uint64_t);
    uint64_t *words = (uint64_t *)arena->host + share * count;
    for (size_t i = 0; i < count; i++)
        words[i] = trace_random(share, i);
}

static void fill_arenas(const struct mix *mix, size_t share)
{
    fill_share(&mix->in, share);
    fill_share(&mix->out, share);
}

struct mix *mix_open(void)
{
    struct mix *mix = allocate(1, sizeof *mix);
    require_cuda(stir_count_blocks(&mix->blocks));
    mix->in = open_arena(mix, UPLOAD);
    mix->out = open_arena(mix, DOWNLOAD);
    for (size_t i = 0; i < MIX_TASKS; i++)
        mix->tasks[i].weights = allocate(mix->blocks, sizeof(uint32_t));
    in_parallel(mix, fill_arenas);
    require_cuda(cudaHostRegister(mix->in.host, mix->in.size, cudaHostRegisterDefault));
    require_cuda(cudaHostRegister(mix->out.host, mix->out.size, cudaHostRegisterDefault));
    return mix;
}

void mix_unpin(struct mix *mix)
{
    require_cuda(cudaHostUnregister(mix->in.host));
    require_cuda(cudaHostUnregister(mix->out.host));
}

void mix_close(struct mix *mix)
{
    for (size_t i = 0; i < MIX_TASKS; i++)
        free(mix->tasks[i].weights);
    cudaFree(mix->out.device);
    cudaFree(mix->in.device);
    free(mix->out.host);
    free(mix->in.host);
    free(mix);
}

static void weigh_input(const struct mix *mix, size_t index)
{
    const struct mixed_task *task = &mix->tasks[index];
    const uint32_t words = task->shape.in_vectors * STIR_VECTOR_WORDS;
    task->in[0] = 0;
    for (size_t block = 0; block < mix->blocks; block++) {
        uint32_t weight = 0;
        for (uint32_t i = 0; i < words; i++)
            weight += task->in[block * words + i] * (2 * i + 1);
        task->weights[block] = weight;
    }
}

void mix_choose(struct mix *mix, enum task_step heavy, double rounds_a_byte)
{
    size_t in = 0;
    size_t out = 0;
    for (uint32_t i = 0; i < MIX_TASKS; i++) {
        struct mixed_task task = draw_task(mix, heavy, i);
        task.shape.rounds = (uint32_t)((double)task.cost[KERNEL] * rounds_a_byte) + 1;
        task.in = (uint32_t *)(mix->in.host + in);
        task.out = (uint32_t *)(mix->out.host + out);
        task.device_in = mix->in.device + in;
        task.device_out = mix->out.device + out;
        task.weights = mix->tasks[i].weights;
        in += room_for(&task, UPLOAD);
        out += room_for(&task, DOWNLOAD);
        mix->tasks[i] = task;
    }
    in_parallel(mix, weigh_input);
}

static int64_t rank_of(const struct mixed_task *task, enum task_order order)
{
    const int64_t cost = (int64_t)(task->cost[UPLOAD] + task->cost[KERNEL] + task->cost[DOWNLOAD]);
    const int64_t ranks[TASK_ORDERS] = {
        [ASCENDING] = cost, [DESCENDING] = -cost, [GROUPED] = task->leaning};
    return ranks[order] * MIX_TASKS + task->number;
}

static int compare_ranks(const void *a, const void *b, void *order)
{
    const int64_t lead =
        rank_of(a, *(enum task_order *)order) - rank_of(b, *(enum task_order *)order);
    return (lead > 0) - (lead < 0);
}

void mix_arrange(struct mix *mix, enum task_order order)
{
    qsort_r(mix->tasks, MIX_TASKS, sizeof *mix->tasks, compare_ranks, &order);
}

static struct stir_step one_after_other(struct stir_step first, struct stir_step second)
{
    return (struct stir_step){first.multiplier * second.multiplier,
                              first.increment * second.multiplier + second.increment};
}

static struct stir_step all_rounds(const struct stir_shape *shape)
{
    struct stir_step all = {1, 0};
    struct stir_step power = shape->step;
    for (uint32_t left = shape->rounds; left > 0; left /= 2) {
        if (left % 2)
            all = one_after_other(all, power);
        power = one_after_other(power, power);
    }
    return all;
}

static void check_output(const struct mix *mix, size_t index)
{
    const struct mixed_task *task = &mix->tasks[index];
    const struct stir_step all = all_rounds(&task->shape);
    const uint32_t chains = STIR_THREADS * STIR_CHAINS;
    const uint32_t words = task->shape.out_vectors * STIR_VECTOR_WORDS;
    for (size_t block = 0; block < mix->blocks; block++) {
        /* The stamp is also the first word of the first slice. */
        const uint32_t seed = task->weights[block] + mix->stamp * (block == 0 ? 2 : 1);
        const uint32_t starts = chains * seed + chains * (chains - 1) / 2;
        const uint32_t digest = seed + starts * all.multiplier + chains * all.increment;
        const uint32_t *out = task->out + block * words;
        uint32_t wrong = 0;
        for (uint32_t i = 0; i < words; i++)
            wrong |= out[i] ^ (digest + i);
        if (wrong)
            die("wrong result: block %zu of task %u", block, task->number);
    }
}

double mix_time(struct mix *mix, void (*run)(const struct mix *mix, void *context), void *context)
{
    mix->stamp++;
    for (size_t i = 0; i < MIX_TASKS; i++)
        mix->tasks[i].in[0] = mix->stamp;
    const double start = seconds_now();
    run(mix, context);
    const double seconds = seconds_now() - start;
    in_parallel(mix, check_output);
    return seconds;
}
