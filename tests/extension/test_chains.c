/* Chains of users' and built-in stages give what one stage after another gives. */
#include <string.h>

#include "tests/extension/support_chain.h"
#include "tests/support/judge.h"

/* Each engine takes every chain, so a run must leave nothing behind for the next. */
static void check_chains(void **state, const char *const *chains, size_t count, size_t packets,
                         bool is_dense)
{
    static const uint64_t batch_sizes[] = {2000, 50000, 0};
    const struct target target = target_of(state);
    uint64_t seed = count + packets + target.backend;
    struct sample sample = sample_make(seed, packets, is_dense);
    weir_engine *engines[COUNT_OF(batch_sizes)];
    for (size_t i = 0; i < COUNT_OF(engines); i++)
        engines[i] = engine_for(target, batch_sizes[i], &seed);

    for (const char *const *letters = chains; letters < chains + count; letters++) {
        struct outcome expected = outcome_expected(&sample, *letters);
        struct chain chain;
        chain_open(&chain, *letters);
        for (size_t i = 0; i < COUNT_OF(engines); i++) {
            const bool lends = random_between(&seed, 0, 1);
            chain_check(&chain, engines[i], open_feed(sample_feed(&sample, lends)), &expected);
            assert_no_fault(engines[i]);
        }
        /* Or the launcher would have gone untested. */
        if (target.backend == WEIR_BACKEND_CUDA && strpbrk(*letters, "mg"))
            assert_true(chain.launches > 0);
        chain_close(&chain);
        outcome_free(&expected);
    }
    for (size_t i = 0; i < COUNT_OF(engines); i++)
        weir_engine_destroy(engines[i]);
    sample_free(&sample);
}

static void stages_attach_and_drop(void **state)
{
    static const char *const chains[] = {"m", "c", "mm", "mcm", "mmmmmmmmmmmmmmmm"};
    check_chains(state, chains, COUNT_OF(chains), 600, false);
}

static void stages_come_before_and_after_the_built_in_ones(void **state)
{
    static const char *const chains[] = {"d",  "f",   "df",  "fd",    "md",   "mf",
                                         "dm", "dfm", "fdm", "mdmfm", "cdcfc"};
    check_chains(state, chains, COUNT_OF(chains), 800, false);
}

static void state_is_kept_in_order(void **state)
{
    static const char *const chains[] = {"s", "ss", "msm", "sdsfsm"};
    check_chains(state, chains, COUNT_OF(chains), 1500, false);
}

static void dense_hits_reach_later_stages_and_the_sink(void **state)
{
    static const char *const chains[] = {"f", "mf", "fm", "dfm", "fd", "fsc"};
    check_chains(state, chains, COUNT_OF(chains), 500, true);
}

static void stages_for_one_device_mix(void **state)
{
    static const char *const chains[] = {"g", "cg", "gc", "gcgcm", "dfg", "gdcfgsg"};
    check_chains(state, chains, COUNT_OF(chains), 600, false);
}

static void any_batch_size_and_threads_will_do(void **state)
{
    const struct target target = target_of(state);
    uint64_t seed = 7;
    struct sample sample = sample_make(seed, 300, false);
    struct outcome expected = outcome_expected(&sample, "mdfsm");
    struct chain chain;
    chain_open(&chain, expected.letters);
    for (uint64_t size = 64; size < 1 << 20; size += random_between(&seed, 1, 3) * size + 1) {
        weir_engine *engine = engine_for(target, size, &seed);
        chain_check(&chain, engine, open_feed(sample_feed(&sample, size % 2)), &expected);
        assert_no_fault(engine);
        weir_engine_destroy(engine);
    }
    chain_close(&chain);
    outcome_free(&expected);
    sample_free(&sample);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST_EVERYWHERE(stages_attach_and_drop),
        TEST_EVERYWHERE(stages_come_before_and_after_the_built_in_ones),
        TEST_ON("auto_", stages_come_before_and_after_the_built_in_ones, WEIR_BACKEND_AUTO, 0),
        TEST_EVERYWHERE(state_is_kept_in_order),
        TEST_EVERYWHERE(dense_hits_reach_later_stages_and_the_sink),
        TEST_ON_GPUS(stages_for_one_device_mix),
        TEST_EVERYWHERE(any_batch_size_and_threads_will_do),
    };
    return run_chosen_tests(tests, argc, argv);
}
