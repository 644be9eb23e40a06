/* All that deduplication remembers of a packet. The CPU and the GPU make the same bytes. */
#ifndef KERNELS_DEDUP_SIGHTING_H
#define KERNELS_DEDUP_SIGHTING_H

#include <stdbool.h>
#include <stdint.h>

/* The parts of a point that have no fixed size. Each is kept as an unkeyed hash, so that runs
 * agree. A collision can only make two points look like one. */
enum facet { FACET_INTERFACE, FACET_LINK, FACET_TAGS, FACET_TUNNEL, FACETS };

/* What shows that a repeat at the same point is not the sender's own. */
enum proof {
    PROOF_NONE,
    PROOF_IF_IMMEDIATE,
    PROOF_BY_ID,
    PROOF_IMPOSSIBLE, /* even at another point: it was cut before anything that is its own */
};

/* The top bits of `addresses` are the same in every run. */
enum { GROUP_BITS = 8 };

struct __attribute__((aligned(64))) sighting {
    uint64_t digest[2]; /* of the key, under the run's secret; the first word is well mixed */
    int64_t time;
    uint64_t addresses; /* a hash of source and destination, which equal keys share */
    uint32_t facet[FACETS];
    uint32_t wire_length;
    uint32_t count; /* of sightings so far, if this is its key's latest kept packet; or else 0 */
    uint16_t direction;
    uint8_t ttl, traffic_class;
    uint8_t proof; /* an enum proof */
    uint8_t unused[3];
};

/* The options that say what a key is. */
struct key_rule {
    uint32_t max_bytes; /* of an IP packet */
    bool whole_frame, inner, per_vlan, ignores_checksum;
};

#endif
