/* Whole runs: generated and real traffic, each kind of source, and each way to end. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "io/live/live.h"
#include "pipeline/engine.h"
#include "tests/support/analyses.h"
#include "tests/support/fake_inlet.h"
#include "tests/support/judge.h"

enum { SECONDS_UNTIL_HUNG = 300 };

static weir_trace_totals generated;

static struct path generate(void)
{
    const struct path path = scratch_path("generated.pcap");
    if (generated.packets > 0)
        return path;
    weir_trace_options options = weir_trace_defaults();
    options.packets = 30000;
    options.flows = 500;
    options.duplicates = 0.2;
    options.repeats = 0.3;
    weir_error error;
    weir_output *output;
    assert_ok(weir_output_open(&output, path.text, NULL, &error), &error);
    assert_ok(weir_generate(&options, output, &generated, &error), &error);
    assert_ok(weir_output_close(output, true, &error), &error);
    return path;
}

static weir_tally total_by(struct analyzer analyzer, struct path path)
{
    const weir_tally total = analyze_file(&analyzer, path)->total;
    analyzer_close(&analyzer);
    return total;
}

static weir_source *open_file(struct path path)
{
    weir_error error;
    weir_source *source;
    assert_ok(weir_source_open_file(&source, path.text, NULL, &error), &error);
    return source;
}

static void finds_what_the_generator_put_in(void **state)
{
    const weir_tally total =
        total_by((struct analyzer){.backend = way_of(state).backend}, generate());
    assert_int_equal(total.packets, generated.packets);
    assert_int_equal(total.bytes, generated.frame_bytes);
    assert_int_equal(total.duplicate_packets, generated.duplicates);
    assert_int_equal(total.payload_bytes + total.duplicate_bytes,
                     generated.payload_bytes + generated.duplicates * TCP4_HEADERS);
    assert_int_equal(total.retransmitted_segments, 0);
    /* Many of the repeats are too short to have an anchor. */
    assert_in_range(total.redundant_bytes, generated.repeated_bytes * 93 / 100,
                    generated.repeated_bytes * 1001 / 1000);
}

static void threads_and_batches_change_nothing(void **state)
{
    const weir_backend backend = way_of(state).backend;
    static const uint32_t settings[][2] = {{2, 0}, {3, 4096}, {8, 700000}, {40, 0}, {2, 64 << 20}};
    const weir_tally expected = total_by((struct analyzer){.threads = 1}, generate());
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        const weir_tally found = total_by(
            (struct analyzer){backend, settings[i][0], .batch_size = settings[i][1]}, generate());
        const size_t exact =
            backend == WEIR_BACKEND_CPU ? sizeof found : offsetof(weir_tally, redundant_bytes);
        assert_memory_equal(&found, &expected, exact);
        assert_in_range(found.redundant_bytes, expected.redundant_bytes * 99 / 100,
                        expected.redundant_bytes * 101 / 100);
        assert_in_range(found.net_saved_bytes, expected.net_saved_bytes * 99 / 100,
                        expected.net_saved_bytes * 101 / 100);
    }
}

static void assert_same_report(const weir_analysis_report *a, const weir_analysis_report *b)
{
    assert_memory_equal(&a->total, &b->total, sizeof a->total);
    assert_int_equal(a->service_count, b->service_count);
    assert_int_equal(a->bin_count, b->bin_count);
    assert_int_equal(a->length_count, b->length_count);
    assert_memory_equal(a->services, b->services, a->service_count * sizeof *a->services);
    assert_memory_equal(a->bins, b->bins, a->bin_count * sizeof *a->bins);
    assert_memory_equal(a->lengths, b->lengths, a->length_count * sizeof *a->lengths);
    assert_memory_equal(a->caches, b->caches, a->cache_count * sizeof *a->caches);
}

/* Long payloads cross chunks, and one is longer than all the chunks of a single thread. */
static void many_threads_make_the_report_of_one(void **state)
{
    (void)state;
    enum { CONTENT = 3 << 20, PACKETS = 3000 };
    uint64_t seed = 1;
    uint8_t *content = malloc(CONTENT);
    assert_non_null(content);
    random_fill(&seed, content, CONTENT);
    struct script script = {0};
    for (uint32_t i = 0; i < PACKETS; i++) {
        const uint32_t size = i == PACKETS / 2 ? CONTENT : random_between(&seed, 1, 4000);
        const uint32_t begin = random_between(&seed, 0, CONTENT - size);
        script_add(&script, (struct scripted){content + begin, size, begin, .copies = i % 9 == 0,
                                              .to = (uint16_t)(1 + i % 50)});
    }
    const struct path path = script_save(&script);
    struct analyzer one = {.threads = 1};
    struct analyzer many = {.threads = 9, .batch_size = 16 << 10};
    const weir_analysis_report *report = analyze_file(&one, path);
    assert_true(report->total.redundant_retransmitted_bytes > 0);
    assert_same_report(analyze_file(&many, path), report);
    analyzer_close(&one);
    analyzer_close(&many);
    free(content);
}

static void smaller_caches_give_about_what_was_foretold(void **state)
{
    struct analyzer analyzer = {.backend = way_of(state).backend};
    const weir_analysis_report *report = analyze_file(&analyzer, generate());
    for (size_t i = 0; i < 10; i += 3) {
        const weir_cache_savings *foretold = &report->caches[i];
        const weir_tally found = total_by(
            (struct analyzer){analyzer.backend, .options.cache = foretold->cache}, generate());
        assert_in_range(foretold->redundant_bytes, found.redundant_bytes * 85 / 100,
                        found.redundant_bytes * 101 / 100);
    }
    analyzer_close(&analyzer);
}

static void packets_before_damage_count(void **state)
{
    struct analyzer analyzer = {.backend = way_of(state).backend};
    const struct bytes file = read_file(generate().text);
    const weir_tally damaged =
        analyze_source(&analyzer, open_file(scratch_file("cut.pcap", file.data, file.size / 4)))
            ->total;
    assert_int_equal(analyzer.status, WEIR_ERROR_DAMAGED);
    assert_contains(analyzer.error.message, "cut.pcap");
    assert_true(damaged.redundant_bytes > 0);

    weir_source *source = open_file(generate());
    weir_source_set_limit(source, damaged.packets);
    const weir_tally limited = analyze_source(&analyzer, source)->total;
    assert_memory_equal(&damaged, &limited, offsetof(weir_tally, redundant_bytes));
    assert_in_range(damaged.redundant_bytes, limited.redundant_bytes * 99 / 100,
                    limited.redundant_bytes * 101 / 100);
    analyzer_close(&analyzer);
    free(file.data);
}

struct watcher {
    const weir_analysis *analysis;
    weir_source *source;
    uint64_t packets; /* to wait for */
    bool went_back;
};

static void *watch_and_stop(void *context)
{
    struct watcher *watcher = context;
    for (weir_tally seen = {0}; seen.packets < watcher->packets || seen.redundant_bytes == 0;) {
        usleep(200);
        const weir_tally now = weir_analysis_totals(watcher->analysis);
        watcher->went_back |=
            now.packets < seen.packets || now.redundant_bytes < seen.redundant_bytes;
        seen = now;
    }
    weir_source_stop(watcher->source);
    return NULL;
}

/* The source has no end of its own. */
static weir_tally run_watched(weir_backend backend, weir_source *source, uint64_t packets)
{
    struct analyzer analyzer = {backend, .batch_size = 256 << 10, .options.cache = 32 << 20};
    analyzer_open(&analyzer);
    struct watcher watcher = {analyzer.analysis, source, .packets = packets};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, watch_and_stop, &watcher), 0);
    assert_ok(weir_engine_analyze(analyzer.engine, analyzer.dedup, &analyzer.options, source,
                                  analyzer.analysis, &analyzer.error),
              &analyzer.error);
    pthread_join(thread, NULL);
    assert_false(watcher.went_back);
    const weir_tally total = checked_report(&analyzer)->total;
    weir_source_close(source);
    analyzer_close(&analyzer);
    return total;
}

static void a_loop_is_watched_and_stopped(void **state)
{
    const weir_backend backend = way_of(state).backend;
    const struct path path = generate();
    weir_error error;
    weir_source *source;
    assert_ok(weir_source_open_loop(&source, (const char *[]){path.text}, 1, NULL,
                                    &(weir_loop_options){.gap = ONE_SECOND}, &error),
              &error);
    const weir_tally total = run_watched(backend, source, 2 * generated.packets);
    assert_true(total.retransmitted_bytes >= total.payload_bytes / 2);
    assert_true(total.redundant_retransmitted_bytes >= total.retransmitted_bytes * 97 / 100);
}

static void live_totals_move_while_the_input_is_idle(void **state)
{
    const weir_backend backend = way_of(state).backend;
    enum { FRAMES = 2000 };
    fake_inlets_reset();
    fake_inlets[0].max_length = 1500;
    weir_live_options options = weir_live_defaults();
    options.buffer_size = 4 << 20;
    options.queues = 2;
    weir_error error;
    weir_source *source;
    assert_ok(live_open(&source, (const char *[]){"0"}, 1, &options, &fake_driver, &error), &error);
    /* The second queue repeats the first, too late for duplicates. */
    struct fake_queue *queues = fake_inlets[0].queues;
    queues[1].id = queues[0].id;
    queues[1].first_time = queues[0].first_time + 10 * ONE_SECOND;
    for (size_t i = 0; i < 2; i++)
        fake_offer(&queues[i], FRAMES / 2);
    assert_int_equal(run_watched(backend, source, FRAMES).packets, FRAMES);
}

static weir_status refuse_matcher(struct device *device, const struct match_plan *plan,
                                  struct matcher **matcher, weir_error *error)
{
    (void)device, (void)plan, (void)matcher;
    return weir_fail(error, WEIR_ERROR_DEVICE, "no room for the cache");
}

static void gives_the_cause_of_a_failure(void **state)
{
    (void)state;
    struct analyzer analyzer = {0};
    analyzer_open(&analyzer);
    weir_error *error = &analyzer.error;
    assert_ok(weir_engine_activate(analyzer.engine, error), error);
    struct device *device = engine_fleet(analyzer.engine)->cpu;
    struct device_ops ops = *device->ops;
    ops.open_matcher = refuse_matcher;
    device->ops = &ops;

    const struct {
        weir_source *source;
        weir_match_options options;
        const char *cause;
    } cases[] = {
        {open_file(generate()), {0}, "no room for the cache"},
        {open_file(script_save(&(struct script){.count = 0})), {0}, "no room for the cache"},
        {open_file(generate()), {.cache = 1}, "64KiB"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_not_equal(weir_engine_analyze(analyzer.engine, analyzer.dedup, &cases[i].options,
                                                 cases[i].source, analyzer.analysis, error),
                             WEIR_OK);
        assert_contains(error->message, cases[i].cause);
        assert_int_equal(weir_analysis_get_report(analyzer.analysis)->total.redundant_bytes, 0);
        weir_source_close(cases[i].source);
    }
    analyzer_close(&analyzer);
}

static void check_capture(const struct corpus_capture *capture, void *context)
{
    struct analyzer *analyzer = context;
    const weir_tally total = analyze_file(analyzer, capture->path)->total;
    assert_int_equal(total.packets, capture->packets);
    const uint64_t redundant = total_by((struct analyzer){0}, capture->path).redundant_bytes;
    assert_in_range(total.redundant_bytes, redundant * 99 / 100, redundant * 101 / 100);

    weir_source *source = open_file(capture->path);
    assert_ok(weir_engine_run(analyzer->engine, source, NULL, &analyzer->error), &analyzer->error);
    weir_source_close(source);
    /* Fingerprints take mirrored headers for payload. */
    assert_in_range(weir_engine_counter(analyzer->engine, WEIR_PAYLOAD_BYTES), total.payload_bytes,
                    strstr(capture->path.text, "erspan")
                        ? total.bytes
                        : total.payload_bytes + total.duplicate_bytes);
}

static void every_capture_adds_up(void **state)
{
    static struct analyzer analyzer;
    analyzer = (struct analyzer){.backend = way_of(state).backend, .threads = 3};
    for_each_capture(check_capture, &analyzer);
    analyzer_close(&analyzer);
}

/* The counts are those of a mark for each byte, on the fields that tshark prints. */
static void copies_from_a_router_add_no_retransmissions(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        uint64_t segments;
    } cases[] = {{"ipv4.pcap", 236},
                 {"ipv6-no-sack.pcap", 735},
                 {"ipv6-no-sack-clean.pcap", 735},
                 {"ipv6-no-sack-doubled.pcap", 735},
                 {"ipv6-no-sack-erspan.pcap", 735}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct path path = case_path("router", cases[i].name);
        assert_int_equal(total_by((struct analyzer){0}, path).retransmitted_segments,
                         cases[i].segments);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST_BY_ENGINES(finds_what_the_generator_put_in),
        TEST_BY_ENGINES(threads_and_batches_change_nothing),
        cmocka_unit_test(many_threads_make_the_report_of_one),
        TEST_BY_ENGINES(smaller_caches_give_about_what_was_foretold),
        TEST_BY_ENGINES(packets_before_damage_count),
        TEST_BY_ENGINES(a_loop_is_watched_and_stopped),
        TEST_BY_ENGINES(live_totals_move_while_the_input_is_idle),
        cmocka_unit_test(gives_the_cause_of_a_failure),
        TEST_BY_ENGINES(every_capture_adds_up),
        cmocka_unit_test(copies_from_a_router_add_no_retransmissions),
    };
    alarm(SECONDS_UNTIL_HUNG);
    return run_chosen_tests(tests, argc, argv);
}
