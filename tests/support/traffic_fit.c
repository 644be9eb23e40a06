/* Any mix of fields is a valid description, so that tests can vary each one alone. */
#include <netinet/in.h>

#include "tests/support/traffic.h"

static uint8_t address_size_of(const struct link_fields *link)
{
    switch (link->medium) {
    case ON_ETHERNET:
    case ON_UNKNOWN:
        return 12;
    case ON_SLL:
    case ON_SLL2:
        return link->address_size;
    case ON_WIFI:
    case ON_RADIOTAP:
        return link->address_size == 8 ? 24 : 18;
    default:
        return 0;
    }
}

static void fit_link(struct layer *layer, bool is_in_gre)
{
    struct link_fields *link = &layer->link;
    const bool is_ip = message_is_ip(&layer->message);
    if (layer->message.family == IS_LLC || (!is_ip && link->medium >= ON_PPP))
        link->medium = ON_ETHERNET;
    link->address_size = address_size_of(link);
    if (link->medium != ON_SLL2)
        link->ifindex = 0;
    if (link->medium != ON_SLL && link->medium != ON_SLL2)
        link->hardware = link->packet_type = 0;
    if (link->medium >= ON_PPP)
        link->pppoe_session = link->vlan_count = 0;
    if (link->medium > ON_PPP && !is_in_gre)
        link->label_count = 0;
    if (!is_ip)
        link->pppoe_session = link->label_count = 0;
}

static void fit_wrapping(struct tunnel_fields *tunnel, struct layer *inner, bool is_outermost)
{
    const bool is_ip = message_is_ip(&inner->message);
    if ((tunnel_is_erspan(tunnel) && !is_outermost) || (tunnel->wrapping >= IN_GTP && !is_ip))
        tunnel->wrapping = IN_VXLAN;
    const bool can_be_bare = tunnel->wrapping >= IN_GENEVE && is_ip;
    const bool is_bare =
        tunnel->wrapping >= IN_GTP || (can_be_bare && inner->link.medium != ON_ETHERNET);
    inner->link.medium = is_bare ? ON_NOTHING : ON_ETHERNET;
}

static void fit_tunnel(struct layer *layer, const struct layer *inner)
{
    static const struct {
        uint8_t protocol;
        uint32_t id_mask;
    } wrappings[] = {
        [IN_ERSPAN_1] = {IPPROTO_GRE, 0},      [IN_ERSPAN_2] = {IPPROTO_GRE, 0x3ff},
        [IN_ERSPAN_3] = {IPPROTO_GRE, 0x3ff},  [IN_VXLAN] = {IPPROTO_UDP, 0xffffff},
        [IN_GENEVE] = {IPPROTO_UDP, 0xffffff}, [IN_GRE] = {IPPROTO_GRE, UINT32_MAX},
        [IN_GTP] = {IPPROTO_UDP, UINT32_MAX},  [IN_IP] = {IPPROTO_IPIP, 0},
    };
    struct tunnel_fields *tunnel = &layer->tunnel;
    struct message *message = &layer->message;
    tunnel->id &= wrappings[tunnel->wrapping].id_mask;
    tunnel->is_egress &= tunnel->wrapping == IN_ERSPAN_3;
    if (tunnel->wrapping != IN_ERSPAN_2 && tunnel->wrapping != IN_ERSPAN_3)
        tunnel->vlan = 0;

    message->protocol = wrappings[tunnel->wrapping].protocol;
    if (tunnel->wrapping == IN_IP && inner->message.family == IS_IPV6)
        message->protocol = IPPROTO_IPV6;
    /* The rule does not say whether two kinds of tunnel with the same ends are one point. */
    message->destination[2] = (uint8_t)tunnel->wrapping;
    /* A trailer would become part of the inner frame. */
    if (message->states_no_length)
        layer->trailer_size = 0;
}

void traffic_fit(struct sighting *sighting)
{
    struct layer *layers = sighting->layers;
    for (size_t i = 0; i < sighting->tunnels; i++)
        if (!message_is_ip(&layers[i].message))
            layers[i].message.family = IS_IPV4;
    fit_link(&layers[0], false);
    for (size_t i = 0; i < sighting->tunnels; i++) {
        fit_wrapping(&layers[i].tunnel, &layers[i + 1], i == 0);
        fit_tunnel(&layers[i], &layers[i + 1]);
        fit_link(&layers[i + 1], layers[i].tunnel.wrapping == IN_GRE);
    }
}
