/* Link headers, tags and labels. */
#include "tests/support/traffic_pen.h"

enum { TYPE_MPLS = 0x8847, TYPE_PPPOE = 0x8864 };

uint16_t traffic_network_type(const struct layer *layer)
{
    if (layer->link.label_count > 0)
        return TYPE_MPLS;
    switch (layer->message.family) {
    case IS_IPV6:
        return 0x86dd;
    case IS_ARP:
        return 0x0806;
    case IS_LLC:
        return (uint16_t)(3 + layer->message.payload_size);
    case IS_OTHER:
        return layer->message.id == 0 ? 0x8808 : 0x88b5;
    default:
        return 0x0800;
    }
}

static uint16_t ppp_protocol(const struct layer *layer)
{
    if (layer->link.label_count > 0)
        return 0x0281;
    return layer->message.family == IS_IPV6 ? 0x57 : 0x21;
}

/* The type that stands before tag `index`, or after the last. */
static uint16_t type_at(struct pen *pen, size_t index)
{
    static const uint16_t tag_types[] = {0x8100, 0x8100, 0x88a8, 0x9100};
    if (index < pen->layer->link.vlan_count)
        return tag_types[noise(pen, 3)];
    return pen->layer->link.pppoe_session != 0 ? TYPE_PPPOE : traffic_network_type(pen->layer);
}

static void put_cooked_address(struct pen *pen, const struct link_fields *link)
{
    bytes_append(&pen->frame, link->addresses, link->address_size);
    put_noise(pen, 8U - link->address_size);
}

static void put_radiotap(struct pen *pen)
{
    pen->owes_fcs = noise(pen, 1);
    put(pen, 8, 0x0000110003000000); /* 17 bytes, with a timer and flags */
    put_noise(pen, 8);
    put(pen, 1, pen->owes_fcs ? 0x10 : 0);
    pen->extent->link_begin = position(pen);
}

static void put_wifi(struct pen *pen, const struct link_fields *link)
{
    enum { RETRY = 8 };
    const bool has_qos = noise(pen, 1);
    put(pen, 1, has_qos ? 0x88 : 0x08);
    put(pen, 1, (link->address_size == 24 ? 3 : 1) | noise(pen, RETRY));
    put_noise(pen, 2);
    bytes_append(&pen->frame, link->addresses, 18);
    put(pen, 2, noise(pen, 0xf0ff)); /* a sequence number, and fragment 0 */
    bytes_append(&pen->frame, link->addresses + 18, link->address_size - 18U);
    put(pen, has_qos ? 2 : 0, noise(pen, 0x0700));
    put(pen, 6, 0xaaaa03000000);
    put(pen, 2, type_at(pen, 0));
}

static void put_link_header(struct pen *pen, const struct link_fields *link)
{
    switch (link->medium) {
    case ON_ETHERNET:
    case ON_UNKNOWN:
        bytes_append(&pen->frame, link->addresses, 12);
        put(pen, 2, type_at(pen, 0));
        break;
    case ON_SLL:
        put(pen, 2, link->packet_type);
        put(pen, 2, link->hardware);
        put(pen, 2, link->address_size);
        put_cooked_address(pen, link);
        put(pen, 2, type_at(pen, 0));
        break;
    case ON_SLL2:
        put(pen, 4, (uint32_t)type_at(pen, 0) << 16);
        put(pen, 4, link->ifindex);
        put(pen, 2, link->hardware);
        put(pen, 1, link->packet_type);
        put(pen, 1, link->address_size);
        put_cooked_address(pen, link);
        break;
    case ON_RADIOTAP:
        put_radiotap(pen);
        put_wifi(pen, link);
        break;
    case ON_WIFI:
        put_wifi(pen, link);
        break;
    case ON_PPP:
        put(pen, noise(pen, 2), 0xff03);
        put(pen, 2, ppp_protocol(pen->layer));
        break;
    case ON_LOOPBACK:
        put(pen, 4, pen->layer->message.family == IS_IPV6 ? 0x1e000000 : 0x02000000);
        break;
    default:
        break;
    }
}

static void put_tags(struct pen *pen, const struct link_fields *link)
{
    for (size_t i = 0; i < link->vlan_count; i++) {
        put(pen, 2, link->vlans[i] | noise(pen, 0xf000));
        put(pen, 2, type_at(pen, i + 1));
    }
    if (link->pppoe_session != 0) {
        put(pen, 2, 0x1100);
        put(pen, 2, link->pppoe_session);
        put(pen, 2, 0); /* the length, once it is known */
        put(pen, 2, ppp_protocol(pen->layer));
    }
    for (size_t i = 0; i < link->label_count; i++) {
        const uint32_t bottom = i + 1 == link->label_count ? 0x100 : 0;
        put(pen, 4, link->labels[i] << 12 | noise(pen, 0xe00) | bottom | link->label_ttls[i]);
    }
}

void traffic_put_link(struct pen *pen)
{
    pen->extent->link_begin = position(pen);
    put_link_header(pen, &pen->layer->link);
    pen->extent->link_end = position(pen);
    put_tags(pen, &pen->layer->link);
}
