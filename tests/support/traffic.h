/* Packets described field by field, and the frames made from those descriptions. */
#ifndef TESTS_SUPPORT_TRAFFIC_H
#define TESTS_SUPPORT_TRAFFIC_H

#include <weir/packets.h>

#include "tests/support/check.h"

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)
#define YEAR (SECOND * 365 * 24 * 3600)

enum { MAX_LAYERS = 4, MAX_VLANS = 3, MAX_LABELS = 2 };

/* Those before ON_PPP have a field for an Ethernet type. ON_NOTHING is for the inside of tunnels.
 */
enum medium {
    ON_ETHERNET,
    ON_SLL,
    ON_SLL2,
    ON_WIFI,
    ON_RADIOTAP,
    ON_PPP,
    ON_RAW,
    ON_LOOPBACK,
    ON_UNKNOWN,
    ON_NOTHING,
};

struct link_fields {
    enum medium medium;
    uint32_t ifindex;  /* SLL2 */
    uint16_t hardware; /* SLL and SLL2 */
    uint8_t packet_type;
    uint8_t address_size, addresses[24];
    uint8_t vlan_count, label_count;
    uint16_t vlans[MAX_VLANS];
    uint32_t labels[MAX_LABELS];
    uint8_t label_ttls[MAX_LABELS];
    uint16_t pppoe_session; /* 0 for none */
};

enum family { IS_IPV4, IS_IPV6, IS_BROKEN_IP, IS_ARP, IS_LLC, IS_OTHER };
enum piece { UNFRAGMENTED, FIRST_FRAGMENT, LATER_FRAGMENT };
enum { TCP_FIN = 1, TCP_SYN = 2, TCP_RST = 4, TCP_PSH = 8, TCP_ACK = 16 };

/* What a sender sent, and no hop changes. */
struct message {
    enum family family;
    enum piece piece;
    uint8_t source[16], destination[16]; /* IPv4 uses the first four bytes */
    uint16_t id;                         /* or the flow label */
    uint8_t options;                     /* words in IPv4, extension headers in IPv6 */
    bool states_no_length;
    uint8_t protocol, tcp_flags, tcp_option_words;
    uint8_t last_byte;
    uint32_t checksum; /* cut to the size of its field */
    uint32_t payload_size;
    uint64_t payload_seed;
};

enum wrapping {
    IN_ERSPAN_1,
    IN_ERSPAN_2,
    IN_ERSPAN_3,
    IN_VXLAN,
    IN_GENEVE,
    IN_GRE,
    IN_GTP,
    IN_IP,
};

struct tunnel_fields {
    enum wrapping wrapping;
    uint32_t id;    /* the session, VNI, key or TEID; 0 for none */
    uint16_t vlan;  /* ERSPAN II and III */
    bool is_egress; /* ERSPAN III */
};

/* A link header and the message after it. In all layers but the last, that is a tunnel's. */
struct layer {
    struct link_fields link;
    struct message message;
    struct tunnel_fields tunnel;
    uint8_t ttl, traffic_class, trailer_size;
    uint64_t noise; /* seeds priority bits, sequence numbers, trailers and their like */
};

/* One packet as seen at one place. All zero is an empty IPv4 packet on Ethernet. */
struct sighting {
    int64_t time;
    uint16_t interface;
    uint8_t direction;
    bool is_cut;
    int8_t cut; /* the capture ends this far from the start of the innermost message */
    uint8_t tunnels;
    struct layer layers[MAX_LAYERS]; /* from the outside in */
};

/* Where a layer's parts lie in the uncut frame. */
struct extent {
    uint32_t link_begin, link_end;   /* after any radiotap header, and before the tags */
    uint32_t begin, header_end, end; /* of the message; its header has no options */
    uint32_t transport, checksum, checksum_size;
    bool is_open; /* it states no length, so `end` is that of the frame around it */
};

struct rendered {
    struct sighting sighting; /* with each field that the frame has no place for set to zero */
    struct extent extents[MAX_LAYERS];
    uint32_t frame_end; /* before any FCS that radiotap announces */
    weir_packet packet;
};

/* Packets, each in a heap block of its own size. Start from {0}. */
struct traffic {
    weir_packet *packets;
    size_t count, capacity, bytes;
};

/* Copies the packet, and gives the copy's bytes. */
uint8_t *traffic_add(struct traffic *traffic, weir_packet packet);
struct rendered traffic_render(struct traffic *traffic, const struct sighting *sighting);
void traffic_free(struct traffic *traffic);

/* Writes a scratch pcapng file. */
struct path traffic_save(const struct traffic *traffic);

/* Adds copies, repeats and near twins, at gaps on both sides of each limit that `window` implies.
 * Gives their `count` descriptions, to be freed. */
struct rendered *traffic_random(struct traffic *traffic, uint64_t *seed, size_t count,
                                int64_t window);

/* Changes what a frame cannot hold, such as a tag on raw IP, into something that it can. */
void traffic_fit(struct sighting *sighting);

static inline bool message_is_ip(const struct message *message)
{
    return message->family == IS_IPV4 || message->family == IS_IPV6;
}

static inline bool tunnel_is_erspan(const struct tunnel_fields *tunnel)
{
    return tunnel->wrapping <= IN_ERSPAN_3;
}

#endif
