/* Packets whose layout is known, and engines of every kind. */
#ifndef TESTS_EXTENSION_SUPPORT_H
#define TESTS_EXTENSION_SUPPORT_H

#include <weir/weir.h>

#include "tests/support/check.h"

enum { INTERFACES = 5 };

/* UDP packets end to end in `memory`, a fifth of them copies. */
struct sample {
    weir_packet *packets;
    weir_span *payloads;
    size_t count;
    uint8_t *memory;
    size_t size;
};

struct sample sample_make(uint64_t seed, size_t count, bool has_zero_payloads);
void sample_free(struct sample *sample);

/* A feed that many threads read, with the packets left in place if it `lends`. */
weir_feed sample_feed(const struct sample *sample, bool lends);
weir_source *open_feed(weir_feed feed);

struct target {
    weir_backend backend;
    uint32_t openings; /* of GPU 0, or 0 to leave the choice to the engine */
};

#define TEST_ON(prefix, test, ...)                                                                 \
    {                                                                                              \
        prefix #test, test, NULL, NULL, &(struct target)                                           \
        {                                                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }
#define TEST_ON_CPU(test) TEST_ON("cpu_", test, WEIR_BACKEND_CPU, 0)
#define TEST_ON_GPUS(test)                                                                         \
    TEST_ON("cuda_alone_", test, WEIR_BACKEND_CUDA, 0),                                            \
        TEST_ON("cuda_hybrid_", test, WEIR_BACKEND_HYBRID, 0),                                     \
        TEST_ON("cuda_twice_", test, WEIR_BACKEND_CUDA, 2)
#define TEST_EVERYWHERE(test) TEST_ON_CPU(test), TEST_ON_GPUS(test)

/* The target that those macros gave a test. It skips the test if that needs a missing GPU. */
struct target target_of(void **state);

/* Its threads and streams are random. */
weir_engine *engine_for(struct target target, uint64_t batch_size, uint64_t *seed);

/* Runs this program again with one argument, and gives its exit status. */
int run_self(const char *argument);

#endif
