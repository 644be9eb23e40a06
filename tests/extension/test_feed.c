/* Users' own sources. */
#include <pcap/dlt.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "io/memory.h"
#include "io/source.h"
#include "tests/extension/support_chain.h"
#include "tests/support/analyses.h"
#include "tests/support/judge.h"
#include "tests/support/rewrite.h"

enum style {
    STORE,
    LENT_STORE,
    SHORT_STORE,
    FLEETING_STORE,
    STREAM,
    LENT_STREAM,
    FLEETING_STREAM,
    WAITING_STREAM,
    STYLES
};

enum { FEW = 3 };

struct giver {
    const struct sample *sample;
    enum style style;
    size_t end;             /* of the packets that it gives */
    weir_status end_status; /* that it then returns */
    bool waits_at_end;
    uint64_t seed, given;
    sem_t interrupted;
};

/* Each call overwrites what this thread's last gave. */
static void make_fleeting(weir_packet *packets, size_t count)
{
    static _Thread_local uint8_t buffers[FEW][1000];
    for (size_t i = 0; i < count; i++)
        if (packets[i].data && packets[i].length <= sizeof *buffers)
            packets[i].data = memcpy(buffers[i], packets[i].data, packets[i].length);
}

static weir_status give(void *context, uint64_t first, weir_packet *packets, size_t room,
                        size_t *count, weir_error *error)
{
    struct giver *giver = context;
    const size_t left = giver->end - MIN(first, giver->end);
    *count = MIN(room, left);
    if (giver->style == SHORT_STORE || giver->style == FLEETING_STORE)
        *count = MIN(*count, 1 + first % FEW);
    if (giver->style >= STREAM) {
        const size_t burst = random_between(&giver->seed, 1, first % 3 ? 3 : 300);
        *count = giver->style == FLEETING_STREAM ? MIN(*count, 1) : MIN(*count, burst);
        if (first != giver->given)
            return weir_fail(error, WEIR_ERROR_FORMAT, "a stream was read out of order");
        giver->given += *count;
    }
    memcpy(packets, giver->sample->packets + first, *count * sizeof *packets);
    /* The store's others are in lent memory, so a batch has both kinds. */
    if (giver->style == FLEETING_STREAM || (giver->style == FLEETING_STORE && first % 16 > 9))
        make_fleeting(packets, *count);
    if (left == 0 && giver->waits_at_end)
        sem_wait(&giver->interrupted);
    if (giver->end_status != WEIR_OK && *count == left)
        return weir_fail(error, giver->end_status, "the well is dry");
    return WEIR_OK;
}

static void interrupt(void *context)
{
    sem_post(&((struct giver *)context)->interrupted);
}

static struct giver giver;

static weir_feed feed_of(const struct sample *sample, enum style style)
{
    giver = (struct giver){sample, style, sample->count, .seed = 3};
    sem_init(&giver.interrupted, 0, 0);
    weir_feed feed = sample_feed(sample, (style > STORE && style < STREAM) || style == LENT_STREAM);
    feed.context = &giver;
    feed.read = give;
    feed.interrupt = style == WAITING_STREAM ? interrupt : NULL;
    if (style >= STREAM)
        feed.packets = feed.bytes = 0;
    return feed;
}

static void assert_prefix(struct collection *found, const struct sample *sample, size_t count)
{
    assert_int_equal(count_facts(found->packets), count);
    for (size_t i = 0; i < count; i++) {
        const weir_packet packet = sample->packets[i];
        const struct packet_facts facts = {
            packet.time,        packet.length,
            packet.wire_length, checksum_of(packet.data, packet.length),
            packet.interface,   packet.link_type};
        assert_memory_equal(&facts_in(found->packets)[i], &facts, sizeof facts);
    }
    assert_false(found->was_out_of_order);
    collection_free(found);
}

static struct collection forward(weir_feed feed, uint64_t batch_size)
{
    weir_source *source = open_feed(feed);
    const struct collection found = forward_all(source, batch_size);
    weir_source_close(source);
    return found;
}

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
            struct collection found = forward(feed_of(&sample, style), 20000);
            assert_ok(found.status, &found.error);
            assert_prefix(&found, &sample, sample.count);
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
        assert_prefix(&found, &sample, count);

        /* The first raw packet has no Ethernet address. */
        feed = feed_of(&sample, style);
        feed.filter = "ether host 1:2:3:4:5:6";
        found = forward(feed, 10000);
        assert_int_equal(found.status, WEIR_ERROR_ARGUMENT);
        assert_prefix(&found, &sample, 7);
    }
    sample_free(&sample);
}

static void a_failure_or_an_early_end_follows_the_packets_before_it(void **state)
{
    (void)state;
    static const size_t ends[] = {0, 1, 333};
    struct sample sample = sample_make(4, 500, false);
    for (enum style style = 0; style < STYLES; style++) {
        for (size_t i = 0; i < 2 * COUNT_OF(ends); i++) {
            const weir_feed feed = feed_of(&sample, style);
            giver.end = ends[i / 2];
            giver.end_status = i % 2 ? WEIR_ERROR_DAMAGED : WEIR_OK;
            struct collection found = forward(feed, 5000);
            const bool falls_short = style < STREAM && giver.end_status == WEIR_OK;
            assert_int_equal(found.status, falls_short ? WEIR_ERROR_ARGUMENT : giver.end_status);
            if (falls_short)
                assert_contains(found.error.message, "of the 500 packets that it states");
            else if (found.status != WEIR_OK)
                assert_string_equal(found.error.message, "the well is dry");
            assert_prefix(&found, &sample, giver.end);
        }
    }
    sample_free(&sample);
}

static void bad_packets_are_named(void **state)
{
    (void)state;
    struct sample sample = sample_make(5, 500, false);
    const struct {
        weir_packet packet;
        const char *cause;
    } flaws[] = {
        {{sample.memory, .length = WEIR_MAX_RECORD + 1}, "16 MiB"},
        {{.length = 1}, "NULL"},
        {{sample.memory, .length = 1, .direction = 3}, "direction"},
    };
    for (enum style style = 0; style < STYLES; style++) {
        for (size_t i = 0; i < COUNT_OF(flaws); i++) {
            sample.packets[300] = flaws[i].packet;
            struct collection found = forward(feed_of(&sample, style), 5000);
            assert_int_equal(found.status, WEIR_ERROR_ARGUMENT);
            assert_contains(found.error.message, "packet 301");
            assert_contains(found.error.message, flaws[i].cause);
            assert_prefix(&found, &sample, 300);
        }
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
        struct collection found = forward(feed_of(&sample, style), 5000);
        assert_ok(found.status, &found.error);
        sample.packets[20].wire_length = WEIR_MAX_RECORD;
        sample.packets[20].link_type = RAW_IP;
        assert_prefix(&found, &sample, sample.count);
    }
    free(longest);
    sample_free(&sample);
}

static weir_status overfill(void *context, uint64_t first, weir_packet *packets, size_t room,
                            size_t *count, weir_error *error)
{
    (void)first, (void)packets, (void)error;
    *count = context ? 0 : room + 1;
    return context ? WEIR_ERROR_SYSTEM : WEIR_OK;
}

static void bad_feeds_are_refused(void **state)
{
    const weir_feed feeds[] = {
        {0},
        {.read = give, .memory_size = 1},
        {.read = give, .memory = state},
        {.read = give, .packets = 1},
        {.read = give, .packets = 1, .bytes = 1, .interrupt = interrupt},
        {.read = give, .filter = "port port"},
    };
    for (size_t i = 0; i < COUNT_OF(feeds); i++) {
        weir_source *source;
        weir_error error;
        assert_int_equal(weir_source_open_feed(&source, &feeds[i], &error), WEIR_ERROR_ARGUMENT);
        assert_null(source);
    }
    struct collection found = forward((weir_feed){.read = overfill}, 5000);
    assert_contains(found.error.message, "with room for");
    assert_prefix(&found, NULL, 0);
    found = forward((weir_feed){state, .read = overfill}, 5000);
    assert_contains(found.error.message, "gave no reason");
    assert_prefix(&found, NULL, 0);
}

struct ender {
    weir_source *source; /* to stop, or NULL to fail */
    uint64_t at;
};

static weir_status end_run(void *context, const weir_results *results, const void *rendered,
                           size_t rendered_size, weir_error *error)
{
    (void)rendered, (void)rendered_size;
    const struct ender *ender = context;
    if (results->packets->first_number + results->packets->count <= ender->at)
        return WEIR_OK;
    if (!ender->source)
        return weir_fail(error, WEIR_ERROR_SYSTEM, "the sink is full");
    weir_source_stop(ender->source);
    return WEIR_OK;
}

/* The waiting stream's last packet must reach the sink while its next call waits. */
static void a_stop_or_a_failed_sink_ends_any_feed(void **state)
{
    const struct target target = target_of(state);
    uint64_t seed = 7;
    struct sample sample = sample_make(seed, 5000, false);
    for (size_t i = 0; i < 2 * STYLES; i++) {
        weir_engine *engine = engine_for(target, 2000, &seed);
        weir_source *source = open_feed(feed_of(&sample, (enum style)(i / 2)));
        giver.waits_at_end = giver.style == WAITING_STREAM;
        giver.end = giver.waits_at_end ? 100 : sample.count;
        struct ender ender = {i % 2 ? source : NULL, 100};
        weir_error error;
        assert_int_equal(
            weir_engine_run(engine, source, &(weir_sink){&ender, .deliver = end_run}, &error),
            ender.source ? WEIR_OK : WEIR_ERROR_SYSTEM);
        const uint64_t packets = weir_engine_counter(engine, WEIR_PACKETS_IN);
        assert_true(packets < sample.count);
        assert_no_fault(engine);
        if (ender.source)
            assert_true(weir_source_was_stopped_early(source));
        if (ender.source && giver.style >= STREAM)
            assert_int_equal(packets, giver.given);
        weir_source_close(source);
        weir_engine_destroy(engine);
    }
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
        cmocka_unit_test(a_failure_or_an_early_end_follows_the_packets_before_it),
        cmocka_unit_test(bad_packets_are_named),
        cmocka_unit_test(odd_packets_are_taken),
        cmocka_unit_test(bad_feeds_are_refused),
        TEST_EVERYWHERE(a_stop_or_a_failed_sink_ends_any_feed),
        cmocka_unit_test(writers_take_a_feed),
        cmocka_unit_test(the_analysis_takes_a_feed),
    };
    return run_chosen_tests(tests, argc, argv);
}
