/* tasks [cuda]: ranks numbers by their steps to 1 in Collatz's sequence, with a kernel
 * of its own and then the ready-made sort. Build it with nvcc, or for the CPU alone with `cc -x c`.
 */
#include <stdio.h>
#include <string.h>

#include <weir/weir.h>

#ifdef __CUDACC__
#include <weir/cuda.h>
#define ANYWHERE __host__ __device__
#else
#define ANYWHERE
#endif

enum { COUNT = 100000, THREADS = 256 };

static ANYWHERE uint32_t steps_from(uint64_t number)
{
    uint32_t steps = 0;
    for (; number > 1; steps++)
        number = number % 2 ? 3 * number + 1 : number / 2;
    return steps;
}

static weir_status count_on_cpu(const weir_call *call, weir_error *error)
{
    (void)error;
    const uint32_t count = *(const uint32_t *)call->arguments[0];
    const uint32_t *numbers = *(const uint32_t **)call->arguments[1];
    uint32_t *steps = *(uint32_t **)call->arguments[2];
    for (uint32_t i = 0; i < count; i++)
        steps[i] = steps_from(numbers[i]);
    return WEIR_OK;
}

#ifdef __CUDACC__
static __global__ void count_steps(uint32_t count, const uint32_t *numbers, uint32_t *steps)
{
    const uint32_t i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        steps[i] = steps_from(numbers[i]);
}
#endif

static uint32_t numbers[COUNT], steps[COUNT];

/* The tasks share both arrays, so they run in this order, and the arrays stay on the GPU between.
 */
static bool submit_both(weir_tasks *tasks, weir_error *error)
{
    const uint32_t count = COUNT;
    const weir_argument arguments[] = {
        {WEIR_SCALAR, &count, sizeof count},
        {WEIR_IN, numbers, sizeof numbers},
        {WEIR_OUT, steps, sizeof steps},
    };
    weir_task_options task;
    memset(&task, 0, sizeof task);
#ifdef __CUDACC__
    task.kernel = weir_cuda_kernel("count steps", count_steps, count_on_cpu);
#else
    task.kernel = (weir_kernel){.name = "count steps", .cpu = count_on_cpu};
#endif
    task.launch.grid.x = (COUNT + THREADS - 1) / THREADS;
    task.launch.block.x = THREADS;
    task.arguments = arguments;
    task.argument_count = 3;

    const weir_sort_options sort = {steps, sizeof *steps, numbers, sizeof *numbers, COUNT,
                                    0,     NULL,          NULL};
    return weir_tasks_submit(tasks, &task, 1, NULL, error) == WEIR_OK &&
           weir_tasks_sort(tasks, &sort, NULL, error) == WEIR_OK;
}

int main(int argc, char **argv)
{
    const bool on_gpu = argc > 1 && strcmp(argv[1], "cuda") == 0;
    if (argc > 2 || (argc > 1 && !on_gpu)) {
        fputs("usage: tasks [cuda]\n", stderr);
        return 2;
    }
    for (uint32_t i = 0; i < COUNT; i++)
        numbers[i] = i + 1;

    weir_engine *engine = NULL;
    weir_tasks *tasks = NULL;
    weir_error error;
    const bool failed = weir_engine_create(&engine, &error) ||
                        weir_engine_set(engine, WEIR_BACKEND,
                                        on_gpu ? WEIR_BACKEND_CUDA : WEIR_BACKEND_AUTO, &error) ||
                        weir_tasks_open(&tasks, engine, &error) || !submit_both(tasks, &error) ||
                        weir_tasks_wait(tasks, &error);
    if (failed)
        fprintf(stderr, "%s\n", error.message);
    for (uint32_t i = COUNT - 1; !failed && i >= COUNT - 3; i--)
        printf("%u takes %u steps\n", numbers[i], steps[i]);

    weir_tasks_close(tasks, &error);
    weir_engine_destroy(engine);
    return failed;
}
