/* How many times the packets from one address to another have been proven to show up. */
#ifndef PIPELINE_DEDUP_EVIDENCE_H
#define PIPELINE_DEDUP_EVIDENCE_H

#include "kernels/dedup/sighting.h"

#define EVIDENCE_LAPSE UINT64_C(60000000000)

/* Address pairs fall into fixed groups. Each has a share of the memory and belongs to one shard, so
 * what is forgotten does not depend on the count of shards. */
enum { GROUPS = 1 << GROUP_BITS };

static inline uint32_t group_of(const struct sighting *sighting)
{
    return (uint32_t)(sighting->addresses >> (64 - GROUP_BITS));
}

struct evidence {
    uint64_t salt; /* secret */
    uint32_t max_slots;
    struct evidence_group {
        _Alignas(64) struct proven *slots;
        uint32_t slot_count, used;
    } groups[GROUPS];
};

void evidence_init(struct evidence *evidence, uint64_t memory, uint64_t salt);
void evidence_release(struct evidence *evidence);

void evidence_prefetch(const struct evidence *evidence, const struct sighting *repeat);

/* The packet at `position` is a proven copy, and the `count`th sighting of its key.
 * False, with errno, if memory runs out. */
bool evidence_record(struct evidence *evidence, const struct sighting *copy, uint64_t position,
                     uint32_t count);

/* Whether a `count`th sighting is to be expected. If so, the evidence has been used. */
bool evidence_covers(struct evidence *evidence, const struct sighting *repeat, uint64_t position,
                     uint32_t count);

#endif
