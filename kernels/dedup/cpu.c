#include "kernels/dedup/cpu.h"

#include "kernels/dedup/key.h"

enum { PACKETS_AHEAD = 4 };

ALWAYS_INLINE void sight(struct sighting *sighting, const weir_packet *packet,
                         const struct key_rule *rule, const struct secret *secret)
{
    if (packet->time == WEIR_NO_TIME) {
        *sighting = (struct sighting){0};
        return;
    }
    struct key key;
    uint64_t notes[KEY_MAX_NOTES];
    describe_packet(sighting, &key, notes, packet, rule);
    finish_sighting(sighting, hash_key(&key, secret, (struct share){0, 1}), rule);
}

void sight_packets(struct sighting *restrict sightings, const weir_packet *restrict packets,
                   size_t count, const struct key_rule *restrict rule, const struct secret *secret)
{
    for (size_t i = 0; i < count; i++) {
        if (i + PACKETS_AHEAD < count)
            __builtin_prefetch(packets[i + PACKETS_AHEAD].data);
        sight(&sightings[i], &packets[i], rule, secret);
    }
}

void sight_batch(struct sighting *restrict sightings, const weir_packets *restrict batch,
                 uint32_t first, uint32_t count, const struct key_rule *restrict rule,
                 const struct secret *secret)
{
    for (uint32_t i = first; i < first + count; i++) {
        if (i + PACKETS_AHEAD < batch->count)
            __builtin_prefetch(batch->data + batch->offset[i + PACKETS_AHEAD]);
        const weir_packet packet = {
            .data = batch->data + batch->offset[i],
            .time = batch->keep[i] ? batch->time[i] : WEIR_NO_TIME,
            .length = batch->length[i],
            .wire_length = batch->wire_length[i],
            .link_type = batch->link_type[i],
            .interface = batch->interface[i],
            .direction = batch->direction[i],
        };
        sight(&sightings[i - first], &packet, rule, secret);
    }
}
