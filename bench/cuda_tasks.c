/* Independent tasks through weir, beside plain CUDA and the time that no order can beat. */
#include <math.h>
#include <stdio.h>

#include <weir/cuda.h>

#include "bench/cuda_tasks_plain.h"
#include "bench/tasks_setup.h"

enum { SHAPE, INPUT, OUTPUT, ARGUMENTS };
enum { LATER_ROUNDS = 3 };

struct submitter {
    struct mix *mix;
    weir_tasks *tasks;
    size_t in_a_call;
};

static weir_status launch(const weir_call *call, weir_error *error)
{
    const cudaError_t failure =
        stir_launch(*(struct stir_shape *)call->arguments[SHAPE], *(void **)call->arguments[INPUT],
                    *(void **)call->arguments[OUTPUT], call->stream);
    return weir_cuda_status(failure, error);
}

static void run_by_weir(const struct mix *mix, void *context)
{
    const struct submitter *submitter = context;
    weir_argument arguments[MIX_TASKS][ARGUMENTS];
    weir_task_options options[MIX_TASKS];
    for (size_t i = 0; i < MIX_TASKS; i++) {
        const struct mixed_task *task = &mix->tasks[i];
        arguments[i][SHAPE] = (weir_argument){WEIR_SCALAR, &task->shape, sizeof task->shape};
        arguments[i][INPUT] = (weir_argument){WEIR_IN, task->in, task->cost[UPLOAD]};
        arguments[i][OUTPUT] = (weir_argument){WEIR_OUT, task->out, task->cost[DOWNLOAD]};
        options[i] = (weir_task_options){
            .kernel = {.name = "stir", .cuda = launch},
            .launch = {.grid.x = mix->blocks, .block.x = STIR_THREADS},
            .arguments = arguments[i],
            .argument_count = ARGUMENTS,
        };
    }
    weir_error error;
    for (size_t i = 0; i < MIX_TASKS; i += submitter->in_a_call)
        require_ok(
            weir_tasks_submit(submitter->tasks, &options[i], submitter->in_a_call, NULL, &error),
            &error);
    require_ok(weir_tasks_wait(submitter->tasks, &error), &error);
}

static double time_round(void *submitter)
{
    return mix_time(((struct submitter *)submitter)->mix, run_by_weir, submitter);
}

static void print_time(double seconds, double bound)
{
    printf(" | %6.1f %5.2f", seconds * 1e3, seconds / bound);
    fflush(stdout);
}

/* The tasks are opened afresh, so the first round has learned nothing and has an empty pool. */
static void print_weir(struct mix *mix, weir_engine *engine, size_t in_a_call, double bound)
{
    struct submitter submitter = {mix, open_tasks(engine), in_a_call};
    print_time(time_round(&submitter), bound);
    print_time(median_seconds_cold(time_round, &submitter, LATER_ROUNDS), bound);
    close_tasks(submitter.tasks, engine);
}

static void print_row(const char *name, struct mix *mix, struct plain *plain, weir_engine *engine,
                      double bound)
{
    printf("  %-16s", name);
    print_time(mix_time(mix, run_on_one_stream, plain), bound);
    print_time(mix_time(mix, run_on_four_streams, plain), bound);
    print_time(mix_time(mix, run_as_railgun, plain), bound);
    print_weir(mix, engine, MIX_TASKS, bound);
    print_weir(mix, engine, 1, bound);
    putchar('\n');
}

/* Gives the lower bound. */
static double bench_mix(struct mix *mix, enum task_step heavy, struct plain *plain,
                        weir_engine *engine)
{
    static const char *const steps[] = {"upload", "kernel", "download"};
    static const char *const orders[] = {"random", "ascending", "descending", "grouped"};
    mix_choose(mix, heavy, plain->rounds_a_second / plain->one_way.up);
    mix_time(mix, run_on_four_streams, plain); /* warms up */
    const struct bound parts = bound_of(mix, plain);
    const double bound = fmax(parts.link, parts.engine[KERNEL]);
    printf("  heavy in %s: bound %.1f ms (uploads %.1f, downloads %.1f, both %.1f; kernels %.1f)\n",
           steps[heavy], bound * 1e3, parts.engine[UPLOAD] * 1e3, parts.engine[DOWNLOAD] * 1e3,
           parts.link * 1e3, parts.engine[KERNEL] * 1e3);
    const struct references best = references_of(mix, plain);
    printf("  the copies alone %.1f ms (%.2f); a hand-made schedule %.1f ms (%.2f)\n",
           best.copies_alone * 1e3, best.copies_alone / bound, best.hand_made * 1e3,
           best.hand_made / bound);
    for (enum task_order order = 0; order < TASK_ORDERS; order++) {
        mix_arrange(mix, order);
        print_row(orders[order], mix, plain, engine, bound);
    }
    return bound;
}

static void print_columns(const struct plain *plain)
{
    print_heading("GPU, %d independent tasks: milliseconds, and times the lower bound", MIX_TASKS);
    printf("  the link, in GB/s up and down: %.1f and %.1f one way, %.1f and %.1f both ways\n",
           plain->one_way.up / 1e9, plain->one_way.down / 1e9, plain->both_ways.up / 1e9,
           plain->both_ways.down / 1e9);
    printf("  %-16s | %-42s | %-27s | %s\n", "", "plain CUDA", "weir, in one call",
           "weir, one at a time");
    printf("  %-16s | %-12s | %-12s | %-12s | %-12s | %-12s | %-12s | %s\n", "", "one stream",
           "4 streams", "Railgun", "first round", "later", "first round", "later");
}

void bench_cuda_tasks(void)
{
    weir_engine *engine = engine_on(WEIR_BACKEND_CUDA, 0);
    struct mix *mix = mix_open();
    struct plain plain;
    plain_open(&plain, mix);
    print_columns(&plain);

    double bound = 0;
    for (enum task_step heavy = 0; heavy < TASK_STEPS; heavy++)
        bound = bench_mix(mix, heavy, &plain, engine);
    mix_unpin(mix);
    mix_arrange(mix, RANDOM);
    print_row("random, unpinned", mix, &plain, engine, bound);

    plain_close(&plain);
    mix_close(mix);
    weir_engine_destroy(engine);
}
