#include "tests/support/model_view.h"

#include <net/ethernet.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>

static void note_bytes(struct fields *fields, char letter, const void *bytes, size_t size)
{
    if (fields->size + 1 + size > sizeof fields->bytes)
        abort();
    fields->bytes[fields->size++] = (uint8_t)letter;
    memcpy(fields->bytes + fields->size, bytes, size);
    fields->size += size;
}

static void note(struct fields *fields, char letter, uint32_t number)
{
    note_bytes(fields, letter, &number, sizeof number);
}

static void add_to_key(struct view *view, uint32_t number)
{
    bytes_append(&view->key, &number, sizeof number);
}

static uint32_t smaller(uint32_t a, uint32_t b)
{
    return a < b ? a : b;
}

static size_t address_size(const struct message *message)
{
    return message->family == IS_IPV6 ? 16 : 4;
}

static void note_addresses(struct fields *fields, const struct message *message)
{
    note_bytes(fields, 's', message->source, address_size(message));
    note_bytes(fields, 'd', message->destination, address_size(message));
}

static void note_vlan(struct view *view, uint16_t vlan)
{
    note(&view->aspects[TAGS], 'v', vlan);
    if (vlan != 0) /* which only carries a priority */
        note(&view->tenant, 'v', vlan);
}

/* A cooked header says where the capture was taken, as a pcapng block does. 0 says nothing. */
static void note_cooked_place(struct view *view, const struct link_fields *link)
{
    if (link->packet_type != 0)
        note(&view->aspects[DIRECTION], 'p', link->packet_type);
    if (link->ifindex != 0)
        note(&view->aspects[INTERFACE], 'x', link->ifindex);
}

static void note_link_addresses(struct fields *fields, const struct link_fields *link)
{
    if (link->medium >= ON_PPP)
        return;
    note(fields, 'm', link->medium == ON_RADIOTAP ? ON_WIFI : link->medium);
    note(fields, 'h', link->hardware);
    note_bytes(fields, 'a', link->addresses, link->address_size);
}

static void note_link(struct view *view, const struct link_fields *link)
{
    note_link_addresses(&view->aspects[LINK], link);
    note_cooked_place(view, link);
    for (size_t i = 0; i < link->vlan_count; i++)
        note_vlan(view, link->vlans[i]);
    if (link->pppoe_session != 0)
        note(&view->aspects[TAGS], 'p', link->pppoe_session);
    for (size_t i = 0; i < link->label_count; i++) {
        note(&view->aspects[TAGS], 'l', link->labels[i]);
        note(&view->aspects[TAGS], 't', link->label_ttls[i]);
    }
}

static void note_wrapping(struct view *view, const struct layer *layer)
{
    const struct tunnel_fields *tunnel = &layer->tunnel;
    struct fields *fields = &view->aspects[TUNNEL];
    if (tunnel_is_erspan(tunnel)) {
        note(fields, 'i', tunnel->id);
        note_cooked_place(view, &layer->link);
        note_bytes(fields, 'e', layer->message.source, address_size(&layer->message));
        note(fields, 'h', tunnel->wrapping != IN_ERSPAN_1);
        note(fields, 'g', tunnel->is_egress);
        if (tunnel->vlan != 0)
            note_vlan(view, tunnel->vlan);
        return;
    }
    note_link(view, &layer->link);
    note_addresses(fields, &layer->message);
    note(fields, 't', layer->ttl);
    /* Ethernet in GRE is NVGRE, whose key is a network and then a byte for the flow. */
    const bool is_nvgre = tunnel->wrapping == IN_GRE && layer[1].link.medium == ON_ETHERNET;
    const bool has_vni = tunnel->wrapping == IN_VXLAN || tunnel->wrapping == IN_GENEVE;
    if (has_vni || (is_nvgre && tunnel->id != 0)) {
        note(&view->tenant, 'n', has_vni ? tunnel->id : tunnel->id >> 8);
        note(fields, 'n', has_vni ? tunnel->id : tunnel->id >> 8);
    } else {
        note(fields, 'k', tunnel->id);
    }
}

/* Whether its message is IP or ARP, with a sound header that was captured. */
static bool can_be_parsed(const struct rendered *rendered, size_t depth)
{
    const struct layer *layer = &rendered->sighting.layers[depth];
    return layer->link.medium != ON_UNKNOWN &&
           (message_is_ip(&layer->message) || layer->message.family == IS_ARP) &&
           rendered->packet.length >= rendered->extents[depth].header_end;
}

/* As much of the link header and the VLAN tags as was captured. */
static struct link_fields captured_link(const struct rendered *rendered, size_t depth)
{
    enum { SNAP_SIZE = 8 };
    const uint32_t length = rendered->packet.length;
    const uint32_t link_end = rendered->extents[depth].link_end;
    struct link_fields link = rendered->sighting.layers[depth].link;
    const bool has_snap = link.medium == ON_WIFI || link.medium == ON_RADIOTAP;
    if (length + (has_snap ? SNAP_SIZE : 0) < link_end)
        return (struct link_fields){.medium = ON_NOTHING};
    const uint32_t tags = length < link_end ? 0 : (length - link_end) / 4;
    link.vlan_count = (uint8_t)smaller(link.vlan_count, tags);
    link.pppoe_session = link.label_count = 0;
    return link;
}

/* The Ethernet type that follows the captured tags. */
static uint32_t captured_type(const struct rendered *rendered, size_t depth)
{
    const struct link_fields link = captured_link(rendered, depth);
    const uint8_t *type = rendered->packet.data;
    if (link.medium != ON_SLL2 || link.vlan_count > 0)
        type += rendered->extents[depth].link_end + 4 * link.vlan_count - 2;
    return type[0] * 256U + type[1];
}

/* A frame that claims to be IP and is not stays wrapped. */
static bool is_other_ethernet(const struct rendered *rendered, size_t depth)
{
    return captured_link(rendered, depth).medium == ON_ETHERNET &&
           captured_type(rendered, depth) != ETHERTYPE_IP &&
           captured_type(rendered, depth) != ETHERTYPE_IPV6;
}

static bool is_unwrapped(const struct rule *rule, const struct rendered *rendered, size_t depth)
{
    const struct layer *layer = &rendered->sighting.layers[depth];
    return depth < rendered->sighting.tunnels && layer->link.medium != ON_UNKNOWN &&
           layer->message.piece == UNFRAGMENTED &&
           (rule->inner || tunnel_is_erspan(&layer->tunnel)) &&
           (can_be_parsed(rendered, depth + 1) || is_other_ethernet(rendered, depth + 1));
}

static bool has_link_scope(const struct message *message)
{
    const uint8_t *to = message->destination;
    if (message->family == IS_IPV4)
        return memcmp(to, "\xa9\xfe", 2) == 0 || memcmp(to, "\xe0\0\0", 3) == 0 ||
               memcmp(to, "\xff\xff\xff\xff", 4) == 0;
    const unsigned scope = to[1] % 16;
    return (to[0] == 0xfe && to[1] / 64 == 2) || (to[0] == 0xff && (scope == 1 || scope == 2));
}

static bool is_bare_ack_or_reset(const struct layer *layer, const struct extent *extent)
{
    const struct message *message = &layer->message;
    if (message->protocol != IPPROTO_TCP || message->piece == LATER_FRAGMENT)
        return false;
    const bool has_payload =
        message->payload_size > 0 || (extent->is_open && layer->trailer_size > 0);
    return (message->tcp_flags & TCP_RST) ||
           (!has_payload && !(message->tcp_flags & (TCP_SYN | TCP_FIN)));
}

static void clear_hop_fields(uint8_t *ip, enum family family)
{
    if (family == IS_IPV4) {
        ip[1] = ip[8] = ip[10] = ip[11] = 0;
        return;
    }
    ip[0] &= 0xf0;
    ip[1] &= 0x0f;
    ip[7] = 0;
}

static void view_ip(struct view *view, const struct rule *rule, const weir_packet *packet,
                    const struct layer *layer, const struct extent *extent)
{
    const struct message *message = &layer->message;
    uint32_t end = smaller(extent->end, packet->length);
    const bool is_in_fixed_header = message->family == IS_IPV6 && rule->key_bytes < 40;
    if (rule->key_bytes != 0)
        end = smaller(end, extent->begin + (is_in_fixed_header ? 40 : rule->key_bytes));
    add_to_key(view, extent->is_open ? extent->end - extent->begin : 0);
    /* A packet that was cut before its checksum is not one that was cut after it. */
    add_to_key(view, extent->checksum_size > 0 && extent->checksum < end);
    const size_t header = view->key.size;
    bool has_checksum = false;
    const uint32_t checksum_end = extent->checksum + extent->checksum_size;
    for (uint32_t at = extent->begin; at < end; at++) {
        const bool is_checksum = at >= extent->checksum && at < checksum_end;
        if (is_checksum && rule->ignore_l4_checksum)
            continue;
        bytes_append(&view->key, packet->data + at, 1);
        has_checksum |= is_checksum && checksum_end <= end && packet->data[at] != 0;
    }
    clear_hop_fields(view->key.data + header, message->family);
    view->never_repeats_at_once =
        !is_bare_ack_or_reset(layer, extent) && (end == extent->end || has_checksum);
    view->has_id = message->family == IS_IPV4 && message->id != 0;
    const uint32_t own_bytes =
        message->protocol == IPPROTO_TCP && message->piece != LATER_FRAGMENT ? 12 : 8;
    view->is_featureless = !view->has_id && packet->length < extent->end &&
                           packet->length < extent->transport + own_bytes;
    view->is_link_scope = has_link_scope(message);
    note(&view->aspects[TTL], 't', layer->ttl);
    note(&view->aspects[DSCP], 'c', layer->traffic_class);
    note_addresses(&view->pair, message);
}

static void view_arp(struct view *view, const weir_packet *packet, const struct layer *layer,
                     const struct extent *extent)
{
    add_to_key(view, packet->link_type);
    bytes_append(&view->key, packet->data + extent->begin, extent->end - extent->begin);
    view->never_repeats_at_once = view->is_link_scope = true;
    note_link_addresses(&view->pair, &layer->link);
}

/* The frame as a whole, less the link header and the VLAN tags where those are the point. An
 * 802.11 header stays in, for its sequence number. */
static void view_other(struct view *view, const struct rendered *rendered, size_t depth)
{
    const weir_packet *packet = &rendered->packet;
    const struct extent *extent = &rendered->extents[depth];
    const struct link_fields link = captured_link(rendered, depth);
    note_link(view, &link);
    note_link_addresses(&view->pair, &link);
    view->is_link_scope = true;

    uint32_t begin = packet->length < extent->link_begin ? 0 : extent->link_begin;
    if (link.medium <= ON_SLL2) {
        begin = extent->link_end + 4 * link.vlan_count;
        add_to_key(view, captured_type(rendered, depth));
    }
    const uint32_t end = depth > 0 ? extent[-1].end : rendered->frame_end;
    add_to_key(view, packet->link_type);
    add_to_key(view, end - begin);
    bytes_append(&view->key, packet->data + begin, smaller(end, packet->length) - begin);
}

static void view_whole_frame(struct view *view, const weir_packet *packet)
{
    add_to_key(view, packet->link_type);
    add_to_key(view, packet->wire_length);
    bytes_append(&view->key, packet->data, packet->length);
}

static bool carries_what_may_repeat(const struct rendered *rendered, size_t outer)
{
    size_t depth = outer;
    while (is_unwrapped(&(struct rule){.inner = true}, rendered, depth))
        depth++;
    const struct layer *layer = &rendered->sighting.layers[depth];
    const struct extent *extent = &rendered->extents[depth];
    if (depth == outer || !can_be_parsed(rendered, depth))
        return depth != outer;
    const struct message *message = &layer->message;
    if (message->family == IS_ARP || (message->family == IS_IPV4 && message->id != 0))
        return false;
    const bool hides_its_flags = message->protocol == IPPROTO_TCP &&
                                 message->piece != LATER_FRAGMENT &&
                                 rendered->packet.length >= extent->transport &&
                                 rendered->packet.length < extent->transport + 14;
    return hides_its_flags ||
           (rendered->packet.length >= extent->transport && is_bare_ack_or_reset(layer, extent));
}

void view_packet(struct view *view, const struct rule *rule, const struct rendered *rendered)
{
    const weir_packet *packet = &rendered->packet;
    note(&view->aspects[INTERFACE], 'i', packet->interface);
    note(&view->aspects[DIRECTION], 'd', packet->direction);
    note(&view->aspects[LENGTH], 'w', packet->wire_length);
    if (rule->match_frame) {
        view_whole_frame(view, packet);
        return;
    }
    size_t depth = 0;
    for (; is_unwrapped(rule, rendered, depth); depth++)
        note_wrapping(view, &rendered->sighting.layers[depth]);
    const struct layer *layer = &rendered->sighting.layers[depth];
    if (can_be_parsed(rendered, depth)) {
        note_link(view, &layer->link);
        add_to_key(view, layer->message.family);
        if (message_is_ip(&layer->message))
            view_ip(view, rule, packet, layer, &rendered->extents[depth]);
        else
            view_arp(view, packet, layer, &rendered->extents[depth]);
        view->never_repeats_at_once &= !carries_what_may_repeat(rendered, depth);
    } else {
        add_to_key(view, IS_OTHER);
        view_other(view, rendered, depth);
    }
    if (!rule->per_vlan)
        view->tenant.size = 0;
}
