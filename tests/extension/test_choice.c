/* Which GPUs are opened. */
#include <string.h>

#include "pipeline/device/cuda_choice.h"
#include "tests/extension/support.h"
#include "tests/support/judge.h"

#ifdef WEIR_WITH_CUDA
#include <cuda_runtime_api.h>
#endif

/* GPUs are spelled f for free, b for busy and o for too old, and choices as digits. */
static void assert_choice(const char *gpus, bool wants_all, const char *expected)
{
    static const char letters[] = "fbo";
    enum gpu_state states[2 * WEIR_MAX_GPUS];
    uint32_t count = 0;
    for (; gpus[count]; count++)
        states[count] = (enum gpu_state)(strchr(letters, gpus[count]) - letters);
    const struct gpu_list list = gpu_choose(states, count, wants_all);
    char found[WEIR_MAX_GPUS + 1] = "";
    for (uint32_t i = 0; i < list.count; i++)
        found[i] = "0123456789abcdefghij"[list.numbers[i]];
    assert_string_equal(found, expected);
}

static void free_gpus_come_first(void **state)
{
    (void)state;
    assert_choice("fff", false, "0");
    assert_choice("fff", true, "012");
    assert_choice("bofbf", false, "2");
    assert_choice("bofbf", true, "24");
    assert_choice("bffffffffffffffffff", true, "123456789abcdefg");
}

static void busy_gpus_serve_when_none_is_free(void **state)
{
    (void)state;
    assert_choice("obb", false, "1");
    assert_choice("obb", true, "12");
}

/* Opening it then says what is wrong. */
static void an_old_gpu_is_the_last_resort(void **state)
{
    (void)state;
    assert_choice("oo", false, "0");
}

static void nothing_is_current_before_cuda_starts(void **state)
{
    (void)state;
    uint32_t number = 0;
    assert_false(gpu_current(&number));
    assert_false(gpu_is_open(0));
    assert_false(gpu_count_users("no address", &number));
}

#ifdef WEIR_WITH_CUDA
/* Exits with the count of other users, which its own context must not change. */
static int count_others(void)
{
    const uint32_t before = cuda_other_users(0);
    if (gpu_is_open(0) || cudaSetDevice(0) != cudaSuccess || cuda_other_users(0) != before)
        return 255;
    return (int)before;
}

static void check_choice(void)
{
    weir_error error;
    struct gpu_list list = {0};
    uint32_t current = 0;
    assert_ok(cuda_choose(&list, true, &error), &error);
    assert_true(list.count > 0);
    assert_false(gpu_current(&current));
    assert_false(gpu_is_open(list.numbers[0]));

    int count = 0;
    assert_int_equal(cudaGetDeviceCount(&count), cudaSuccess);
    assert_int_equal(cudaSetDevice(count - 1), cudaSuccess);
    assert_true(gpu_current(&current) && gpu_is_open(current));
    list.count = 0;
    assert_ok(cuda_choose(&list, false, &error), &error);
    assert_int_equal(list.count, 1);
    assert_int_equal(list.numbers[0], count - 1);

    list = (struct gpu_list){{0, 0, (uint32_t)count}, 2};
    assert_ok(cuda_choose(&list, true, &error), &error);
    assert_int_equal(list.count, 2);
    list.count = 3;
    assert_int_equal(cuda_choose(&list, true, &error), WEIR_ERROR_DEVICE);
}

static void check_users(void)
{
    char address[32];
    uint32_t users = 0;
    assert_int_equal(cudaSetDevice(0), cudaSuccess);
    assert_int_equal(cudaDeviceGetPCIBusId(address, sizeof address, 0), cudaSuccess);
    if (!gpu_count_users(address, &users))
        skip_because("NVML is missing, or will not list the GPU's processes");
    if (users == 0)
        skip_because("this container hides the GPU's processes");
    if (users > 1)
        skip_because("others are using the GPU, so the count may change");
    assert_int_equal(cuda_other_users(0), 0);
    assert_int_equal(run_self("=count"), 1 << 8);
}
#endif

static void the_programs_own_choice_stands(void **state)
{
    target_of(state);
#ifdef WEIR_WITH_CUDA
    check_choice();
#endif
}

static void another_process_makes_a_gpu_busy(void **state)
{
    target_of(state);
#ifdef WEIR_WITH_CUDA
    check_users();
#endif
}

int main(int argc, char **argv)
{
#ifdef WEIR_WITH_CUDA
    if (argc > 1 && strcmp(argv[1], "=count") == 0)
        return count_others();
#endif
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(free_gpus_come_first),
        cmocka_unit_test(busy_gpus_serve_when_none_is_free),
        cmocka_unit_test(an_old_gpu_is_the_last_resort),
        cmocka_unit_test(nothing_is_current_before_cuda_starts),
        TEST_ON("cuda_", the_programs_own_choice_stands, WEIR_BACKEND_CUDA, 0),
        TEST_ON("cuda_", another_process_makes_a_gpu_busy, WEIR_BACKEND_CUDA, 0),
    };
    return run_chosen_tests(tests, argc, argv);
}
