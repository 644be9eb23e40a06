/* Makes sightings on the CPU. These read nothing outside the packets. A packet that has no time, or
 * was filtered out, gets a sighting whose count is 0. */
#ifndef KERNELS_DEDUP_CPU_H
#define KERNELS_DEDUP_CPU_H

#include "kernels/dedup/digest.h"
#include "kernels/dedup/sighting.h"

void sight_packets(struct sighting *sightings, const weir_packet *packets, size_t count,
                   const struct key_rule *rule, const struct secret *secret);

/* For `count` packets of a batch, from `first` on. `is_cold` says that they are in no cache. */
void sight_batch(struct sighting *sightings, const weir_packets *batch, uint32_t first,
                 uint32_t count, bool is_cold, const struct key_rule *rule,
                 const struct secret *secret);

#endif
