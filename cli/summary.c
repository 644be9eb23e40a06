#include "cli/summary.h"

#include <stdio.h>
#include <string.h>

#include <weir/timeline.h>

#include "cli/clock.h"
#include "cli/device_use.h"
#include "cli/inputs.h"
#include "cli/latency.h"
#include "cli/text.h"

static bool uses_cuda(const weir_engine *engine)
{
    const uint64_t backend = weir_engine_get(engine, WEIR_BACKEND);
    return backend == WEIR_BACKEND_CUDA || backend == WEIR_BACKEND_HYBRID;
}

static bool uses_isa(const struct reading *reading)
{
    return reading->steps->uses_isa &&
           weir_engine_get(reading->engine, WEIR_BACKEND) != WEIR_BACKEND_CUDA;
}

static struct choice_name chosen(const weir_engine *engine, weir_setting setting, const char *names)
{
    return choice_name(names, weir_engine_get(engine, setting));
}

static void print_speed(const struct reading *reading, double seconds)
{
    const weir_engine *engine = reading->engine;
    fputs(chosen(engine, WEIR_BACKEND, BACKEND_CHOICES).text, stderr);
    if (uses_isa(reading))
        fprintf(stderr, " %s", chosen(engine, WEIR_ISA, ISA_CHOICES).text);
    if (uses_cuda(engine))
        fprintf(stderr, ", %s", count_of(weir_engine_get(engine, WEIR_STREAMS), "stream").text);
    fprintf(stderr, ", %s: %s, %s", count_of(weir_engine_get(engine, WEIR_THREADS), "thread").text,
            time_of(seconds).text, rate_of(bytes_processed(&reading->meters), seconds).text);
    const weir_limit limit = weir_engine_limit(engine);
    /* The share of the input is the time that was to spare. */
    if (strcmp(limit.step, "input") == 0)
        fprintf(stderr, "; limited by input (%.0f%% idle)", 100 * limit.share);
    else if (limit.step[0])
        fprintf(stderr, "; limited by %s (%.0f%% busy)", limit.step, 100 * limit.share);
    fputc('\n', stderr);
}

/* The rates are those of the output where the command only sends. */
struct traffic {
    uint64_t packets, bytes;
    double seconds;
};

static struct traffic traffic_moved(const struct reading *reading)
{
    const uint64_t *count = reading->account.count;
    bool only_sends = reading->options->command->id == REPLAY;
    return (struct traffic){
        .packets = only_sends ? count[SENT] : weir_engine_counter(reading->engine, WEIR_PACKETS_IN),
        .bytes = count[only_sends ? BYTES_SENT : BYTES_IN],
        .seconds = seconds_of(weir_engine_counter(reading->engine, WEIR_RUN_NANOSECONDS)),
    };
}

static void print_rates(const struct reading *reading)
{
    const struct traffic moved = traffic_moved(reading);
    fprintf(stderr, "%s; latency", traffic_of(moved.packets, moved.bytes, moved.seconds).text);
    for (size_t at = 0; at < PERCENTILE_COUNT; at++)
        fprintf(stderr, "%s %s %s", at > 0 ? "," : "", percentiles[at].name,
                duration_of(weir_engine_latency(reading->engine, percentiles[at].share), " ").text);
    fputc('\n', stderr);
}

void print_summary(const struct reading *reading, double seconds)
{
    const struct options *options = reading->options;
    reading->steps->print_findings(reading);
    bool can_lose = is_live(options) || reading->transmitter;
    if (can_lose)
        fprintf(stderr, "%s\n", sum_of(&reading->account, &reading->meters).text);
    if (can_lose || option_is_set(options, OPTION_LOOP) || option_is_set(options, OPTION_PRELOAD))
        print_rates(reading);
    /* Opening a port takes a while in which no packet moves. */
    print_speed(reading, can_lose ? traffic_moved(reading).seconds : seconds);
    print_device_shares(reading->engine);
}

static void report_rates(const struct reading *reading, json_t *report)
{
    const struct traffic moved = traffic_moved(reading);
    json_object_set_new(report, "packets_per_second",
                        json_real(per_second(moved.packets, moved.seconds)));
    json_object_set_new(report, "bits_per_second",
                        json_real(8 * per_second(moved.bytes, moved.seconds)));
    json_t *latency = json_object();
    for (size_t at = 0; at < PERCENTILE_COUNT; at++)
        report_number(latency, percentiles[at].key,
                      weir_engine_latency(reading->engine, percentiles[at].share));
    json_object_set_new(report, "latency_ns", latency);
}

static json_t *seconds_json(const weir_engine *engine, weir_counter nanoseconds)
{
    return json_real(seconds_of(weir_engine_counter(engine, nanoseconds)));
}

static json_t *limit_json(const weir_engine *engine)
{
    const weir_limit limit = weir_engine_limit(engine);
    return limit.step[0] ? json_pack("{ss sf}", "step", limit.step, "share", limit.share)
                         : json_null();
}

json_t *make_report(const struct reading *reading, double seconds)
{
    const weir_engine *engine = reading->engine;
    json_t *report = json_object();
    json_object_set_new(report, "backend",
                        json_string(chosen(engine, WEIR_BACKEND, BACKEND_CHOICES).text));
    if (uses_cuda(engine))
        report_number(report, "streams", weir_engine_get(engine, WEIR_STREAMS));
    if (uses_isa(reading))
        json_object_set_new(report, "isa", json_string(chosen(engine, WEIR_ISA, ISA_CHOICES).text));
    report_number(report, "threads", weir_engine_get(engine, WEIR_THREADS));
    report_number(report, "batch_size", weir_engine_get(engine, WEIR_BATCH_SIZE));
    json_object_set_new(report, "seconds", json_real(seconds));
    json_object_set_new(report, "startup_seconds", seconds_json(engine, WEIR_STARTUP_NANOSECONDS));
    json_object_set_new(report, "run_seconds", seconds_json(engine, WEIR_RUN_NANOSECONDS));
    json_object_set_new(report, "limit", limit_json(engine));
    report_devices(engine, report);
    report_number(report, "input_bytes", weir_engine_counter(engine, WEIR_INPUT_BYTES));
    if (reading->meters.command & CODERS) {
        reading->steps->add_to_report(reading, report);
        return report;
    }
    report_number(report, "packets_in", weir_engine_counter(engine, WEIR_PACKETS_IN));
    report_number(report, "packets_filtered", weir_engine_counter(engine, WEIR_PACKETS_FILTERED));
    report_number(report, "bytes_in", weir_engine_counter(engine, WEIR_BYTES_IN));
    reading->steps->add_to_report(reading, report);
    report_account(&reading->account, &reading->meters, report);
    report_rates(reading, report);
    return report;
}
