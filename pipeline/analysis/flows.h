/* Remembers the sequence numbers that each direction of each TCP connection has carried.
 *
 * The table has parts, which threads can keep apart. Keys are hashed under the run's secret, so no
 * input can aim at a chain. A flow's part does not depend on that secret or on the threads, so what
 * is evicted depends only on the packets. */
#ifndef PIPELINE_ANALYSIS_FLOWS_H
#define PIPELINE_ANALYSIS_FLOWS_H

#include <netinet/tcp.h>
#include <stdbool.h>

#include "kernels/dedup/digest.h"

enum {
    PORTS_SIZE = 4,
    FLOW_RANGES = 13,
    FLOW_PART_BITS = 5,
    FLOW_PARTS = 1 << FLOW_PART_BITS,
    DEFAULT_FLOW_BITS = 20 - FLOW_PART_BITS,
};

struct segment {
    uint64_t flow;
    uint32_t sequence;
    uint32_t size; /* of the payload, captured or not; up to WEIR_MAX_RECORD */
    uint8_t flags;
    uint8_t part;
};

struct sequence_range {
    uint32_t begin, end;
};

/* A flow with few holes uses only its first cache line. */
struct __attribute__((aligned(128))) flow {
    uint64_t key;
    uint32_t next;   /* in its chain */
    uint32_t origin; /* the sequence number of its first byte */
    uint8_t count;
    bool is_recent, has_ended;
    struct sequence_range carried[FLOW_RANGES]; /* rising, with holes between */
};

struct flow_part {
    _Alignas(64) uint32_t count;
    uint32_t hand;
    uint64_t evicted; /* before their end */
};

/* A part's flows are numbered from 1, and 0 ends a chain. */
struct flows {
    uint32_t *chains;
    struct flow *table;
    uint32_t bits;
    struct flow_part parts[FLOW_PARTS];
};

/* The ranges of a payload that had been carried, as rising offsets in it. */
struct resent {
    uint32_t count;
    struct sequence_range ranges[FLOW_RANGES];
};

/* Sets the segment's flow and part. */
static inline void name_flow(struct segment *segment, const uint8_t *ip, bool is_ipv6,
                             const uint8_t *ports, const struct secret *secret)
{
    enum { IPV4_ADDRESSES = 12, IPV6_ADDRESSES = 8, IPV6_HOST = 8 };
    uint32_t port_pair;
    memcpy(&port_pair, ports, PORTS_SIZE);
    const uint64_t head[2] = {(uint64_t)is_ipv6 << 32 | port_pair,
                              is_ipv6 ? 0 : load_word(ip + IPV4_ADDRESSES)};
    wide_word sum = hash_pair(head, secret->head);
    uint64_t hosts = head[1];
    if (is_ipv6) {
        const uint8_t *from = ip + IPV6_ADDRESSES;
        const uint8_t *to = from + PAIR_BYTES;
        sum += hash_pair(from, secret->addresses) + hash_pair(to, secret->addresses + 2);
        hosts = load_word(from) + 3 * load_word(from + IPV6_HOST) + 5 * load_word(to) +
                7 * load_word(to + IPV6_HOST);
    }
    uint64_t digest[2];
    finish_digest(digest, sum);
    segment->flow = digest[0];

    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    const uint64_t mixed = (hosts ^ hosts >> 32) * odd + port_pair;
    segment->part = (uint8_t)((mixed ^ mixed >> 29) * odd >> (64 - FLOW_PART_BITS));
}

/* Each part holds 2^bits flows, in memory that is taken as it is used. False, with errno, on
 * failure. */
bool flows_open(struct flows *flows, uint32_t bits);
/* Accepts {0}. */
void flows_close(struct flows *flows);

/* Takes segments in order. Where one had been carried in part or whole, it sets its `is_resent` and
 * its `resent`; it leaves the others' alone. One thread at a time for each part. */
void flows_carry(struct flows *flows, const struct segment *segments, uint32_t count,
                 bool *is_resent, struct resent *resent);

uint64_t flows_evicted(const struct flows *flows);

#endif
