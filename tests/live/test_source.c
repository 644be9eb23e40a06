/* The live source, on a fake driver. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <weir/weir.h>

#include "io/live/live.h"
#include "tests/support/fake_inlet.h"
#include "tests/support/judge.h"

enum { SECONDS_UNTIL_HUNG = 300, LONGEST_FRAME = 9000 };

static const char *const names[] = {"0", "1", "2", "9"};

/* A run on a thread of its own, whose sink checks every packet. */
struct run {
    weir_engine *engine;
    weir_source *source;
    pthread_t thread;
    weir_status status;
    weir_error error;

    uint32_t next[FAKE_INLETS * FAKE_QUEUES];
    int64_t time;
    uint64_t wrong, steps_back, kept;
    _Atomic uint64_t delivered, batches;
    atomic_bool is_stalled, fails;
};

/* Lays the extents end to end as a GPU would, and looks for the packets there. */
static uint64_t count_misplaced(const struct block *block)
{
    const weir_packets *packets = &block->packets;
    uint64_t wrong = 0;
    for (uint32_t i = 0; i < packets->count; i++) {
        uint32_t at = block->packed_offset[i];
        const struct data_range *extent = block->extents;
        for (; at >= extent->end - extent->begin; extent++)
            at -= extent->end - extent->begin;
        wrong += extent->begin + at != packets->offset[i] ||
                 packets->offset[i] + packets->length[i] > extent->end ||
                 block->packed_offset[i] + packets->length[i] > block->data_end;
    }
    return wrong;
}

static void check_packet(struct run *run, const weir_packets *packets, uint32_t i)
{
    const uint8_t *frame = packets->data + packets->offset[i];
    uint32_t id = 0;
    memcpy(&id, frame, sizeof id);
    id %= FAKE_INLETS * FAKE_QUEUES;
    uint8_t expected[LONGEST_FRAME];
    const uint32_t length =
        fake_frame(expected, id, run->next[id]++, fake_inlets[id / FAKE_QUEUES].max_length);
    run->wrong += length != packets->length[i] || memcmp(frame, expected, length) != 0 ||
                  packets->interface[i] != id / FAKE_QUEUES;
    run->steps_back += packets->time[i] < run->time;
    run->time = packets->time[i];
    run->kept += packets->keep[i];
}

static weir_status deliver(void *context, const weir_results *results, const void *rendered,
                           size_t rendered_size, weir_error *error)
{
    (void)rendered, (void)rendered_size;
    struct run *run = context;
    while (run->is_stalled)
        usleep(200);
    if (run->fails)
        return weir_fail(error, WEIR_ERROR_SYSTEM, "the sink is full");
    if (results->part > 0)
        return WEIR_OK;
    for (uint32_t i = 0; i < results->packets->count; i++)
        check_packet(run, results->packets, i);
    run->wrong += count_misplaced((const struct block *)results->packets);
    run->delivered += results->packets->count;
    run->batches++;
    return WEIR_OK;
}

static void *forward(void *context)
{
    struct run *run = context;
    const weir_sink sink = {.context = run, .deliver = deliver};
    run->status = weir_engine_forward(run->engine, run->source, &sink, &run->error);
    return NULL;
}

static weir_live_options small_buffers(uint32_t queues)
{
    weir_live_options options = weir_live_defaults();
    options.queues = queues;
    options.buffer_size = 1 << 20;
    return options;
}

static void open_run(struct run *run, size_t inputs, weir_live_options options)
{
    *run = (struct run){0};
    assert_ok(weir_engine_create(&run->engine, &run->error), &run->error);
    assert_ok(live_open(&run->source, names, inputs, &options, &fake_driver, &run->error),
              &run->error);
}

static void start(struct run *run)
{
    assert_int_equal(pthread_create(&run->thread, NULL, forward, run), 0);
}

static void finish(struct run *run, weir_status expected)
{
    pthread_join(run->thread, NULL);
    assert_int_equal(run->status, expected);
    assert_int_equal(run->wrong, 0);
}

static void close_run(struct run *run)
{
    weir_source_close(run->source);
    assert_no_fault(run->engine);
    weir_engine_destroy(run->engine);
    fake_inlets_reset();
}

#define WAIT_UNTIL(condition)                                                                      \
    while (!(condition))                                                                           \
    usleep(200)

/* Gives the count of frames. Each queue has several lanes' worth at most. */
static uint64_t script_at_random(uint64_t *seed, uint32_t inputs, uint32_t queues)
{
    uint64_t total = 0;
    for (struct fake_inlet *fake = fake_inlets; fake < fake_inlets + inputs; fake++) {
        fake->end = RECEIVED_LAST;
        fake->sleeps = random_between(seed, 0, 1);
        fake->max_length = random_between(seed, 0, 1) ? LONGEST_FRAME : 300;
        for (struct fake_queue *queue = fake->queues; queue < fake->queues + queues; queue++) {
            queue->seed = random_next(seed);
            queue->first_time = random_between(seed, 0, 100000);
            queue->step = random_between(seed, 0, 2000);
            const uint32_t count = random_between(seed, 0, 5000000 / (fake->max_length + 100));
            queue->offered = count;
            total += count;
        }
    }
    return total;
}

static void queues_merge_by_time_and_keep_their_order(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (uint32_t round = 0; round < 12; round++) {
        const uint32_t inputs = random_between(&seed, 1, FAKE_INLETS);
        const uint32_t queues = random_between(&seed, 1, FAKE_QUEUES);
        const uint64_t total = script_at_random(&seed, inputs, queues);
        struct run run;
        open_run(&run, inputs, small_buffers(queues));
        weir_engine_set(run.engine, WEIR_THREADS, random_between(&seed, 1, 5), &run.error);
        weir_engine_set(run.engine, WEIR_BATCH_SIZE, 4096U << random_between(&seed, 0, 8),
                        &run.error);
        start(&run);
        finish(&run, WEIR_OK);
        assert_int_equal(run.delivered, total);
        assert_int_equal(run.steps_back, 0);
        assert_int_equal(weir_source_count(run.source, WEIR_BUFFER_DROPS), 0);
        close_run(&run);
    }
}

static uint64_t fingerprint_script(weir_backend backend, uint64_t seed)
{
    script_at_random(&seed, 2, 3);
    struct run run;
    open_run(&run, 2, small_buffers(3));
    assert_ok(weir_engine_set(run.engine, WEIR_BACKEND, backend, &run.error), &run.error);
    assert_ok(weir_engine_run(run.engine, run.source, NULL, &run.error), &run.error);
    assert_true(weir_engine_counter(run.engine, WEIR_FINGERPRINTS) > 0);
    const uint64_t answer = weir_engine_counter(run.engine, WEIR_FINGERPRINTS_XOR);
    close_run(&run);
    return answer;
}

static void finds_the_frames_in_lanes_that_wrap(void **state)
{
    const weir_backend backend = way_of(state).backend;
    for (uint64_t seed = 0; seed < 3; seed++)
        assert_int_equal(fingerprint_script(backend, seed),
                         fingerprint_script(WEIR_BACKEND_CPU, seed));
}

static void a_lone_packet_passes_idle_queues(void **state)
{
    (void)state;
    fake_inlets[0].sleeps = fake_inlets[1].sleeps = true;
    fake_inlets[1].inlet.lag = 3000000;
    struct run run;
    open_run(&run, 3, small_buffers(1));
    start(&run);
    for (uint32_t i = 0; i < 9; i++) {
        fake_offer(fake_inlets[i % 3].queues, 1);
        WAIT_UNTIL(run.delivered == i + 1);
    }
    weir_source_stop(run.source);
    finish(&run, WEIR_OK);
    assert_int_equal(weir_source_count(run.source, WEIR_PACKETS_CUT), 3);
    /* Six of the nine waited for the lagging input. */
    assert_true(weir_engine_latency(run.engine, 0.5) >= 3000000);
    assert_true(weir_engine_latency(run.engine, 0) <= weir_engine_latency(run.engine, 0.5));
    close_run(&run);
}

static void a_stop_delivers_what_was_waiting(void **state)
{
    (void)state;
    weir_live_options options = small_buffers(2);
    options.max_delay = UINT64_C(10000000000);
    options.filter = "len > 100";
    struct run run;
    open_run(&run, 1, options);
    fake_offer(&fake_inlets->queues[0], 20000);
    fake_offer(&fake_inlets->queues[1], 5);
    weir_source_stop(run.source);
    start(&run);
    finish(&run, WEIR_OK);
    assert_int_equal(run.delivered, 20005);
    uint64_t long_ones = 0;
    for (uint32_t i = 0; i < 20005; i++) {
        const uint32_t number = i % 20000;
        long_ones += fake_frame(NULL, i / 20000, number, 200) + (number == 1) > 100;
    }
    assert_int_equal(run.kept, long_ones);
    close_run(&run);
}

static void an_idle_source_sleeps_but_keeps_time(void **state)
{
    (void)state;
    fake_inlets->sleeps = true;
    struct run run;
    open_run(&run, 1, small_buffers(1));
    start(&run);
    WAIT_UNTIL(run.batches == 2);
    assert_in_range(fake_inlets->queues->calls, 1, 200);
    weir_source_stop(run.source);
    finish(&run, WEIR_OK);
    close_run(&run);
}

static void losses_are_put_down_to_their_cause(void **state)
{
    (void)state;
    struct fake_queue *queue = fake_inlets->queues;
    struct run run;
    open_run(&run, 1, small_buffers(1));
    start(&run);
    queue->drops = 7;
    WAIT_UNTIL(weir_source_count(run.source, WEIR_CAPTURE_DROPS) == 7);

    run.is_stalled = true;
    fake_offer(queue, 50000);
    WAIT_UNTIL(((struct live *)run.source)->stalls[0] > 0);
    assert_in_range(queue->taken, 5000, 15000);
    queue->drops += 100;
    WAIT_UNTIL(weir_source_count(run.source, WEIR_BUFFER_DROPS) == 100);

    run.is_stalled = false;
    weir_source_stop(run.source);
    finish(&run, WEIR_OK);
    assert_int_equal(run.delivered, 50000);
    assert_int_equal(weir_source_count(run.source, WEIR_CAPTURE_DROPS), 7);
    close_run(&run);
}

static void a_failed_input_ends_the_run_after_every_packet(void **state)
{
    (void)state;
    fake_inlets[0].queues->offered = 30000;
    fake_inlets[1].queues->offered = 100;
    fake_inlets[1].end = RECEPTION_FAILED;
    struct run run;
    open_run(&run, 2, small_buffers(1));
    start(&run);
    finish(&run, WEIR_ERROR_SYSTEM);
    assert_string_equal(run.error.message, "the fake has gone");
    assert_int_equal(run.delivered, 30100);
    close_run(&run);
}

static void a_failed_sink_leaves_the_rest_counted(void **state)
{
    (void)state;
    struct run run;
    open_run(&run, 1, small_buffers(1));
    start(&run);
    fake_offer(fake_inlets->queues, 1000);
    WAIT_UNTIL(run.delivered == 1000);
    run.is_stalled = true;
    fake_offer(fake_inlets->queues, 30000);
    run.fails = true;
    run.is_stalled = false;
    finish(&run, WEIR_ERROR_SYSTEM);
    assert_int_equal(weir_engine_counter(run.engine, WEIR_PACKETS_IN) +
                         weir_source_count(run.source, WEIR_BUFFER_DROPS),
                     31000);
    close_run(&run);
}

static void a_limit_ends_the_run_with_no_loss(void **state)
{
    (void)state;
    fake_inlets->queues->offered = UINT32_MAX;
    struct run run;
    open_run(&run, 1, small_buffers(1));
    weir_source_set_limit(run.source, 12345);
    start(&run);
    finish(&run, WEIR_OK);
    assert_int_equal(run.delivered, 12345);
    assert_int_equal(weir_engine_counter(run.engine, WEIR_INPUT_BYTES),
                     weir_engine_counter(run.engine, WEIR_BYTES_IN));
    assert_int_equal(weir_source_count(run.source, WEIR_BUFFER_DROPS), 0);
    close_run(&run);
}

static void expect_refusal(const char *const *inputs, size_t count, weir_live_options options,
                           const char *words)
{
    weir_source *source;
    weir_error error;
    assert_int_not_equal(live_open(&source, inputs, count, &options, &fake_driver, &error),
                         WEIR_OK);
    assert_null(source);
    assert_contains(error.message, words);
    fake_inlets_reset();
}

static void bad_settings_are_refused(void **state)
{
    (void)state;
    expect_refusal(names, 0, small_buffers(1), "from 1 to 64");
    expect_refusal(names, 1, small_buffers(0), "from 1 to 64");
    expect_refusal(names, 2, small_buffers(33), "from 1 to 64");
    expect_refusal(names, 4, small_buffers(1), "no such fake");
    expect_refusal((const char *[]){"1", "1"}, 2, small_buffers(1), "given twice");
    expect_refusal(names, 1, (weir_live_options){.queues = 4, .buffer_size = 1 << 30}, "4 GiB");
    weir_live_options options = small_buffers(1);
    options.filter = "tcp port";
    expect_refusal(names, 1, options, "syntax error");
}

int main(int argc, char **argv)
{
    alarm(SECONDS_UNTIL_HUNG);
    fake_inlets_reset();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(queues_merge_by_time_and_keep_their_order),
        TEST_BY_ENGINES(finds_the_frames_in_lanes_that_wrap),
        cmocka_unit_test(a_lone_packet_passes_idle_queues),
        cmocka_unit_test(a_stop_delivers_what_was_waiting),
        cmocka_unit_test(an_idle_source_sleeps_but_keeps_time),
        cmocka_unit_test(losses_are_put_down_to_their_cause),
        cmocka_unit_test(a_failed_input_ends_the_run_after_every_packet),
        cmocka_unit_test(a_failed_sink_leaves_the_rest_counted),
        cmocka_unit_test(a_limit_ends_the_run_with_no_loss),
        cmocka_unit_test(bad_settings_are_refused),
    };
    return run_chosen_tests(tests, argc, argv);
}
