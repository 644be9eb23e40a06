/* From a frame to its key, its point and its proof. docs/duplicates.md gives the rule. */
#ifndef KERNELS_DEDUP_KEY_H
#define KERNELS_DEDUP_KEY_H

#include "kernels/dedup/unwrap.h"

/* The last two words of a key's head are the sizes, and the place if that must be equal. */
enum { HEAD_FIELDS, HEAD_TYPES, HEAD_SIZES, HEAD_PLACE };
enum { TYPES_LAYER = 8, TYPES_TTL = 16, TYPES_NOTES = 24, TYPES_LEAD = 40 };

PORTABLE_INLINE struct key_part key_part_of(const void *bytes, uint32_t size)
{
    const struct key_part part = {(const uint8_t *)bytes, size};
    return part;
}

PORTABLE_INLINE bool ipv4_has_link_scope(const uint8_t *header)
{
    const uint32_t to = load_be32(header + 16);
    return to >> 16 == 0xa9fe || to >> 8 == 0xe00000 || to == UINT32_MAX;
}

PORTABLE_INLINE bool has_link_scope(const struct layers *layers)
{
    const uint8_t *header = content_of(layers);
    if (layers->network == LAYER_IPV4)
        return ipv4_has_link_scope(header);
    const uint16_t to = load_be16(header + 24);
    return (to & 0xffc0) == 0xfe80 || (to & 0xff0f) == 0xff01 || (to & 0xff0f) == 0xff02;
}

/* Offsets in the frame. It is empty for a protocol that has none, and may not have been captured.
 */
PORTABLE_INLINE struct span transport_checksum(const struct layers *layers)
{
    const uint8_t protocol = layers->protocol;
    uint32_t offset = 0;
    if (protocol == IP_TCP)
        offset = 16;
    else if (protocol == IP_UDP || protocol == IP_UDP_LITE)
        offset = 6;
    else if (protocol == IP_ICMP || protocol == IP_ICMPV6)
        offset = 2;
    else if (protocol == IP_SCTP)
        offset = 8;
    const uint32_t size = protocol == IP_SCTP ? 4 : 2;
    const uint32_t begin = layers->at.begin + offset;
    const struct span checksum = {begin, offset == 0 ? begin : begin + size};
    return checksum;
}

/* Senders repeat these byte for byte, microseconds apart. */
PORTABLE_INLINE bool may_be_bare_ack_or_reset(const struct layers *layers)
{
    enum { FIN = 1, SYN = 2, RST = 4 };
    if (layers->protocol != IP_TCP)
        return false;
    if (cursor_left(&layers->at) < 14)
        return true;
    const uint8_t *tcp = cursor_bytes(&layers->at);
    const uint64_t size = (uint64_t)cursor_left(&layers->at) + layers->uncaptured;
    return (tcp[13] & RST) || (!(tcp[13] & (SYN | FIN)) && size <= (uint64_t)(tcp[12] >> 4) * 4);
}

PORTABLE_INLINE bool has_id(const struct layers *layers)
{
    return layers->network == LAYER_IPV4 && load_be16(content_of(layers) + 4) != 0;
}

/* Only bytes that are compared, up to `key_end`, can show that two packets were equal. */
PORTABLE_INLINE enum proof ip_proof(const struct layers *layers, const struct key_rule *rule,
                                    uint32_t key_end)
{
    if (has_id(layers))
        return PROOF_BY_ID;
    /* UDP's header ends with its checksum, and TCP's numbers take four bytes more. */
    if (layers->uncaptured > 0 && cursor_left(&layers->at) < (layers->protocol == IP_TCP ? 12 : 8))
        return PROOF_IMPOSSIBLE;
    if (may_be_bare_ack_or_reset(layers))
        return PROOF_NONE;
    if (key_end == layers->content.end && layers->uncaptured == 0)
        return PROOF_IF_IMMEDIATE;
    const struct span checksum = transport_checksum(layers);
    if (!rule->ignores_checksum && checksum.end <= key_end)
        for (uint32_t at = checksum.begin; at < checksum.end; at++)
            if (layers->at.frame[at] != 0)
                return PROOF_IF_IMMEDIATE;
    return PROOF_NONE;
}

/* A tunnel passes its cargo's repeats on as they are. */
PORTABLE_RARE bool carries_what_may_repeat(struct layers layers)
{
    uint64_t notes[KEY_MAX_NOTES];
    struct point point = {0, 0, 0, 0, notes, 0, 0};
    const uint32_t outer = layers.content.begin;
    unwrap(&point, &layers, true);
    if (layers.content.begin == outer || layers.network == LAYER_ARP)
        return false;
    return !is_ip(layers.network) || (!has_id(&layers) && may_be_bare_ack_or_reset(&layers));
}

PORTABLE_INLINE void leave_out_checksum(struct key *key, const struct layers *layers,
                                        uint32_t key_end)
{
    const struct span checksum = transport_checksum(layers);
    const uint32_t before = key->body.size - (key_end - checksum.begin);
    if (checksum.begin == checksum.end || checksum.begin >= key_end || before > KEY_MAX_LEAD)
        return;
    const uint32_t resume = checksum.end < key_end ? checksum.end : key_end;
    key->lead = key_part_of(key->body.bytes, before);
    key->body = key_part_of(layers->at.frame + resume, key_end - resume);
}

PORTABLE_INLINE void describe_ip(struct sighting *sighting, struct key *key,
                                 const struct layers *layers, const struct key_rule *rule)
{
    const uint8_t *header = content_of(layers);
    const uint32_t source = ip_source_offset(layers->network);
    const uint32_t fixed = ip_fixed_size(layers->network);
    const uint32_t limit = rule->max_bytes > fixed ? rule->max_bytes : fixed;
    const uint32_t captured = layers->content.end - layers->content.begin;
    const uint32_t size = captured < limit ? captured : limit;

    /* The masks clear what routers change. */
    uint64_t addresses = blend(0, load_word(header + source));
    if (layers->network == LAYER_IPV4) {
        key->head[HEAD_FIELDS] = load_word(header) & load_word("\xff\x00\xff\xff\xff\xff\xff\xff");
        key->head[HEAD_TYPES] = header[9];
        sighting->traffic_class = header[1];
    } else {
        key->head[HEAD_FIELDS] = load_word(header) & load_word("\xf0\x0f\xff\xff\xff\xff\xff\x00");
        sighting->traffic_class = (uint8_t)(load_be16(header) >> 4);
        key->long_addresses = header + source;
        for (uint32_t at = source + 8; at < fixed; at += 8)
            addresses = blend(addresses, load_word(header + at));
    }
    key->body = key_part_of(header + source, size - source);
    if (rule->ignores_checksum)
        leave_out_checksum(key, layers, layers->content.begin + size);
    sighting->addresses = addresses;
    sighting->ttl = ip_ttl(layers);
    sighting->proof = (uint8_t)ip_proof(layers, rule, layers->content.begin + size);
    if (sighting->proof == PROOF_IF_IMMEDIATE && may_be_tunnel(layers) &&
        carries_what_may_repeat(*layers))
        sighting->proof = PROOF_NONE;
}

/* Adds the VLANs and VNIs to a hash. Unless the key needs every note, it keeps only those. */
PORTABLE_INLINE uint64_t pick_networks(struct point *point, uint64_t hash, bool keeps_all)
{
    uint32_t end = point->first_note;
    for (uint32_t i = point->first_note; i < point->note_end; i++) {
        const uint64_t note = point->notes[i];
        const bool is_network = note >> 56 == NOTE_VLAN || note >> 56 == NOTE_VNI;
        if (is_network)
            hash = blend(hash, note);
        if (is_network || keeps_all)
            point->notes[end++] = note;
    }
    point->note_end = end;
    return hash;
}

PORTABLE_INLINE void describe_content(struct sighting *sighting, struct key *key,
                                      struct point *point, const struct layers *layers,
                                      const struct key_rule *rule, uint16_t link_type)
{
    const uint32_t captured = layers->content.end - layers->content.begin;
    if (is_ip(layers->network)) {
        describe_ip(sighting, key, layers, rule);
    } else {
        key->head[HEAD_FIELDS] = (uint64_t)link_type << 16 | layers->type;
        key->body = key_part_of(content_of(layers), captured);
        sighting->addresses = layers->link_addresses;
        sighting->proof = layers->network == LAYER_ARP ? PROOF_IF_IMMEDIATE : PROOF_NONE;
    }

    const bool is_local = !is_ip(layers->network) || has_link_scope(layers);
    if (rule->per_vlan)
        sighting->addresses = pick_networks(point, sighting->addresses, is_local);
    if (is_local || rule->per_vlan)
        key->notes = key_part_of(point->notes + point->first_note,
                                 (point->note_end - point->first_note) * 8);
    if (is_local) {
        key->head[HEAD_PLACE] = point->place;
        key->head[HEAD_TYPES] |= (uint64_t)sighting->ttl << TYPES_TTL;
    }
    key->head[HEAD_TYPES] |= (uint64_t)layers->network << TYPES_LAYER |
                             (uint64_t)key->notes.size << TYPES_NOTES |
                             (uint64_t)key->lead.size << TYPES_LEAD;
    key->head[HEAD_SIZES] = (uint64_t)(captured + layers->uncaptured) << 32 | key->body.size;
}

/* Fills `key`, which may point into `notes`, and all of `sighting` but its digest. */
PORTABLE_INLINE void
describe_packet(struct sighting *sighting, struct key *key,
                uint64_t notes[KEY_MAX_NOTES], // NOLINT: written through `point`
                const weir_packet *packet, const struct key_rule *rule)
{
    const uint32_t wire_length =
        packet->wire_length > packet->length ? packet->wire_length : packet->length;
    const struct point start = {
        (uint64_t)packet->interface << PLACE_INTERFACE | (packet->direction & 3U),
        0,
        0,
        0,
        notes,
        0,
        0,
    };
    const struct layers whole =
        layers_over(packet->data, 0, packet->length, wire_length - packet->length);
    struct point point = start;
    struct layers layers = whole;
    if (!rule->whole_frame) {
        const enum link_kind link = link_kind_of(packet->link_type);
        walk_layers(&point, &layers, walk_link_header(&point, &layers, link));
        if (may_be_wrapping(&layers, rule->inner))
            unwrap(&point, &layers, rule->inner);
        if (point.note_end > KEY_MAX_NOTES) {
            point = start;
            layers = whole;
        }
    }

    /* Field by field, since a memset of this size becomes a slow string instruction. */
    key->head[HEAD_TYPES] = key->head[HEAD_PLACE] = 0;
    key->notes = key->lead = key_part_of(NULL, 0);
    key->long_addresses = NULL;
    memset(sighting, 0, sizeof *sighting);
    sighting->time = packet->time;
    sighting->facet[FACET_INTERFACE] = (uint32_t)(stir(point.place >> PLACE_INTERFACE) >> 32);
    sighting->facet[FACET_LINK] = (uint32_t)(point.link >> 32);
    sighting->facet[FACET_TAGS] = (uint32_t)(point.tags >> 32);
    sighting->facet[FACET_TUNNEL] = (uint32_t)(point.tunnel >> 32);
    sighting->direction = (uint16_t)point.place;
    sighting->wire_length = wire_length;
    sighting->count = 1;
    describe_content(sighting, key, &point, &layers, rule, packet->link_type);
    if (rule->whole_frame)
        key->head[HEAD_PLACE] = 0;
}

/* `sum` is the hash of the key. */
PORTABLE_INLINE void finish_sighting(struct sighting *sighting, wide_word sum,
                                     const struct key *key, const struct key_rule *rule,
                                     const struct secret *secret)
{
    finish_digest(sighting->digest, sum);
    /* An IPv6 sender has enough addresses to choose among to imitate another pair's unkeyed hash.
     */
    if (key->long_addresses) {
        const wide_word keyed = hash_pair(key->long_addresses, secret->addresses) +
                                hash_pair(key->long_addresses + 16, secret->addresses + 2);
        sighting->addresses ^= blend((uint64_t)keyed, (uint64_t)(keyed >> 64)) >> GROUP_BITS;
    }
    /* Whole frames have no addresses, and need none, but they should spread over the shards. */
    if (rule->whole_frame)
        sighting->addresses = stir(sighting->digest[1]);
}

#endif
