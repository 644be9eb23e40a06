/* Gathers the packets that are due into bursts, and sees each one sent or counted. */
#include "io/live/transmit.h"

#include <inttypes.h>
#include <pcap/pcap.h>
#include <stdlib.h>
#include <sys/param.h>

#include "io/capture.h"
#include "io/idle.h"
#include "io/link_type.h"
#include "io/source.h"

enum {
    TRANSMIT_COUNTERS = WEIR_STOPPED_DROPS + 1,
    FILE_PATIENCE_SECONDS = 10, /* longer than a link takes to negotiate */

    /* In nanoseconds. */
    LIVE_PATIENCE = 10000000, /* for all of a batch; it outlasts a reader's lost time slice */
    MIN_PAUSE = 1000,
    MAX_PAUSE = 1000000,
    STOP_CHECK_INTERVAL = 20000000,
};

struct weir_transmitter {
    const weir_source *source;
    struct outlet *outlet;
    struct pace_clock clock;
    _Atomic uint64_t counter[TRANSMIT_COUNTERS];

    struct pacer pacer;
    bool has_started;
    bool has_given_up; /* on the pace, after a stop: nothing more is sent */
    uint64_t start, now;

    uint64_t patience; /* left for this batch, where packets may be dropped */
    bool is_stalled;   /* it dropped packets, and has sent none since */

    weir_packet burst[MAX_BURST];
    uint32_t count;
    char name[];
};

/* Only the delivering thread adds, so this needs no locked instruction. */
static void count(weir_transmitter *transmitter, weir_transmit_counter counter, uint64_t more)
{
    _Atomic uint64_t *value = &transmitter->counter[counter];
    atomic_store_explicit(value, atomic_load_explicit(value, memory_order_relaxed) + more,
                          memory_order_relaxed);
}

static void count_drop(weir_transmitter *transmitter, weir_transmit_counter cause)
{
    count(transmitter, WEIR_TRANSMIT_DROPS, 1);
    count(transmitter, cause, 1);
}

static void count_sent(weir_transmitter *transmitter, const weir_packet *packets, uint32_t sent)
{
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < sent; i++)
        bytes += packets[i].length;
    count(transmitter, WEIR_PACKETS_SENT, sent);
    count(transmitter, WEIR_BYTES_SENT, bytes);
}

static uint64_t read_clock(weir_transmitter *transmitter)
{
    return transmitter->now = transmitter->clock.now(transmitter->clock.context);
}

/* Pauses grow with the wait, since a ring has room within microseconds and a link in seconds.
 * Gives the time that passed. */
static uint64_t back_off(weir_transmitter *transmitter, uint64_t waited)
{
    const uint64_t before = read_clock(transmitter);
    transmitter->clock.wait_until(transmitter->clock.context,
                                  before + MIN(MAX(waited / 2, MIN_PAUSE), MAX_PAUSE));
    return read_clock(transmitter) - before;
}

static bool may_drop(const weir_transmitter *transmitter)
{
    return transmitter->source->live_inputs || transmitter->source->is_stopped;
}

/* Waits a little, unless it is time to give up. `waited` is since a packet last left. */
static bool wait_for_room(weir_transmitter *transmitter, enum refusal refusal, uint64_t *waited)
{
    const bool is_brief = may_drop(transmitter);
    if (is_brief ? refusal == REFUSED_DOWN || transmitter->is_stalled || transmitter->patience == 0
                 : *waited >= FILE_PATIENCE_SECONDS * NANOSECONDS)
        return false;
    const uint64_t pause = back_off(transmitter, *waited);
    *waited += pause;
    /* A NIC's link takes seconds to come up, and catching up on those would flood it. */
    if (refusal == REFUSED_DOWN)
        transmitter->start += pause;
    if (is_brief)
        transmitter->patience -= MIN(pause, transmitter->patience);
    return true;
}

static weir_status give_up(weir_transmitter *transmitter, enum refusal refusal, uint32_t left,
                           weir_error *error)
{
    count(transmitter, WEIR_TRANSMIT_DROPS, left);
    transmitter->is_stalled = true;
    if (refusal == REFUSED_FOR_GOOD)
        return error->status;
    if (may_drop(transmitter))
        return WEIR_OK;
    return weir_fail(error, WEIR_ERROR_SYSTEM,
                     refusal == REFUSED_DOWN
                         ? "cannot send on %s: its link has been down for %d s; bring it up"
                         : "cannot send on %s: it has been full for %d s; check what reads from it",
                     transmitter->name, FILE_PATIENCE_SECONDS);
}

static weir_status send_burst(weir_transmitter *transmitter, weir_error *error)
{
    struct outlet *outlet = transmitter->outlet;
    const weir_packet *next = transmitter->burst;
    uint32_t left = transmitter->count;
    uint64_t waited = 0;
    transmitter->count = 0;
    while (left > 0) {
        enum refusal refusal = REFUSED_FULL;
        const uint32_t sent = outlet->ops->send(outlet, next, left, &refusal, error);
        count_sent(transmitter, next, sent);
        next += sent;
        left -= sent;
        if (sent > 0) {
            waited = 0;
            transmitter->is_stalled = false;
        }
        if (left == 0)
            break;
        if (refusal == REFUSED_UNFIT) {
            count_drop(transmitter, WEIR_UNFIT_DROPS);
            next++;
            left--;
        } else if (refusal == REFUSED_FOR_GOOD || !wait_for_room(transmitter, refusal, &waited)) {
            return give_up(transmitter, refusal, left, error);
        }
    }
    return WEIR_OK;
}

/* Returns when the packet is due, or with has_given_up. Before it waits, it sends the burst. */
static weir_status await_turn(weir_transmitter *transmitter, int64_t time, uint32_t length,
                              weir_error *error)
{
    if (!transmitter->has_started)
        transmitter->start = read_clock(transmitter);
    transmitter->has_started = true;
    const uint64_t offset = pacer_next(&transmitter->pacer, time, length);
    uint64_t due = transmitter->start + offset;
    /* An idle link earns no right to a burst above the rate. */
    if (transmitter->source->live_inputs && transmitter->pacer.pace != WEIR_PACE_RECORDED &&
        due + LIVE_PATIENCE < transmitter->now)
        transmitter->start += transmitter->now - LIVE_PATIENCE - due;
    if (due <= transmitter->now || due <= read_clock(transmitter))
        return WEIR_OK;
    if (send_burst(transmitter, error))
        return error->status;
    due = transmitter->start + offset;
    const uint64_t before = read_clock(transmitter);
    while (read_clock(transmitter) < due &&
           !(transmitter->has_given_up = transmitter->source->is_stopped))
        transmitter->clock.wait_until(transmitter->clock.context,
                                      MIN(due, transmitter->now + STOP_CHECK_INTERVAL));
    idle_nanoseconds += transmitter->now - before;
    return WEIR_OK;
}

static const char *describe_link(uint16_t link_type)
{
    const char *known = pcap_datalink_val_to_description(
        link_type == link_type_of_dlt(DLT_RAW) ? DLT_RAW : link_type);
    return known ? known : "unknown";
}

static weir_status refuse_link_type(const weir_transmitter *transmitter, weir_status status,
                                    const char *what, uint16_t link_type, weir_error *error)
{
    const uint16_t needed = transmitter->outlet->link_type;
    const bool is_cooked = link_type == DLT_LINUX_SLL || link_type == DLT_LINUX_SLL2;
    return weir_fail(
        error, status,
        "cannot send %s on %s: its link type is %u (%s), and the output's is %u (%s)%s", what,
        transmitter->name, link_type, describe_link(link_type), needed, describe_link(needed),
        is_cooked ? "; capture on one interface, since `any` drops the link header" : "");
}

static weir_status refuse_packet(weir_transmitter *transmitter, uint64_t number, uint16_t link_type,
                                 weir_error *error)
{
    if (send_burst(transmitter, error))
        return error->status;
    char what[32];
    snprintf(what, sizeof what, "packet %" PRIu64, number);
    return refuse_link_type(transmitter, WEIR_ERROR_FORMAT, what, link_type, error);
}

static weir_status deliver(void *context, const weir_results *results, const void *rendered,
                           size_t rendered_size, weir_error *error)
{
    (void)rendered, (void)rendered_size;
    weir_transmitter *transmitter = context;
    if (results->part > 0)
        return WEIR_OK;
    /* Copies, so that the stores to the burst cannot seem to change them. */
    const weir_packets packets = *results->packets;
    const weir_verdict *verdicts = results->verdicts;
    const uint16_t link_type = transmitter->outlet->link_type;
    const bool is_live = transmitter->source->live_inputs;
    const bool is_paced = transmitter->pacer.pace != WEIR_PACE_NONE;
    transmitter->patience = LIVE_PATIENCE;
    if (is_paced)
        read_clock(transmitter);

    for (uint32_t i = 0; i < packets.count; i++) {
        if (!packets.keep[i] || (verdicts && verdicts[i].is_duplicate))
            continue;
        if (packets.link_type[i] != link_type)
            return refuse_packet(transmitter, packets.first_number + i, packets.link_type[i],
                                 error);
        /* Downstream, a cut frame would pass for one that the network had damaged. */
        if (is_live && packets.length[i] < packets.wire_length[i]) {
            count_drop(transmitter, WEIR_UNFIT_DROPS);
            continue;
        }
        if (is_paced && !transmitter->has_given_up &&
            await_turn(transmitter, packets.time[i], packets.length[i], error))
            return error->status;
        if (transmitter->has_given_up) {
            count_drop(transmitter, WEIR_STOPPED_DROPS);
            continue;
        }
        const uint8_t *frame = packets.data + packets.offset[i];
        __builtin_prefetch(frame); /* another core read it last */
        transmitter->burst[transmitter->count++] = (weir_packet){.data = frame,
                                                                 .time = packets.time[i],
                                                                 .length = packets.length[i],
                                                                 .link_type = link_type};
        if (transmitter->count == MAX_BURST && send_burst(transmitter, error))
            return error->status;
    }
    return send_burst(transmitter, error);
}

weir_sink weir_transmitter_sink(weir_transmitter *transmitter)
{
    return (weir_sink){.context = transmitter, .deliver = deliver};
}

static weir_status check_link_type(const weir_transmitter *transmitter, const char *input,
                                   uint16_t link_type, weir_error *error)
{
    if (link_type == transmitter->outlet->link_type)
        return WEIR_OK;
    return refuse_link_type(transmitter, WEIR_ERROR_ARGUMENT, input, link_type, error);
}

/* Those of pcapng are known only as its packets come. */
static weir_status check_link_types(const weir_transmitter *transmitter, weir_error *error)
{
    const weir_source *source = transmitter->source;
    for (size_t i = 0; i < source->live_input_count; i++)
        if (check_link_type(transmitter, source->live_inputs[i].name,
                            source->live_inputs[i].link_type, error))
            return error->status;
    if (!source->capture_header || !pcap_format_of(source->capture_header))
        return WEIR_OK;
    struct capture capture = {0};
    weir_status status = capture_start(&capture, source->capture_header, error);
    if (status == WEIR_OK)
        status = check_link_type(transmitter, "the capture", capture.interfaces->link_type, error);
    free(capture.interfaces);
    return status;
}

weir_status transmitter_open_on(weir_transmitter **transmitter, const weir_source *source,
                                const char *name, struct outlet *outlet, struct pacer pacer,
                                struct pace_clock clock, weir_error *error)
{
    *transmitter = NULL;
    const size_t name_size = strlen(name) + 1;
    weir_transmitter *opened = malloc(sizeof *opened + name_size);
    if (!opened) {
        weir_fail_errno(error, "cannot send on %s", name);
        outlet->ops->close(outlet);
        return error->status;
    }
    *opened =
        (weir_transmitter){.source = source, .outlet = outlet, .clock = clock, .pacer = pacer};
    memcpy(opened->name, name, name_size);
    const weir_status status = check_link_types(opened, error);
    if (status == WEIR_OK)
        *transmitter = opened;
    else
        weir_transmitter_close(opened);
    return status;
}

uint64_t weir_transmitter_count(const weir_transmitter *transmitter, weir_transmit_counter counter)
{
    return (unsigned)counter < TRANSMIT_COUNTERS ? transmitter->counter[counter] : 0;
}

void weir_transmitter_close(weir_transmitter *transmitter)
{
    if (transmitter)
        transmitter->outlet->ops->close(transmitter->outlet);
    free(transmitter);
}
