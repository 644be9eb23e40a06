/* A GPU for match jobs, whose cache and index are those of a CPU matcher of its own. */
#ifndef TESTS_SUPPORT_FAKE_MATCHER_H
#define TESTS_SUPPORT_FAKE_MATCHER_H

#include "pipeline/engine.h"
#include "tests/support/fake_device.h"

#define NO_BATCH UINT64_MAX

struct fake_gpu {
    struct fake_device fake;
    /* It fails late, once the batches after it that are in flight have had their matches. */
    uint64_t failing_batch;
    bool has_no_room;
    struct device *cpu; /* set once the engine has looked for this GPU */
};

/* An active engine on the auto back end, which finds this GPU if it looks for one. Only one such
 * engine may exist at a time. */
weir_engine *engine_with_fake_gpu(struct fake_gpu *gpu, uint32_t threads, size_t batch_size);

#endif
