/* Ready-made tasks among a user's: shared buffers, callbacks, priorities and failures. */
#include <semaphore.h>
#include <stdlib.h>

#include "tests/algorithms/support.h"

#ifdef WEIR_WITH_CUDA
#include <weir/cuda.h>
#endif

enum { SIZE = 300000, ROOM = 2000 };

struct chain {
    uint8_t *data;
    weir_hit hits[ROOM];
    weir_hit_count count;
    uint64_t keys[ROOM];
};

static weir_status extract_on_cpu(const weir_call *call, weir_error *error)
{
    (void)error;
    for (size_t i = 0; i < ROOM; i++)
        (*(uint64_t **)call->arguments[1])[i] = (*(weir_hit **)call->arguments[0])[i].fingerprint;
    return WEIR_OK;
}

#ifdef WEIR_WITH_CUDA
static weir_status extract_on_gpu(const weir_call *call, weir_error *error)
{
    return weir_cuda_status(cudaMemcpy2DAsync(*(void **)call->arguments[1], sizeof(uint64_t),
                                              *(void **)call->arguments[0], sizeof(weir_hit),
                                              sizeof(uint64_t), ROOM, cudaMemcpyDeviceToDevice,
                                              call->stream),
                            error);
}
static const weir_kernel extract = {"extract", extract_on_cpu, extract_on_gpu, NULL};
#else
static const weir_kernel extract = {"extract", extract_on_cpu, NULL, NULL};
#endif

static void submit_own(struct rig rig, weir_kernel kernel, const weir_argument *arguments,
                       size_t count)
{
    const weir_task_options task = {kernel, .arguments = arguments, .argument_count = count};
    weir_error error;
    assert_ok(weir_tasks_submit(rig.tasks, &task, 1, NULL, &error), &error);
}

struct ending {
    _Atomic uint32_t *clock;
    uint32_t time, calls;
    bool has_failed;
};

static void note_end(void *context, const weir_error *failure)
{
    struct ending *ending = context;
    ending->time = ending->clock ? (*ending->clock)++ : 0;
    ending->calls++;
    ending->has_failed = failure != NULL;
}

static weir_fingerprint_options fingerprints_of(struct chain *chain, struct ending *ending)
{
    return (weir_fingerprint_options){chain->data,
                                      SIZE,
                                      .hits = chain->hits,
                                      .hit_capacity = ROOM,
                                      .hit_count = &chain->count,
                                      .on_end = note_end,
                                      .context = ending};
}

static weir_sort_options sort_of(struct chain *chain, struct ending *ending)
{
    return (weir_sort_options){chain->keys, sizeof(uint64_t), .count = ROOM, .on_end = note_end,
                               .context = ending};
}

/* Gives the last task. */
static weir_task *submit_chain(struct rig rig, struct chain *chain, struct ending endings[2])
{
    weir_error error;
    const weir_fingerprint_options fingerprint = fingerprints_of(chain, &endings[0]);
    assert_ok(weir_tasks_fingerprint(rig.tasks, &fingerprint, NULL, &error), &error);
    const weir_argument arguments[] = {{WEIR_IN, chain->hits, sizeof chain->hits},
                                       {WEIR_OUT, chain->keys, sizeof chain->keys}};
    submit_own(rig, extract, arguments, COUNT_OF(arguments));
    weir_task *last;
    const weir_sort_options sort = sort_of(chain, &endings[1]);
    assert_ok(weir_tasks_sort(rig.tasks, &sort, &last, &error), &error);
    return last;
}

static void expect_sorted_fingerprints(const struct chain *chain)
{
    assert_in_range(chain->count.found, SIZE / 300, ROOM);
    for (size_t i = 0; i < ROOM; i++) {
        size_t smaller = 0;
        for (size_t j = 0; j < ROOM; j++)
            smaller += chain->hits[j].fingerprint < chain->hits[i].fingerprint;
        assert_int_equal(chain->keys[smaller], chain->hits[i].fingerprint);
    }
}

static void expect_ended_once(const struct ending endings[2], bool has_failed)
{
    for (size_t i = 0; i < 2; i++) {
        assert_int_equal(endings[i].calls, 1);
        assert_int_equal(endings[i].has_failed, has_failed);
    }
}

static void chains_with_a_users_task_run_side_by_side(void **state)
{
    enum { CHAINS = 8 };
    const struct rig rig = rig_open(state);
    struct chain *chains = random_bytes(&(uint64_t){0}, CHAINS * sizeof *chains);
    struct ending endings[CHAINS][2] = {0};
    for (size_t i = 0; i < CHAINS; i++) {
        chains[i].data = random_bytes(&(uint64_t){i}, SIZE);
        weir_task_release(submit_chain(rig, &chains[i], endings[i]));
    }
    rig_wait(rig);
    rig_close(rig);
    for (size_t i = 0; i < CHAINS; i++) {
        expect_sorted_fingerprints(&chains[i]);
        expect_ended_once(endings[i], false);
        free(chains[i].data);
    }
    free(chains);
}

static weir_status refuse(const weir_call *call, weir_error *error)
{
    (void)call;
    return weir_fail(error, WEIR_ERROR_FORMAT, "no data today");
}

static void a_failure_reaches_the_callbacks(void **state)
{
    const struct rig rig = rig_open(state);
    static struct chain chain;
    chain.data = random_bytes(&(uint64_t){0}, SIZE);
    struct ending endings[2] = {0};
    submit_own(rig, (weir_kernel){.name = "refuse", .cpu = refuse},
               &(weir_argument){WEIR_OUT, chain.data, SIZE}, 1);
    weir_task *last = submit_chain(rig, &chain, endings);
    weir_error error;
    assert_int_not_equal(weir_task_wait(last, &error), WEIR_OK);
    weir_task_release(last);
    assert_int_equal(weir_tasks_wait(rig.tasks, &error), WEIR_ERROR_FORMAT);
    rig_close(rig);
    expect_ended_once(endings, true);
    free(chain.data);
}

struct gate {
    sem_t entered, opened;
};

static weir_status wait_at_gate(const weir_call *call, weir_error *error)
{
    (void)error;
    struct gate *gate = (struct gate *)call->context;
    sem_post(&gate->entered);
    sem_wait(&gate->opened);
    return WEIR_OK;
}

static void the_higher_priority_goes_first(void **state)
{
    (void)state;
    weir_error error;
    struct rig rig = {.engine = engine_with(WEIR_BACKEND_CPU, WEIR_ISA_AUTO, &default_settings)};
    assert_ok(weir_engine_set(rig.engine, WEIR_THREADS, 1, &error), &error);
    assert_ok(weir_tasks_open(&rig.tasks, rig.engine, &error), &error);
    struct gate gate;
    sem_init(&gate.entered, 0, 0);
    sem_init(&gate.opened, 0, 0);
    submit_own(rig, (weir_kernel){.name = "gate", .cpu = wait_at_gate, .context = &gate}, NULL, 0);
    sem_wait(&gate.entered);

    static struct chain chains[2];
    uint8_t *data = random_bytes(&(uint64_t){0}, SIZE);
    _Atomic uint32_t clock = 0;
    struct ending endings[4] = {
        {.clock = &clock}, {.clock = &clock}, {.clock = &clock}, {.clock = &clock}};
    for (size_t i = 0; i < 2; i++) {
        chains[i].data = data;
        weir_fingerprint_options fingerprint = fingerprints_of(&chains[i], &endings[2 * i]);
        weir_sort_options sort = sort_of(&chains[i], &endings[2 * i + 1]);
        fingerprint.priority = (int32_t)(2 * i);
        sort.priority = (int32_t)(2 * i + 1);
        assert_ok(weir_tasks_fingerprint(rig.tasks, &fingerprint, NULL, &error), &error);
        assert_ok(weir_tasks_sort(rig.tasks, &sort, NULL, &error), &error);
    }
    sem_post(&gate.opened);
    rig_close(rig);
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        assert_int_equal(endings[i].time, COUNT_OF(endings) - 1 - i);
    free(data);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST_ON_BOTH(chains_with_a_users_task_run_side_by_side),
        TEST_ON_BOTH(a_failure_reaches_the_callbacks),
        cmocka_unit_test(the_higher_priority_goes_first),
    };
    choose_tests(argc, argv);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
