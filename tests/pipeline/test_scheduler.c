/* The scheduler, on a fake device. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/support/collect.h"
#include "tests/support/fake_device.h"
#include "tests/support/lone_device.h"
#include "tests/support/mirrored.h"
#include "tests/support/random_captures.h"

enum { PACKETS = 200, SECONDS_UNTIL_HUNG = 120 };

static struct collect_options on_fake(struct fake_device *fake, uint64_t *seed)
{
    struct collect_options options = {
        .device = &fake->device,
        .threads = random_between(seed, 1, 8),
        .batch_size = random_between(seed, 500, 6000),
    };
    fake_device_init(fake, random_between(seed, 0, 1) * random_between(seed, 1, FAKE_MAX_STREAMS));
    if (random_between(seed, 0, 1))
        fake->hits_in_a_part = random_between(seed, 1, 10);
    return options;
}

static struct bytes fake_hits_of(const struct built_capture *capture)
{
    struct bytes hits = {0};
    const struct packet_facts *packets = (const struct packet_facts *)capture->packets.data;
    for (size_t i = 0; i < built_count(capture); i++)
        for (uint32_t hit = 0; hit < packets[i].length % FAKE_HIT_MODULUS; hit++)
            bytes_append(&hits, &(struct numbered_hit){i + 1, hit, packets[i].length},
                         sizeof(struct numbered_hit));
    return hits;
}

static void assert_was_used_well(const struct fake_device *fake)
{
    assert_false(fake->was_misused);
    assert_int_equal(fake->pinned, 0);
}

static void results_come_in_order_however_batches_end(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (uint32_t round = 0; round < 80; round++) {
        struct built_capture capture = random_capture(&seed, round, PACKETS);
        struct fake_device fake;
        struct collection found = collect(save_capture(&capture).text, on_fake(&fake, &seed));
        struct bytes expected = fake_hits_of(&capture);
        assert_ok(found.status, &found.error);
        assert_first_packets(&found, &capture, PACKETS);
        assert_bytes_equal(found.hits, expected);
        assert_was_used_well(&fake);
        free(expected.data);
        collection_free(&found);
        built_capture_free(&capture);
    }
}

static void one_reader_keeps_every_stream_in_use(void **state)
{
    (void)state;
    enum { STREAMS = 4 };
    uint64_t seed = 2;
    struct built_capture capture = random_capture(&seed, 0, 2000);
    struct fake_device fake;
    fake_device_init(&fake, STREAMS);
    struct collection found =
        collect(save_capture(&capture).text,
                (struct collect_options){.device = &fake.device, .threads = 1, .batch_size = 1000});
    assert_ok(found.status, &found.error);
    assert_in_range(fake.most_running, 2, STREAMS);
    for (size_t i = 0; i < STREAMS; i++)
        assert_true(fake.streams[i].batches > 0);
    collection_free(&found);
    built_capture_free(&capture);
}

static void a_failed_lone_device_ends_the_run_with_nothing_wrong_delivered(void **state)
{
    (void)state;
    uint64_t seed = 3;
    struct built_capture capture = random_capture(&seed, 0, PACKETS);
    struct path path = save_capture(&capture);
    struct bytes expected = fake_hits_of(&capture);
    for (uint32_t round = 0; round < 60; round++) {
        struct fake_device fake;
        struct collect_options options = on_fake(&fake, &seed);
        fake.failing_packet = random_between(&seed, 1, PACKETS);
        fake.fails_to_pin = round < 10 && fake.device.streams > 0;
        struct collection found = collect(path.text, options);
        assert_int_equal(found.status, WEIR_ERROR_DEVICE);
        assert_string_equal(found.error.message,
                            fake.fails_to_pin ? "the fake cannot pin" : "the fake failed");
        assert_true(found.keep.size < fake.failing_packet);
        assert_true(found.hits.size <= expected.size);
        assert_bytes_equal(found.hits,
                           (struct bytes){.data = expected.data, .size = found.hits.size});
        assert_was_used_well(&fake);
        collection_free(&found);
    }
    free(expected.data);
    built_capture_free(&capture);
}

static void memory_that_is_pinned_in_part_is_refused(void **state)
{
    (void)state;
    uint8_t memory[2];
    for (size_t size = 0; size <= sizeof memory; size++) {
        struct fake_device fake;
        fake_device_init(&fake, 1);
        fake.pinned_below = (uintptr_t)memory + size;
        void *pinned = NULL;
        weir_error error;
        assert_int_equal(device_pin(&fake.device, memory, sizeof memory, &pinned, &error),
                         size == 1 ? WEIR_ERROR_DEVICE : WEIR_OK);
        assert_ptr_equal(pinned, size == 0 ? memory : NULL);
        assert_int_equal(fake.pinned, size == 0);
    }
}

struct failing_sink {
    uint64_t failing_packet;
    uint32_t calls_after_failure;
    bool has_failed;
};

static weir_status deliver_until(void *context, const weir_results *results, const void *rendered,
                                 size_t rendered_size, weir_error *error)
{
    (void)rendered, (void)rendered_size;
    struct failing_sink *sink = context;
    sink->calls_after_failure += sink->has_failed;
    if (results->packets->first_number + results->packets->count <= sink->failing_packet)
        return WEIR_OK;
    sink->has_failed = true;
    return weir_fail(error, WEIR_ERROR_SYSTEM, "the sink is full");
}

static weir_status run_on(const char *path, struct collect_options options, const weir_sink *sink,
                          struct counters *counters, weir_error *error)
{
    weir_source *source;
    assert_ok(weir_source_open_file(&source, path, NULL, error), error);
    if (options.limit)
        weir_source_set_limit(source, *options.limit);
    const struct job job = {source, .sink = sink, .counters = counters, .threads = options.threads,
                            .batch_size = options.batch_size};
    weir_status status = run_on_lone_device(options.device, weir_fingerprint_stage(), job, error);
    weir_source_close(source);
    return status;
}

/* A pipe that holds the capture and stays open, so that a reader which asks for more waits. */
static struct path idle_pipe(const struct built_capture *capture, int ends[2])
{
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], capture->file.data, capture->file.size), capture->file.size);
    struct path path;
    snprintf(path.text, sizeof path.text, "/dev/fd/%d", ends[0]);
    return path;
}

/* The sink sees the pipe's last packet without waiting for more, and its failure frees the reader.
 */
static void a_failed_sink_ends_the_run_even_on_an_idle_pipe(void **state)
{
    (void)state;
    enum { FEW = 40 };
    uint64_t seed = 4;
    for (uint32_t round = 0; round < 60; round++) {
        struct built_capture capture = random_capture(&seed, round, FEW);
        struct fake_device fake;
        struct failing_sink failing = {.failing_packet =
                                           round % 2 ? FEW : random_between(&seed, 1, FEW)};
        const weir_sink sink = {.context = &failing, .deliver = deliver_until};
        struct counters counters = {0};
        weir_error error;
        int ends[2];
        assert_int_equal(
            run_on(idle_pipe(&capture, ends).text, on_fake(&fake, &seed), &sink, &counters, &error),
            WEIR_ERROR_SYSTEM);
        assert_string_equal(error.message, "the sink is full");
        assert_int_equal(failing.calls_after_failure, 0);
        assert_true(counter_get(&counters, WEIR_PACKETS_IN) < failing.failing_packet);
        assert_was_used_well(&fake);
        close(ends[0]);
        close(ends[1]);
        built_capture_free(&capture);
    }
}

static void a_limit_ends_the_run_on_an_idle_pipe_with_no_sink(void **state)
{
    (void)state;
    const uint64_t limit = 40;
    uint64_t seed = 5;
    for (uint32_t round = 0; round < 30; round++) {
        struct built_capture capture = random_capture(&seed, round, (uint32_t)limit);
        struct bytes expected = fake_hits_of(&capture);
        struct fake_device fake;
        struct collect_options options = on_fake(&fake, &seed);
        options.limit = &limit;
        struct counters counters = {0};
        weir_error error;
        int ends[2];
        assert_ok(run_on(idle_pipe(&capture, ends).text, options, NULL, &counters, &error), &error);
        assert_int_equal(counter_get(&counters, WEIR_PACKETS_IN), limit);
        assert_int_equal(counter_get(&counters, WEIR_FINGERPRINTS),
                         expected.size / sizeof(struct numbered_hit));
        close(ends[0]);
        close(ends[1]);
        free(expected.data);
        built_capture_free(&capture);
    }
}

struct checking_sink {
    const struct mirrored *trace;
    size_t delivered, wrong;
};

static weir_status check_verdicts(void *context, const weir_results *results, const void *rendered,
                                  size_t rendered_size, weir_error *error)
{
    (void)rendered, (void)rendered_size, (void)error;
    struct checking_sink *sink = context;
    for (uint32_t i = 0; i < results->packets->count; i++)
        sink->wrong += results->verdicts[i].is_duplicate != sink->trace->is_copy[sink->delivered++];
    return WEIR_OK;
}

static void shards_settle_in_order_until_the_device_fails(void **state)
{
    const struct mirrored *trace = *state;
    uint64_t seed = 6;
    weir_error error;
    weir_dedup *dedup;
    assert_ok(weir_dedup_create(&dedup, &error), &error);
    for (uint32_t round = 0; round < 16; round++) {
        struct fake_device fake;
        const struct collect_options options = on_fake(&fake, &seed);
        fake.failing_packet = round % 2 ? random_between(&seed, 1, MIRRORED_PACKETS) : 0;
        struct counters counters = {0};
        struct checking_sink checking = {.trace = trace};
        struct job job = {
            .sink = &(weir_sink){.context = &checking, .deliver = check_verdicts},
            .counters = &counters,
            .threads = options.threads,
            .batch_size = 4 * options.batch_size,
            .is_chain = true,
        };
        assert_ok(weir_source_open_file(&job.source, trace->all.text, NULL, &error), &error);
        assert_int_equal(run_on_lone_device(&fake.device, weir_dedup_stage(dedup), job, &error),
                         round % 2 ? WEIR_ERROR_DEVICE : WEIR_OK);
        weir_source_close(job.source);
        assert_int_equal(checking.wrong, 0);
        if (round % 2)
            assert_true(checking.delivered < fake.failing_packet);
        else
            assert_int_equal(checking.delivered, MIRRORED_PACKETS);
        assert_was_used_well(&fake);
    }
    weir_dedup_destroy(dedup);
}

int main(void)
{
    alarm(SECONDS_UNTIL_HUNG);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_come_in_order_however_batches_end),
        cmocka_unit_test(one_reader_keeps_every_stream_in_use),
        cmocka_unit_test(a_failed_lone_device_ends_the_run_with_nothing_wrong_delivered),
        cmocka_unit_test(memory_that_is_pinned_in_part_is_refused),
        cmocka_unit_test(a_failed_sink_ends_the_run_even_on_an_idle_pipe),
        cmocka_unit_test(a_limit_ends_the_run_on_an_idle_pipe_with_no_sink),
        cmocka_unit_test_setup_teardown(shards_settle_in_order_until_the_device_fails,
                                        mirrored_setup, mirrored_teardown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
