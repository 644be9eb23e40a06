#include "io/live/offload.h"

#include <endian.h>
#include <string.h>

enum { IPV4_LENGTH_AT = 2, IPV4_ID_AT = 4, IPV4_CHECKSUM_AT = 10 };
enum { IPV6_LENGTH_AT = 4, IPV6_HEADER = 40 };
enum { TCP_CHECKSUM_AT = 16, UDP_LENGTH_AT = 4, UDP_CHECKSUM_AT = 6, SCTP_CHECKSUM_AT = 8 };
enum { GRE_HAS_CHECKSUM = 0x80, GRE_HAS_KEY = 0x20, GRE_HAS_SEQUENCE = 0x10, GRE_CHECKSUM_AT = 4 };
enum { BRIDGED_ETHERNET = 0x6558 };

static uint32_t fold(uint64_t sum)
{
    while (sum > UINT16_MAX)
        sum = (sum & UINT16_MAX) + (sum >> 16);
    return (uint32_t)sum;
}

/* In ones' complement, which gives the same in any byte order and word size (RFC 1071). */
static uint32_t sum_words(const uint8_t *bytes, uint32_t size)
{
    uint64_t sum = 0;
    uint32_t word;
    for (; size >= sizeof word; bytes += sizeof word, size -= (uint32_t)sizeof word) {
        memcpy(&word, bytes, sizeof word);
        sum += word;
    }
    word = 0;
    memcpy(&word, bytes, size);
    return be16toh((uint16_t)fold(sum + word));
}

static uint32_t pseudo_header_sum(const uint8_t *frame, const struct envelope *envelope,
                                  uint32_t end)
{
    const uint8_t *ip = frame + envelope->ip;
    const uint32_t addresses = envelope->is_ipv4 ? sum_words(ip + 12, 8) : sum_words(ip + 8, 32);
    return fold(addresses + envelope->protocol + end - envelope->transport);
}

static uint32_t checksum_place(const struct envelope *envelope)
{
    return envelope->transport + (envelope->protocol == IP_UDP ? UDP_CHECKSUM_AT : TCP_CHECKSUM_AT);
}

bool offload_is_seeded(const uint8_t *frame, const struct envelope *envelope, uint32_t end)
{
    return (envelope->protocol == IP_TCP || envelope->protocol == IP_UDP) &&
           checksum_place(envelope) + 2 <= end &&
           load_be16(frame + checksum_place(envelope)) == pseudo_header_sum(frame, envelope, end);
}

static bool is_unfinished(const uint8_t *frame, const struct envelope *envelope, uint32_t end)
{
    const uint32_t crc = envelope->transport + SCTP_CHECKSUM_AT;
    return envelope->protocol == IP_SCTP ? crc + 4 <= end && load_be32(frame + crc) == 0
                                         : offload_is_seeded(frame, envelope, end);
}

static enum layer skip_to_ip(struct cursor *at, uint16_t type)
{
    return type == BRIDGED_ETHERNET ? skip_link_layers(at, LINK_ETHERNET)
                                    : skip_shims(at, layer_of_ether_type(type));
}

static enum layer skip_gre(struct cursor *at)
{
    const uint8_t *header = cursor_bytes(at);
    if (!cursor_skip(at, 4))
        return LAYER_PAYLOAD;
    const int fields =
        __builtin_popcount(header[0] & (GRE_HAS_CHECKSUM | GRE_HAS_KEY | GRE_HAS_SEQUENCE));
    return cursor_skip(at, 4 * (uint32_t)fields) ? skip_to_ip(at, load_be16(header + 2))
                                                 : LAYER_PAYLOAD;
}

/* GENEVE, which names its cargo, or else VXLAN. They run on any port, and a wrong guess finds no
 * packet of the right length and sum inside. */
static enum layer skip_udp_tunnel(struct cursor *at)
{
    enum { TUNNEL_HEADER = 8, GENEVE_OPTION_WORDS = 0x3f };
    if (!cursor_skip(at, UDP_HEADER + TUNNEL_HEADER))
        return LAYER_PAYLOAD;
    const uint8_t *header = cursor_bytes(at) - TUNNEL_HEADER;
    const uint16_t type = load_be16(header + 2);
    if (type != BRIDGED_ETHERNET && !is_ip(layer_of_ether_type(type)))
        return skip_to_ip(at, BRIDGED_ETHERNET);
    return cursor_skip(at, 4U * (header[0] & GENEVE_OPTION_WORDS)) ? skip_to_ip(at, type)
                                                                   : LAYER_PAYLOAD;
}

static enum layer skip_tunnel(struct cursor *at, uint8_t protocol)
{
    switch (protocol) {
    case IP_IPV4:
        return LAYER_IPV4;
    case IP_IPV6:
        return LAYER_IPV6;
    case IP_GRE:
        return skip_gre(at);
    case IP_UDP:
        return skip_udp_tunnel(at);
    default:
        return LAYER_PAYLOAD;
    }
}

bool offload_find(const uint8_t *frame, uint32_t length, struct nest *nest)
{
    struct cursor at = cursor_over(frame, length);
    enum layer next = skip_link_layers(&at, LINK_ETHERNET);
    for (nest->count = 0; is_ip(next) && nest->count < MAX_NESTING;) {
        const uint32_t ip = at.begin;
        const uint8_t protocol = skip_ip(&at, next);
        if (at.missing > 0 || at.is_fragment || (nest->count > 0 && at.end != nest->end))
            break;
        nest->end = at.end;
        nest->each[nest->count++] = (struct envelope){ip, at.begin, protocol, next == LAYER_IPV4};
        next = skip_tunnel(&at, protocol);
    }
    while (nest->count > 0 && !is_unfinished(frame, innermost(nest), nest->end))
        nest->count--;
    return nest->count > 0;
}

/* RFC 9260, appendix A. */
static void set_sctp_checksum(uint8_t *packet, uint32_t size)
{
    uint32_t crc = UINT32_MAX;
    for (uint32_t at = 0; at < size; at++) {
        crc ^= packet[at];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78 : 0);
    }
    crc = htole32(~crc);
    memcpy(packet + SCTP_CHECKSUM_AT, &crc, sizeof crc);
}

static void set_checksum(uint8_t *field, uint32_t seed, const uint8_t *bytes, uint32_t size)
{
    store_be16(field, seed);
    store_be16(field, ~sum_words(bytes, size));
}

static void finish_envelope(uint8_t *frame, const struct envelope *envelope, uint32_t end)
{
    uint8_t *header = frame + envelope->transport;
    const uint32_t size = end - envelope->transport;
    /* To UDP, zero means that it has none. */
    const bool is_summed_udp = envelope->protocol == IP_UDP && load_be16(header + UDP_CHECKSUM_AT);
    if (envelope->protocol == IP_TCP || is_summed_udp) {
        uint8_t *field = frame + checksum_place(envelope);
        set_checksum(field, pseudo_header_sum(frame, envelope, end), header, size);
        if (is_summed_udp && load_be16(field) == 0)
            store_be16(field, UINT16_MAX);
    } else if (envelope->protocol == IP_GRE && header[0] & GRE_HAS_CHECKSUM) {
        set_checksum(header + GRE_CHECKSUM_AT, 0, header, size);
    } else if (envelope->protocol == IP_SCTP) {
        set_sctp_checksum(header, size);
    }
}

void offload_finish(uint8_t *frame, const struct nest *nest)
{
    for (uint32_t depth = nest->count; depth-- > 0;)
        finish_envelope(frame, &nest->each[depth], nest->end);
}

void offload_resize(uint8_t *frame, const struct nest *nest, uint32_t segments_before)
{
    for (const struct envelope *each = nest->each; each < nest->each + nest->count; each++) {
        uint8_t *ip = frame + each->ip;
        if (each->protocol == IP_UDP)
            store_be16(frame + each->transport + UDP_LENGTH_AT, nest->end - each->transport);
        if (each->is_ipv4) {
            store_be16(ip + IPV4_LENGTH_AT, nest->end - each->ip);
            store_be16(ip + IPV4_ID_AT, load_be16(ip + IPV4_ID_AT) + segments_before);
            set_checksum(ip + IPV4_CHECKSUM_AT, 0, ip, each->transport - each->ip);
        } else {
            store_be16(ip + IPV6_LENGTH_AT, nest->end - each->ip - IPV6_HEADER);
        }
    }
}
