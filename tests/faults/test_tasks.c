/* Tasks, with each call failing in turn. */
#include <string.h>

#include "pipeline/tasks/tasks.h"
#include "tests/faults/rig.h"
#include "tests/tasks/support_fake.h"

enum { SIZE = 1024, TASKS = 12, KEYS = 2000, MOST_HITS = 256 };

static uint8_t buffers[4][SIZE];

static weir_status add(const weir_call *call, weir_error *error)
{
    (void)error;
    const uint8_t *from = *(void **)call->arguments[0];
    uint8_t *to = *(void **)call->arguments[1];
    uint8_t *scratch = *(void **)call->arguments[2];
    memcpy(scratch, from, call->sizes[0]);
    for (size_t i = 0; i < call->sizes[0]; i++)
        to[i] = (uint8_t)(3 * to[i] + scratch[i] + 1);
    return WEIR_OK;
}

/* Ranges that are equal, that overlap in part, and that are apart. */
static bool run_graph(struct rig *rig, weir_error *error)
{
    weir_argument arguments[TASKS][3];
    weir_task_options options[TASKS];
    for (size_t i = 0; i < TASKS; i++) {
        const size_t size = i % 3 == 2 ? SIZE / 2 : SIZE;
        arguments[i][0] = (weir_argument){WEIR_IN, buffers[i / 2 % 4], size};
        arguments[i][1] = (weir_argument){WEIR_IN_OUT, buffers[(i / 2 + 1 + i % 2) % 4], size};
        arguments[i][2] = (weir_argument){WEIR_SCRATCH, NULL, size};
        options[i] = (weir_task_options){.kernel = {"add", add, add, NULL},
                                         .arguments = arguments[i],
                                         .argument_count = 3,
                                         .priority = (int32_t)i % 2};
    }
    weir_task *last;
    if (weir_tasks_submit(rig->tasks, options, TASKS - 1, NULL, error) ||
        weir_tasks_submit(rig->tasks, &options[TASKS - 1], 1, &last, error))
        return true;
    const weir_status status = weir_task_wait(last, error);
    weir_task_release(last);
    if (status != WEIR_OK || weir_tasks_wait(rig->tasks, error))
        return true;
    note_result(buffers, sizeof buffers);
    return false;
}

static bool graph_on_the_cpu(struct rig *rig, weir_error *error)
{
    return weir_output_open(&rig->output, "trace.json", NULL, error) ||
           weir_engine_start_trace(rig->engine, rig->output, error) ||
           weir_tasks_open(&rig->tasks, rig->engine, error) || run_graph(rig, error);
}

static bool graph_on_fake_gpus(struct rig *rig, weir_error *error)
{
    static struct fake_fleet fake;
    fake_fleet_init(&fake, 2, 2);
    const bool is_hybrid = strcmp(rig->variant, "hybrid") == 0;
    return tasks_open(&rig->tasks, &fake.fleet, is_hybrid ? WEIR_BACKEND_HYBRID : WEIR_BACKEND_CUDA,
                      2, 0, error) ||
           run_graph(rig, error);
}

static bool algorithms(struct rig *rig, weir_error *error)
{
    static uint64_t keys[KEYS];
    static uint32_t values[KEYS];
    static weir_hit hits[MOST_HITS];
    static weir_hit_count count;
    static const uint32_t offset[] = {0, KEYS};
    static const uint32_t length[] = {KEYS, KEYS};
    random_fill(&(uint64_t){1}, (uint8_t *)keys, sizeof keys);
    random_fill(&(uint64_t){2}, (uint8_t *)values, sizeof values);
    const weir_sort_options sort = {.keys = keys,
                                    .key_size = sizeof *keys,
                                    .values = values,
                                    .value_size = sizeof *values,
                                    .count = KEYS};
    const weir_fingerprint_options fingerprint = {.data = values,
                                                  .size = sizeof values,
                                                  .offset = offset,
                                                  .length = length,
                                                  .count = COUNT_OF(offset),
                                                  .hits = hits,
                                                  .hit_capacity = MOST_HITS,
                                                  .hit_count = &count};
    if (weir_tasks_open(&rig->tasks, rig->engine, error) ||
        weir_tasks_sort(rig->tasks, &sort, NULL, error) ||
        weir_tasks_fingerprint(rig->tasks, &fingerprint, NULL, error) ||
        weir_tasks_wait(rig->tasks, error))
        return true;
    note_result(keys, sizeof keys);
    note_result(hits, sizeof hits);
    return false;
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCRIPT(graph_on_the_cpu, "", NULL),
        SCRIPT(graph_on_fake_gpus, "alone", NULL),
        SCRIPT(graph_on_fake_gpus, "hybrid", NULL),
        SCRIPT(algorithms, "", NULL),
    };
    cmocka_set_test_filter(argc > 1 ? argv[1] : NULL);
    return cmocka_run_group_tests(tests, make_inputs, NULL);
}
