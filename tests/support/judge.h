/* Gets the library's verdicts through each of its public interfaces. */
#ifndef TESTS_SUPPORT_JUDGE_H
#define TESTS_SUPPORT_JUDGE_H

#include <weir/dedup.h>

#include "tests/support/model.h"

enum interface { BY_BURST, BY_ENGINE, BY_QUEUE };

struct way {
    enum interface interface;
    weir_backend backend;
    const char *filter; /* for BY_ENGINE, or NULL */
};

#define BURSTS ((struct way){BY_BURST, WEIR_BACKEND_CPU, NULL})

#define TEST_BY(name, test, interface, backend)                                                    \
    {                                                                                              \
        (name), test, NULL, NULL, &(struct way)                                                    \
        {                                                                                          \
            interface, backend, NULL                                                               \
        }                                                                                          \
    }
#define TEST_BY_ENGINES(test)                                                                      \
    TEST_BY("engine_" #test, test, BY_ENGINE, WEIR_BACKEND_CPU),                                   \
        TEST_BY("cuda_engine_" #test, test, BY_ENGINE, WEIR_BACKEND_CUDA)
#define TEST_BY_QUEUES(test)                                                                       \
    TEST_BY("queue_" #test, test, BY_QUEUE, WEIR_BACKEND_CPU),                                     \
        TEST_BY("cuda_queue_" #test, test, BY_QUEUE, WEIR_BACKEND_CUDA)
#define TEST_BY_BATCHES(test) TEST_BY_ENGINES(test), TEST_BY_QUEUES(test)
#define TEST_EVERY_WAY(test)                                                                       \
    TEST_BY("burst_" #test, test, BY_BURST, WEIR_BACKEND_CPU), TEST_BY_BATCHES(test)

/* The way that those macros gave a test. It skips the test if that needs a missing GPU. */
struct way way_of(void **state);

/* Runs the tests whose names start with the program's argument, or all. */
#define run_chosen_tests(tests, argc, argv)                                                        \
    (choose_tests(argc, argv), cmocka_run_group_tests(tests, NULL, stop_engines))
void choose_tests(int argc, char **argv);
int stop_engines(void **state);

struct judgement {
    weir_verdict *verdicts; /* to be freed */
    uint64_t evicted;
};

/* `seed` chooses the bursts, threads, batch size and lent memory. It checks that the counters agree
 * with the verdicts. */
struct judgement judge(const struct traffic *traffic, const struct rule *rule, struct way way,
                       uint64_t *seed);

/* The same for a capture file, by an engine. Its packets are added to `traffic`. */
struct judgement judge_file(const char *path, const struct rule *rule, struct way way,
                            uint64_t *seed, struct traffic *traffic);

weir_dedup *dedup_with(const struct rule *rule);

/* An engine with random threads and batch size. CUDA engines are slow to start, so a few serve the
 * whole program: take only one of those at a time. */
weir_engine *take_engine(weir_backend backend, size_t input_size, uint64_t *seed);
void return_engine(weir_engine *engine, weir_backend backend);

void assert_counters(const weir_dedup *dedup, const weir_verdict *verdicts, size_t count);

/* A failure shows the first packet that differs, and the packets that it matched. */
void assert_verdicts(const struct traffic *traffic, const struct rule *rule,
                     const weir_verdict *found, const weir_verdict *expected);

/* Judges the traffic, and expects those verdicts and no evictions. */
void expect_verdicts(const struct traffic *traffic, const struct rule *rule, struct way way,
                     uint64_t *seed, const weir_verdict *expected);

/* Expects from `way` what bursts give, and returns that. */
struct judgement judge_like_bursts(const struct traffic *traffic, const struct rule *rule,
                                   struct way way, uint64_t *seed);

#endif
