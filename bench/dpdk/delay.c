/* The delay from a port's receive ring to its transmit ring, as two threads outside weir see it.
 * A packet's delay starts when it was due, so a sender that is held up hides nothing. */
#include <inttypes.h>

#include "bench/dpdk/rows.h"
#include "io/clock.h"

enum {
    PACKETS = 6 * MILLION,
    IN_RING = 4096, /* as a NIC's */
    OUT_RING = 4096,
    TAKEN = 256,
    MAX_MICROSECONDS = 100000,
    DEFAULT_MAX_DELAY = 100000,
    WARM_UP = 400000000,
};

struct ends {
    struct feed *feed;
    struct rte_ring *in, *out;
    double gap; /* nanoseconds between bursts, or 0 if none are paced */
    uint64_t start;
    atomic_bool stops_sending, stops_timing, stops_taking;
    uint64_t counts[MAX_MICROSECONDS + 1]; /* by delay, rounded down */
};

static uint64_t due_at(const struct ends *ends, uint64_t burst)
{
    return ends->start + (uint64_t)((double)burst * ends->gap);
}

static void *send_paced(void *context)
{
    struct ends *ends = context;
    struct rte_ring *supply = feed_ring(ends->feed->queues);
    void *mbufs[FEED_BURST];
    for (uint64_t burst = 0; !ends->stops_sending;)
        if (nanoseconds_now() >= due_at(ends, burst) &&
            rte_ring_free_count(ends->in) >= FEED_BURST &&
            rte_ring_dequeue_bulk(supply, mbufs, FEED_BURST, NULL))
            burst += rte_ring_enqueue_bulk(ends->in, mbufs, FEED_BURST, NULL) > 0;
    return NULL;
}

static void *take(void *context)
{
    struct ends *ends = context;
    const uint32_t loop = ends->feed->packets;
    uint32_t index = (uint32_t)(ends->feed->queues->position % loop);
    uint64_t number = 0; /* of the latest packet, counting those that were dropped */
    struct rte_mbuf *mbufs[TAKEN];
    while (!ends->stops_taking || !rte_ring_empty(ends->out)) {
        const unsigned count = rte_ring_dequeue_burst(ends->out, (void **)mbufs, TAKEN, NULL);
        const uint64_t now = nanoseconds_now();
        const bool is_timed = now > ends->start + WARM_UP && !ends->stops_timing;
        for (unsigned i = 0; i < count; i++) {
            rte_mbuf_prefetch_part1(mbufs[i]);
            rte_mbuf_prefetch_part2(mbufs[i]);
            rte_prefetch0((const char *)(mbufs[i] + 1) + RTE_PKTMBUF_HEADROOM);
        }
        for (unsigned i = 0; ends->gap > 0 && i < count; i++) {
            const uint32_t next = feed_index_of(rte_pktmbuf_mtod(mbufs[i], const uint8_t *));
            number += next >= index ? next - index : next + loop - index;
            index = next;
            const uint64_t delay = (now - due_at(ends, number / FEED_BURST)) / 1000;
            ends->counts[RTE_MIN(delay, (uint64_t)MAX_MICROSECONDS)] += is_timed;
        }
        rte_pktmbuf_free_bulk(mbufs, count);
    }
    return NULL;
}

static unsigned percentile(const struct ends *ends, double share)
{
    uint64_t total = 0;
    for (size_t i = 0; i <= MAX_MICROSECONDS; i++)
        total += ends->counts[i];
    unsigned delay = 0;
    for (uint64_t seen = 0; (double)seen < share * (double)total;)
        seen += ends->counts[delay++];
    return delay;
}

/* At `mpps`, or flat out if that is 0. */
static struct rates forward(struct ends *ends, struct engine_choice choice, double mpps)
{
    const bool is_paced = mpps > 0;
    const struct ring_port port = ring_port_open(ends->feed, is_paced ? ends->in : NULL, ends->out);
    struct run run = {.port = port.name,
                      .feed = ends->feed,
                      .choice = choice,
                      .options = options_for(1),
                      .transmits = true};
    if (!settings.max_delay)
        run.options.max_delay = DEFAULT_MAX_DELAY;
    *ends = (struct ends){.feed = ends->feed,
                          .in = ends->in,
                          .out = ends->out,
                          .gap = is_paced ? FEED_BURST * 1000 / mpps : 0};
    pthread_t taker;
    pthread_t sender;
    if (!is_paced)
        start_thread(&taker, take, ends);
    run_start(&run);
    if (is_paced) {
        pause_for(0.3); /* for the pool to be pinned */
        ends->start = nanoseconds_now();
        start_thread(&taker, take, ends);
        start_thread(&sender, send_paced, ends);
    }
    const struct rates rates = run_measure(&run);
    ends->stops_timing = ends->stops_sending = true;
    if (is_paced)
        pthread_join(sender, NULL);
    while (!rte_ring_empty(ends->in))
        pause_for(0.001);
    /* The transmitter's pool must outlast the taker's use of it, and does: it goes only when full.
     */
    run_finish(&run, rates);
    ends->stops_taking = true;
    pthread_join(taker, NULL);
    port_close(port.id);
    print_run(is_paced ? "paced" : "flat out", &run, rates);
    return rates;
}

void row_delay(void)
{
    static struct ends ends;
    struct feed feed = feed_describe(1, 64, PACKETS);
    print_heading("net_ring in to out, 1 queue, 64 bytes, paced at %u%% of flat out; the cores "
                  "include the outside threads, 1 and 2",
                  settings.load);
    feed_make_mbufs(&feed);
    const unsigned flags = RING_F_SP_ENQ | RING_F_SC_DEQ;
    ends.feed = &feed;
    ends.in = rte_ring_create("in", IN_RING, SOCKET_ID_ANY, flags);
    ends.out = rte_ring_create("out", OUT_RING, SOCKET_ID_ANY, flags);
    if (!ends.in || !ends.out)
        die("cannot make the rings");
    struct engine_choice choice;
    for (size_t place = 0; next_choice(&place, &choice);) {
        forward(&ends, choice, forward(&ends, choice, 0).mpps * settings.load / 100);
        printf("    delay in us: median %u, 99th percentile %u, 99.9th %u, most %u\n",
               percentile(&ends, 0.5), percentile(&ends, 0.99), percentile(&ends, 0.999),
               percentile(&ends, 1));
    }
    rte_ring_free(ends.in);
    rte_ring_free(ends.out);
    feed_free(&feed);
    ends.feed = NULL;
}
