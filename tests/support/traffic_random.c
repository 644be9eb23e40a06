/* Random sightings. Most derive from a recent one, and differ from it in little or nothing. */
#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/traffic.h"

#define PICK(seed, ...)                                                                            \
    ((const int64_t[]){                                                                            \
        __VA_ARGS__}[random_between(seed, 0, COUNT_OF(((const int64_t[]){__VA_ARGS__})) - 1)])

static bool one_in(uint64_t *seed, uint32_t times)
{
    return random_between(seed, 1, times) == 1;
}

/* Mostly `usual`, or else with one of its low `bits` flipped, so that each bit has to count. */
static uint32_t near(uint64_t *seed, uint32_t usual, uint32_t bits)
{
    return one_in(seed, 2) ? usual : usual ^ UINT32_C(1) << random_between(seed, 0, bits - 1);
}

static void flip_a_bit(uint64_t *seed, uint8_t *bytes, uint32_t size)
{
    const uint32_t bit = random_between(seed, 0, 8 * size - 1);
    bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
}

static void draw_link(uint64_t *seed, struct link_fields *link)
{
    link->medium = one_in(seed, 2) ? ON_ETHERNET : random_between(seed, 0, ON_UNKNOWN);
    link->ifindex = near(seed, 3, 32);
    link->hardware = (uint16_t)PICK(seed, 1, 1, 772);
    link->packet_type = (uint8_t)PICK(seed, 0, 0, 4, 4, 1, 3);
    link->address_size = (uint8_t)PICK(seed, 6, 6, 6, 0, 4, 8);
    memset(link->addresses, 2, sizeof link->addresses);
    if (one_in(seed, 2))
        flip_a_bit(seed, link->addresses, (uint32_t)PICK(seed, 12, sizeof link->addresses));
    link->vlan_count = (uint8_t)PICK(seed, 0, 0, 0, 1, 1, 2, MAX_VLANS);
    for (size_t i = 0; i < MAX_VLANS; i++)
        link->vlans[i] = (uint16_t)near(seed, (uint32_t)PICK(seed, 8, 9), 12);
    link->label_count = (uint8_t)PICK(seed, 0, 0, 0, 0, 0, 1, MAX_LABELS);
    for (size_t i = 0; i < MAX_LABELS; i++) {
        link->labels[i] = near(seed, 0x330, 20);
        link->label_ttls[i] = (uint8_t)near(seed, 63, 8);
    }
    link->pppoe_session = one_in(seed, 6) ? (uint16_t)near(seed, 9, 16) : 0;
}

static void draw_addresses(uint64_t *seed, struct message *message)
{
    /* Both sides of each border of link scope. */
    static const char *const destinations[][2] = {
        {"198.51.100.1", "2001:db8::1"}, {"198.51.100.2", "2001:db8::2"},
        {"169.254.0.0", "fe80::1"},      {"169.254.255.255", "febf::1"},
        {"169.255.0.0", "fec0::1"},      {"168.254.0.1", "fe7f::1"},
        {"224.0.0.251", "ff02::fb"},     {"224.0.1.1", "ff05::2"},
        {"225.0.0.1", "ff01::1"},        {"224.1.0.1", "ff32::1"},
        {"255.255.255.255", "ff03::1"},  {"255.255.255.254", "ff20::1"},
    };
    const bool is_ipv6 = message->family == IS_IPV6;
    const int family = is_ipv6 ? AF_INET6 : AF_INET;
    const uint32_t last = one_in(seed, 4) ? COUNT_OF(destinations) - 1 : 1;
    inet_pton(family, destinations[random_between(seed, 0, last)][is_ipv6], message->destination);
    inet_pton(family, destinations[0][is_ipv6], message->source);
    if (one_in(seed, 4))
        flip_a_bit(seed, one_in(seed, 2) ? message->source : message->destination,
                   is_ipv6 ? 16 : 4);
}

static void draw_message(uint64_t *seed, struct message *message)
{
    message->family = one_in(seed, 4) ? PICK(seed, IS_ARP, IS_ARP, IS_LLC, IS_OTHER, IS_BROKEN_IP)
                                      : PICK(seed, IS_IPV4, IS_IPV6);
    message->piece = one_in(seed, 8) ? PICK(seed, FIRST_FRAGMENT, LATER_FRAGMENT) : UNFRAGMENTED;
    draw_addresses(seed, message);
    message->id = (uint16_t)PICK(seed, 0, 0, 0, 1, 0x100);
    message->options = (uint8_t)PICK(seed, 0, 0, 0, 0, 1, 2, 5);
    message->states_no_length = one_in(seed, 10);
    message->protocol = (uint8_t)PICK(seed, IPPROTO_TCP, IPPROTO_TCP, IPPROTO_TCP, IPPROTO_TCP,
                                      IPPROTO_UDP, IPPROTO_UDP, IPPROTO_UDPLITE, IPPROTO_ICMP,
                                      IPPROTO_ICMPV6, IPPROTO_SCTP, IPPROTO_ESP);
    message->tcp_flags = (uint8_t)PICK(seed, TCP_ACK, TCP_ACK, TCP_ACK, TCP_ACK | TCP_PSH, TCP_SYN,
                                       TCP_ACK | TCP_FIN, TCP_RST, TCP_RST | TCP_FIN, 0);
    message->tcp_option_words = (uint8_t)PICK(seed, 0, 0, 3, 10);
    message->last_byte = (uint8_t)near(seed, 0, 8);
    message->checksum = near(seed, (uint32_t)PICK(seed, 0, 0x1200), 32);
    message->payload_size = random_between(seed, 0, (uint32_t)PICK(seed, 0, 0, 2, 40, 200, 1400));
    message->payload_seed = random_next(seed);
}

static void draw_layer(uint64_t *seed, struct layer *layer)
{
    draw_link(seed, &layer->link);
    draw_message(seed, &layer->message);
    layer->tunnel.wrapping = random_between(seed, 0, IN_IP);
    layer->tunnel.id = near(seed, 8, (uint32_t)PICK(seed, 10, 32));
    layer->tunnel.vlan = one_in(seed, 2) ? 0 : (uint16_t)near(seed, 8, 12);
    layer->tunnel.is_egress = one_in(seed, 2);
    layer->ttl = (uint8_t)near(seed, 64, 8);
    layer->traffic_class = (uint8_t)near(seed, 0, 8);
    layer->trailer_size = (uint8_t)PICK(seed, 0, 0, 0, 0, 4, 6, 17);
    layer->noise = random_next(seed);
}

static void draw_capture(uint64_t *seed, struct sighting *sighting)
{
    sighting->interface = (uint16_t)random_between(seed, 0, 1);
    sighting->direction = (uint8_t)PICK(seed, 0, 0, WEIR_INBOUND, WEIR_OUTBOUND);
    sighting->is_cut = one_in(seed, 5);
    sighting->cut = (int8_t)(one_in(seed, 4) ? 64 : (int)random_between(seed, 0, 100) - 20);
}

static struct sighting new_sighting(uint64_t *seed)
{
    struct sighting sighting = {.tunnels = (uint8_t)PICK(seed, 0, 0, 0, 0, 1, 1, 1, 2, 3)};
    draw_capture(seed, &sighting);
    for (size_t i = 0; i <= sighting.tunnels; i++)
        draw_layer(seed, &sighting.layers[i]);
    return sighting;
}

static struct layer *innermost(struct sighting *sighting)
{
    return &sighting->layers[sighting->tunnels];
}

/* Copies one of the bytes that differ. Each field stays in its range. */
static void take_a_byte(uint64_t *seed, void *into, const void *from, uint32_t size)
{
    uint8_t *to = into;
    const uint8_t *other = from;
    for (int tries = 0; tries < 1000; tries++) {
        const uint32_t at = random_between(seed, 0, size - 1);
        if (to[at] != other[at]) {
            to[at] = other[at];
            return;
        }
    }
}

static void change_a_field(uint64_t *seed, struct sighting *sighting)
{
    struct layer *layer = &sighting->layers[random_between(seed, 0, sighting->tunnels)];
    struct layer other = {0};
    draw_layer(seed, &other);
    switch (random_between(seed, 0, 11)) {
    case 0:
        sighting->interface ^= 1;
        break;
    case 1:
        sighting->direction = (uint8_t)random_between(seed, 0, WEIR_OUTBOUND);
        break;
    case 2:
        sighting->is_cut = !sighting->is_cut;
        break;
    case 3:
        flip_a_bit(seed, one_in(seed, 2) ? &layer->ttl : &layer->traffic_class, 1);
        break;
    case 4:
        layer->trailer_size = other.trailer_size;
        break;
    case 5:
    case 6:
        take_a_byte(seed, &sighting->layers[0].tunnel, &other.tunnel, sizeof other.tunnel);
        break;
    case 7:
    case 8:
        other.message.payload_seed = layer->message.payload_seed;
        other.message.payload_size = layer->message.payload_size ^ 1;
        take_a_byte(seed, &layer->message, &other.message, sizeof other.message);
        break;
    default:
        take_a_byte(seed, &layer->link, &other.link, sizeof other.link);
    }
}

static struct sighting seen_again(uint64_t *seed, struct sighting sighting)
{
    if (one_in(seed, 8)) {
        struct sighting elsewhere = new_sighting(seed);
        innermost(&elsewhere)->message = innermost(&sighting)->message;
        return elsewhere;
    }
    for (size_t i = 0; i <= sighting.tunnels; i++)
        if (one_in(seed, 3))
            sighting.layers[i].noise = random_next(seed);
    for (int64_t changes = PICK(seed, 0, 0, 1, 1, 2); changes > 0; changes--)
        change_a_field(seed, &sighting);
    return sighting;
}

/* Another message at the same place, mostly between the same addresses, to use their evidence. */
static struct sighting next_in_flow(uint64_t *seed, struct sighting sighting)
{
    struct message *message = &innermost(&sighting)->message;
    const struct message before = *message;
    draw_message(seed, message);
    if (message_is_ip(&before) && !one_in(seed, 4)) {
        message->family = before.family;
        memcpy(message->source, before.source, sizeof before.source);
        memcpy(message->destination, before.destination, sizeof before.destination);
    }
    if (one_in(seed, 4))
        change_a_field(seed, &sighting);
    return sighting;
}

static int64_t draw_gap(uint64_t *seed, int64_t window)
{
    int64_t gap =
        PICK(seed, 0, 0, 1, MICROSECOND, 10 * MICROSECOND, 100 * MICROSECOND, MILLISECOND);
    if (one_in(seed, 4))
        gap = PICK(seed, MILLISECOND, 10 * MILLISECOND, window / 2, window, window);
    else if (one_in(seed, 10))
        gap = PICK(seed, 100 * MILLISECOND, SECOND, 20 * window, 30 * SECOND, 60 * SECOND);
    gap += PICK(seed, 0, 0, 1);
    return one_in(seed, 4) ? -gap : gap;
}

/* Times stay far from the ends of their range, even under the longest window. */
static int64_t later(int64_t time, int64_t gap)
{
    return llabs(time + gap) < 200 * YEAR ? time + gap : time - gap;
}

struct rendered *traffic_random(struct traffic *traffic, uint64_t *seed, size_t count,
                                int64_t window)
{
    enum { RECENT = 16 };
    struct rendered *all = calloc(count, sizeof *all);
    struct sighting recent[RECENT];
    for (size_t i = 0; i < RECENT; i++) {
        recent[i] = new_sighting(seed);
        recent[i].time = 57 * YEAR;
    }
    /* A capture file gives an interface one link type, unless it starts a new section. */
    const uint16_t interfaces_for_a_medium = one_in(seed, 8) ? 0 : 2;
    for (size_t i = 0; i < count; i++) {
        const uint32_t age = random_between(seed, 1, one_in(seed, 4) ? RECENT : 2);
        const struct sighting *before = &recent[(i + RECENT - age) % RECENT];
        struct sighting sighting = seen_again(seed, *before);
        if (one_in(seed, 4))
            sighting = one_in(seed, 3) ? new_sighting(seed) : next_in_flow(seed, *before);
        sighting.time = later(before->time, draw_gap(seed, window));
        recent[i % RECENT] = sighting;

        struct sighting fitted = sighting;
        traffic_fit(&fitted);
        sighting.interface += (uint16_t)(interfaces_for_a_medium * fitted.layers[0].link.medium);
        if (one_in(seed, 50))
            sighting.time = WEIR_NO_TIME;
        all[i] = traffic_render(traffic, &sighting);
    }
    return all;
}
