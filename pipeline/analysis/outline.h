/* What the analysis reads in a packet's headers. It takes the steps of packet_payload, but
 * like deduplication it looks inside ERSPAN. */
#ifndef PIPELINE_ANALYSIS_OUTLINE_H
#define PIPELINE_ANALYSIS_OUTLINE_H

#include <sys/param.h>

#include "kernels/dedup/unwrap.h"
#include "pipeline/analysis/flows.h"
#include "pipeline/analysis/services.h"

struct outline {
    struct span payload;
    uint32_t service : SERVICE_BITS;
    uint32_t is_cut : 1;
    uint32_t has_segment : 1; /* one that the flow table needs to see */
};

/* `size` is of the header and the payload, captured or not. The header may be cut. */
static inline bool read_segment(struct segment *segment, const uint8_t *tcp, uint32_t captured,
                                uint32_t size)
{
    enum { THROUGH_FLAGS = 14, MIN_HEADER = 20 };
    if (captured < THROUGH_FLAGS)
        return false;
    const uint32_t header = (uint32_t)(tcp[12] >> 4) * 4;
    if (header < MIN_HEADER || header > size)
        return false;
    segment->sequence = load_be32(tcp + 4);
    segment->size = MIN(size - header, WEIR_MAX_RECORD);
    segment->flags = tcp[13];
    return segment->size > 0 || (segment->flags & (TH_SYN | TH_FIN | TH_RST));
}

static inline uint32_t service_of(uint8_t protocol, const uint8_t *header, uint32_t captured)
{
    if (protocol == IP_NO_NEXT_HEADER)
        return service_id(WEIR_SERVICE_OTHER, 0);
    if ((protocol != IP_TCP && protocol != IP_UDP) || captured < PORTS_SIZE)
        return service_id(WEIR_SERVICE_PROTOCOL, protocol);
    return service_id(protocol == IP_TCP ? WEIR_SERVICE_TCP : WEIR_SERVICE_UDP,
                      service_port(load_be16(header), load_be16(header + 2)));
}

/* A frame, read as far as the end of its IP headers. */
struct network_part {
    struct cursor at;
    const uint8_t *ip;
    enum layer version;
    uint8_t protocol;
    uint32_t uncaptured; /* of the frame */
};

/* A mirror port's frame stands for itself: the link that is analyzed never carried the wrapping. */
PORTABLE_RARE struct network_part inside_erspan(struct network_part outer, enum link_kind link)
{
    uint64_t notes[KEY_MAX_NOTES];
    struct point point = {.notes = notes};
    struct layers layers = layers_over(outer.at.frame, 0, outer.at.length, outer.uncaptured);
    walk_layers(&point, &layers, walk_link_header(&point, &layers, link));
    unwrap(&point, &layers, false);
    return (struct network_part){layers.at, content_of(&layers), layers.network, layers.protocol,
                                 layers.uncaptured};
}

static inline struct network_part read_network_part(const weir_packets *packets, uint32_t i)
{
    const uint32_t length = packets->length[i];
    const enum link_kind link = link_kind_of(packets->link_type[i]);
    struct cursor at = cursor_over(packets->data + packets->offset[i], length);
    const enum layer version = skip_link_layers(&at, link);
    const uint8_t *ip = cursor_bytes(&at);
    const uint8_t protocol = is_ip(version) ? skip_ip(&at, version) : IP_NO_NEXT_HEADER;
    const struct network_part part = {at, ip, version, protocol,
                                      MAX(packets->wire_length[i], length) - length};
    return protocol == IP_GRE ? inside_erspan(part, link) : part;
}

static inline struct outline outline_packet(const weir_packets *packets, uint32_t i,
                                            const struct secret *secret, struct segment *segment)
{
    const struct network_part network = read_network_part(packets, i);
    struct cursor at = network.at;
    const uint32_t missing = at.missing == UINT32_MAX ? network.uncaptured : at.missing;
    const uint8_t *transport = cursor_bytes(&at);
    const uint32_t captured = cursor_left(&at);
    const uint32_t service = service_of(network.protocol, transport, captured);
    const bool has_segment = network.protocol == IP_TCP &&
                             read_segment(segment, transport, captured, captured + missing);
    if (has_segment)
        name_flow(segment, network.ip, network.version == LAYER_IPV6, transport, secret);

    skip_transport(&at, network.protocol);
    return (struct outline){
        {at.begin, at.end}, service & ((1U << SERVICE_BITS) - 1), missing > 0, has_segment};
}

#endif
