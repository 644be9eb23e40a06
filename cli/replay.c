/* weir replay */
#include <math.h>
#include <stdio.h>

#include "cli/reading.h"
#include "cli/text.h"

/* Twice deduplication's default window, so that a deduplicator downstream does not take one pass
 * for copies of the one before, even after some jitter. */
enum { MIN_LOOP_PERIOD = 100 * 1000 * 1000 };

#define LONGEST_PERIOD 1e15 /* nanoseconds, for a speed beyond reason */

struct replay {
    weir_sink transmitter;
    uint64_t cut; /* packets to send, of which the capture has only a part */
};

/* A pace on the command line takes the place of any in the INI file. */
static weir_status choose_pace(const struct options *options, struct pace *pace, weir_error *error)
{
    static const enum option_id paces[] = {OPTION_SPEED, OPTION_RATE, OPTION_TOP_SPEED};
    enum { PACES = sizeof paces / sizeof paces[0] };
    bool has_flag = false;
    for (size_t at = 0; at < PACES; at++)
        has_flag |= option_is_flag(options, paces[at]);

    *pace = (struct pace){WEIR_PACE_RECORDED, 1};
    bool is_chosen = false;
    for (size_t at = 0; at < PACES; at++) {
        enum option_id id = paces[at];
        if (!option_is_set(options, id) || option_is_flag(options, id) != has_flag)
            continue;
        if (is_chosen)
            return refuse_option(options, id, "give only one of --speed, --rate and --top-speed",
                                 error);
        is_chosen = true;
        *pace = id == OPTION_TOP_SPEED ? (struct pace){WEIR_PACE_NONE, 0}
                                       : options->given[id].value.pace;
    }
    return WEIR_OK;
}

static weir_status count_cut_and_send(void *context, const weir_results *results,
                                      const void *rendered, size_t rendered_size, weir_error *error)
{
    struct replay *replay = context;
    const weir_packets *packets = results->packets;
    for (uint32_t i = 0; i < packets->count; i++)
        replay->cut += packets->keep[i] && packets->length[i] < packets->wire_length[i];
    return replay->transmitter.deliver(replay->transmitter.context, results, rendered,
                                       rendered_size, error);
}

static weir_status send_packets(const struct reading *reading, weir_error *error)
{
    struct replay *replay = reading->context;
    replay->transmitter = weir_transmitter_sink(reading->transmitter);
    const weir_sink sink = {.context = replay, .deliver = count_cut_and_send};
    if (weir_engine_forward(reading->engine, reading->source, &sink, error) != WEIR_OK)
        return error->status;
    /* For a full output a file's packets wait, so only a stop can have dropped any others. */
    uint64_t unfit = weir_transmitter_count(reading->transmitter, WEIR_UNFIT_DROPS);
    if (unfit > 0)
        return weir_fail(error, WEIR_ERROR_SYSTEM, "%s could not be sent on %s",
                         count_of(unfit, "packet").text, option_text(reading->options, OPTION_TX));
    return WEIR_OK;
}

static void report_sent(const struct reading *reading, json_t *report)
{
    const struct replay *replay = reading->context;
    report_number(report, "packets_out", reading->account.count[SENT]);
    report_number(report, "packets_cut", replay->cut);
}

static void print_sent(const struct reading *reading)
{
    const uint64_t *count = reading->account.count;
    fprintf(stderr, "%s sent, %s\n", count_of(count[SENT], "packet").text,
            size_of(count[BYTES_SENT]).text);
}

weir_status run_replay(const struct options *options, weir_error *error)
{
    struct reading_steps steps = {
        .run = send_packets,
        .add_to_report = report_sent,
        .print_findings = print_sent,
    };
    if (!option_is_set(options, OPTION_TX))
        return weir_fail(error, WEIR_ERROR_ARGUMENT,
                         "replay needs an output: --tx IFACE, or --tx dpdk:DEVICE");
    if (choose_pace(options, &steps.pace, error) != WEIR_OK)
        return error->status;
    if (steps.pace.kind == WEIR_PACE_RECORDED)
        steps.loop.min_period = (uint64_t)fmin(MIN_LOOP_PERIOD * steps.pace.rate, LONGEST_PERIOD);

    struct replay replay = {0};
    weir_status status = run_reading(options, &steps, &replay, error);
    print_loss(replay.cut, "cut short in the capture, with only that part to send");
    return status;
}
