#include "tests/extension/support_chain.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "io/columns.h"

static weir_status prepare(struct marking *marking, const struct chain_link *link,
                           weir_batch *batch, weir_error *error)
{
    *marking = (struct marking){.place = link->place};
    memcpy(marking->letters, link->chain->letters, link->place);
    for (uint32_t stage = 0; stage < link->place; stage++)
        if (weir_batch_attachment(batch, stage, &marking->earlier[stage], error))
            return error->status;
    if (weir_batch_view(batch, &marking->view, error))
        return error->status;
    return weir_batch_payloads(batch, &marking->payloads, error);
}

static weir_status mark_on_cpu(void *context, weir_batch *batch, weir_error *error)
{
    const struct chain *chain = ((struct chain_link *)context)->chain;
    for (int naps = 0; naps < 100 && chain->launches < chain->faulty_launch; naps++)
        usleep(1000);
    struct marking marking;
    if (prepare(&marking, context, batch, error))
        return error->status;
    for (uint32_t i = 0; i < marking.view.packets.count; i++)
        mark_packet(&marking, i);
    return WEIR_OK;
}

static weir_status mark_on_gpu(void *context, weir_batch *batch, weir_error *error)
{
    struct marking marking;
    if (prepare(&marking, context, batch, error))
        return error->status;
#ifdef WEIR_WITH_CUDA
    struct chain *chain = ((struct chain_link *)context)->chain;
    const enum gpu_fault fault =
        ++chain->launches == chain->faulty_launch ? chain->fault : NO_FAULT;
    if (launch_marking(&marking, fault == TRAP, error))
        return error->status;
    return fault == OUT_OF_MEMORY ? run_out_of_gpu_memory(error) : WEIR_OK;
#else
    return weir_fail(error, WEIR_ERROR_ARGUMENT, "a launcher was called in a build without CUDA");
#endif
}

/* The stage with state numbers the kept packets of each interface, and drops every tenth. */

static uint32_t flow_of(const weir_packets *packets, uint32_t i)
{
    return packets->interface[i] / 1000U;
}

static weir_status start_counts(void *context, weir_stage_plan *plan, weir_error *error)
{
    (void)error;
    struct chain_link *link = context;
    *link = (struct chain_link){link->chain, link->place, .shards = 1 + plan->threads % 4};
    plan->shards = link->shards;
    return WEIR_OK;
}

static weir_status follow(uint64_t *packets_seen, weir_batch *batch, weir_error *error)
{
    weir_view view;
    if (weir_batch_view(batch, &view, error))
        return error->status;
    if (view.packets.first_number != *packets_seen + 1 || view.packets.count == 0 || view.keep)
        return weir_fail(error, WEIR_ERROR_FORMAT, "an ordered step got the wrong batch");
    *packets_seen += view.packets.count;
    return WEIR_OK;
}

static weir_status admit_counts(void *context, weir_batch *batch, weir_error *error)
{
    return follow(&((struct chain_link *)context)->admitted, batch, error);
}

static weir_status commit_counts(void *context, weir_batch *batch, weir_error *error)
{
    return follow(&((struct chain_link *)context)->committed, batch, error);
}

static weir_status note_kept(void *context, weir_batch *batch, weir_error *error)
{
    (void)context;
    weir_view view;
    if (weir_batch_view(batch, &view, error))
        return error->status;
    for (uint32_t i = 0; i < view.packets.count; i++)
        ((uint64_t *)view.results)[i] = view.keep[i] != 0;
    return WEIR_OK;
}

static weir_status settle_counts(void *context, weir_batch *batch, uint32_t shard,
                                 weir_error *error)
{
    struct chain_link *link = context;
    weir_view view;
    if (weir_batch_view(batch, &view, error))
        return error->status;
    uint64_t *results = view.results;
    for (uint32_t i = 0; i < view.packets.count; i++)
        if (flow_of(&view.packets, i) % link->shards == shard && results[i])
            results[i] = ++link->counts[flow_of(&view.packets, i)];
    return WEIR_OK;
}

static weir_status drop_tenths(void *context, weir_batch *batch, weir_error *error)
{
    (void)context;
    weir_view view;
    if (weir_batch_view(batch, &view, error))
        return error->status;
    for (uint32_t i = 0; i < view.packets.count; i++)
        if (((uint64_t *)view.results)[i] % 10 == 0)
            view.keep[i] = 0;
    return WEIR_OK;
}

static weir_stage stage_for(struct chain_link *link, char letter)
{
    if (letter == DEDUP)
        return weir_dedup_stage(link->chain->dedup);
    if (letter == FINGERPRINT)
        return weir_fingerprint_stage();
    if (letter == COUNT_FLOWS)
        return (weir_stage){"count",
                            link,
                            sizeof(uint64_t),
                            .cpu = note_kept,
                            .start = start_counts,
                            .admit = admit_counts,
                            .settle = settle_counts,
                            .finish = drop_tenths,
                            .commit = commit_counts};
    return (weir_stage){"mark", link, sizeof(uint64_t),
                        .cpu = letter == MARK_ON_GPU ? NULL : mark_on_cpu,
                        .cuda = letter == MARK_ON_CPU ? NULL : mark_on_gpu};
}

void chain_open(struct chain *chain, const char *letters)
{
    weir_error error;
    *chain = (struct chain){.letters = letters, .count = strlen(letters)};
    assert_ok(weir_dedup_create(&chain->dedup, &error), &error);
    for (uint32_t i = 0; i < chain->count; i++) {
        chain->links[i] = (struct chain_link){.chain = chain, .place = i};
        chain->stages[i] = stage_for(&chain->links[i], letters[i]);
    }
}

void chain_close(struct chain *chain)
{
    weir_dedup_destroy(chain->dedup);
}

static void add_hits(struct bytes *to, const weir_packets *packets, const weir_hit *hits,
                     size_t count)
{
    for (size_t i = 0; i < count; i++) {
        weir_hit hit = hits[i];
        hit.packet += (uint32_t)packets->first_number - 1;
        bytes_append(to, &hit, sizeof hit);
    }
}

static weir_status deliver(void *context, const weir_results *results, const void *rendered,
                           size_t rendered_size, weir_error *error)
{
    (void)rendered, (void)rendered_size, (void)error;
    struct outcome *outcome = context;
    const weir_packets *packets = results->packets;
    add_hits(&outcome->hits, packets, results->hits, results->hit_count);
    if (packets->count == 0)
        return WEIR_OK;
    for (size_t stage = 0; outcome->letters[stage]; stage++) {
        const weir_attachment *found = &results->attachments[stage];
        if (outcome->letters[stage] == FINGERPRINT)
            add_hits(&outcome->attached[stage], packets, found->items, found->count);
        else if (results->part == 0)
            bytes_append(&outcome->attached[stage], found->items, found->count * found->item_size);
    }
    if (results->part == 0)
        bytes_append(&outcome->keep, packets->keep, packets->count);
    if (results->part == 0 && results->verdicts)
        bytes_append(&outcome->verdicts, results->verdicts, packets->count * sizeof(weir_verdict));
    return WEIR_OK;
}

weir_sink outcome_sink(struct outcome *outcome)
{
    return (weir_sink){.context = outcome, .deliver = deliver};
}

static struct bytes zeros(size_t size)
{
    return (struct bytes){calloc(1, size + 1), size, size + 1};
}

/* To deduplication, a packet that was dropped is like one with no time. */
static void expect_verdicts(const struct sample *sample, struct outcome *outcome, size_t stage)
{
    weir_verdict *verdicts = (weir_verdict *)outcome->verdicts.data;
    weir_dedup *dedup;
    weir_error error;
    assert_ok(weir_dedup_create(&dedup, &error), &error);
    for (size_t i = 0; i < sample->count; i++) {
        weir_packet packet = sample->packets[i];
        packet.time = outcome->keep.data[i] ? packet.time : WEIR_NO_TIME;
        assert_ok(weir_dedup_burst(dedup, &packet, 1, &verdicts[i], &error), &error);
        outcome->keep.data[i] &= !verdicts[i].is_duplicate;
    }
    assert_true(weir_dedup_count(dedup, WEIR_DUPLICATES) > 0);
    weir_dedup_destroy(dedup);
    bytes_append(&outcome->attached[stage], verdicts, outcome->verdicts.size);
}

/* By long division, a bit at a time. */
static uint64_t remainder_after(uint64_t remainder, uint8_t byte)
{
    for (int bit = 7; bit >= 0; bit--) {
        remainder = remainder << 1 | (byte >> bit & 1);
        remainder ^= remainder >> 63 ? UINT64_C(0xbfe6b8a5bf378d83) : 0;
    }
    return remainder;
}

static void expect_hits(const struct sample *sample, struct outcome *outcome, size_t stage)
{
    enum { WINDOW = 32 };
    uint64_t leaving[256];
    for (size_t byte = 0; byte < 256; byte++) {
        leaving[byte] = byte;
        for (int i = 0; i < WINDOW; i++)
            leaving[byte] = remainder_after(leaving[byte], 0);
    }
    for (uint32_t i = 0; i < sample->count; i++) {
        const uint8_t *frame = sample->packets[i].data;
        const weir_span span = sample->payloads[i];
        uint64_t print = 0;
        for (uint32_t at = span.begin; outcome->keep.data[i] && at < span.end; at++) {
            print = remainder_after(print, frame[at]);
            print ^= at >= span.begin + WINDOW ? leaving[frame[at - WINDOW]] : 0;
            if (at + 1 >= span.begin + WINDOW && print % 256 == 0)
                bytes_append(&outcome->hits, &(weir_hit){print, i, at + 1 - WINDOW},
                             sizeof(weir_hit));
        }
    }
    bytes_append(&outcome->attached[stage], outcome->hits.data, outcome->hits.size);
}

static void expect_counts(const struct sample *sample, struct outcome *outcome, size_t stage)
{
    uint64_t counts[INTERFACES] = {0};
    for (size_t i = 0; i < sample->count; i++) {
        const uint64_t count =
            outcome->keep.data[i] ? ++counts[sample->packets[i].interface / 1000] : 0;
        outcome->keep.data[i] = count % 10 != 0;
        bytes_append(&outcome->attached[stage], &count, sizeof count);
    }
}

static size_t item_size_of(char letter)
{
    if (letter == FINGERPRINT)
        return sizeof(weir_hit);
    return letter == DEDUP ? sizeof(weir_verdict) : sizeof(uint64_t);
}

static void expect_marks(const struct sample *sample, struct outcome *outcome, size_t stage)
{
    struct columns columns =
        columns_in(calloc(sample->count, COLUMNS_BYTES_PER_PACKET), sample->count);
    columns.keep = outcome->keep.data;
    outcome->attached[stage] = zeros(sample->count * sizeof(uint64_t));
    struct marking marking = {
        .view = {columns_view(&columns, sample->memory, 0, (uint32_t)sample->count), columns.keep,
                 outcome->attached[stage].data, NULL},
        .payloads = sample->payloads,
        .place = (uint32_t)stage,
    };
    marking.view.packets.first_number = 1;
    for (size_t i = 0; i < stage; i++) {
        const size_t size = item_size_of(marking.letters[i] = outcome->letters[i]);
        marking.earlier[i] =
            (weir_attachment){outcome->attached[i].data, outcome->attached[i].size / size, size};
    }
    for (uint32_t i = 0; i < sample->count; i++) {
        const weir_packet packet = sample->packets[i];
        columns.offset[i] = (uint32_t)(packet.data - sample->memory);
        columns.length[i] = packet.length;
        columns.wire_length[i] = packet.wire_length;
        columns.time[i] = packet.time;
        columns.interface[i] = packet.interface;
        columns.link_type[i] = packet.link_type;
        columns.direction[i] = packet.direction;
        mark_packet(&marking, i);
    }
    free(columns.time);
}

struct outcome outcome_expected(const struct sample *sample, const char *letters)
{
    struct outcome outcome = {letters, zeros(sample->count),
                              .verdicts = zeros(sample->count * sizeof(weir_verdict))};
    memset(outcome.keep.data, true, sample->count);
    for (size_t stage = 0; letters[stage]; stage++) {
        if (letters[stage] == DEDUP)
            expect_verdicts(sample, &outcome, stage);
        else if (letters[stage] == FINGERPRINT)
            expect_hits(sample, &outcome, stage);
        else if (letters[stage] == COUNT_FLOWS)
            expect_counts(sample, &outcome, stage);
        else
            expect_marks(sample, &outcome, stage);
    }
    return outcome;
}

static void assert_same(struct bytes found, struct bytes expected, const char *letters,
                        const char *what)
{
    size_t at = 0;
    while (at < found.size && at < expected.size && found.data[at] == expected.data[at])
        at++;
    if (at < found.size || at < expected.size)
        fail_msg("in the chain %s, %s: %zu bytes differ from the %zu expected, at %zu", letters,
                 what, found.size, expected.size, at);
}

void assert_outcome(const struct outcome *found, const struct outcome *expected)
{
    const char *letters = expected->letters;
    for (size_t stage = 0; letters[stage]; stage++)
        assert_same(found->attached[stage], expected->attached[stage], letters, letters + stage);
    assert_same(found->keep, expected->keep, letters, "the mask");
    assert_same(found->hits, expected->hits, letters, "the hits");
    assert_same(found->verdicts, expected->verdicts, letters, "the verdicts");
}

void outcome_free(struct outcome *outcome)
{
    for (size_t stage = 0; stage < WEIR_MAX_STAGES; stage++)
        free(outcome->attached[stage].data);
    free(outcome->keep.data);
    free(outcome->hits.data);
    free(outcome->verdicts.data);
}

static void assert_counted(const weir_engine *engine, const struct outcome *expected)
{
    uint64_t dropped = 0;
    for (size_t i = 0; i < expected->keep.size; i++)
        dropped += !expected->keep.data[i];
    const size_t hit_count = expected->hits.size / sizeof(weir_hit);
    uint64_t xor = 0;
    for (size_t i = 0; i < hit_count; i++)
        xor ^= ((const weir_hit *)expected->hits.data)[i].fingerprint;
    assert_int_equal(weir_engine_counter(engine, WEIR_PACKETS_IN), expected->keep.size);
    assert_int_equal(weir_engine_counter(engine, WEIR_PACKETS_DROPPED), dropped);
    assert_int_equal(weir_engine_counter(engine, WEIR_PACKETS_FILTERED), 0);
    assert_int_equal(weir_engine_counter(engine, WEIR_FINGERPRINTS), hit_count);
    assert_int_equal(weir_engine_counter(engine, WEIR_FINGERPRINTS_XOR), xor);
}

void chain_check(struct chain *chain, weir_engine *engine, weir_source *source,
                 const struct outcome *expected)
{
    struct outcome found = {.letters = chain->letters};
    const weir_sink sink = outcome_sink(&found);
    weir_error error;
    assert_ok(weir_engine_run_chain(engine, chain->stages, chain->count, source, &sink, &error),
              &error);
    weir_source_close(source);
    assert_outcome(&found, expected);
    assert_counted(engine, expected);
    for (size_t i = 0; i < chain->count; i++) {
        const uint64_t followed = chain->letters[i] == COUNT_FLOWS ? expected->keep.size : 0;
        assert_int_equal(chain->links[i].admitted, followed);
        assert_int_equal(chain->links[i].committed, followed);
    }
    outcome_free(&found);
}
