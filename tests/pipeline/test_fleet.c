/* Chains on several fake devices, which differ in speed, join late and fail. */
#include <string.h>
#include <unistd.h>

#include "pipeline/run.h"
#include "tests/support/check.h"
#include "tests/support/fake_device.h"
#include "tests/support/mirrored.h"

enum { GPUS = 3, STAGES = 4, SHARDS = 3, SECONDS_UNTIL_HUNG = 240 };

struct rig {
    struct fleet fleet;
    struct fake_device cpu, gpus[GPUS];
    struct job job;
    struct counters counters;
    weir_stage stages[STAGES];
    weir_dedup *dedup;
    weir_error error;

    uint64_t last_settled[SHARDS];
    atomic_uint disorders;
    uint64_t digests[MIRRORED_PACKETS]; /* of all that the sink saw of each packet */
    size_t delivered;
};

static void mix(uint64_t *digest, uint64_t value)
{
    *digest += value;
    *digest = random_next(digest);
}

/* Adds what the stages before it attached to each packet's result, and drops some packets. */
static weir_status summarize(void *context, weir_batch *batch, weir_error *error)
{
    (void)context;
    weir_view view;
    const weir_span *payloads;
    if (weir_batch_view(batch, &view, error) || weir_batch_payloads(batch, &payloads, error))
        return error->status;
    uint64_t *results = view.results;
    for (size_t stage = 0; stage < batch->stage; stage++) {
        weir_attachment earlier;
        if (weir_batch_attachment(batch, stage, &earlier, error))
            return error->status;
        const bool has_hits = strcmp(batch->job->stages[stage].name, "fingerprint") == 0;
        for (size_t i = 0; i < earlier.count; i++)
            mix(&results[has_hits ? ((const weir_hit *)earlier.items)[i].packet : i],
                ((const uint8_t *)earlier.items)[i * earlier.item_size]);
    }
    const weir_packets *packets = &view.packets;
    for (uint32_t i = 0; i < packets->count; i++) {
        mix(&results[i], packets->data[packets->offset[i] + payloads[i].end - 1] +
                             (uint64_t)packets->time[i] + view.keep[i]);
        view.keep[i] &= packets->length[i] % 7 != 0;
    }
    return WEIR_OK;
}

static weir_status do_nothing(void *context, weir_batch *batch, weir_error *error)
{
    (void)context, (void)batch, (void)error;
    return WEIR_OK;
}

static weir_status ask_for_shards(void *context, weir_stage_plan *plan, weir_error *error)
{
    (void)error;
    memset(((struct rig *)context)->last_settled, 0, sizeof(uint64_t[SHARDS]));
    plan->shards = SHARDS;
    return WEIR_OK;
}

static weir_status check_order(void *context, weir_batch *batch, uint32_t shard, weir_error *error)
{
    struct rig *rig = context;
    weir_view view;
    if (weir_batch_view(batch, &view, error))
        return error->status;
    rig->disorders += view.packets.first_number != rig->last_settled[shard] + 1;
    rig->last_settled[shard] += view.packets.count;
    return WEIR_OK;
}

static weir_status digest(void *context, const weir_results *results, const void *rendered,
                          size_t rendered_size, weir_error *error)
{
    (void)rendered, (void)rendered_size, (void)error;
    struct rig *rig = context;
    const weir_packets *packets = results->packets;
    uint64_t *digests = rig->digests + packets->first_number - 1;
    if (results->part == 0) {
        rig->disorders += packets->first_number != rig->delivered + 1;
        rig->delivered += packets->count;
    }
    for (uint32_t i = 0; results->part == 0 && i < packets->count; i++) {
        mix(&digests[i], 2U * results->verdicts[i].distance + packets->keep[i]);
        for (uint32_t stage = 0; stage < rig->job.stage_count; stage++)
            if (rig->stages[stage].result_size > 0)
                mix(&digests[i], ((const uint64_t *)results->attachments[stage].items)[i]);
    }
    for (size_t i = 0; i < results->hit_count; i++)
        mix(&digests[results->hits[i].packet], results->hits[i].offset);
    return WEIR_OK;
}

/* The chain has a letter for each stage. */
static struct rig *open_rig(const char *chain, weir_backend backend, uint32_t gpus,
                            uint32_t streams)
{
    struct rig *rig = calloc(1, sizeof *rig);
    assert_ok(weir_dedup_create(&rig->dedup, &rig->error), &rig->error);
    fake_device_init(&rig->cpu, 0);
    rig->fleet.cpu = &rig->cpu.device;
    rig->fleet.gpu_count = gpus;
    for (size_t i = 0; i < GPUS; i++) {
        fake_device_init(&rig->gpus[i], streams);
        rig->fleet.gpus[i] = &rig->gpus[i].device;
    }
    const weir_stage stages[] = {
        weir_dedup_stage(rig->dedup),
        weir_fingerprint_stage(),
        {"user", NULL, sizeof(uint64_t), summarize, .cuda = summarize},
        {"host", NULL, sizeof(uint64_t), .cpu = summarize},
        {"gpu", NULL, sizeof(uint64_t), .cuda = summarize},
        {"state", rig, .cpu = do_nothing, .start = ask_for_shards, .settle = check_order},
    };
    static const char letters[] = "dfuhgs";
    for (size_t i = 0; chain[i]; i++)
        rig->stages[i] = stages[strchr(letters, chain[i]) - letters];
    rig->job = (struct job){.fleet = &rig->fleet,
                            .counters = &rig->counters,
                            .backend = backend,
                            .threads = 2,
                            .batch_size = 32 << 10,
                            .stages = rig->stages,
                            .stage_count = (uint32_t)strlen(chain),
                            .is_chain = true};
    return rig;
}

static weir_status run_rig(struct rig *rig, const struct mirrored *trace)
{
    struct job job = rig->job;
    const weir_sink sink = {rig, .deliver = digest};
    job.sink = job.sink ? job.sink : &sink;
    assert_ok(weir_source_open_file(&job.source, trace->all.text, NULL, &rig->error), &rig->error);
    const weir_status status = run_job(job, &rig->error);
    weir_source_close(job.source);
    assert_int_equal(rig->disorders, 0);
    for (size_t i = 0; i < GPUS; i++) {
        assert_false(rig->gpus[i].was_misused);
        assert_int_equal(rig->gpus[i].pinned, 0);
    }
    return status;
}

static void close_rig(struct rig *rig)
{
    for (size_t i = 0; i < GPUS; i++)
        rig->gpus[i].device.ops->close(&rig->gpus[i].device);
    weir_dedup_destroy(rig->dedup);
    free(rig);
}

static struct rig *run_plainly(const char *chain, const struct mirrored *trace)
{
    struct rig *plain = open_rig(chain, WEIR_BACKEND_CPU, 0, 0);
    plain->job.threads = 1;
    plain->job.batch_size = 8 << 20;
    plain->cpu.hits_in_a_part = UINT32_MAX;
    assert_ok(run_rig(plain, trace), &plain->error);
    assert_int_equal(plain->delivered, MIRRORED_PACKETS);
    return plain;
}

static void expect_results_of(struct rig *rig, const struct rig *plain,
                              const struct mirrored *trace)
{
    assert_ok(run_rig(rig, trace), &rig->error);
    assert_true(memcmp(rig->digests, plain->digests, sizeof rig->digests) == 0);
    static const weir_counter same[] = {WEIR_PACKETS_IN, WEIR_PACKETS_DROPPED, WEIR_FINGERPRINTS,
                                        WEIR_FINGERPRINTS_XOR};
    for (size_t i = 0; i < COUNT_OF(same); i++)
        assert_int_equal(counter_get(&rig->counters, same[i]),
                         counter_get(&plain->counters, same[i]));
}

static struct rig *random_rig(const char *chain, uint64_t *seed)
{
    const weir_backend backend =
        random_between(seed, 0, 1) ? WEIR_BACKEND_CUDA : WEIR_BACKEND_HYBRID;
    const uint32_t gpus = random_between(seed, 1, GPUS);
    struct rig *rig = open_rig(chain, backend, gpus, random_between(seed, 1, 4));
    rig->job.threads = random_between(seed, 1, 5);
    rig->job.batch_size = random_between(seed, 30000, 120000);
    /* Now and then one is slow enough to rest. */
    const uint32_t slow = random_between(seed, 0, 4 * GPUS);
    if (slow <= GPUS)
        (slow < GPUS ? &rig->gpus[slow] : &rig->cpu)->delay = 3000;
    const bool has_parts = random_between(seed, 0, 1);
    for (size_t i = 0; has_parts && i <= GPUS; i++)
        (i < GPUS ? &rig->gpus[i] : &rig->cpu)->hits_in_a_part = random_between(seed, 100, 500);
    return rig;
}

static const char *const chains[] = {"f", "d", "dfu", "fdu", "usdf", "dhfs", "fsu", "uhu", ""};

static void results_do_not_depend_on_the_devices_and_a_batch_is_uploaded_once(void **state)
{
    uint64_t seed = 1;
    for (size_t chain = 0; chain < COUNT_OF(chains); chain++) {
        struct rig *plain = run_plainly(chains[chain], *state);
        for (int round = 0; round < 5; round++) {
            struct rig *rig = random_rig(chains[chain], &seed);
            expect_results_of(rig, plain, *state);
            /* When the CPU begins a rest, a stream may let go of its batch for one of those. */
            for (size_t i = 0; rig->job.backend == WEIR_BACKEND_CUDA && i < GPUS; i++)
                assert_int_equal(rig->gpus[i].uploads, rig->gpus[i].device.taken);
            if (rig->job.backend == WEIR_BACKEND_CUDA && chains[chain][0])
                assert_int_equal(rig->cpu.device.taken, 0);
            close_rig(rig);
        }
        close_rig(plain);
    }
}

static void the_batches_of_a_failed_gpu_are_redone_with_the_same_results(void **state)
{
    uint64_t seed = 2;
    uint64_t redone = 0;
    for (size_t chain = 0; chain < COUNT_OF(chains); chain++) {
        struct rig *plain = run_plainly(chains[chain], *state);
        for (int round = 0; round < 10; round++) {
            struct rig *rig = random_rig(chains[chain], &seed);
            for (size_t i = 0; i < GPUS; i++) {
                rig->gpus[i].failing_step =
                    random_between(&seed, 0, 3) * random_between(&seed, 1, 9);
                rig->gpus[i].fails_to_pin = random_between(&seed, 0, 9) == 0;
            }
            expect_results_of(rig, plain, *state);
            for (size_t i = 0; i < GPUS; i++) {
                const struct fake_device *gpu = &rig->gpus[i];
                const bool has_failed = gpu->failing_step > 0 && gpu->steps >= gpu->failing_step;
                assert_int_equal(gpu->device.redone > 0, has_failed);
                assert_true(gpu->device.has_fault || !has_failed);
                redone += gpu->device.redone;
            }
            close_rig(rig);
        }
        close_rig(plain);
    }
    assert_true(redone > 50);
}

static void a_stage_with_no_cpu_function_needs_one_gpu_to_last(void **state)
{
    uint64_t seed = 3;
    struct rig *plain = run_plainly("dfu", *state);
    for (int round = 0; round < 20; round++) {
        const bool all_fail = round % 2;
        struct rig *rig = random_rig("dfg", &seed);
        for (size_t i = !all_fail; i < GPUS; i++)
            rig->gpus[i].failing_step = random_between(&seed, 1, 12);
        if (all_fail) {
            assert_int_equal(run_rig(rig, *state), WEIR_ERROR_DEVICE);
            assert_string_equal(rig->error.message, "the fake failed");
            assert_true(memcmp(rig->digests, plain->digests, rig->delivered * sizeof(uint64_t)) ==
                        0);
        } else {
            expect_results_of(rig, plain, *state);
        }
        close_rig(rig);
    }
    close_rig(plain);
}

static void a_slow_device_takes_less(void **state)
{
    for (weir_backend backend = WEIR_BACKEND_CUDA; backend <= WEIR_BACKEND_HYBRID; backend++) {
        struct rig *rig = open_rig("f", backend, 2, 1);
        rig->job.threads = 4;
        rig->gpus[0].delay = 100000;
        rig->gpus[1].delay = 1000;
        rig->cpu.delay = 4000;
        assert_ok(run_rig(rig, *state), &rig->error);
        assert_true(rig->gpus[0].device.taken > 0);
        assert_true(rig->gpus[1].device.taken > 2 * rig->gpus[0].device.taken);
        assert_int_equal(rig->cpu.device.taken > 0, backend == WEIR_BACKEND_HYBRID);
        close_rig(rig);
    }
}

/* Taking one batch in each turn of the pool, it would get a sixth of them or more. */
static void a_device_that_would_hold_up_the_others_rests(void **state)
{
    struct rig *plain = run_plainly("f", *state);
    for (int slow = 0; slow < 3; slow++) {
        const bool has_two_gpus = slow == 0;
        struct rig *rig = open_rig("f", has_two_gpus ? WEIR_BACKEND_CUDA : WEIR_BACKEND_HYBRID,
                                   1 + has_two_gpus, 1);
        struct fake_device *device = slow == 2 ? &rig->cpu : &rig->gpus[0];
        device->delay = 100000;
        rig->job.threads = 1;
        rig->job.batch_size = 8 << 10;
        expect_results_of(rig, plain, *state);
        assert_in_range(device->device.taken, 2, 20);
        assert_true(rig->cpu.steps + rig->gpus[0].steps + rig->gpus[1].steps > 350);
        close_rig(rig);
    }
    close_rig(plain);
}

static weir_status fail_silently(void *context, const weir_results *results, const void *rendered,
                                 size_t rendered_size, weir_error *error)
{
    (void)context, (void)rendered, (void)rendered_size, (void)error;
    return results->packets->first_number > 1000 ? WEIR_ERROR_SYSTEM : WEIR_OK;
}

static void a_sink_that_fails_with_no_message_fails_the_run(void **state)
{
    struct rig *rig = open_rig("f", WEIR_BACKEND_CPU, 0, 0);
    rig->cpu.hits_in_a_part = 10;
    rig->job.sink = &(weir_sink){.deliver = fail_silently};
    assert_int_equal(run_rig(rig, *state), WEIR_ERROR_SYSTEM);
    assert_contains(rig->error.message, "the sink failed");
    close_rig(rig);
}

/* The stage after the fingerprints takes long enough for calls to overlap, unless they cannot. */
static weir_status linger(void *context, weir_batch *batch, weir_error *error)
{
    struct device *counter = context;
    return counter->ops->wait(counter, batch, error);
}

static void a_slow_stage_on_the_host_has_every_thread(void **state)
{
    for (int has_parts = 0; has_parts < 2; has_parts++) {
        struct rig *rig = open_rig("fh", WEIR_BACKEND_CUDA, 1, 1);
        static struct fake_device counter;
        fake_device_init(&counter, 0);
        counter.delay = 20000;
        rig->stages[1] = (weir_stage){"slow", &counter, .cpu = linger};
        rig->gpus[0].hits_in_a_part = has_parts ? 100 : 1000;
        rig->job.threads = 8;
        assert_ok(run_rig(rig, *state), &rig->error);
        assert_true(counter.most_running > 2);
        close_rig(rig);
    }
}

static void the_threads_of_a_lost_gpu_share_the_work_of_a_lone_reader(void **state)
{
    struct rig *plain = run_plainly("df", *state);
    struct rig *rig = open_rig("df", WEIR_BACKEND_CUDA, 1, 4);
    rig->job.threads = 1;
    rig->gpus[0].failing_step = 1;
    rig->cpu.delay = 2000;
    expect_results_of(rig, plain, *state);
    assert_true(rig->cpu.most_running > 1);
    close_rig(rig);
    close_rig(plain);
}

static bool has_no_driver(void)
{
    return false;
}

static weir_status find_a_gpu(struct fleet *fleet, weir_error *error)
{
    (void)error;
    fleet->gpu_count = 1;
    return WEIR_OK;
}

static weir_status find_none(struct fleet *fleet, weir_error *error)
{
    (void)fleet;
    return weir_fail(error, WEIR_ERROR_DEVICE, "none");
}

/* At this pace the CPU alone would take two seconds. */
static struct rig *slow_rig_under_auto(void)
{
    struct rig *rig = open_rig("df", WEIR_BACKEND_AUTO, 0, 4);
    rig->fleet.fingerprint_rate = 8;
    rig->fleet.has_driver = has_no_driver;
    rig->cpu.delay = 25000;
    return rig;
}

static void a_gpu_joins_a_long_run(void **state)
{
    struct rig *plain = run_plainly("df", *state);
    struct rig *rig = slow_rig_under_auto();
    rig->fleet.open_gpus = find_a_gpu;
    expect_results_of(rig, plain, *state);
    assert_true(rig->cpu.device.taken > 0 && rig->gpus[0].device.taken > 0);
    close_rig(rig);

    rig = slow_rig_under_auto();
    rig->fleet.open_gpus = find_none;
    expect_results_of(rig, plain, *state);
    assert_string_equal(rig->fleet.refusal.message, "none");
    close_rig(rig);
    close_rig(plain);
}

static bool has_a_driver(void)
{
    return true;
}

static void a_gpu_is_called_at_once_for_a_slow_processor(void **state)
{
    struct rig *plain = run_plainly("f", *state);
    for (int is_slow = 0; is_slow < 2; is_slow++) {
        struct rig *rig = open_rig("f", WEIR_BACKEND_AUTO, 0, 4);
        rig->fleet.fingerprint_rate = is_slow ? 1e-6 : 8;
        rig->fleet.has_driver = has_a_driver;
        rig->fleet.open_gpus = find_a_gpu;
        rig->job.chooses_batch_size = true;
        expect_results_of(rig, plain, *state);
        assert_int_equal(rig->fleet.gpu_count, is_slow);
        close_rig(rig);
    }
    close_rig(plain);
}

int main(void)
{
    alarm(SECONDS_UNTIL_HUNG);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_do_not_depend_on_the_devices_and_a_batch_is_uploaded_once),
        cmocka_unit_test(the_batches_of_a_failed_gpu_are_redone_with_the_same_results),
        cmocka_unit_test(a_stage_with_no_cpu_function_needs_one_gpu_to_last),
        cmocka_unit_test(a_slow_device_takes_less),
        cmocka_unit_test(a_device_that_would_hold_up_the_others_rests),
        cmocka_unit_test(a_sink_that_fails_with_no_message_fails_the_run),
        cmocka_unit_test(a_slow_stage_on_the_host_has_every_thread),
        cmocka_unit_test(the_threads_of_a_lost_gpu_share_the_work_of_a_lone_reader),
        cmocka_unit_test(a_gpu_joins_a_long_run),
        cmocka_unit_test(a_gpu_is_called_at_once_for_a_slow_processor),
    };
    return cmocka_run_group_tests(tests, mirrored_setup, mirrored_teardown);
}
