/* Users' own sources. */
#include <pcap/dlt.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "io/memory.h"
#include "io/source.h"
#include "tests/extension/support_chain.h"
#include "tests/extension/support_feed.h"
#include "tests/support/analyses.h"
#include "tests/support/judge.h"
#include "tests/support/rewrite.h"

static void every_style_gives_the_same_results(void **state)
{
    const struct target target = target_of(state);
    uint64_t seed = 1;
    struct sample sample = sample_make(seed, 1000, false);
    struct outcome expected = outcome_expected(&sample, "dfm");
    struct chain chain;
    chain_open(&chain, expected.letters);
    for (uint64_t batch_size = 600; batch_size < 1 << 20; batch_size *= 30) {
        weir_engine *engine = engine_for(target, batch_size, &seed);
        for (enum style style = 0; style < STYLES; style++) {
            chain_check(&chain, engine, open_feed(feed_of(&sample, style)), &expected);
            assert_int_equal(weir_engine_counter(engine, WEIR_INPUT_BYTES), sample.size);
            assert_no_fault(engine);
            assert_true(weir_engine_latency(engine, 1) > 0);
        }
        weir_engine_destroy(engine);
    }
    chain_close(&chain);
    outcome_free(&expected);
    sample_free(&sample);
}

static weir_status count_in_place(void *context, const weir_results *results, const void *rendered,
                                  size_t rendered_size, weir_error *error)
{
    (void)rendered, (void)rendered_size, (void)error;
    const weir_packets *packets = results->packets;
    for (uint32_t i = 0; results->part == 0 && i < packets->count; i++)
        *(size_t *)context += packets->data + packets->offset[i] ==
                              giver.sample->packets[packets->first_number - 1 + i].data;
    return WEIR_OK;
}

/* The packets fill whole pages, between two that cannot be read. */
static void lent_memory_is_read_in_place_and_never_beyond(void **state)
{
    enum { COUNT = 2048, LENGTH = 64, SIZE = COUNT * LENGTH };
    uint64_t seed = 2;
    weir_engine *engine = engine_for(target_of(state), 4096, &seed);
    const size_t page = (size_t)getpagesize();
    uint8_t *fenced = memory_map(SIZE + 2 * page);
    assert_int_equal(mprotect(fenced, page, PROT_NONE), 0);
    assert_int_equal(mprotect(fenced + page + SIZE, page, PROT_NONE), 0);
    static weir_packet packets[COUNT];
    const struct sample sample = {packets, NULL, COUNT, fenced + page, SIZE};
    for (size_t i = 0; i < COUNT; i++)
        packets[i] =
            (weir_packet){sample.memory + i * LENGTH, .length = LENGTH, .link_type = NO_KNOWN_LINK};
    weir_error error;
    assert_ok(weir_engine_set(engine, WEIR_SCOPE, WEIR_SCOPE_FRAME, &error), &error);
    for (enum style style = LENT_STORE; style <= LENT_STREAM; style += LENT_STREAM - LENT_STORE) {
        size_t in_place = 0;
        weir_source *source = open_feed(feed_of(&sample, style));
        const weir_sink sink = {&in_place, .deliver = count_in_place};
        assert_ok(weir_engine_run(engine, source, &sink, &error), &error);
        assert_int_equal(weir_engine_counter(engine, WEIR_FINGERPRINTS), COUNT * (LENGTH - 31));
        assert_no_fault(engine);
        assert_in_range(in_place, COUNT * 9 / 10, COUNT - 4);
        weir_source_close(source);
    }
    weir_engine_destroy(engine);
    memory_unmap(fenced, SIZE + 2 * page);
}

static weir_status count_batches(void *context, const weir_results *results, const void *rendered,
                                 size_t rendered_size, weir_error *error)
{
    size_t *counts = context;
    counts[1]++;
    return count_in_place(counts, results, rendered, rendered_size, error);
}

static void short_reads_fill_batches_in_place(void **state)
{
    (void)state;
    enum { BATCH = 20000 };
    uint64_t seed = 11;
    struct sample sample = sample_make(seed, 3000, false);
    weir_engine *engine = engine_for((struct target){WEIR_BACKEND_CPU, 0}, BATCH, &seed);
    static const enum style styles[] = {SHORT_STORE, LENT_STREAM};
    for (size_t i = 0; i < COUNT_OF(styles); i++) {
        size_t counts[2] = {0};
        weir_error error;
        weir_source *source = open_feed(feed_of(&sample, styles[i]));
        const weir_sink sink = {counts, .deliver = count_batches};
        assert_ok(weir_engine_forward(engine, source, &sink, &error), &error);
        assert_true(counts[0] > sample.count * 8 / 10);
        assert_true(counts[1] <= (sample.size + sample.count * PACKET_WEIGHT) / BATCH * 9 / 8 + 2);
        weir_source_close(source);
    }
    weir_engine_destroy(engine);
    sample_free(&sample);
}

static void lent_packets_may_lie_in_any_order(void **state)
{
    (void)state;
    uint64_t seed = 12;
    struct sample sample = sample_make(seed, 2000, false);
    /* First among their neighbours, so that they stay in place, and then far apart. */
    for (uint32_t reach = 8; reach < 10000; reach *= 200) {
        for (uint32_t i = 0; i + 1 < sample.count; i++) {
            const uint32_t last = MIN(i + reach, (uint32_t)sample.count - 1);
            weir_packet *other = &sample.packets[random_between(&seed, i, last)];
            const weir_packet packet = *other;
            *other = sample.packets[i];
            sample.packets[i] = packet;
        }
        for (enum style style = 0; style < STYLES; style++) {
            struct collection found = forward_feed(feed_of(&sample, style), 20000);
            assert_ok(found.status, &found.error);
            assert_fed_first(&found, &sample, sample.count);
        }
    }
    sample_free(&sample);
}

static void a_feed_that_waits_keeps_to_the_cpu(void **state)
{
    (void)state;
    for (enum style style = 0; style < STYLES; style++) {
        weir_source *source = open_feed(feed_of(&(struct sample){0}, style));
        assert_int_equal(source->keeps_to_cpu, style == WAITING_STREAM);
        weir_source_close(source);
    }
}

static void the_filter_and_the_limit_apply(void **state)
{
    (void)state;
    enum { LIMIT = 100 };
    struct sample sample = sample_make(3, 1000, false);
    for (enum style style = 0; style < STYLES; style++) {
        weir_feed feed = feed_of(&sample, style);
        feed.filter = "udp dst port 53";
        weir_source *source = open_feed(feed);
        weir_source_set_limit(source, LIMIT);
        struct collection found = forward_all(source, 10000);
        weir_source_close(source);
        assert_ok(found.status, &found.error);
        size_t count = 0;
        for (size_t passed = 0; passed < LIMIT; count++) {
            const bool passes = sample.packets[count].data[sample.payloads[count].begin - 5] == 53;
            assert_int_equal(found.keep.data[count], passes);
            passed += passes;
        }
        assert_fed_first(&found, &sample, count);

        /* The first raw packet has no Ethernet address. */
        feed = feed_of(&sample, style);
        feed.filter = "ether host 1:2:3:4:5:6";
        found = forward_feed(feed, 10000);
        assert_int_equal(found.status, WEIR_ERROR_ARGUMENT);
        assert_fed_first(&found, &sample, 7);
    }
    sample_free(&sample);
}

static void odd_packets_are_taken(void **state)
{
    (void)state;
    struct sample sample = sample_make(6, 100, false);
    uint8_t *longest = calloc(1, WEIR_MAX_RECORD);
    for (enum style style = 0; style < STYLES; style++) {
        sample.packets[10] = (weir_packet){0};
        sample.packets[20] =
            (weir_packet){longest, .length = WEIR_MAX_RECORD, .link_type = DLT_RAW};
        struct collection found = forward_feed(feed_of(&sample, style), 5000);
        assert_ok(found.status, &found.error);
        sample.packets[20].wire_length = WEIR_MAX_RECORD;
        sample.packets[20].link_type = RAW_IP;
        assert_fed_first(&found, &sample, sample.count);
    }
    free(longest);
    sample_free(&sample);
}

static struct rewritten write_as(const struct sample *sample, weir_capture_format format,
                                 weir_selection selection)
{
    uint64_t seed = 8;
    struct rewrite_options options = plain_rewrite(&seed);
    options.shape.batch_size = 5000;
    options.format = format;
    options.selection = selection;
    options.drop_every = selection == WEIR_SELECT_ALL_MARKED ? 3 : 0;
    return rewrite_source(open_feed(feed_of(sample, LENT_STORE)), options);
}

static void assert_written(const struct sample *sample, weir_capture_format format,
                           weir_selection selection)
{
    struct rewritten written = write_as(sample, format, selection);
    assert_ok(written.seen.status, &written.seen.error);
    assert_int_equal(written.packets_written, sample->count);
    assert_holds(written.path.text, written.seen.packets);
    rewritten_free(&written);
}

static void assert_refused(const struct sample *sample, weir_capture_format format,
                           const char *cause)
{
    struct rewritten written = write_as(sample, format, WEIR_SELECT_KEPT);
    assert_int_equal(written.seen.status, WEIR_ERROR_FORMAT);
    assert_contains(written.seen.error.message, cause);
    rewritten_free(&written);
}

static void writers_take_a_feed(void **state)
{
    (void)state;
    struct sample sample = sample_make(9, 500, false);
    assert_written(&sample, WEIR_FORMAT_AS_INPUT, WEIR_SELECT_KEPT);
    assert_written(&sample, WEIR_FORMAT_PCAPNG, WEIR_SELECT_ALL_MARKED);
    assert_refused(&sample, WEIR_FORMAT_PCAP, "packet 8: its link type");
    for (size_t i = 0; i < sample.count; i++)
        sample.packets[i].link_type = ETHERNET;
    assert_written(&sample, WEIR_FORMAT_PCAP, WEIR_SELECT_KEPT);
    sample.packets[99].time = WEIR_NO_TIME;
    assert_refused(&sample, WEIR_FORMAT_PCAPNG, "packet 100: it has no time");
    sample.count = 0;
    assert_written(&sample, WEIR_FORMAT_PCAP, WEIR_SELECT_KEPT);
    assert_written(&sample, WEIR_FORMAT_PCAPNG, WEIR_SELECT_KEPT);
    sample_free(&sample);
}

static void the_analysis_takes_a_feed(void **state)
{
    (void)state;
    struct sample sample = sample_make(10, 500, false);
    struct analyzer analyzer = {.threads = 3, .batch_size = 5000};
    for (enum style style = 0; style < STYLES; style++) {
        analyze_source(&analyzer, open_feed(feed_of(&sample, style)));
        assert_int_equal(weir_engine_counter(analyzer.engine, WEIR_BYTES_IN), sample.size);
    }
    analyzer_close(&analyzer);
    sample_free(&sample);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST_EVERYWHERE(every_style_gives_the_same_results),
        TEST_EVERYWHERE(lent_memory_is_read_in_place_and_never_beyond),
        cmocka_unit_test(short_reads_fill_batches_in_place),
        cmocka_unit_test(lent_packets_may_lie_in_any_order),
        cmocka_unit_test(a_feed_that_waits_keeps_to_the_cpu),
        cmocka_unit_test(the_filter_and_the_limit_apply),
        cmocka_unit_test(odd_packets_are_taken),
        cmocka_unit_test(writers_take_a_feed),
        cmocka_unit_test(the_analysis_takes_a_feed),
    };
    return run_chosen_tests(tests, argc, argv);
}
