#include "tests/dpdk/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/net.h"

enum { MAX_MADE = 1 << 17, IP_SIZE = 20, LONGEST_HEADERS = 22 };

static uint8_t *put_be16(uint8_t *out, uint32_t value)
{
    out[0] = (uint8_t)(value >> 8);
    out[1] = (uint8_t)value;
    return out + 2;
}

/* The message is all from its `seed`; `tags` is from 0 to 2. */
static uint32_t put_frame(uint8_t *frame, uint64_t seed, uint32_t size, uint32_t tags)
{
    static const uint8_t addresses[] = {2, 0, 0, 0, 0, 2, 2, 0, 0, 0, 0, 1};
    memcpy(frame, addresses, sizeof addresses);
    uint8_t *out = frame + sizeof addresses;
    if (tags == 2)
        out = put_be16(put_be16(out, 0x88a8), 100);
    if (tags > 0)
        out = put_be16(put_be16(out, 0x8100), 7);
    out = put_be16(out, 0x0800);
    random_fill(&seed, out, size);
    put_be16(put_be16(put_be16(put_be16(out, 0x4500), size), random_between(&seed, 1, 0xffff)), 0);
    put_be16(out + 8, 64 << 8 | 17);
    out[12] = out[16] = 10;
    put_be16(put_be16(out + IP_SIZE + 2, random_between(&seed, 53, 54)), size - IP_SIZE);
    return (uint32_t)(out - frame) + size;
}

struct path make_capture(const char *name, uint64_t seed, uint32_t count, uint32_t longest)
{
    static uint8_t frame[MAX_MADE];
    struct bytes file = {0};
    const uint32_t header[] = {PCAP_NANOSECONDS, 2 | 4 << 16, 0, 0, 262144, ETHERNET};
    bytes_append(&file, header, sizeof header);
    const uint32_t most = longest - LONGEST_HEADERS;
    uint64_t message = random_next(&seed);
    uint32_t size = most;
    for (uint32_t i = 0; i < count; i++) {
        if (i > 0 && random_between(&seed, 0, 4) > 0) {
            message = random_next(&seed);
            size = random_between(&seed, 46, random_between(&seed, 0, 9) || most < 200 ? 78 : most);
        }
        const uint32_t length =
            put_frame(frame, message, size, i ? random_between(&seed, 0, 2) : 2);
        const uint32_t record[] = {1700000000, i * 1000, length, length};
        bytes_append(&file, record, sizeof record);
        bytes_append(&file, frame, length);
    }
    const struct path path = scratch_file(name, file.data, file.size);
    free(file.data);
    return path;
}

struct text text_of(const char *format, ...)
{
    struct text text;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text.text, sizeof text.text, format, arguments);
    va_end(arguments);
    return text;
}

weir_live_options live_options(void)
{
    weir_live_options options = weir_live_defaults();
    options.buffer_size = 2 << 20;
    options.dpdk.eal = "--no-pci";
    return options;
}

weir_source *open_file(const char *path)
{
    weir_error error;
    weir_source *source;
    assert_ok(weir_source_open_file(&source, path, NULL, &error), &error);
    return source;
}

weir_source *open_live(const char *name, weir_live_options options)
{
    weir_error error;
    weir_source *source;
    assert_ok(weir_source_open_live(&source, &name, 1, &options, &error), &error);
    return source;
}

weir_transmitter *open_transmitter(const weir_source *source, const char *name,
                                   weir_dpdk_options dpdk)
{
    weir_error error;
    weir_transmitter *transmitter;
    const weir_transmit_options options = {.dpdk = dpdk};
    assert_ok(weir_transmitter_open(&transmitter, source, name, &options, &error), &error);
    return transmitter;
}

void expect_no_input(const char *name, weir_live_options options, weir_status status,
                     const char *cause)
{
    weir_error error;
    weir_source *source;
    assert_int_not_equal(weir_source_open_live(&source, &name, 1, &options, &error), WEIR_OK);
    assert_contains(error.message, cause);
    assert_int_equal(error.status, status);
}

void expect_no_output(const weir_source *source, const char *name, const char *cause)
{
    weir_error error;
    weir_transmitter *transmitter;
    const weir_transmit_options options = {.dpdk = live_options().dpdk};
    assert_int_equal(weir_transmitter_open(&transmitter, source, name, &options, &error),
                     WEIR_ERROR_ARGUMENT);
    assert_contains(error.message, cause);
}

static weir_status deliver(void *context, const weir_results *results, const void *rendered,
                           size_t rendered_size, weir_error *error)
{
    struct run *run = context;
    const uint32_t count = results->packets->count;
    if (count == 0)
        return WEIR_OK;
    const weir_sink collecting = collecting_sink(&run->seen);
    collecting.deliver(collecting.context, results, rendered, rendered_size, error);
    if (results->verdicts)
        bytes_append(&run->verdicts, results->verdicts, count * sizeof(weir_verdict));
    weir_status status = WEIR_OK;
    if (run->transmitter) {
        const weir_sink sending = weir_transmitter_sink(run->transmitter);
        status = sending.deliver(sending.context, results, NULL, 0, error);
    }
    run->delivered = run->seen.keep.size;
    return status;
}

static void *run_here(void *context)
{
    struct run *run = context;
    weir_sink sink = collecting_sink(&run->seen);
    sink.context = run;
    sink.deliver = deliver;
    weir_error *error = &run->seen.error;
    run->seen.status = run->task == FINGERPRINT
                           ? weir_engine_run(run->engine, run->source, &sink, error)
                           : weir_engine_dedup(run->engine, run->dedup, run->source, &sink, error);
    run->has_ended = true;
    return NULL;
}

void run_start(struct run *run)
{
    weir_error error;
    const weir_backend backend = run->backend ? run->backend : WEIR_BACKEND_CPU;
    assert_ok(weir_engine_create(&run->engine, &error), &error);
    assert_ok(weir_engine_set(run->engine, WEIR_BACKEND, backend, &error), &error);
    assert_ok(weir_engine_set(run->engine, WEIR_THREADS, 3, &error), &error);
    assert_ok(weir_engine_activate(run->engine, &error), &error);
    run->dedup = dedup_with(&(struct rule){.window = 3600 * SECOND});
    assert_int_equal(pthread_create(&run->thread, NULL, run_here, run), 0);
}

weir_status run_join(struct run *run)
{
    wait_until(run->has_ended);
    pthread_join(run->thread, NULL);
    assert_false(run->seen.was_out_of_order);
    return run->seen.status;
}

void run_stop_after(struct run *run, size_t count)
{
    wait_until(run->delivered >= count || run->has_ended);
    weir_source_stop(run->source);
    assert_ok(run_join(run), &run->seen.error);
}

void run_whole(struct run *run)
{
    run_start(run);
    assert_ok(run_join(run), &run->seen.error);
}

void run_free(struct run *run)
{
    weir_transmitter_close(run->transmitter);
    weir_source_close(run->source);
    weir_dedup_destroy(run->dedup);
    weir_engine_destroy(run->engine);
    collection_free(&run->seen);
    free(run->verdicts.data);
}

static void forget_times(struct run *run)
{
    for (size_t i = 0; i < run->seen.keep.size; i++) {
        ((struct packet_facts *)run->seen.packets.data)[i].time = 0;
        if (run->verdicts.size)
            ((weir_verdict *)run->verdicts.data)[i].gap = 0;
    }
}

static void run_file(struct run *run, const char *path, const char *filter)
{
    weir_error error;
    assert_ok(weir_source_open_file(&run->source, path, filter, &error), &error);
    run_whole(run);
}

void expect_like_file(struct run *run, const char *path, const char *filter, enum timing timing)
{
    struct run file = {.task = run->task};
    run_file(&file, path, filter);
    if (timing == ANY_TIMES) {
        forget_times(run);
        forget_times(&file);
    }
    assert_true(run->task == FINGERPRINT ? file.seen.hits.size > 0
                                         : weir_dedup_count(file.dedup, WEIR_DUPLICATES) > 0);
    assert_true(!filter || memchr(file.seen.keep.data, 0, file.seen.keep.size));
    assert_bytes_equal(run->seen.keep, file.seen.keep);
    assert_bytes_equal(run->seen.packets, file.seen.packets);
    assert_bytes_equal(run->seen.hits, file.seen.hits);
    assert_bytes_equal(run->verdicts, file.verdicts);
    for (weir_source_counter counter = 0; counter <= WEIR_PACKETS_CUT; counter++)
        assert_int_equal(weir_source_count(run->source, counter), 0);
    run_free(&file);
}

struct path without_copies(const char *path)
{
    struct run file = {.task = DEDUPLICATE};
    run_file(&file, path, NULL);
    struct split_pcap pcap = split_pcap(path);
    bool *is_copy = test_calloc(pcap.count, sizeof *is_copy);
    for (size_t i = 0; i < pcap.count; i++)
        is_copy[i] = ((const weir_verdict *)file.verdicts.data)[i].is_duplicate;
    const struct path kept = save_flagged_records("kept.pcap", &pcap, is_copy, false);
    test_free(is_copy);
    split_pcap_free(&pcap);
    run_free(&file);
    return kept;
}
