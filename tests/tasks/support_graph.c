/* Random graphs of tasks over a small memory, and the sequential model that they must match. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tests/tasks/stir.h"
#include "tests/tasks/support.h"

enum {
    MEMORY = 4096,
    CELL = 256,
    ARGUMENTS = STIR_BUFFERS + 3,
    MAX_IN_A_CALL = 8,
    MAX_THREADS = 8
};

struct planned_task {
    struct recipe recipe;
    uint32_t offsets[STIR_BUFFERS];
    uint64_t digest;
    weir_task *handle;
    atomic_uint callbacks;
};

struct graph {
    struct graph_plan plan;
    weir_tasks *tasks;
    struct planned_task *planned;
    uint8_t memory[MEMORY];
    weir_error error;

    uint8_t model[MEMORY];
    bool is_spoiled[MEMORY];
};

weir_status stir_on_cpu(const weir_call *call, weir_error *error)
{
    const struct recipe *recipe = call->arguments[0];
    uint8_t *const buffers[] = {buffer_of(call, 1), buffer_of(call, 2), buffer_of(call, 3)};
    stir(recipe, buffers, buffer_of(call, 4), buffer_of(call, 5));
    return recipe->fails ? weir_fail(error, WEIR_ERROR_FORMAT, "as planned") : WEIR_OK;
}

/* Mostly whole cells, which tasks then share exactly; sometimes any range, or an empty one. */
static void draw_range(uint64_t *seed, bool is_common, uint32_t *offset, uint32_t *size)
{
    const uint32_t kind = is_common ? 0 : random_between(seed, 0, 9);
    *offset = random_between(seed, 0, MEMORY - 1);
    if (kind < 7)
        *offset -= *offset % CELL;
    *size = kind < 6 ? CELL : kind == 6 ? 2 * CELL : kind == 7 ? 0 : random_between(seed, 1, 600);
    *size = MIN(*size, MEMORY - *offset);
    if (kind == 9 && *size % 2) { /* one range that is common, and meets many others */
        *offset = CELL / 2;
        *size = 600;
    }
}

static bool is_allowed(const struct planned_task *task, size_t i)
{
    const struct recipe *recipe = &task->recipe;
    for (size_t j = 0; j < i; j++) {
        const bool overlaps = task->offsets[i] < task->offsets[j] + recipe->sizes[j] &&
                              task->offsets[j] < task->offsets[i] + recipe->sizes[i];
        const bool is_same =
            task->offsets[i] == task->offsets[j] && recipe->sizes[i] == recipe->sizes[j];
        if (overlaps && !is_same &&
            (recipe->accesses[i] != WEIR_IN || recipe->accesses[j] != WEIR_IN))
            return false;
    }
    return true;
}

/* The model does not allow for being told of a failure. */
static bool has_callbacks(const struct graph *graph)
{
    return !graph->plan.has_failures && !graph->plan.may_lose_inputs;
}

static void count_callback(void *context, const weir_error *failure)
{
    (void)failure;
    ((struct planned_task *)context)->callbacks++;
}

static weir_task_options draw_task(struct graph *graph, uint64_t *seed, struct planned_task *task,
                                   weir_argument arguments[ARGUMENTS])
{
    static const weir_access accesses[] = {WEIR_IN, WEIR_IN, WEIR_OUT, WEIR_OUT, WEIR_IN_OUT};
    struct recipe *recipe = &task->recipe;
    recipe->salt = random_next(seed);
    recipe->fails = graph->plan.has_failures && random_between(seed, 0, 99) == 0;
    /* Some calls repeat, so that their times come to be known. */
    const bool is_common = random_between(seed, 0, 2) == 0;
    recipe->salt *= !is_common;
    arguments[0] = (weir_argument){WEIR_SCALAR, recipe, sizeof *recipe};
    for (size_t i = 0; i < STIR_BUFFERS; i++) {
        recipe->accesses[i] = accesses[is_common ? 2 * i : random_next(seed) % COUNT_OF(accesses)];
        do
            draw_range(seed, is_common, &task->offsets[i], &recipe->sizes[i]);
        while (!is_allowed(task, i));
        arguments[1 + i] = (weir_argument){recipe->accesses[i], graph->memory + task->offsets[i],
                                           recipe->sizes[i]};
    }
    arguments[4] = (weir_argument){WEIR_OUT, &task->digest, sizeof task->digest};
    arguments[5] = (weir_argument){WEIR_SCRATCH, NULL, sizeof(uint64_t)};

    enum sides sides = random_between(seed, ON_CPU, ON_EITHER);
    sides = sides & graph->plan.only ? sides : ON_EITHER;
    weir_kernel kernel = kernel_on(graph->plan.has_no_cuda ? ON_CPU : sides, "stir", stir_on_cpu);
    if (kernel.cuda && graph->plan.cuda)
        kernel.cuda = graph->plan.cuda;
    return (weir_task_options){
        .kernel = kernel,
        .arguments = arguments,
        .argument_count = ARGUMENTS,
        .priority = (int32_t)random_between(seed, 0, 2) - 1,
        .on_end = has_callbacks(graph) ? count_callback : NULL,
        .context = task,
    };
}

/* Now and then it pauses, so that tasks also meet buffers that were nearly or wholly given up. */
static void *submit_graph(void *context)
{
    struct graph *graph = context;
    uint64_t seed = graph->plan.seed;
    for (uint32_t done = 0; done < graph->plan.task_count;) {
        weir_argument arguments[MAX_IN_A_CALL][ARGUMENTS];
        weir_task_options options[MAX_IN_A_CALL];
        weir_task *handles[MAX_IN_A_CALL];
        const uint32_t count =
            random_between(&seed, 1, MIN(MAX_IN_A_CALL, graph->plan.task_count - done));
        for (uint32_t i = 0; i < count; i++)
            options[i] = draw_task(graph, &seed, &graph->planned[done + i], arguments[i]);
        if (weir_tasks_submit(graph->tasks, options, count, handles, &graph->error))
            return NULL;
        for (uint32_t i = 0; i < count; i++)
            graph->planned[done++].handle = handles[i];
        if (random_between(&seed, 0, 7) == 0)
            await_end(handles[0]);
    }
    return NULL;
}

/* Gives whether the task failed because a GPU did. */
static bool check_task(struct graph *graph, struct planned_task *task)
{
    const struct recipe *recipe = &task->recipe;
    uint8_t *buffers[STIR_BUFFERS];
    bool must_fail = recipe->fails;
    for (size_t i = 0; i < STIR_BUFFERS; i++) {
        buffers[i] = graph->model + task->offsets[i];
        must_fail |= recipe->accesses[i] != WEIR_OUT &&
                     memchr(graph->is_spoiled + task->offsets[i], true, recipe->sizes[i]);
    }
    uint64_t digest;
    uint64_t scratch;
    stir(recipe, buffers, &digest, &scratch);

    weir_error error;
    const weir_status status = weir_task_wait(task->handle, &error);
    const bool met_fault = graph->plan.may_lose_inputs && status == WEIR_ERROR_DEVICE;
    if (met_fault) {
        assert_contains(error.message, "the fake died");
    } else if (must_fail) {
        assert_int_equal(status, WEIR_ERROR_FORMAT);
        assert_contains(error.message, "(stir) failed: as planned");
    } else {
        assert_ok(status, &error);
        assert_int_equal(task->digest, digest);
    }
    for (size_t i = 0; i < STIR_BUFFERS; i++)
        if (recipe->accesses[i] != WEIR_IN)
            memset(graph->is_spoiled + task->offsets[i], status != WEIR_OK, recipe->sizes[i]);
    assert_int_equal(task->callbacks, has_callbacks(graph));
    weir_task_release(task->handle);
    return met_fault;
}

static size_t check_graph(struct graph *graph)
{
    assert_ok(graph->error.status, &graph->error);
    size_t faults = 0;
    for (uint32_t i = 0; i < graph->plan.task_count; i++)
        faults += check_task(graph, &graph->planned[i]);
    for (size_t i = 0; i < MEMORY; i++)
        if (!graph->is_spoiled[i] && graph->memory[i] != graph->model[i])
            fail_msg("byte %zu is wrong, with seed %zu", i, (size_t)graph->plan.seed);
    free(graph->planned);
    return faults;
}

size_t check_graphs(weir_tasks *tasks, struct graph_plan plan, uint32_t threads)
{
    struct graph *graphs = calloc(threads, sizeof *graphs);
    pthread_t submitters[MAX_THREADS];
    assert_non_null(graphs);
    for (uint32_t i = 0; i < threads; i++) {
        struct graph *graph = &graphs[i];
        graph->plan = plan;
        graph->plan.seed = plan.seed * MAX_THREADS + i;
        graph->tasks = tasks;
        graph->planned = calloc(plan.task_count, sizeof *graph->planned);
        random_fill(&(uint64_t){graph->plan.seed}, graph->memory, MEMORY);
        memcpy(graph->model, graph->memory, MEMORY);
        assert_int_equal(pthread_create(&submitters[i], NULL, submit_graph, graph), 0);
    }
    for (uint32_t i = 0; i < threads; i++)
        pthread_join(submitters[i], NULL);

    weir_error error;
    if (weir_tasks_wait(tasks, &error) && !plan.has_failures && !plan.may_lose_inputs)
        fail_msg("%s", error.message);
    size_t faults = 0;
    for (uint32_t i = 0; i < threads; i++)
        faults += check_graph(&graphs[i]);
    free(graphs);
    return faults;
}
