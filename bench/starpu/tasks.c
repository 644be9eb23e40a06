/* bench-starpu: empty CPU tasks through weir, beside StarPU with the best of its settings. */
#include <math.h>
#include <starpu.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench/empty_tasks.h"

enum { TRIAL_TASKS = 20000, TRIAL_RUNS = 3 };

struct setup {
    struct empty_load load;
    const char *scheduler;
    bool binds_workers;
    bool pauses; /* the workers while tasks are submitted, so that they contend for no lock */
};

struct run {
    struct setup setup;
    size_t count;
    struct starpu_task *tasks;
};

static void run_independent(void *buffers[], void *argument)
{
    (void)buffers, (void)argument;
    count_empty_task();
}

static void run_chained(void *buffers[], void *argument)
{
    (void)argument;
    ++*(uint64_t *)STARPU_VARIABLE_GET_PTR(buffers[0]); // NOLINT(performance-no-int-to-ptr)
}

static void submit_all(const struct run *run, struct starpu_codelet *codelet,
                       starpu_data_handle_t buffer)
{
    if (run->setup.pauses)
        starpu_pause();
    for (size_t i = 0; i < run->count; i++) {
        struct starpu_task *task = &run->tasks[i];
        starpu_task_init(task);
        task->cl = codelet;
        task->handles[0] = buffer;
        if (starpu_task_submit(task) != 0)
            die("StarPU refused a task");
    }
    if (run->setup.pauses)
        starpu_resume();
}

/* StarPU is spared the time to allocate its tasks and to clean them. */
static double time_tasks(void *context)
{
    static uint64_t chained;
    const struct run *run = context;
    const bool is_chain = run->setup.load.is_chain;
    struct starpu_codelet codelet = {.cpu_funcs = {is_chain ? run_chained : run_independent},
                                     .nbuffers = is_chain,
                                     .modes = {is_chain ? STARPU_RW : STARPU_NONE}};
    starpu_data_handle_t buffer;
    chained = 0;
    starpu_variable_data_register(&buffer, STARPU_MAIN_RAM, (uintptr_t)&chained, sizeof chained);

    const double start = seconds_now();
    submit_all(run, &codelet, is_chain ? buffer : NULL);
    starpu_task_wait_for_all();
    const double seconds = seconds_now() - start;

    starpu_data_unregister(buffer);
    for (size_t i = 0; i < run->count; i++)
        starpu_task_clean(&run->tasks[i]);
    require_empty_tasks(chained, run->count);
    return seconds;
}

/* Millions a second. */
static double rate_of(struct setup setup, size_t count, int runs)
{
    const cpu_set_t cores = keep_to_cores(CPU_SETSIZE);
    setenv("STARPU_WORKERS_NOBIND", setup.binds_workers ? "0" : "1", 1);
    struct starpu_conf settings;
    starpu_conf_init(&settings);
    settings.sched_policy_name = setup.scheduler;
    settings.ncpus = (int)setup.load.workers;
    settings.ncuda = settings.nopencl = 0;
    if (starpu_init(&settings) != 0 || starpu_cpu_worker_get_count() != setup.load.workers)
        die("cannot start StarPU with %u workers", setup.load.workers);

    struct run run = {setup, count, allocate(count, sizeof *run.tasks)};
    const double seconds = median_seconds(time_tasks, &run, runs);
    starpu_shutdown();
    free(run.tasks);
    confine_every_thread(&cores); /* in case StarPU bound this one */
    return (double)count / seconds / 1e6;
}

/* Its other schedulers need a model of each task's time, and cost more. */
static struct setup best_setup(struct empty_load load, double *best_rate)
{
    static const char *const schedulers[] = {"eager", "prio", "lws", "ws", "modular-eager"};
    struct setup best = {0};
    *best_rate = 0;
    for (size_t i = 0; i < 4 * (sizeof schedulers / sizeof *schedulers); i++) {
        const struct setup setup = {load, schedulers[i / 4], i & 1, i & 2};
        const double rate = rate_of(setup, TRIAL_TASKS, TRIAL_RUNS);
        if (rate > *best_rate) {
            *best_rate = rate;
            best = setup;
        }
    }
    return best;
}

static void compare(struct empty_load load, const char *what)
{
    if (load.workers > STARPU_MAXCPUS) {
        printf("  %s: this StarPU was built for at most %d\n", what, STARPU_MAXCPUS);
        return;
    }
    double in_trial;
    const struct setup setup = best_setup(load, &in_trial);
    const double baseline = fmax(in_trial, rate_of(setup, EMPTY_TASKS, EMPTY_RUNS));
    char baseline_name[64];
    snprintf(baseline_name, sizeof baseline_name, "StarPU %s%s%s", setup.scheduler,
             setup.binds_workers ? ", bound" : "", setup.pauses ? ", paused" : "");
    print_figure(what, empty_task_rate(load, 1), "M/s", baseline_name, baseline);
}

int main(void)
{
    setenv("STARPU_SILENT", "1", 1);
    print_heading("Empty CPU tasks, submitted one at a time, beside StarPU %d.%d",
                  STARPU_MAJOR_VERSION, STARPU_MINOR_VERSION);
    for_each_empty_load(compare);
    print_heading("Measured on %u cores", core_count());
    return 0;
}
