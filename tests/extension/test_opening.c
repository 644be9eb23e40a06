/* GPUs that cannot be opened, and what opening one does to the program's threads. */
#include <string.h>

#include "io/memory.h"
#include "pipeline/device/gpu_opening.h"
#include "pipeline/engine.h"
#include "pipeline/run.h"
#include "pipeline/tasks/tasks.h"
#include "tests/extension/support.h"
#include "tests/support/coding.h"
#include "tests/support/fake_device.h"
#include "tests/support/judge.h"

#ifdef WEIR_WITH_CUDA
#include <cuda_runtime_api.h>
#endif

enum { PACKETS = 3000, BATCH = 16 << 10, MOST_GPUS = 3 };

/* GPUs are spelled w for working, f for full and o for too old. */
static const char *machine;
static struct fake_device fakes[MOST_GPUS];

static weir_status open_fake(struct device **device, const struct rabin *rabin,
                             const struct cuda_options *options, weir_error *error)
{
    (void)rabin;
    const char kind = machine[options->number];
    *options->is_full = kind == 'f';
    if (kind != 'w')
        return weir_fail(error, WEIR_ERROR_DEVICE, "%s", kind == 'f' ? "out of memory" : "too old");
    fake_device_init(&fakes[options->number], options->streams);
    *device = &fakes[options->number].device;
    return WEIR_OK;
}

static weir_status open_machine(struct fleet *fleet, const char *gpus, bool are_named,
                                bool needs_one, weir_error *error)
{
    machine = gpus;
    const struct gpu_request request = {
        {{0, 1, 2}, (uint32_t)strlen(gpus)}, are_named, needs_one, open_fake, .streams = 2};
    return gpus_open(fleet, &request, error);
}

static weir_engine *engine_on(const char *gpus)
{
    weir_error error;
    uint64_t seed = 1;
    weir_engine *engine = engine_for((struct target){WEIR_BACKEND_AUTO, 0}, BATCH, &seed);
    assert_ok(weir_engine_activate(engine, &error), &error);
    assert_ok(open_machine(engine_fleet(engine), gpus, false, false, &error), &error);
    engine_fleet(engine)->open_gpus = NULL;
    return engine;
}

static void expect_opening(const char *gpus, bool are_named, bool needs_one, const char *refusal)
{
    weir_error error;
    struct fleet fleet = {0};
    const weir_status status = open_machine(&fleet, gpus, are_named, needs_one, &error);
    assert_int_equal(status, refusal ? WEIR_ERROR_DEVICE : WEIR_OK);
    assert_int_equal(fleet.gpu_count, refusal ? 0 : strlen(gpus));
    if (refusal)
        assert_string_equal(error.message, refusal);
    for (uint32_t i = 0; i < fleet.gpu_count; i++)
        fleet.gpus[i]->ops->close(fleet.gpus[i]);
}

static void only_some_failures_stop_an_engine(void **state)
{
    (void)state;
    expect_opening("f", true, false, NULL);
    expect_opening("fw", true, true, NULL);
    expect_opening("ow", false, true, NULL);
    expect_opening("ff", false, true, "out of memory");
    expect_opening("wo", true, false, "too old");
    expect_opening("o", false, false, "too old");
}

static weir_status do_nothing(void *context, weir_batch *batch, weir_error *error)
{
    (void)context, (void)batch, (void)error;
    return WEIR_OK;
}

static weir_status run_stage(weir_engine *engine, weir_backend backend, weir_stage stage,
                             weir_error *error)
{
    struct sample sample = sample_make(2, PACKETS, false);
    weir_source *source = open_feed(sample_feed(&sample, true));
    struct job job = {.stages = &stage, .stage_count = 1, .is_chain = true};
    assert_ok(engine_plan_job(engine, source, NULL, &job, error), error);
    job.backend = backend;
    const weir_status status = run_job(job, error);
    weir_source_close(source);
    sample_free(&sample);
    return status;
}

static void assert_left_out(const weir_engine *engine, size_t index, const char *name,
                            const char *reason)
{
    weir_device_use use;
    assert_true(weir_engine_device_use(engine, index, &use));
    assert_string_equal(use.name, name);
    assert_int_equal(use.taken + use.redone, 0);
    assert_non_null(use.fault);
    assert_contains(use.fault, reason);
}

static const weir_stage anywhere = {"anywhere", .cpu = do_nothing, .cuda = do_nothing};

static void hybrid_goes_on_without_a_full_gpu(void **state)
{
    (void)state;
    weir_error error;
    weir_engine *engine = engine_on("f");
    for (int run = 0; run < 20; run++) {
        assert_ok(run_stage(engine, WEIR_BACKEND_HYBRID, anywhere, &error), &error);
        assert_int_equal(weir_engine_counter(engine, WEIR_PACKETS_IN), PACKETS);
        assert_left_out(engine, 1, "cuda 0", "out of memory");
    }
    const weir_stage gpu_only = {"gpu", .cuda = do_nothing};
    assert_int_equal(run_stage(engine, WEIR_BACKEND_HYBRID, gpu_only, &error), WEIR_ERROR_DEVICE);
    assert_contains(error.message, "out of memory");
    weir_engine_destroy(engine);
}

static void cuda_goes_on_with_the_gpu_that_is_left(void **state)
{
    (void)state;
    weir_error error;
    weir_engine *engine = engine_on("fwo");
    for (int run = 0; run < 20; run++) {
        assert_ok(run_stage(engine, WEIR_BACKEND_CUDA, anywhere, &error), &error);
        assert_int_equal(weir_engine_counter(engine, WEIR_PACKETS_IN), PACKETS);
        assert_ptr_equal(engine_fleet(engine)->gpus[0], &fakes[1].device);
        assert_int_equal(engine_fleet(engine)->cpu->taken, 0);
        assert_false(fakes[1].device.has_fault || fakes[1].was_misused);
        assert_left_out(engine, 2, "cuda 0", "out of memory");
        assert_left_out(engine, 3, "cuda 2", "too old");
    }
    weir_engine_destroy(engine);
}

static void tasks_go_on_without_a_full_gpu(void **state)
{
    (void)state;
    weir_error error;
    weir_tasks *tasks;
    weir_engine *engine = engine_on("f");
    assert_ok(tasks_open(&tasks, engine_fleet(engine), WEIR_BACKEND_HYBRID, 1, 0, &error), &error);
    assert_ok(weir_tasks_close(tasks, &error), &error);
    assert_left_out(engine, 1, "cuda 0", "out of memory");
    weir_engine_destroy(engine);
}

static void encode_something(weir_engine *engine)
{
    static uint8_t content[1 << 20];
    uint64_t seed = 3;
    random_fill(&seed, content, sizeof content);
    struct coded coded = encode_bytes(engine, &(weir_match_options){0}, IN_FILE,
                                      (struct bytes){content, sizeof content, 0});
    assert_ok(coded.error.status, &coded.error);
    free(coded.output.data);
}

static void auto_reports_the_full_gpu_that_it_wanted(void **state)
{
    (void)state;
    weir_engine *engine = engine_on("f");
    engine_fleet(engine)->fingerprint_rate = 1e-6; /* so that any job is worth a GPU */
    encode_something(engine);
    assert_left_out(engine, 1, "cuda 0", "out of memory");
    weir_engine_destroy(engine);
}

/* Before any call that would touch the GPU. */
static weir_status check_gpu(void *expected, weir_batch *batch, weir_error *error)
{
    (void)batch;
    uint32_t number = 0;
    return gpu_current(&number) && number == *(const uint32_t *)expected
               ? WEIR_OK
               : weir_fail(error, WEIR_ERROR_ARGUMENT, "the step began without its GPU");
}

static void use_gpu_in_every_way(uint32_t number)
{
    weir_error error;
    weir_engine *engine;
    assert_ok(weir_engine_create(&engine, &error), &error);
    assert_ok(weir_engine_set(engine, WEIR_BACKEND, WEIR_BACKEND_CUDA, &error), &error);
    assert_ok(weir_engine_set_gpus(engine, &number, 1, &error), &error);
    const weir_stage stage = {"check", &number, .cuda = check_gpu};
    assert_ok(run_stage(engine, WEIR_BACKEND_CUDA, stage, &error), &error);
    encode_something(engine);
    assert_no_fault(engine);
    weir_tasks *tasks;
    assert_ok(weir_tasks_open(&tasks, engine, &error), &error);
    assert_ok(weir_tasks_close(tasks, &error), &error);
    weir_engine_destroy(engine);
}

static void the_programs_context_stays(void **state)
{
    target_of(state);
    int count = 1;
#ifdef WEIR_WITH_CUDA
    assert_int_equal(cudaGetDeviceCount(&count), cudaSuccess);
#endif
    assert_null(gpu_save_context());
    use_gpu_in_every_way((uint32_t)count - 1);
    assert_null(gpu_save_context());
    assert_int_equal(gpu_is_open(0), count == 1);

#ifdef WEIR_WITH_CUDA
    assert_int_equal(cudaSetDevice(0), cudaSuccess);
#endif
    const struct gpu_context *chosen = gpu_save_context();
    assert_non_null(chosen);
    use_gpu_in_every_way((uint32_t)count - 1);
    assert_ptr_equal(gpu_save_context(), chosen);
}

/* As a file that is mapped for reading is. */
static void read_only_memory_is_pinned(void **state)
{
    enum { SIZE = 1 << 20 };
    uint64_t seed = 4;
    weir_engine *engine = engine_for(target_of(state), SIZE, &seed);
    uint8_t *memory = memory_map(SIZE);
    random_fill(&seed, memory, SIZE);
    assert_int_equal(mprotect(memory, SIZE, PROT_READ), 0);
    struct coded coded =
        encode_bytes(engine, &(weir_match_options){0}, IN_MEMORY, (struct bytes){memory, SIZE, 0});
    assert_ok(coded.error.status, &coded.error);
    assert_no_fault(engine);
    assert_true(coded.output.size > SIZE);
    free(coded.output.data);
    weir_engine_destroy(engine);
    memory_unmap(memory, SIZE);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_some_failures_stop_an_engine),
        cmocka_unit_test(hybrid_goes_on_without_a_full_gpu),
        cmocka_unit_test(cuda_goes_on_with_the_gpu_that_is_left),
        cmocka_unit_test(tasks_go_on_without_a_full_gpu),
        cmocka_unit_test(auto_reports_the_full_gpu_that_it_wanted),
        TEST_ON("cuda_", the_programs_context_stays, WEIR_BACKEND_CUDA, 0),
        TEST_ON("cuda_", read_only_memory_is_pinned, WEIR_BACKEND_CUDA, 0),
    };
    return run_chosen_tests(tests, argc, argv);
}
