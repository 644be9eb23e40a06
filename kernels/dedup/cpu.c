#include "kernels/dedup/cpu.h"

#include "kernels/dedup/key.h"

enum { PACKETS_AHEAD = 12, LINKTYPE_ETHERNET = 1, ETHERNET_SIZE = 14, TAG_SIZE = 4 };

static const struct key_rule default_rule = {.max_bytes = UINT32_MAX};

ALWAYS_INLINE void sight_frame(struct sighting *restrict sighting, const weir_packet packet,
                               const struct key_rule *rule, const struct secret *secret)
{
    struct key key;
    uint64_t notes[KEY_MAX_NOTES];
    describe_packet(sighting, &key, notes, &packet, rule);
    finish_sighting(sighting, hash_key(&key, secret, (struct share){0, 1}), &key, rule, secret);
}

__attribute__((noinline, flatten)) static void sight_any(struct sighting *sighting,
                                                         const weir_packet packet,
                                                         const struct key_rule *rule,
                                                         const struct secret *secret)
{
    sight_frame(sighting, packet, rule, secret);
}

ALWAYS_INLINE void prefetch_packet(const uint8_t *data, uint32_t length)
{
    enum { LINE = 64, MOST = 2048 };
    for (uint32_t at = 0; at < length && at < MOST; at += LINE)
        __builtin_prefetch(data + at, 0, 2);
}

static bool is_default(const struct key_rule *rule)
{
    return rule->max_bytes == default_rule.max_bytes && !rule->whole_frame && !rule->inner &&
           !rule->per_vlan && !rule->ignores_checksum;
}

ALWAYS_INLINE bool has_plain_ipv4_at(const weir_packet *packet, uint32_t offset)
{
    enum { WITHOUT_OPTIONS = 0x45 };
    const uint8_t *frame = packet->data;
    return packet->length >= offset + 20 && load_be16(frame + offset - 2) == ETHER_IPV4 &&
           frame[offset] == WITHOUT_OPTIONS && frame[offset + 9] != IP_GRE &&
           load_be16(frame + offset + 2) >= 20 && !ipv4_has_link_scope(frame + offset);
}

ALWAYS_INLINE bool has_plain_ipv6_at(const weir_packet *packet, uint32_t offset)
{
    const uint8_t *frame = packet->data;
    return packet->length >= offset + 40 && load_be16(frame + offset - 2) == ETHER_IPV6 &&
           (frame[offset + 6] == IP_TCP || frame[offset + 6] == IP_UDP);
}

/* The branches agree. The tests for common frames tell the compiler enough to leave out most of the
 * parser. */
ALWAYS_INLINE void sight(struct sighting *restrict sighting, weir_packet packet,
                         const struct key_rule *rule, bool has_default_rule,
                         const struct secret *secret)
{
    const bool is_common =
        has_default_rule && packet.link_type == LINKTYPE_ETHERNET && packet.length <= KEY_CHUNK;
    // NOLINTBEGIN(bugprone-branch-clone)
    if (packet.time == WEIR_NO_TIME)
        *sighting = (struct sighting){0};
    else if (is_common && has_plain_ipv4_at(&packet, ETHERNET_SIZE))
        sight_frame(sighting, packet, &default_rule, secret);
    else if (is_common && has_plain_ipv6_at(&packet, ETHERNET_SIZE))
        sight_frame(sighting, packet, &default_rule, secret);
    else if (is_common && has_plain_ipv4_at(&packet, ETHERNET_SIZE + TAG_SIZE) &&
             load_be16(packet.data + ETHERNET_SIZE - 2) == ETHER_VLAN)
        sight_frame(sighting, packet, &default_rule, secret);
    else
        sight_any(sighting, packet, rule, secret);
    // NOLINTEND(bugprone-branch-clone)
}

__attribute__((flatten)) void sight_packets(struct sighting *restrict sightings,
                                            const weir_packet *restrict packets, size_t count,
                                            const struct key_rule *restrict rule,
                                            const struct secret *secret)
{
    const bool has_default_rule = is_default(rule);
    for (size_t i = 0; i < count; i++)
        sight(&sightings[i], packets[i], rule, has_default_rule, secret);
}

__attribute__((flatten)) void sight_batch(struct sighting *restrict sightings,
                                          const weir_packets *restrict batch, uint32_t first,
                                          uint32_t count, bool is_cold,
                                          const struct key_rule *restrict rule,
                                          const struct secret *secret)
{
    const bool has_default_rule = is_default(rule);
    for (uint32_t i = first; i < first + count; i++) {
        const uint32_t ahead = i + PACKETS_AHEAD;
        if (ahead < first + count) {
            __builtin_prefetch(&sightings[ahead - first], 1);
            if (is_cold)
                prefetch_packet(batch->data + batch->offset[ahead], batch->length[ahead]);
        }
        const weir_packet packet = {
            .data = batch->data + batch->offset[i],
            .time = batch->keep[i] ? batch->time[i] : WEIR_NO_TIME,
            .length = batch->length[i],
            .wire_length = batch->wire_length[i],
            .link_type = batch->link_type[i],
            .interface = batch->interface[i],
            .direction = batch->direction[i],
        };
        sight(&sightings[i - first], packet, rule, has_default_rule, secret);
    }
}
