/* An engine with its tasks, on the CPU or on a GPU. */
#ifndef TESTS_ALGORITHMS_SUPPORT_H
#define TESTS_ALGORITHMS_SUPPORT_H

#include <weir/algorithms.h>

#include "kernels/rabin/rabin.h"
#include "tests/support/check.h"
#include "tests/support/judge.h"

#define TEST_ON(name, test, backend)                                                               \
    {                                                                                              \
        name, test, NULL, NULL, &(weir_backend)                                                    \
        {                                                                                          \
            backend                                                                                \
        }                                                                                          \
    }
#define TEST_ON_BOTH(test)                                                                         \
    TEST_ON("cpu_" #test, test, WEIR_BACKEND_CPU), TEST_ON("cuda_" #test, test, WEIR_BACKEND_CUDA)

extern const struct rabin_settings default_settings;

weir_engine *engine_with(weir_backend backend, weir_isa isa, const struct rabin_settings *settings);

struct rig {
    weir_engine *engine;
    weir_tasks *tasks;
};

/* On the back end that TEST_ON gave the test, which is skipped if that is a missing GPU. */
struct rig rig_open_with(void **state, weir_isa isa, const struct rabin_settings *settings);
struct rig rig_open(void **state);
/* Fails unless the tasks so far ran on that back end. */
void rig_wait(struct rig rig);
void rig_close(struct rig rig);

/* Exactly that large, so that a sanitizer sees any access past it. NULL for a size of 0. */
void *random_bytes(uint64_t *seed, size_t size);

#endif
