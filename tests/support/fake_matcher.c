#include "tests/support/fake_matcher.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "pipeline/match/matcher.h"
#include "tests/support/check.h"

enum { STREAMS = 3, LATENESS = 20000 /* microseconds */ };

struct fake_matcher {
    struct matcher matcher;
    struct match_plan plan;
    struct matcher *real;
    const struct fake_gpu *gpu;
    pthread_mutex_t lock;
    pthread_cond_t turn_has_passed;
    uint64_t turn;
};

static struct fake_gpu *gpu_to_find;

static weir_status run(struct matcher *matcher, const weir_batch *batch, struct match_list *list,
                       weir_error *error)
{
    struct fake_matcher *fake = (struct fake_matcher *)matcher;
    pthread_mutex_lock(&fake->lock);
    while (fake->turn != list->block->position)
        pthread_cond_wait(&fake->turn_has_passed, &fake->lock);
    const weir_status status = fake->real->ops->run(fake->real, batch, list, error);
    fake->real->ops->settle(fake->real, 0, list);
    fake->real->ops->finish(fake->real, list);
    fake->turn += block_size(list->block);
    pthread_cond_broadcast(&fake->turn_has_passed);
    pthread_mutex_unlock(&fake->lock);
    if (batch->sequence != fake->gpu->failing_batch)
        return status;

    if (list->checks)
        memset(list->checks, 0, units_in(block_size(list->block)) * sizeof *list->checks);
    usleep(LATENESS);
    return weir_fail(error, WEIR_ERROR_DEVICE, "the fake failed");
}

static void close_matcher(struct matcher *matcher)
{
    struct fake_matcher *fake = (struct fake_matcher *)matcher;
    fake->real->ops->close(fake->real);
    free(fake);
}

static weir_status open_matcher(struct device *device, const struct match_plan *plan,
                                struct matcher **matcher, weir_error *error)
{
    static const struct matcher_ops ops = {.run = run, .close = close_matcher};
    const struct fake_gpu *gpu = (struct fake_gpu *)device;
    if (gpu->has_no_room)
        return weir_fail(error, WEIR_ERROR_DEVICE, "the fake has no room");
    struct fake_matcher *fake = malloc(sizeof *fake);
    assert_non_null(fake);
    *fake = (struct fake_matcher){
        .plan = *plan,
        .gpu = gpu,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .turn_has_passed = PTHREAD_COND_INITIALIZER,
    };
    fake->plan.shard_bits = 0;
    struct device *cpu = gpu->cpu;
    assert_ok(cpu->ops->open_matcher(cpu, &fake->plan, &fake->real, error), error);
    fake->matcher = (struct matcher){&ops, fake->real->scratch_size};
    *matcher = &fake->matcher;
    return WEIR_OK;
}

static weir_status find_gpu(struct fleet *fleet, weir_error *error)
{
    (void)error;
    static struct device_ops ops;
    struct fake_device *fake = &gpu_to_find->fake;
    fake_device_init(fake, STREAMS);
    ops = *fake->device.ops;
    ops.open_matcher = open_matcher;
    fake->device.ops = &ops;
    gpu_to_find->cpu = fleet->cpu;
    fleet->gpus[0] = &fake->device;
    fleet->gpu_count = 1;
    return WEIR_OK;
}

weir_engine *engine_with_fake_gpu(struct fake_gpu *gpu, uint32_t threads, size_t batch_size)
{
    weir_error error;
    weir_engine *engine;
    assert_ok(weir_engine_create(&engine, &error), &error);
    assert_ok(weir_engine_set(engine, WEIR_THREADS, threads, &error), &error);
    assert_ok(weir_engine_set(engine, WEIR_BATCH_SIZE, batch_size, &error), &error);
    assert_ok(weir_engine_activate(engine, &error), &error);
    gpu_to_find = gpu;
    engine_fleet(engine)->open_gpus = find_gpu;
    return engine;
}
