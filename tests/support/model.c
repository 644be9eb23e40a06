#include "tests/support/model.h"

#include <net/ethernet.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>

/* In the order of weir_difference's bits. Those before DSCP are the point. */
enum aspect { INTERFACE, DIRECTION, LINK, TAGS, TUNNEL, TTL, DSCP, LENGTH, ASPECTS };
enum { POINT_DIFFERENCES = (1 << DSCP) - 1 };

/* Fields in order. Each has a letter, so that a VLAN never equals a label of the same number. */
struct fields {
    size_t size;
    uint8_t bytes[256];
};

/* All that the rule asks of a packet. */
struct view {
    struct bytes key;
    struct fields aspects[ASPECTS];
    struct fields tenant; /* VLAN IDs and VNIs */
    struct fields pair;
    bool is_link_scope, has_id;
    bool never_repeats_at_once; /* from its sender, so the third row applies */
};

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

static bool same_fields(const struct fields *a, const struct fields *b)
{
    return a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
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
    const uint32_t link_end = rendered->extents[depth].link_end;
    if (rendered->packet.length < link_end)
        return (struct link_fields){.medium = ON_NOTHING};
    struct link_fields link = rendered->sighting.layers[depth].link;
    link.vlan_count = (uint8_t)smaller(link.vlan_count, (rendered->packet.length - link_end) / 4);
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

static void view_packet(struct view *view, const struct rule *rule, const struct rendered *rendered)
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
    } else {
        add_to_key(view, IS_OTHER);
        view_other(view, rendered, depth);
    }
    if (!rule->per_vlan)
        view->tenant.size = 0;
}

static uint16_t differences(const struct view *a, const struct view *b)
{
    uint16_t bits = 0;
    for (unsigned aspect = 0; aspect < ASPECTS; aspect++)
        if (!same_fields(&a->aspects[aspect], &b->aspects[aspect]))
            bits |= (uint16_t)(1 << aspect);
    return bits;
}

static bool same_key(const struct view *a, const struct view *b)
{
    return a->key.size == b->key.size && memcmp(a->key.data, b->key.data, a->key.size) == 0 &&
           same_fields(&a->tenant, &b->tenant) &&
           !(a->is_link_scope && (differences(a, b) & POINT_DIFFERENCES));
}

struct entry {
    struct view view;
    int64_t time;
    uint32_t sightings; /* 0 unless it was kept */
    uint32_t proven_as; /* which sighting it was, if it is a proven copy */
    int64_t last_used;  /* as evidence */
};

static struct entry *last_kept(struct entry *first, const struct entry *packet)
{
    for (ptrdiff_t i = packet - first; i-- > 0;)
        if (first[i].sightings > 0 && same_key(&first[i].view, &packet->view))
            return &first[i];
    return NULL;
}

static struct entry *last_proven(struct entry *first, const struct entry *packet)
{
    for (ptrdiff_t i = packet - first; i-- > 0;)
        if (first[i].proven_as > 0 && same_fields(&first[i].view.pair, &packet->view.pair) &&
            same_fields(&first[i].view.tenant, &packet->view.tenant))
            return &first[i];
    return NULL;
}

static bool is_within(int64_t a, int64_t b, int64_t limit)
{
    return (a < b ? (uint64_t)b - (uint64_t)a : (uint64_t)a - (uint64_t)b) <= (uint64_t)limit;
}

static bool is_proven(const struct entry *packet, const struct entry *kept)
{
    return packet->view.has_id ||
           (packet->view.never_repeats_at_once && is_within(packet->time, kept->time, MILLISECOND));
}

static weir_kind kind_in_window(const struct rule *rule, struct entry *first, struct entry *packet,
                                const struct entry *kept)
{
    if (rule->match_frame)
        return WEIR_KIND_SAME_FRAME;
    if (differences(&packet->view, &kept->view) & POINT_DIFFERENCES)
        return WEIR_KIND_OTHER_POINT;
    if (is_proven(packet, kept)) {
        packet->proven_as = kept->sightings;
        packet->last_used = packet->time;
        return packet->view.has_id ? WEIR_KIND_SAME_ID : WEIR_KIND_IMMEDIATE;
    }
    struct entry *evidence = last_proven(first, packet);
    if (!evidence || !is_within(packet->time, evidence->last_used, 60 * SECOND) ||
        kept->sightings > evidence->proven_as)
        return WEIR_KIND_AMBIGUOUS;
    evidence->last_used = packet->time;
    return WEIR_KIND_LEARNED;
}

static bool is_late(const struct rule *rule, const struct entry *packet, const struct entry *kept)
{
    const bool would_be_copy = rule->match_frame || is_proven(packet, kept) ||
                               (differences(&packet->view, &kept->view) & POINT_DIFFERENCES);
    return would_be_copy && (is_within(packet->time, kept->time, SECOND) ||
                             is_within(packet->time, kept->time, 20 * rule->window));
}

static weir_verdict judge_entry(const struct rule *rule, struct entry *first, struct entry *packet)
{
    weir_verdict verdict = {0};
    struct entry *kept = last_kept(first, packet);
    if (!kept)
        return verdict;
    if (is_within(packet->time, kept->time, rule->window)) {
        kept->sightings++;
        verdict.kind = (uint8_t)kind_in_window(rule, first, packet, kept);
        verdict.is_duplicate = verdict.kind != WEIR_KIND_AMBIGUOUS || rule->drop_ambiguous;
    } else if (is_late(rule, packet, kept)) {
        verdict.kind = WEIR_KIND_LATE;
    } else {
        return verdict;
    }
    verdict.differences = differences(&packet->view, &kept->view);
    verdict.distance = (uint32_t)(packet - kept);
    verdict.gap = packet->time - kept->time;
    return verdict;
}

weir_verdict *model_verdicts(const struct rule *rule, const struct rendered *packets, size_t count,
                             bool (*is_filtered)(const weir_packet *packet))
{
    weir_verdict *verdicts = calloc(count, sizeof *verdicts);
    struct entry *entries = calloc(count, sizeof *entries);
    for (size_t i = 0; i < count; i++) {
        const weir_packet *packet = &packets[i].packet;
        if (packet->time == WEIR_NO_TIME || (is_filtered && is_filtered(packet)))
            continue;
        entries[i].time = packet->time;
        view_packet(&entries[i].view, rule, &packets[i]);
        verdicts[i] = judge_entry(rule, entries, &entries[i]);
        entries[i].sightings = !verdicts[i].is_duplicate;
    }
    for (size_t i = 0; i < count; i++)
        free(entries[i].view.key.data);
    free(entries);
    return verdicts;
}

struct rule model_random_rule(uint64_t *seed)
{
    static const int64_t windows[] = {0,          5 * MICROSECOND, MILLISECOND,
                                      2 * SECOND, 90 * SECOND,     YEAR};
    struct rule rule = {.window = DEFAULT_WINDOW};
    if (random_between(seed, 0, 1))
        rule.window = windows[random_between(seed, 0, COUNT_OF(windows) - 1)];
    rule.drop_ambiguous = random_between(seed, 0, 3) == 0;
    rule.per_vlan = random_between(seed, 0, 3) == 0;
    rule.match_frame = random_between(seed, 0, 9) == 0;
    if (rule.match_frame)
        return rule;
    rule.inner = random_between(seed, 0, 1);
    rule.ignore_l4_checksum = random_between(seed, 0, 3) == 0;
    rule.key_bytes = random_between(seed, 0, 3) == 0 ? random_between(seed, 20, 90) : 0;
    return rule;
}
