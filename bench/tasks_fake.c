/* Uneven tasks on fake GPUs of unequal speed, beside the time that a perfect split would take. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench/bench.h"
#include "io/generate_record.h"
#include "pipeline/tasks/tasks.h"
#include "tests/tasks/support_fake.h"

enum { TASKS = 4096, DOUBLINGS = 12, STREAMS = 16 };

/* Of the least task on the slowest GPU. The fakes sleep, so less would measure the host's timers.
 */
static const double unit_nanoseconds = 20e3;
static const double speeds[MAX_FAKE_GPUS] = {1, 2, 4, 8};

enum order { RANDOM, ASCENDING, DESCENDING, ORDERS };

/* How a task's cost shows in what is submitted. */
enum clue {
    BY_GRID,   /* from 1 to 4,096, spread evenly in the logarithm */
    BY_SCALAR, /* a power of two in that range, whose meaning the library has to learn */
    CLUES,
};

static weir_status spend(const weir_call *call, weir_error *error)
{
    (void)error;
    const uint32_t cost =
        call->argument_count ? *(uint32_t *)call->arguments[0] : call->launch.grid.x;
    fake_spend(call, cost * unit_nanoseconds);
    return WEIR_OK;
}

/* Gives their sum. */
static double draw_costs(uint32_t costs[TASKS], enum clue clue, enum order order)
{
    double sum = 0;
    for (uint32_t i = 0; i < TASKS; i++) {
        const uint32_t place = order == DESCENDING ? TASKS - 1 - i : i;
        const uint32_t power = place * (DOUBLINGS + 1) / TASKS;
        costs[i] = clue == BY_SCALAR ? 1U << power
                                     : (uint32_t)lround(exp2(DOUBLINGS * place / (TASKS - 1.0)));
        sum += costs[i];
    }
    for (uint32_t i = 1; order == RANDOM && i < TASKS; i++) {
        uint32_t *other = &costs[trace_random(clue, i) % (i + 1)];
        const uint32_t cost = costs[i];
        costs[i] = *other;
        *other = cost;
    }
    return sum;
}

/* Submits them one call at a time, to a set that has learned nothing. */
static double time_tasks(struct fake_fleet *fake, const uint32_t costs[TASKS], enum clue clue)
{
    weir_tasks *tasks;
    weir_error error;
    require_ok(tasks_open(&tasks, &fake->fleet, WEIR_BACKEND_CUDA, 1, 0, &error), &error);
    const double start = seconds_now();
    for (size_t i = 0; i < TASKS; i++) {
        const weir_task_options options = {
            .kernel = {.name = "spend", .cuda = spend},
            .launch.grid.x = clue == BY_GRID ? costs[i] : 1,
            .arguments = &(weir_argument){WEIR_SCALAR, &costs[i], sizeof *costs},
            .argument_count = clue == BY_SCALAR,
        };
        require_ok(weir_tasks_submit(tasks, &options, 1, NULL, &error), &error);
    }
    require_ok(weir_tasks_wait(tasks, &error), &error);
    const double seconds = seconds_now() - start;
    require_ok(weir_tasks_close(tasks, &error), &error);
    return seconds;
}

static void print_row(enum clue clue, enum order order)
{
    static const char *const clues[] = {"grid", "scalar"};
    static const char *const orders[] = {"random", "ascending", "descending"};
    static uint32_t costs[TASKS];
    static struct fake_fleet fake;
    fake_fleet_init(&fake, MAX_FAKE_GPUS, STREAMS);
    double speed = 0;
    for (size_t i = 0; i < MAX_FAKE_GPUS; i++)
        speed += fake.gpus[i].speed = speeds[i];
    const double ideal = draw_costs(costs, clue, order) * unit_nanoseconds / speed / 1e9;
    const double seconds = time_tasks(&fake, costs, clue);

    uint64_t taken = 0;
    for (size_t i = 0; i < MAX_FAKE_GPUS; i++)
        taken += fake.gpus[i].device.taken;
    if (taken != TASKS)
        die("the fakes took %zu tasks", (size_t)taken);
    printf("  cost in the %-6s  %-10s  %6.3f s, ideal %6.3f s: %5.1f%% over\n", clues[clue],
           orders[order], seconds, ideal, 100 * (seconds / ideal - 1));
}

void bench_tasks_fake(void)
{
    print_heading("%d tasks whose costs differ %d-fold, on fake GPUs of speeds 1, 2, 4 and 8",
                  TASKS, 1 << DOUBLINGS);
    for (enum clue clue = 0; clue < CLUES; clue++)
        for (enum order order = 0; order < ORDERS; order++)
            print_row(clue, order);
}
