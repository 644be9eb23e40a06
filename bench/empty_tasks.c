#include "bench/empty_tasks.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { TALLIES = 256, CACHE_LINE = 64 };

static struct {
    _Alignas(CACHE_LINE) _Atomic uint64_t count;
} tallies[TALLIES];

void count_empty_task(void)
{
    static atomic_size_t threads;
    static _Thread_local _Atomic uint64_t *own;
    if (!own)
        own = &tallies[threads++ % TALLIES].count;
    ++*own;
}

void require_empty_tasks(uint64_t chained, uint64_t expected)
{
    uint64_t count = chained;
    for (size_t i = 0; i < TALLIES; i++)
        count += atomic_exchange(&tallies[i].count, 0);
    if (count != expected)
        die("wrong result: %" PRIu64 " tasks ran, not %" PRIu64, count, expected);
}

void for_each_empty_load(void (*visit)(struct empty_load load, const char *name))
{
    const uint32_t cores = core_count();
    for (uint32_t workers = 1; workers < 4 * cores; workers *= 4) {
        for (int is_chain = 0; is_chain < 2; is_chain++) {
            const struct empty_load load = {workers < cores ? workers : cores, is_chain};
            char name[64];
            snprintf(name, sizeof name, "%s, %u worker%s", is_chain ? "a chain" : "independent",
                     load.workers, load.workers > 1 ? "s" : "");
            visit(load, name);
        }
    }
}

static weir_status run_empty(const weir_call *call, weir_error *error)
{
    (void)error;
    if (call->argument_count > 0)
        ++**(uint64_t **)call->arguments[0];
    else
        count_empty_task();
    return WEIR_OK;
}

struct empty_run {
    weir_tasks *tasks;
    weir_task_options *options;
    size_t in_a_call;
    uint64_t *chained;
};

static double time_tasks(void *context)
{
    const struct empty_run *run = context;
    weir_error error;
    *run->chained = 0;
    const double start = seconds_now();
    for (size_t i = 0; i < EMPTY_TASKS; i += run->in_a_call)
        require_ok(weir_tasks_submit(run->tasks, run->options, run->in_a_call, NULL, &error),
                   &error);
    require_ok(weir_tasks_wait(run->tasks, &error), &error);
    const double seconds = seconds_now() - start;
    require_empty_tasks(*run->chained, EMPTY_TASKS);
    return seconds;
}

double empty_task_rate(struct empty_load load, size_t in_a_call)
{
    struct empty_run run = {.options = allocate(in_a_call, sizeof *run.options),
                            .in_a_call = in_a_call,
                            .chained = allocate(1, CACHE_LINE)};
    const weir_argument buffer = {WEIR_IN_OUT, run.chained, sizeof *run.chained};
    for (size_t i = 0; i < in_a_call; i++)
        run.options[i] = (weir_task_options){.kernel = {.name = "empty", .cpu = run_empty},
                                             .arguments = &buffer,
                                             .argument_count = load.is_chain};
    weir_engine *engine = engine_on(WEIR_BACKEND_CPU, load.workers);
    run.tasks = open_tasks(engine);
    const double seconds = median_seconds(time_tasks, &run, EMPTY_RUNS);
    close_tasks(run.tasks, engine);
    weir_engine_destroy(engine);
    free(run.chained);
    free(run.options);
    return EMPTY_TASKS / seconds / 1e6;
}
