/* Packets that go round and round an in-memory port, with different flows on each queue.
 *
 * Four groups of eight in every five end with a copy of their first packet, one hop on. Bursts are
 * whole groups, so a stall cannot part a copy from its original, and the count is exact. */
#ifndef BENCH_DPDK_FEED_H
#define BENCH_DPDK_FEED_H

#include <rte_mbuf.h>
#include <rte_ring.h>

#include "bench/bench.h"

enum { MAX_FEED_QUEUES = 16, FEED_PERIOD = 40, FEED_BURST = 32, MAX_FEED_FRAME = 1514 };

struct feed_queue {
    struct rte_mempool *pool;
    uint8_t *memory;
    size_t size;
    uint64_t position; /* the packets that have been taken */
};

struct feed {
    uint32_t queue_count, frame_size; /* which may be MIXED_SIZES */
    uint32_t packets;                 /* in each queue */
    struct feed_queue queues[MAX_FEED_QUEUES];
};

/* With no mbufs yet. */
struct feed feed_describe(uint32_t queues, uint32_t frame_size, uint64_t packets);
void feed_make_mbufs(struct feed *feed);
void feed_free(struct feed *feed);

/* Writes the pcap record of a packet, and gives its frame's length. */
uint32_t feed_put_record(const struct feed *feed, uint32_t queue, uint32_t index, uint8_t *out);
uint32_t feed_index_of(const uint8_t *frame);
uint64_t feed_copies_before(uint64_t position);

/* A pool's own ring. As a port's receive ring, it puts each mbuf that is freed at the back of the
 * line with its frame intact, so the port costs what a NIC does: no copy, and cold memory. */
struct rte_ring *feed_ring(const struct feed_queue *queue);

struct ring_port {
    uint16_t id;
    char name[32];
};

/* A net_ring port that reads the feed, or else `in`. It sends to `out`, which may be NULL. */
struct ring_port ring_port_open(const struct feed *feed, struct rte_ring *in, struct rte_ring *out);
/* For a loop of the benchmark's own. */
void port_start_bare(uint16_t id, uint32_t queues, struct rte_mempool *pool);
void port_close(uint16_t id);

#endif
