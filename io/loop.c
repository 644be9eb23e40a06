/* Learns from a loop's first pass how far time must move for each of the others. */
#include "io/loop.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

__extension__ typedef unsigned __int128 wide_uint;

static void close_loop(weir_source *source)
{
    struct loop *loop = (struct loop *)source;
    loop->free_kind(loop);
    free(loop->capture.interfaces);
    free(loop);
}

const struct loop *loop_of(const weir_source *source)
{
    return source->ops && source->ops->close == close_loop ? (const struct loop *)source : NULL;
}

/* A least common multiple. Every step divides a second, so the quantum does too. */
static void admit_last_interface(struct loop *loop)
{
    const struct interface *interface =
        &loop->capture.interfaces[loop->capture.interface_count - 1];
    uint64_t step = (uint64_t)interface->tick_nanoseconds;
    if (step == 0)
        step = interface->time_resolution & BINARY_RESOLUTION ? NANOSECONDS >> 9 : 1;
    uint64_t divisor = step;
    for (uint64_t rest = loop->quantum; rest != 0;) {
        const uint64_t next = divisor % rest;
        divisor = rest;
        rest = next;
    }
    loop->quantum *= step / divisor;
}

weir_status loop_start(struct loop *loop, const weir_source *reader, const struct source_ops *ops,
                       void (*free_kind)(struct loop *loop), const weir_loop_options *options,
                       weir_error *error)
{
    loop->ops = *ops;
    loop->ops.close = close_loop;
    loop->source.ops = &loop->ops;
    loop->source.capture_header = memcpy(loop->header, reader->capture_header, sizeof loop->header);
    loop->free_kind = free_kind;
    loop->options = *options;
    loop->earliest = INT64_MAX;
    loop->latest = INT64_MIN;
    loop->quantum = 1;
    if (capture_start(&loop->capture, loop->header, error))
        return error->status;
    if (capture_is_pcap(&loop->capture))
        admit_last_interface(loop);
    return WEIR_OK;
}

/* Blocks that are not packets. */
static weir_status survey_others(struct loop *loop, const uint8_t *data, uint32_t at, uint32_t end,
                                 weir_error *error)
{
    while (at < end) {
        const struct pcapng_block other = pcapng_block_at(data + at, loop->capture.is_swapped);
        if (pcapng_follow(&loop->capture, other, error))
            return error->status;
        if (other.type == SECTION_HEADER)
            loop->sections++;
        if (other.type == INTERFACE_DESCRIPTION)
            admit_last_interface(loop);
        at += other.size;
    }
    return WEIR_OK;
}

/* By the packets' offsets, and not from record to record, so that the reads can overlap. */
static weir_status survey_definitions(struct loop *loop, const struct block *block,
                                      weir_error *error)
{
    const weir_packets packets = block->packets;
    uint32_t at = block->data_begin;
    for (uint32_t i = 0; i < packets.count; i++) {
        if (survey_others(loop, packets.data, at, pcapng_packet_begin(&packets, i), error))
            return error->status;
        at = pcapng_packet_end(&packets, i);
    }
    return survey_others(loop, packets.data, at, block->data_end, error);
}

weir_status loop_survey(struct loop *loop, const struct block *block, weir_error *error)
{
    const weir_packets packets = block->packets;
    int64_t earliest = loop->earliest;
    int64_t latest = loop->latest;
    uint32_t timed = 0;
    for (uint32_t i = 0; i < packets.count; i++) {
        if (packets.time[i] == WEIR_NO_TIME)
            continue;
        earliest = MIN(earliest, packets.time[i]);
        latest = MAX(latest, packets.time[i]);
        timed++;
    }
    loop->earliest = earliest;
    loop->latest = latest;
    loop->timed_packets += timed;
    loop->packets += packets.count;
    return capture_is_pcap(&loop->capture) ? WEIR_OK : survey_definitions(loop, block, error);
}

static wide_uint choose_period(const struct loop *loop)
{
    const uint64_t span = (uint64_t)loop->latest - (uint64_t)loop->earliest;
    const uint64_t mean_gap = span / MAX(loop->timed_packets - 1, 1);
    const uint64_t gap = loop->options.gap ? loop->options.gap : MAX(mean_gap, 1);
    const wide_uint period = MAX((wide_uint)span + gap, loop->options.min_period);
    return (period + loop->quantum - 1) / loop->quantum * loop->quantum;
}

void loop_plan(struct loop *loop)
{
    loop->passes = loop->options.passes ? loop->options.passes : UINT64_MAX;
    if (loop->packets == 0 || loop->ending.status != WEIR_OK)
        loop->passes = 1;
    if (loop->timed_packets == 0)
        return;
    const wide_uint period = choose_period(loop);
    const uint64_t repeats = (uint64_t)(((uint64_t)INT64_MAX - (uint64_t)loop->latest) / period);
    loop->period = (uint64_t)period;
    if (loop->passes - 1 > repeats) {
        loop->passes = repeats + 1;
        weir_fail(&loop->ending, WEIR_ERROR_ARGUMENT,
                  "the loop cannot go on after pass %" PRIu64
                  ": its times would pass the year 2262",
                  loop->passes);
    }
}

weir_status loop_end(const struct loop *loop, weir_error *error)
{
    if (loop->ending.status != WEIR_OK)
        *error = loop->ending;
    return loop->ending.status;
}
