/* Remembers the sequence numbers that each direction of each TCP connection has carried.
 *
 * Keys are hashed under the run's secret, so no input can aim at a chain. What is evicted depends
 * only on the order of the packets, so the figures do not depend on that secret. */
#ifndef PIPELINE_ANALYSIS_FLOWS_H
#define PIPELINE_ANALYSIS_FLOWS_H

#include <netinet/tcp.h>
#include <stdbool.h>

#include "kernels/dedup/digest.h"

enum { PORTS_SIZE = 4, FLOW_RANGES = 13, DEFAULT_FLOW_BITS = 20 };

struct segment {
    uint64_t flow;
    uint32_t sequence;
    uint32_t size; /* of the payload, captured or not; up to WEIR_MAX_RECORD */
    uint8_t flags;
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

/* Flows are numbered from 1, and 0 ends a chain. */
struct flows {
    uint32_t *chains;
    struct flow *table;
    uint32_t bits, count, hand;
    uint64_t evicted; /* before their end */
};

/* The parts of a payload that had been carried, as rising offsets in it. */
struct resent {
    uint32_t count;
    struct sequence_range parts[FLOW_RANGES];
};

static inline uint64_t flow_key(const uint8_t *ip, bool is_ipv6, const uint8_t *ports,
                                const struct secret *secret)
{
    enum { IPV4_ADDRESSES = 12, IPV6_ADDRESSES = 8 };
    uint32_t port_pair;
    memcpy(&port_pair, ports, PORTS_SIZE);
    const uint64_t head[2] = {(uint64_t)is_ipv6 << 32 | port_pair,
                              is_ipv6 ? 0 : load_word(ip + IPV4_ADDRESSES)};
    wide_word sum = hash_pair(head, secret->head);
    if (is_ipv6)
        sum += hash_pair(ip + IPV6_ADDRESSES, secret->addresses) +
               hash_pair(ip + IPV6_ADDRESSES + PAIR_BYTES, secret->addresses + 2);
    uint64_t digest[2];
    finish_digest(digest, sum);
    return digest[0];
}

/* Holds 2^bits flows, in memory that is taken as it is used. False, with errno, on failure. */
bool flows_open(struct flows *flows, uint32_t bits);
/* Accepts {0}. */
void flows_close(struct flows *flows);

static inline uint32_t *flows_chain(const struct flows *flows, uint64_t key)
{
    return &flows->chains[key >> (64 - flows->bits)];
}

void flows_carry(struct flows *flows, const struct segment *segment, struct resent *resent);

#endif
