#include "tests/support/net_listener.h"

#include <stdlib.h>
#include <unistd.h>

#include "tests/support/split_pcap.h"

static void take_notes(struct listener *listener, const weir_results *results)
{
    const weir_packets *packets = results->packets;
    for (uint32_t at = 0; results->part == 0 && at < packets->count; at++) {
        const struct heard heard = {
            .facts = {packets->time[at], packets->length[at], packets->wire_length[at],
                      checksum_of(packets->data + packets->offset[at], packets->length[at]),
                      packets->interface[at], packets->link_type[at]},
            .verdict = results->verdicts ? results->verdicts[at] : (weir_verdict){0},
            .keep = packets->keep[at],
        };
        bytes_append(&listener->notes, &heard, sizeof heard);
    }
    struct heard *all = (struct heard *)listener->notes.data;
    for (const weir_hit *hit = results->hits; hit != results->hits + results->hit_count; hit++)
        all[packets->first_number - 1 + hit->packet].fingerprints_xor ^=
            hit->fingerprint + hit->offset;
}

static weir_status deliver(void *context, const weir_results *results, const void *rendered,
                           size_t rendered_size, weir_error *error)
{
    struct listener *listener = context;
    while (listener->is_stalled)
        usleep(1000);
    if (listener->job != ONLY_COUNTS)
        take_notes(listener, results);
    if (!listener->transmitter)
        return WEIR_OK;
    const weir_sink next = weir_transmitter_sink(listener->transmitter);
    return next.deliver(next.context, results, rendered, rendered_size, error);
}

static void *run(void *context)
{
    struct listener *self = context;
    const weir_sink sink = {.context = self, .deliver = deliver};
    if (self->job == FINDS_COPIES)
        self->status =
            weir_engine_dedup(self->engine, self->dedup, self->source, &sink, &self->error);
    else if (self->job == FINDS_FINGERPRINTS)
        self->status = weir_engine_run(self->engine, self->source, &sink, &self->error);
    else
        self->status = weir_engine_forward(self->engine, self->source, &sink, &self->error);
    self->has_ended = true;
    return NULL;
}

static struct listener *listen_to(weir_source *source)
{
    /* Not on the stack, which a failing test leaves while the thread runs. */
    struct listener *listener = calloc(1, sizeof *listener);
    assert_non_null(listener);
    listener->source = source;
    weir_error error;
    assert_ok(weir_engine_create(&listener->engine, &error), &error);
    assert_ok(weir_engine_set(listener->engine, WEIR_BACKEND, WEIR_BACKEND_CPU, &error), &error);
    assert_ok(weir_engine_set(listener->engine, WEIR_THREADS, 2, &error), &error);
    assert_ok(weir_dedup_create(&listener->dedup, &error), &error);
    assert_ok(weir_dedup_set(listener->dedup, WEIR_DEDUP_WINDOW, UINT64_C(60000000000), &error),
              &error);
    return listener;
}

static weir_status open_live(weir_source **source, const char *const *names,
                             const weir_live_options *options, weir_error *error)
{
    const weir_live_options defaults = weir_live_defaults();
    size_t count = 0;
    while (names[count])
        count++;
    return weir_source_open_live(source, names, count, options ? options : &defaults, error);
}

struct listener *listener_open(const char *const *names, const weir_live_options *options)
{
    weir_source *source;
    weir_error error;
    assert_ok(open_live(&source, names, options, &error), &error);
    return listen_to(source);
}

const char *refusal_of_input(const char *name, const weir_live_options *options)
{
    static weir_error error;
    weir_source *source;
    assert_int_not_equal(open_live(&source, NAMES(name), options, &error), WEIR_OK);
    return error.message;
}

struct listener *listener_open_file(const char *path, const char *filter)
{
    weir_source *source;
    weir_error error;
    assert_ok(weir_source_open_file(&source, path, filter, &error), &error);
    return listen_to(source);
}

void listener_send_to(struct listener *listener, const char *output)
{
    weir_error error;
    assert_ok(weir_transmitter_open(&listener->transmitter, listener->source, output,
                                    &(weir_transmit_options){0}, &error),
              &error);
}

struct listener *listener_start(struct listener *listener, enum listener_job job)
{
    listener->job = job;
    assert_int_equal(pthread_create(&listener->thread, NULL, run, listener), 0);
    return listener;
}

void listener_join(struct listener *listener)
{
    wait_until(listener->has_ended);
    pthread_join(listener->thread, NULL);
    listener->heard = (const struct heard *)listener->notes.data;
    listener->count = listener->notes.size / sizeof(struct heard);
}

void listener_stop(struct listener *listener)
{
    weir_source_stop(listener->source);
    listener_join(listener);
    assert_ok(listener->status, &listener->error);
}

void listener_free(struct listener *listener)
{
    weir_transmitter_close(listener->transmitter);
    weir_source_close(listener->source);
    weir_dedup_destroy(listener->dedup);
    weir_engine_destroy(listener->engine);
    free(listener->notes.data);
    free(listener);
}

uint64_t listener_packets(const struct listener *listener)
{
    return weir_engine_counter(listener->engine, WEIR_PACKETS_IN);
}

uint64_t listener_drops(const struct listener *listener)
{
    return weir_source_count(listener->source, WEIR_CAPTURE_DROPS) +
           weir_source_count(listener->source, WEIR_BUFFER_DROPS);
}

void assert_heard_capture(const struct listener *listener, const char *path)
{
    struct split_pcap pcap = split_pcap(path);
    assert_int_equal(listener_drops(listener), 0);
    assert_int_equal(listener->count, pcap.count);
    for (size_t at = 0; at < pcap.count; at++) {
        const struct split_record *record = &pcap.records[at];
        const struct packet_facts *facts = &listener->heard[at].facts;
        assert_int_equal(facts->length, record->length);
        assert_int_equal(facts->wire_length, record->length);
        assert_int_equal(facts->checksum, checksum_of(record->frame, record->length));
    }
    split_pcap_free(&pcap);
}

struct listener *listener_start_stage(const char *input, const char *output, uint64_t max_delay)
{
    weir_live_options options = weir_live_defaults();
    options.max_delay = max_delay;
    options.forwards = true;
    struct listener *stage = listener_open(NAMES(input), &options);
    listener_send_to(stage, output);
    return listener_start(stage, FINDS_COPIES);
}
