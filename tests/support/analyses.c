#include "tests/support/analyses.h"

#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>

static void put16(uint8_t *out, uint32_t value)
{
    out[0] = (uint8_t)(value >> 8);
    out[1] = (uint8_t)value;
}

/* The packet's number goes in the IP ID and the TCP window, so that no two are duplicates. */
static uint32_t put_transport(uint8_t *out, const struct scripted *packet, uint32_t number)
{
    if (packet->protocol != IPPROTO_TCP && packet->protocol != IPPROTO_UDP)
        return 0;
    put16(out, packet->from ? packet->from : 40000);
    put16(out + 2, packet->to ? packet->to : 80);
    if (packet->protocol == IPPROTO_UDP) {
        put16(out + 4, 8 + packet->size);
        return 8;
    }
    put16(out + 4, packet->sequence >> 16);
    put16(out + 6, packet->sequence);
    put16(out + 12, 0x5010U | packet->flags);
    put16(out + 14, number);
    return 20;
}

static uint32_t put_headers(uint8_t *frame, const struct scripted *packet, uint32_t number)
{
    uint8_t *ip = frame + 14;
    const uint32_t ip_size = packet->is_ipv6 ? 40 : 20;
    const uint32_t transport_size = put_transport(ip + ip_size, packet, number);
    const uint32_t length = transport_size + packet->size + (packet->is_ipv6 ? 0 : ip_size);
    put16(frame + 12, packet->is_ipv6 ? 0x86dd : 0x0800);
    put16(ip + (packet->is_ipv6 ? 4 : 2), length > UINT16_MAX ? 0 : length);
    ip[0] = packet->is_ipv6 ? 0x60 : 0x45;
    ip[packet->is_ipv6 ? 6 : 9] = packet->protocol;
    ip[packet->is_ipv6 ? 23 : 15] = packet->host;
    if (!packet->is_ipv6) {
        put16(ip + 4, number % UINT16_MAX + 1);
        put16(ip + 6, packet->fragment);
    }
    return 14 + ip_size + transport_size;
}

static void start_script(struct script *script)
{
    put_section(&script->capture, false);
    for (uint32_t i = 0; i < SCRIPT_INTERFACES; i++)
        put_interface(&script->capture, &(struct built_interface){ETHERNET, .time_resolution = 9});
    script->time = SCRIPT_START;
}

void script_add(struct script *script, struct scripted packet)
{
    if (script->capture.file.size == 0)
        start_script(script);
    packet.protocol = packet.protocol ? packet.protocol : IPPROTO_TCP;
    uint8_t *frame = calloc(1, 128 + packet.size);
    assert_non_null(frame);
    const uint32_t headers = put_headers(frame, &packet, script->count++);
    if (packet.payload)
        memcpy(frame + headers, packet.payload, packet.size);
    const struct packet_facts facts = {
        .time = packet.time ? packet.time : script->time,
        .length = headers + packet.size - packet.cut,
        .wire_length = headers + packet.size,
        .interface = packet.interface,
    };
    for (uint32_t i = 0; i <= packet.copies; i++)
        put_packet_block(&script->capture,
                         facts.time == WEIR_NO_TIME ? SIMPLE_PACKET_BLOCK : ENHANCED_PACKET_BLOCK,
                         facts, (uint64_t)facts.time, frame);
    script->time += ONE_SECOND / 1000;
    free(frame);
}

struct path script_save(struct script *script)
{
    if (script->capture.file.size == 0)
        start_script(script);
    const struct path path =
        scratch_file("script.pcapng", script->capture.file.data, script->capture.file.size);
    built_capture_free(&script->capture);
    *script = (struct script){0};
    return path;
}

void analyzer_open(struct analyzer *analyzer)
{
    weir_error *error = &analyzer->error;
    assert_ok(weir_engine_create(&analyzer->engine, error), error);
    assert_ok(weir_engine_set(analyzer->engine, WEIR_BACKEND, analyzer->backend, error), error);
    assert_ok(weir_engine_set(analyzer->engine, WEIR_THREADS, analyzer->threads, error), error);
    assert_ok(weir_engine_set(analyzer->engine, WEIR_BATCH_SIZE, analyzer->batch_size, error),
              error);
    assert_ok(weir_dedup_create(&analyzer->dedup, error), error);
    assert_ok(weir_analysis_create(&analyzer->analysis, error), error);
}

void analyzer_close(struct analyzer *analyzer)
{
    weir_analysis_destroy(analyzer->analysis);
    weir_dedup_destroy(analyzer->dedup);
    assert_no_fault(analyzer->engine);
    weir_engine_destroy(analyzer->engine);
}

static void add_checked(weir_tally *sum, const weir_tally *part)
{
    assert_true(part->duplicate_packets <= part->packets);
    assert_true(part->duplicate_bytes + part->payload_bytes <= part->bytes);
    assert_true(part->retransmitted_bytes + part->other_repeated_bytes <= part->payload_bytes);
    assert_true(part->redundant_retransmitted_bytes <= part->retransmitted_bytes);
    assert_int_equal(part->redundant_bytes,
                     part->redundant_retransmitted_bytes + part->other_repeated_bytes);
    assert_int_equal(part->net_saved_bytes, part->redundant_bytes - part->overhead_bytes);
    weir_tally_add(sum, part);
}

static void check_tallies(const weir_analysis_report *report)
{
    weir_tally sums[3] = {report->untimed};
    for (size_t i = 0; i < report->bin_count; i++)
        add_checked(&sums[0], &report->bins[i]);
    for (size_t i = 0; i < report->interface_count; i++)
        add_checked(&sums[1], &report->interfaces[i].tally);
    for (size_t i = 0; i < report->service_count; i++) {
        add_checked(&sums[2], &report->services[i].tally);
        assert_true(i == 0 ||
                    report->services[i - 1].tally.bytes >= report->services[i].tally.bytes);
    }
    for (size_t i = 0; i < COUNT_OF(sums); i++)
        assert_memory_equal(&sums[i], &report->total, sizeof report->total);
    assert_true(report->bin_count <= WEIR_MAX_TIME_BINS);
    assert_true(report->bin_count == 0 ||
                (report->bins[0].packets > 0 && report->bins[report->bin_count - 1].packets > 0));
}

static void check_matches(const weir_analysis_report *report)
{
    weir_length_class sum = {0};
    for (size_t i = 0; i < report->length_count; i++) {
        const weir_length_class *class = &report->lengths[i];
        assert_in_range(class->bytes, class->matches * class->min_length,
                        class->matches * class->max_length);
        sum.matches += class->matches;
        sum.bytes += class->bytes;
    }
    assert_int_equal(sum.matches, report->matches);
    assert_int_equal(sum.bytes, report->total.redundant_bytes);

    for (size_t i = 1; i < report->cache_count; i++)
        assert_true(report->caches[i - 1].net_saved_bytes <= report->caches[i].net_saved_bytes);
    const weir_cache_savings *whole = &report->caches[report->cache_count - 1];
    assert_int_equal(whole->redundant_bytes, report->total.redundant_bytes);
    assert_int_equal(whole->net_saved_bytes, report->total.net_saved_bytes);
}

const weir_analysis_report *checked_report(const struct analyzer *analyzer)
{
    const weir_analysis_report *report = weir_analysis_get_report(analyzer->analysis);
    const weir_tally total = weir_analysis_totals(analyzer->analysis);
    assert_memory_equal(&total, &report->total, sizeof total);
    check_tallies(report);
    check_matches(report);
    const weir_engine *engine = analyzer->engine;
    assert_int_equal(total.packets + weir_engine_counter(engine, WEIR_PACKETS_FILTERED),
                     weir_engine_counter(engine, WEIR_PACKETS_IN));
    if (!analyzer->filter)
        assert_int_equal(total.bytes, weir_engine_counter(engine, WEIR_BYTES_IN));
    assert_int_equal(total.payload_bytes, weir_engine_counter(engine, WEIR_PAYLOAD_BYTES));
    assert_int_equal(total.redundant_bytes, weir_engine_counter(engine, WEIR_REDUNDANT_BYTES));
    assert_int_equal(total.duplicate_packets, weir_dedup_count(analyzer->dedup, WEIR_DUPLICATES));
    return report;
}

const weir_analysis_report *analyze_source(struct analyzer *analyzer, weir_source *source)
{
    if (!analyzer->engine)
        analyzer_open(analyzer);
    analyzer->status = weir_engine_analyze(analyzer->engine, analyzer->dedup, &analyzer->options,
                                           source, analyzer->analysis, &analyzer->error);
    weir_source_close(source);
    if (analyzer->status != WEIR_ERROR_DAMAGED)
        assert_ok(analyzer->status, &analyzer->error);
    return checked_report(analyzer);
}

const weir_analysis_report *analyze_file(struct analyzer *analyzer, struct path path)
{
    weir_source *source;
    assert_ok(weir_source_open_file(&source, path.text, analyzer->filter, &analyzer->error),
              &analyzer->error);
    const weir_analysis_report *report = analyze_source(analyzer, source);
    assert_ok(analyzer->status, &analyzer->error);
    return report;
}
