/* A real GPU fails in mid-run. That spoils CUDA for the process, so each case has its own. */
#include <stdio.h>
#include <string.h>

#include "tests/extension/support_chain.h"
#include "tests/support/judge.h"

static const struct trial {
    const char *name, *letters;
    enum gpu_fault fault;
    struct target target;
    bool is_dense;
} trials[] = {
    {"cuda_trap", "dfm", TRAP, {WEIR_BACKEND_CUDA, 0}, false},
    {"cuda_trap_under_hybrid", "mdfsm", TRAP, {WEIR_BACKEND_HYBRID, 0}, false},
    {"cuda_trap_when_opened_twice", "mdf", TRAP, {WEIR_BACKEND_CUDA, 2}, false},
    {"cuda_trap_among_dense_hits", "mf", TRAP, {WEIR_BACKEND_CUDA, 0}, true},
    {"cuda_out_of_memory", "dfm", OUT_OF_MEMORY, {WEIR_BACKEND_CUDA, 0}, false},
    {"cuda_out_of_memory_under_hybrid", "mdf", OUT_OF_MEMORY, {WEIR_BACKEND_HYBRID, 0}, false},
    {"cuda_trap_with_no_cpu_version", "g", TRAP, {WEIR_BACKEND_CUDA, 0}, false},
};

static void assert_redone(const weir_engine *engine, const struct trial *trial)
{
    weir_device_use use;
    assert_true(weir_engine_device_use(engine, 0, &use));
    assert_null(use.fault);
    assert_true(use.taken > 0);
    uint64_t redone = 0;
    for (size_t gpu = 1; weir_engine_device_use(engine, gpu, &use); gpu++) {
        redone += use.redone;
        assert_true(use.redone == 0 || use.fault);
        if (use.fault && trial->fault == OUT_OF_MEMORY)
            assert_contains(use.fault, "out of memory");
    }
    assert_true(redone > 0);
}

static void suffer(void **state)
{
    const struct trial *trial = *state;
    uint64_t seed = 11;
    struct sample sample = sample_make(seed, trial->is_dense ? 3000 : 10000, trial->is_dense);
    struct outcome expected = outcome_expected(&sample, trial->letters);
    weir_engine *engine = engine_for(trial->target, trial->is_dense ? 64 << 10 : 16 << 10, &seed);
    struct chain chain;
    chain_open(&chain, trial->letters);
    chain.fault = trial->fault;
    chain.faulty_launch = 5;

    weir_source *source = open_feed(sample_feed(&sample, true));
    if (strchr(trial->letters, MARK_ON_GPU)) {
        weir_error error;
        assert_int_equal(
            weir_engine_run_chain(engine, chain.stages, chain.count, source, NULL, &error),
            WEIR_ERROR_DEVICE);
        weir_source_close(source);
    } else {
        chain_check(&chain, engine, source, &expected);
        assert_redone(engine, trial);
        /* The engine can go on, with or without its GPU. */
        chain_check(&chain, engine, open_feed(sample_feed(&sample, true)), &expected);
    }
    chain_close(&chain);
    weir_engine_destroy(engine);
    outcome_free(&expected);
    sample_free(&sample);
}

static void suffer_in_a_child(void **state)
{
    const struct trial *trial = *state;
    target_of(&(void *){(void *)&trial->target});
    char argument[64];
    snprintf(argument, sizeof argument, "=%s", trial->name);
    assert_int_equal(run_self(argument), 0);
}

int main(int argc, char **argv)
{
    struct CMUnitTest tests[COUNT_OF(trials)];
    for (size_t i = 0; i < COUNT_OF(trials); i++) {
        tests[i] = (struct CMUnitTest){trials[i].name, suffer_in_a_child,
                                       .initial_state = (void *)&trials[i]};
        if (argc > 1 && argv[1][0] == '=' && strcmp(argv[1] + 1, trials[i].name) == 0) {
            const struct CMUnitTest one[] = {cmocka_unit_test_prestate(suffer, (void *)&trials[i])};
            return cmocka_run_group_tests(one, NULL, NULL);
        }
    }
    return run_chosen_tests(tests, argc, argv);
}
