/* The trace's text, from simulated times. */
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/timeline/read_trace.h"
#include "tests/timeline/simulation.h"

struct tracing {
    struct timeline *timeline;
    struct path path;
    weir_output *output;
};

static struct tracing start_tracing(struct timeline *timeline)
{
    struct tracing tracing = {.timeline = timeline, .path = scratch_path("trace.json")};
    weir_error error;
    remove(tracing.path.text);
    assert_ok(weir_output_open(&tracing.output, tracing.path.text, NULL, &error), &error);
    assert_ok(timeline_start_trace(timeline, tracing.output, &error), &error);
    return tracing;
}

static struct read_trace end_tracing(const struct tracing *tracing)
{
    weir_error error;
    assert_ok(timeline_end_trace(tracing->timeline, &error), &error);
    assert_ok(weir_output_close(tracing->output, true, &error), &error);
    timeline_destroy(tracing->timeline);
    return read_trace(tracing->path.text);
}

static void assert_slice(const struct slice *slice, struct slice expected)
{
    assert_string_equal(slice->row, expected.row);
    assert_string_equal(slice->name, expected.name);
    assert_int_equal(slice->number, expected.number);
    assert_int_equal(slice->begin, expected.begin);
    assert_int_equal(slice->end, expected.end);
}

static void a_trace_of_nothing_is_valid(void **state)
{
    (void)state;
    const struct tracing tracing = start_tracing(simulated_timeline(1));
    struct read_trace trace = end_tracing(&tracing);
    assert_int_equal(json_array_size(trace.events), 0);
    read_trace_free(&trace);
}

static void a_stream_has_a_row_for_the_gpu_and_one_for_its_thread(void **state)
{
    (void)state;
    const struct tracing tracing = start_tracing(simulated_timeline(1));
    const struct workers streams = open_workers(tracing.timeline, NULL, "cuda 2", 2);
    struct trip trip;
    simulated_time = 7;
    track_begin(streams.tracks[1], (struct step){.kind = STEP_RUN, .name = "dedup", .item = 41});
    trip_start(&trip, streams.tracks[1], 41);
    add_gpu_step(&trip, UNIT_UPLOAD, "payload copy", 10, 30);
    add_gpu_step(&trip, UNIT_KERNEL, "kernel", 29, 50);
    simulated_time = INT64_C(86400000000050);
    trip_end(&trip);
    track_end(streams.tracks[1]);
    close_workers(&streams);

    struct read_trace trace = end_tracing(&tracing);
    assert_int_equal(trace.count, 3);
    assert_slice(trace.slices, (struct slice){"cuda 2 stream 1", "payload copy", 41, 10000, 30000});
    assert_slice(trace.slices + 1, (struct slice){"cuda 2 stream 1", "kernel", 41, 30002, 50000});
    assert_slice(trace.slices + 2, (struct slice){"cuda 2 stream 1, host side", "dedup", 41, 7,
                                                  INT64_C(86400000000050)});
    read_trace_free(&trace);
}

static void names_stay_text(void **state)
{
    (void)state;
    static const char *const labels[][2] = {
        {"a\"},{\\", "a\"},{\\ settle"},
        {"two\nlines\x7f", "two\\x0alines\\x7f settle"},
        {"caf\xc3\xa9 \xf0\x9f\x8c\x8a", "caf\xc3\xa9 \xf0\x9f\x8c\x8a settle"},
        {"\xc0\x80 \xed\xa0\x80 \xe2\x82", "\\xc0\\x80 \\xed\\xa0\\x80 \\xe2\\x82 settle"},
        {"", "settle"},
        {"0123456789012345678901234567890123456789012345678901234\xc3\xa9",
         "0123456789012345678901234567890123456789012345678901234 settle"},
    };
    enum { RANDOM_NAMES = 3000 };
    const struct tracing tracing = start_tracing(simulated_timeline(1));
    const struct workers workers = open_workers(tracing.timeline, NULL, "cpu", 1);
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT_OF(labels) + RANDOM_NAMES; i++) {
        uint8_t noise[100] = {0};
        random_fill(&seed, noise, random_between(&seed, 0, sizeof noise - 1));
        if (i % 100 == 0)
            memset(noise, '"', sizeof noise - 1);
        const char *name = i < COUNT_OF(labels) ? labels[i][0] : (const char *)noise;
        take_step(workers.tracks[0], (struct step){.kind = STEP_SETTLE, .name = name}, i, 1);
    }
    close_workers(&workers);

    struct read_trace trace = end_tracing(&tracing);
    assert_int_equal(trace.count, COUNT_OF(labels) + RANDOM_NAMES);
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        assert_string_equal(trace.slices[i].name, labels[i][1]);
    read_trace_free(&trace);
}

enum { STEPS_EACH = 5000 };

static void *work(void *timeline)
{
    const char own_scheduler = 0;
    struct track *track = track_open(timeline, &own_scheduler, "cpu", 0, true);
    for (uint64_t i = 0; track && i < STEPS_EACH; i++) {
        track_begin(track, (struct step){.kind = STEP_READ, .item = i});
        track_end(track);
    }
    if (track)
        track_close(track);
    return NULL;
}

static void threads_lose_no_step(void **state)
{
    (void)state;
    const struct tracing tracing = start_tracing(timeline_create());
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, work, tracing.timeline), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    struct read_trace trace = end_tracing(&tracing);
    assert_int_equal(count_slices(&trace, "cpu thread 0", "read"), COUNT_OF(threads) * STEPS_EACH);
    read_trace_free(&trace);
}

static bool holds(const char *path, const char *text)
{
    const struct bytes so_far = read_file(path);
    const bool is_there = strstr((const char *)so_far.data, text) != NULL;
    free(so_far.data);
    return is_there;
}

static void a_quiet_run_is_written_as_it_goes(void **state)
{
    (void)state;
    const struct tracing tracing = start_tracing(simulated_timeline(1));
    const struct workers workers = open_workers(tracing.timeline, NULL, "cpu", 1);
    for (uint64_t i = 0; i < 3; i++)
        take_step(workers.tracks[0], (struct step){.kind = STEP_READ, .item = i}, i * 10, 5);
    for (int naps = 0; !holds(tracing.path.text, "{\"number\":2}}"); naps++) {
        assert_true(naps < 3000);
        usleep(10000);
    }

    weir_error error;
    assert_int_equal(timeline_end_trace(tracing.timeline, &error), WEIR_ERROR_ARGUMENT);
    assert_contains(error.message, "during a run");
    assert_int_equal(timeline_start_trace(tracing.timeline, tracing.output, &error),
                     WEIR_ERROR_ARGUMENT);
    close_workers(&workers);
    struct read_trace trace = end_tracing(&tracing);
    assert_int_equal(trace.count, 3);
    read_trace_free(&trace);
}

static void a_trace_need_not_be_ended(void **state)
{
    (void)state;
    weir_error error;
    const struct tracing tracing = start_tracing(timeline_create());
    work(tracing.timeline);
    assert_ok(weir_output_close(tracing.output, true, &error), &error);
    timeline_destroy(tracing.timeline);
    assert_true(holds(tracing.path.text, "{\"number\":4999}}"));
}

static void a_failure_to_write_waits_for_the_end(void **state)
{
    (void)state;
    const struct tracing tracing = start_tracing(timeline_create());
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){100000, usual.rlim_max}), 0);
    work(tracing.timeline);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);

    weir_error error;
    assert_string_equal(timeline_limit(tracing.timeline).step, "read");
    assert_int_equal(timeline_end_trace(tracing.timeline, &error), WEIR_ERROR_SYSTEM);
    assert_contains(error.message, "trace.json");
    weir_output_close(tracing.output, false, &error);

    const struct tracing again = start_tracing(tracing.timeline);
    work(again.timeline);
    struct read_trace trace = end_tracing(&again);
    assert_int_equal(trace.count, STEPS_EACH);
    read_trace_free(&trace);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_trace_of_nothing_is_valid),
        cmocka_unit_test(a_stream_has_a_row_for_the_gpu_and_one_for_its_thread),
        cmocka_unit_test(names_stay_text),
        cmocka_unit_test(threads_lose_no_step),
        cmocka_unit_test(a_quiet_run_is_written_as_it_goes),
        cmocka_unit_test(a_trace_need_not_be_ended),
        cmocka_unit_test(a_failure_to_write_waits_for_the_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
