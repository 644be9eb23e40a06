/* The calls that work on the caller's memory, with each call failing in turn. */
#include <string.h>

#include "tests/faults/rig.h"
#include "tests/support/captures.h"

/* Enough for the windows, indexes and caches to grow. */
enum { PACKETS = 6000, LENGTH = 200, DISTINCT = 5000, BURST = 1000 };

static uint8_t memory[PACKETS][LENGTH];
static weir_packet packets[PACKETS];
static weir_verdict verdicts[PACKETS];

static int make_packets(void **state)
{
    uint64_t seed = 1;
    random_fill(&seed, memory[0], sizeof memory[0] * DISTINCT);
    memcpy(memory[DISTINCT], memory[0], sizeof memory[0] * (PACKETS - DISTINCT));
    for (size_t i = 0; i < PACKETS; i++)
        packets[i] = (weir_packet){.data = memory[i],
                                   .time = (int64_t)i * 1000,
                                   .length = LENGTH,
                                   .link_type = NO_KNOWN_LINK,
                                   .interface = i >= DISTINCT};
    return make_inputs(state);
}

static bool is_lent(const struct rig *rig)
{
    return strcmp(rig->variant, "lent") == 0;
}

static bool burst(struct rig *rig, weir_error *error)
{
    for (size_t i = 0; i < PACKETS; i += BURST)
        if (weir_dedup_burst(rig->dedup, packets + i, BURST, verdicts + i, error))
            return true;
    note_result(verdicts, sizeof verdicts);
    return false;
}

static bool queue(struct rig *rig, weir_error *error)
{
    if (weir_queue_open(&rig->queue, rig->engine, rig->dedup, error) ||
        (is_lent(rig) && weir_queue_lend(rig->queue, memory, sizeof memory, error)))
        return true;
    for (size_t i = 0; i < PACKETS; i += BURST)
        if (weir_queue_submit(rig->queue, packets + i, BURST, verdicts + i, error))
            return true;
    for (size_t i = 0; i < PACKETS; i += BURST) {
        weir_verdict *filled;
        if (weir_queue_collect(rig->queue, true, &filled, error))
            return true;
        note_result(filled, BURST * sizeof *filled);
    }
    return false;
}

static weir_status read_packets(void *context, uint64_t first, weir_packet *out, size_t room,
                                size_t *count, weir_error *error)
{
    (void)context, (void)error;
    for (*count = 0; *count < room && first + *count < BURST; ++*count)
        out[*count] = packets[(first + *count) % (BURST / 2)];
    return WEIR_OK;
}

static weir_status measure_payloads(void *context, weir_batch *batch, weir_error *error)
{
    (void)context;
    weir_view view;
    const weir_span *payloads;
    if (weir_batch_view(batch, &view, error) || weir_batch_payloads(batch, &payloads, error))
        return error->status;
    for (uint32_t i = 0; i < view.packets.count; i++)
        ((uint32_t *)view.results)[i] = payloads[i].end - payloads[i].begin;
    return WEIR_OK;
}

/* Packet by packet, so that the borders of batches do not show. */
static weir_status note_chain(void *context, const weir_results *results, const void *rendered,
                              size_t rendered_size, weir_error *error)
{
    (void)context, (void)rendered, (void)rendered_size, (void)error;
    size_t hit = 0;
    for (uint32_t i = 0; i < results->packets->count; i++) {
        note_result(&results->verdicts[i], sizeof(weir_verdict));
        note_result((const uint32_t *)results->attachments[2].items + i, sizeof(uint32_t));
        for (; hit < results->hit_count && results->hits[hit].packet == i; hit++)
            note_result(&results->hits[hit].fingerprint, sizeof(uint64_t));
    }
    return WEIR_OK;
}

static bool chain_of_a_feed(struct rig *rig, weir_error *error)
{
    weir_feed feed = {.read = read_packets, .filter = "greater 50"};
    if (is_lent(rig)) {
        feed.packets = BURST;
        feed.bytes = feed.memory_size = sizeof memory;
        feed.memory = memory;
    }
    const weir_stage stages[] = {
        weir_dedup_stage(rig->dedup),
        weir_fingerprint_stage(),
        {.name = "measure", .result_size = sizeof(uint32_t), .cpu = measure_payloads},
    };
    return weir_engine_set(rig->engine, WEIR_SCOPE, WEIR_SCOPE_FRAME, error) ||
           weir_source_open_feed(&rig->source, &feed, error) ||
           weir_engine_run_chain(rig->engine, stages, COUNT_OF(stages), rig->source,
                                 &(weir_sink){.deliver = note_chain}, error);
}

static bool encode_memory(struct rig *rig, weir_error *error)
{
    return weir_source_open_memory(&rig->source, memory, sizeof memory, error) ||
           weir_output_open(&rig->output, "out", NULL, error) ||
           weir_engine_encode(rig->engine, NULL, rig->source, rig->output, error);
}

static bool cross_link(struct rig *rig, const weir_packet *packet, weir_error *error)
{
    uint8_t wire[LENGTH + WEIR_LINK_MAX_GROWTH];
    uint8_t arrived[LENGTH];
    uint8_t feedback[WEIR_LINK_MAX_FEEDBACK];
    size_t size;
    if (weir_link_encode(rig->encoder, packet->data, packet->length, wire, &size, error) ||
        weir_link_decode(rig->decoder, wire, size, arrived, sizeof arrived, &size, error))
        return true;
    note_result(arrived, size);
    return weir_link_feedback_is_due(rig->decoder) &&
           weir_link_read_feedback(rig->encoder, feedback,
                                   weir_link_write_feedback(rig->decoder, feedback), error);
}

static bool lossy_link(struct rig *rig, weir_error *error)
{
    if (weir_link_encoder_create(&rig->encoder, NULL, error) ||
        weir_link_decoder_create(&rig->decoder, NULL, error))
        return true;
    for (size_t i = 0; i < PACKETS; i++)
        if (cross_link(rig, &packets[i], error))
            return true;
    return false;
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCRIPT(burst, "", NULL),
        SCRIPT(queue, "copied", NULL),
        SCRIPT(queue, "lent", NULL),
        SCRIPT(chain_of_a_feed, "copied", NULL),
        SCRIPT(chain_of_a_feed, "lent", NULL),
        SCRIPT(encode_memory, "", NULL),
        SCRIPT(lossy_link, "", NULL),
    };
    cmocka_set_test_filter(argc > 1 ? argv[1] : NULL);
    return cmocka_run_group_tests(tests, make_packets, NULL);
}
