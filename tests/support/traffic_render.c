/* Makes the frame that a sighting describes. Checksums are arbitrary, as nothing verifies them. */
#include <netinet/in.h>
#include <stdlib.h>

#include "tests/support/traffic_pen.h"

enum { TYPE_ETHERNET = 0x6558, FCS_SIZE = 4 };

static void put_ipv4(struct pen *pen, const struct message *message, uint8_t version)
{
    static const uint16_t fragment_fields[] = {0x4000, 0x2000, 0x00b9};
    put(pen, 1, (uint8_t)(version << 4 | (5 + message->options)));
    put(pen, 1, pen->layer->traffic_class);
    put(pen, 2, 0);
    put(pen, 2, message->id);
    put(pen, 2, fragment_fields[message->piece]);
    put(pen, 1, pen->layer->ttl);
    put(pen, 1, message->protocol);
    put_noise(pen, 2);
    bytes_append(&pen->frame, message->source, 4);
    bytes_append(&pen->frame, message->destination, 4);
    pen->extent->header_end = position(pen);
    for (size_t i = 0; i < message->options; i++)
        put(pen, 4, 0x01010101);
}

static uint8_t ipv6_header_at(const struct message *message, size_t index)
{
    if (index < message->options)
        return index == 0 ? IPPROTO_HOPOPTS : IPPROTO_DSTOPTS;
    const bool is_fragment = index == message->options && message->piece != UNFRAGMENTED;
    return is_fragment ? IPPROTO_FRAGMENT : message->protocol;
}

static void put_ipv6(struct pen *pen, const struct message *message)
{
    put(pen, 4, 0x60000000 | (uint32_t)pen->layer->traffic_class << 20 | message->id * 16U);
    put(pen, 2, 0);
    put(pen, 1, ipv6_header_at(message, 0));
    put(pen, 1, pen->layer->ttl);
    bytes_append(&pen->frame, message->source, 16);
    bytes_append(&pen->frame, message->destination, 16);
    pen->extent->header_end = position(pen);
    for (size_t i = 0; i < message->options; i++) {
        put(pen, 1, ipv6_header_at(message, i + 1));
        put(pen, 7, 0x00010400000000); /* only padding */
    }
    if (message->piece != UNFRAGMENTED) {
        put(pen, 1, message->protocol);
        put(pen, 3, message->piece == FIRST_FRAGMENT ? 1 : 0x05c8);
        put(pen, 4, 7);
    }
}

static void put_checksum(struct pen *pen, uint32_t size)
{
    if (pen->layer->message.piece != LATER_FRAGMENT) {
        pen->extent->checksum = position(pen);
        pen->extent->checksum_size = size;
    }
    put(pen, size, pen->layer->message.checksum);
}

static void put_udp(struct pen *pen, uint32_t ports)
{
    put(pen, 4, ports);
    put(pen, 2, 0);
    put_checksum(pen, 2);
}

static void put_transport(struct pen *pen, const struct message *message)
{
    const uint32_t ports = 0xc000c001;
    switch (message->protocol) {
    case IPPROTO_TCP:
        put(pen, 4, ports);
        put(pen, 8, message->payload_seed);
        put(pen, 1, (5U + message->tcp_option_words) << 4);
        put(pen, 1, message->tcp_flags);
        put(pen, 2, 0x1000);
        put_checksum(pen, 2);
        put(pen, 2, 0);
        for (size_t i = 0; i < message->tcp_option_words; i++)
            put(pen, 4, 0x01010101);
        break;
    case IPPROTO_UDP:
    case IPPROTO_UDPLITE:
        put_udp(pen, ports);
        break;
    case IPPROTO_ICMP:
    case IPPROTO_ICMPV6:
        put(pen, 2, 0x8000);
        put_checksum(pen, 2);
        put(pen, 4, message->payload_seed);
        break;
    case IPPROTO_SCTP:
        put(pen, 4, ports);
        put(pen, 4, message->payload_seed);
        put_checksum(pen, 4);
        break;
    default:
        break;
    }
}

static void put_arp(struct pen *pen, const struct message *message)
{
    const uint8_t hardware_size = message->options == 0 ? 6 : 8;
    uint64_t seed = message->payload_seed;
    put(pen, 4, 0x00010800);
    put(pen, 1, hardware_size);
    put(pen, 3, 0x040001);
    put_random(pen, &seed, 2 * (hardware_size + 4U) - 1);
    put(pen, 1, message->last_byte);
    pen->extent->header_end = position(pen);
}

static void put_payload(struct pen *pen, const struct message *message)
{
    if (message->family == IS_ARP || message->payload_size == 0)
        return;
    uint64_t seed = message->payload_seed;
    put_random(pen, &seed, message->payload_size - 1);
    put(pen, 1, message->last_byte);
}

static void put_gre(struct pen *pen, uint16_t type, uint32_t key, bool has_checksum,
                    bool has_sequence)
{
    put(pen, 2, (has_checksum ? 0x8000U : 0) | (key ? 0x2000 : 0) | (has_sequence ? 0x1000 : 0));
    put(pen, 2, type);
    put(pen, has_checksum ? 4 : 0, noise(pen, 0xffff0000));
    put(pen, key ? 4 : 0, key);
    put_noise(pen, has_sequence ? 4 : 0);
}

static void put_erspan(struct pen *pen, const struct tunnel_fields *tunnel)
{
    const bool is_third = tunnel->wrapping == IN_ERSPAN_3;
    put_gre(pen, is_third ? 0x22eb : 0x88be, 0, false, tunnel->wrapping != IN_ERSPAN_1);
    if (tunnel->wrapping == IN_ERSPAN_1)
        return;
    put(pen, 2, (is_third ? 0x2000U : 0x1000U) | tunnel->vlan);
    put(pen, 2, noise(pen, 0xe000) | tunnel->id);
    put(pen, 4, noise(pen, is_third ? UINT32_MAX : 0xfffff)); /* a time, or a port's index */
    if (!is_third)
        return;
    const bool has_subheader = noise(pen, 1);
    put(pen, 4, noise(pen, 0xffff03f6) | (tunnel->is_egress ? 8 : 0) | has_subheader);
    put_noise(pen, has_subheader ? 8 : 0);
}

static void put_gtp(struct pen *pen, uint32_t teid)
{
    enum { HAS_SEQUENCE = 2, HAS_EXTENSION = 4, SESSION_CONTAINER = 0x85 };
    const uint32_t flags = noise(pen, HAS_SEQUENCE | HAS_EXTENSION);
    put(pen, 4, (0x30 | flags) << 24 | 0xff0000);
    put(pen, 4, teid);
    if (flags != 0)
        put(pen, 4, noise(pen, 0xffff0000) | (flags & HAS_EXTENSION ? SESSION_CONTAINER : 0));
    if (flags & HAS_EXTENSION)
        put(pen, 4, 0x01000000 | noise(pen, 0x3f00));
}

static void put_tunnel(struct pen *pen, const struct tunnel_fields *tunnel,
                       const struct layer *inner)
{
    const uint16_t type =
        inner->link.medium == ON_ETHERNET ? TYPE_ETHERNET : traffic_network_type(inner);
    const uint32_t source_port = 0xc0000000 | noise(pen, 0x3fff0000);
    const uint32_t options = noise(pen, 3);
    switch (tunnel->wrapping) {
    case IN_VXLAN:
        put_udp(pen, source_port | 4789);
        put(pen, 4, 0x08000000);
        put(pen, 4, tunnel->id << 8);
        break;
    case IN_GENEVE:
        put_udp(pen, source_port | 6081);
        put(pen, 4, options << 24 | type);
        put(pen, 4, tunnel->id << 8);
        for (size_t i = 0; i < options; i++)
            put(pen, 4, noise(pen, 0xffff7f00));
        break;
    case IN_GRE:
        put_gre(pen, type, tunnel->id, options & 1, options & 2);
        break;
    case IN_GTP:
        put_udp(pen, source_port | 2152);
        put_gtp(pen, tunnel->id);
        break;
    case IN_IP:
        break;
    default:
        put_erspan(pen, tunnel);
    }
}

static void open_layer(struct pen *pen)
{
    const struct message *message = &pen->layer->message;
    traffic_put_link(pen);
    pen->extent->begin = pen->extent->header_end = position(pen);
    if (message->family == IS_IPV4 || message->family == IS_BROKEN_IP)
        put_ipv4(pen, message, message->family == IS_IPV4 ? 4 : 5);
    else if (message->family == IS_IPV6)
        put_ipv6(pen, message);
    else if (message->family == IS_ARP)
        put_arp(pen, message);
    else if (message->family == IS_LLC)
        put(pen, 3, 0x424203);
    pen->extent->transport = position(pen);
}

/* Fills in the lengths of the IP packet that ends here, and gives the one in its IP header. */
static uint32_t store_lengths(struct pen *pen, bool is_gtp)
{
    const struct layer *layer = pen->layer;
    const struct extent *extent = pen->extent;
    uint8_t *frame = pen->frame.data;
    const uint32_t end = position(pen);
    if (layer->link.pppoe_session != 0) {
        const uint32_t ppp = extent->begin - 4 * layer->link.label_count - 2;
        store(frame + ppp - 2, 2, end - ppp);
    }
    if (layer->message.protocol == IPPROTO_UDP && extent->checksum_size > 0) {
        const uint32_t udp = extent->checksum - 6;
        store(frame + udp + 4, 2, end - udp);
        if (is_gtp)
            store(frame + udp + 10, 2, end - udp - 16);
    }
    if (layer->message.states_no_length)
        return 0;
    const bool is_ipv6 = layer->message.family == IS_IPV6;
    const uint32_t length = end - (is_ipv6 ? extent->header_end : extent->begin);
    store(frame + extent->begin + (is_ipv6 ? 4 : 2), 2, length);
    return length;
}

static void close_layer(struct pen *pen, bool is_gtp)
{
    const struct message *message = &pen->layer->message;
    struct extent *extent = pen->extent;
    extent->is_open =
        message_is_ip(message) ? store_lengths(pen, is_gtp) == 0 : message->family != IS_ARP;
    extent->end = position(pen) + (extent->is_open ? pen->layer->trailer_size : 0);
    const uint32_t trailer_mask = noise(pen, 1) ? 0xff : 0;
    for (size_t i = 0; i < pen->layer->trailer_size; i++)
        put(pen, 1, noise(pen, trailer_mask));
}

static void turn_to(struct pen *pen, struct rendered *rendered, size_t depth)
{
    pen->layer = &rendered->sighting.layers[depth];
    pen->extent = &rendered->extents[depth];
    pen->noise = pen->layer->noise;
}

static struct bytes frame_of(struct rendered *rendered)
{
    const size_t last = rendered->sighting.tunnels;
    struct pen pen = {0};
    for (size_t depth = 0; depth <= last; depth++) {
        turn_to(&pen, rendered, depth);
        open_layer(&pen);
        if (depth < last)
            put_tunnel(&pen, &pen.layer->tunnel, pen.layer + 1);
    }
    if (message_is_ip(&pen.layer->message))
        put_transport(&pen, &pen.layer->message);
    put_payload(&pen, &pen.layer->message);
    for (size_t depth = last + 1; depth-- > 0;) {
        turn_to(&pen, rendered, depth);
        close_layer(&pen, depth < last && pen.layer->tunnel.wrapping == IN_GTP);
    }
    rendered->frame_end = position(&pen);
    put_noise(&pen, pen.owes_fcs ? FCS_SIZE : 0);
    return pen.frame;
}

struct rendered traffic_render(struct traffic *traffic, const struct sighting *sighting)
{
    static const uint16_t link_types[] = {
        [ON_ETHERNET] = 1, [ON_SLL] = 113,      [ON_SLL2] = 276,
        [ON_WIFI] = 105,   [ON_RADIOTAP] = 127, [ON_PPP] = 9,
        [ON_RAW] = 101,    [ON_LOOPBACK] = 0,   [ON_UNKNOWN] = 147,
    };
    struct rendered rendered = {.sighting = *sighting};
    traffic_fit(&rendered.sighting);
    const struct bytes frame = frame_of(&rendered);
    rendered.packet = (weir_packet){
        .data = frame.data,
        .time = sighting->time,
        .length = (uint32_t)frame.size,
        .wire_length = (uint32_t)frame.size,
        .link_type = link_types[rendered.sighting.layers[0].link.medium],
        .interface = sighting->interface,
        .direction = sighting->direction,
    };
    const int64_t cut = (int64_t)rendered.extents[sighting->tunnels].begin + sighting->cut;
    if (sighting->is_cut && cut >= 0 && cut < rendered.packet.length)
        rendered.packet.length = (uint32_t)cut;
    rendered.packet.data = traffic_add(traffic, rendered.packet);
    free(frame.data);
    return rendered;
}
