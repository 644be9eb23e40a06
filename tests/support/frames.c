/* Frames are written in hex, with free spacing. Square brackets mark the payload. */
#include "tests/support/frames.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/check.h"

#define MAC_A "020000000001"
#define MAC_B "020000000002"
#define ETHERNET MAC_A MAC_B
#define SNAP "aaaa03 000000"
#define SLL(device) "0000" device "0006" MAC_A "0000"
#define SLL2 "0000 00000002 0001 00 06" MAC_A "0000"
#define WIFI(control) control "0000" MAC_A MAC_B MAC_A "1000"
#define RADIOTAP(flags) "0000 0900 02000000" flags
#define FCS "c1c2c3c4"

#define IPV4_ADDRESSES "c0000201 c0000202"
#define IPV4(first, length, fragment, protocol)                                                    \
    first "00" length "0001" fragment "40" protocol "0000" IPV4_ADDRESSES
#define IPV6_ADDRESS "20010db8 00000000 00000000 00000001"
#define IPV6(length, next) "60000000" length next "40" IPV6_ADDRESS IPV6_ADDRESS
#define OPTIONS(next) next "00 0104 00000000"
#define ROUTING(next) next "02 0000 00000000" IPV6_ADDRESS
#define FRAGMENT(next, offset) next "00" offset "00000007"
#define AUTHENTICATION(next) next "04 0000 00000100 00000001 a1a2a3a4 a5a6a7a8 a9aaabac"

#define TCP(words) "c000 c001 00000001 00000001" words "0 18 1000 0000 0000"
#define UDP(length) "c000 c001" length "0000"
#define DATA "d1d2d3d4 d5d6d7d8"
#define UDP_IN_IPV4 IPV4("45", "0024", "0000", "11") UDP("0010")

/* The same header as it announces IPv4 and IPv6; NULL where it cannot. */
#define BOTH(before, ipv4, ipv6, after)                                                            \
    {                                                                                              \
        before ipv4 after, before ipv6 after                                                       \
    }
#define TYPED(before) BOTH(before, "0800", "86dd", "")
#define PPP(before) BOTH(before, "21", "57", "")

static const struct link {
    const char *name;
    uint16_t type;
    const char *header[2];
    const char *trailer;
} links[] = {
    {"Ethernet", 1, TYPED(ETHERNET), ""},
    {"padded Ethernet", 1, TYPED(ETHERNET), "000000000000"},
    {"VLAN", 1, TYPED(ETHERNET "8100 0005"), ""},
    {"QinQ", 1, TYPED(ETHERNET "88a8 0005 8100 0006"), ""},
    {"three tags", 1, TYPED(ETHERNET "9100 0004 8100 0005 8100 0006"), ""},
    {"MPLS", 1, BOTH(ETHERNET "8847 00100140", "", "", ""), ""},
    {"MPLS stack", 1, BOTH(ETHERNET "8100 0005 8848 00100040 00101040 00102140", "", "", ""), ""},
    {"PPPoE", 1, PPP(ETHERNET "8864 1100 0001 05d4 00"), ""},
    {"PPPoE in QinQ", 1, PPP(ETHERNET "88a8 0005 8100 0006 8864 1100 0001 05d4"), ""},
    {"SLL", 113, TYPED(SLL("0001")), ""},
    {"SLL with VLAN", 113, TYPED(SLL("0001") "8100 0005"), ""},
    {"SLL with SNAP", 113, TYPED(SLL("0001") "0004" SNAP), ""},
    {"SLL2", 276, BOTH("", "0800", "86dd", SLL2), ""},
    {"raw", 101, {"", ""}, ""},
    {"raw as 12", 12, {"", ""}, ""},
    {"raw as 14", 14, {"", ""}, ""},
    {"raw IPv4", 228, {"", NULL}, ""},
    {"raw IPv6", 229, {NULL, ""}, ""},
    {"NULL of macOS", 0, {"02000000", "1e000000"}, ""},
    {"NULL of FreeBSD", 0, {NULL, "1c000000"}, ""},
    {"big-endian NULL", 0, {"00000002", "00000018"}, ""},
    {"LOOP", 108, {"00000002", "00000018"}, ""},
    {"PPP", 9, PPP("00"), ""},
    {"compressed PPP", 9, PPP(""), ""},
    {"framed PPP", 9, PPP("ff03 00"), ""},
    {"framed, compressed PPP", 9, PPP("ff03"), ""},
    {"PPP in HDLC", 50, PPP("ff03 00"), ""},
    {"MPLS in PPP", 9, BOTH("ff03 0281 00100140", "", "", ""), ""},
    {"802.11", 105, TYPED(WIFI("0801") SNAP), ""},
    {"802.11 in order", 105, TYPED(WIFI("0881") SNAP), ""},
    {"802.11 bridge tunnel", 105, TYPED(WIFI("0802") "aaaa03 0000f8"), ""},
    {"802.11 with VLAN", 105, TYPED(WIFI("0801") SNAP "8100 0005"), ""},
    {"802.11 QoS", 105, TYPED(WIFI("8801") "0000" SNAP), ""},
    {"802.11 four addresses", 105, TYPED(WIFI("0803") MAC_B SNAP), ""},
    {"802.11 HT control", 105, TYPED(WIFI("8883") MAC_B "0000 00000000" SNAP), ""},
    {"bare radiotap", 127, TYPED("0000 0800 00000000" WIFI("0801") SNAP), ""},
    {"radiotap FCS", 127, TYPED(RADIOTAP("10") WIFI("8801") "0000" SNAP), FCS},
    {"radiotap padding", 127, TYPED(RADIOTAP("20") WIFI("8801") "0000 eeee" SNAP), ""},
    {"radiotap needless padding", 127, TYPED(RADIOTAP("20") WIFI("0801") SNAP), ""},
    {"radiotap timer and two words", 127,
     TYPED(
         "0000 1900 03000080 00000000 00000000 0101010101010101 30" WIFI("8801") "0000 eeee" SNAP),
     FCS},
};

/* In a header, LLLL stands for the IP length and PP for the transport's protocol. */
static const struct network {
    const char *name;
    bool is_ipv6;
    const char *header;
} networks[] = {
    {"IPv4", false, IPV4("45", "LLLL", "4000", "PP")},
    {"IPv4 options", false, IPV4("47", "LLLL", "0000", "PP") "94040000 01010100"},
    {"IPv4 first fragment", false, IPV4("45", "LLLL", "2000", "PP")},
    {"IPv6", true, IPV6("LLLL", "PP")},
    {"IPv6 first fragment", true, IPV6("LLLL", "2c") FRAGMENT("PP", "0001")},
    {"IPv6 extensions", true,
     IPV6("LLLL", "00") OPTIONS("2b") ROUTING("33") AUTHENTICATION("3c") OPTIONS("PP")},
};

static const struct transport {
    const char *name, *protocol, *rest;
} transports[] = {
    {"TCP", "06", TCP("5") "[" DATA "]"},
    {"TCP options", "06", TCP("8") "0101080a 00000001 00000002 [d1]"},
    {"empty TCP", "06", TCP("5") "[]"},
    {"UDP", "11", UDP("0010") "[" DATA "]"},
    {"another protocol", "fd", "[" DATA "]"},
};

#define GIVES_UP "it shows no data after a malformed header"

static const struct oddity {
    const char *name;
    uint16_t link_type;
    const char *hex;
    const char *tshark_differs;
} oddities[] = {
    {"unknown link", 147, "[" ETHERNET "0800" UDP_IN_IPV4 DATA "]", NULL},
    {"ARP", 1, ETHERNET "0806 [" DATA "]", NULL},
    {"ARP in VLAN", 1, ETHERNET "8100 0005 0806 [" DATA "]", NULL},
    {"802.3 with SNAP", 1, ETHERNET "002c" SNAP "0800" UDP_IN_IPV4 "[" DATA "]", NULL},
    {"802.3 in VLAN", 1, ETHERNET "8100 0005 002c" SNAP "0800" UDP_IN_IPV4 "[" DATA "]", NULL},
    {"vendor's SNAP", 1, ETHERNET "002c aaaa03 00000c 0800 [" UDP_IN_IPV4 DATA "]", NULL},
    {"spanning tree", 1, ETHERNET "000b [424203" DATA "0000]", NULL},
    {"MPLS without IP", 1, ETHERNET "8847 00100140 [" DATA "]", NULL},
    {"PPPoE discovery", 1, ETHERNET "8863 [1109 0000 0004 01010000]", NULL},
    {"PPP control", 9, "ff03 c021 [" DATA "]", NULL},
    {"NULL without IP", 0, "07000000 [" DATA "]", NULL},
    {"SLL without IP", 113, SLL("0001") "0806 [" DATA "]", NULL},
    {"SLL of netlink", 113, SLL("0338") "0004 [" SNAP "0800" DATA "]",
     "it gives netlink the cooked header too"},
    {"raw without IP", 101, "[" DATA "]", NULL},

    {"802.11 null", 105, WIFI("4801") "[]", NULL},
    {"802.11 QoS null", 127, RADIOTAP("10") WIFI("c801") "0000 []" FCS, NULL},
    {"802.11 ACK", 127, RADIOTAP("10") "d400 0000" MAC_A "[]" FCS, NULL},
    {"802.11 RTS", 105, "b400 0000" MAC_A MAC_B "[]", NULL},
    {"802.11 EAPOL", 127, RADIOTAP("10") WIFI("0801") SNAP "888e [" DATA "]" FCS, NULL},
    {"802.11 first fragment", 105, WIFI("0805") "[" SNAP "0800" UDP_IN_IPV4 "d1]",
     "it opens the first fragment"},
    {"802.11 later fragment", 105, "0801 0000" MAC_A MAC_B MAC_A "1100 [" SNAP "0800" DATA "]",
     NULL},
    {"802.11 probe request", 105, WIFI("4000") "[0004 77656972]", "it dissects management bodies"},
    {"802.11 protected", 127, RADIOTAP("10") WIFI("0841") "[" SNAP "0800" DATA DATA "]" FCS,
     "it guesses the cipher, to leave out the IV and the check value"},
    {"802.11 aggregate", 105, WIFI("8801") "8000 [aaaa03000000" MAC_B "0010" SNAP "88b5" DATA "]",
     "it opens each subframe"},
    {"802.11 of another version", 105, "[" WIFI("0b01") SNAP "0800" DATA "]", "it knows version 1"},
    {"radiotap of another version", 127, "[0100 0800 00000000" WIFI("0801") DATA "]",
     "it ignores the version"},
    {"radiotap too short", 127, "[0000 0400 00000000" WIFI("0801") DATA "]", GIVES_UP},
    {"radiotap with endless words", 127,
     "0000 0c00 02000080 00000080" WIFI("0801") SNAP "88b5 [" DATA "]", NULL},

    {"IPv4 later fragment", 101, IPV4("45", "0024", "0001", "11") "[" UDP("0010") DATA "]", NULL},
    {"IPv6 later fragment", 101,
     IPV6("0018", "2c") FRAGMENT("3c", "0008") "[" OPTIONS("11") DATA "]", NULL},
    {"IPv4 offload", 101, IPV4("45", "0000", "4000", "06") TCP("5") "[" DATA "]", NULL},
    {"IPv4 offload before FCS", 127,
     RADIOTAP("10") WIFI("0801") SNAP "0800" IPV4("45", "0000", "4000", "06") TCP("5") "[" DATA
                                                                                       "]" FCS,
     NULL},
    {"IPv6 offload", 101, IPV6("0000", "06") TCP("5") "[" DATA "]", NULL},
    {"IPv6 jumbogram", 101, IPV6("0000", "00") "0600 c204 00010000" TCP("5") "[" DATA "]", NULL},
    {"GRE", 101, IPV4("45", "003c", "0000", "2f") "[0000 0800" UDP_IN_IPV4 DATA "]", NULL},
    {"IP in IP", 101, IPV4("45", "0038", "0000", "04") "[" UDP_IN_IPV4 DATA "]", NULL},
    {"AH in IPv4", 101,
     IPV4("45", "003c", "0000", "33") "[" AUTHENTICATION("11") UDP("0010") DATA "]",
     "it opens AH in IPv4 too"},
    {"short UDP length", 101, IPV4("45", "0024", "0000", "11") UDP("000c") "[" DATA "]",
     "it stops at the UDP length, not the IP length"},

    {"wrong IPv4 version", 1, ETHERNET "0800 [" IPV4("55", "001c", "0000", "fd") DATA "]",
     GIVES_UP},
    {"wrong IPv6 version", 1, ETHERNET "86dd [" UDP_IN_IPV4 DATA DATA "]", NULL},
    {"IHL under 5", 1, ETHERNET "0800 [" IPV4("44", "001c", "0000", "fd") DATA "]", GIVES_UP},
    {"IP length under IHL", 1, ETHERNET "0800 [" IPV4("46", "0014", "0000", "fd") DATA "]",
     GIVES_UP},
    {"TCP offset under 5", 1,
     ETHERNET "0800" IPV4("45", "0030", "0000", "06") "[" TCP("4") DATA "] 00", GIVES_UP},
    {"TCP past IP length", 1,
     ETHERNET "0800" IPV4("45", "0030", "0000", "06") "[" TCP("8") DATA "]" DATA, GIVES_UP},
    {"UDP past IP length", 1,
     ETHERNET "0800" IPV4("45", "0018", "0000", "11") "[c000 c001] 0010 0000", GIVES_UP},
    {"extension past IP length", 1,
     ETHERNET "86dd" IPV6("0008", "2b") "[1102 0000 00000000]" IPV6_ADDRESS, GIVES_UP},
};

static void append_hex(struct built_frame *frame, const char *hex)
{
    for (; *hex; hex++) {
        if (*hex == '[') {
            frame->payload_begin = frame->length;
        } else if (*hex == ']') {
            frame->payload_end = frame->length;
        } else if (*hex != ' ') {
            char digits[] = {hex[0], hex[1], 0};
            assert_int_equal(strspn(digits, "0123456789abcdef"), 2);
            assert_true(frame->length < sizeof frame->bytes);
            frame->bytes[frame->length++] = (uint8_t)strtoul(digits, NULL, 16);
            hex++;
        }
    }
}

static unsigned count_bytes(const char *hex)
{
    unsigned digits = 0;
    for (; *hex; hex++)
        digits += strchr(" []", *hex) == NULL;
    return digits / 2;
}

static void append_packet(struct built_frame *frame, const struct network *network,
                          const struct transport *transport)
{
    char hex[2 * sizeof frame->bytes];
    snprintf(hex, sizeof hex, "%s%s", network->header, transport->rest);
    char length[16];
    snprintf(length, sizeof length, "%04x", count_bytes(hex) - (network->is_ipv6 ? 40 : 0));
    memcpy(strstr(hex, "LLLL"), length, 4);
    memcpy(strstr(hex, "PP"), transport->protocol, 2);
    append_hex(frame, hex);
}

static struct built_frame build_regular(const struct link *link, const struct network *network,
                                        const struct transport *transport)
{
    struct built_frame frame = {.link_type = link->type, .regular = true};
    snprintf(frame.name, sizeof frame.name, "%s / %s / %s", link->name, network->name,
             transport->name);
    append_hex(&frame, link->header[network->is_ipv6]);
    append_packet(&frame, network, transport);
    append_hex(&frame, link->trailer);
    return frame;
}

static struct built_frame build_oddity(const struct oddity *oddity)
{
    struct built_frame frame = {.link_type = oddity->link_type,
                                .tshark_differs = oddity->tshark_differs};
    snprintf(frame.name, sizeof frame.name, "%s", oddity->name);
    append_hex(&frame, oddity->hex);
    return frame;
}

void for_each_built_frame(void (*visit)(const struct built_frame *frame, void *context),
                          void *context)
{
    for (size_t l = 0; l < COUNT_OF(links); l++) {
        for (size_t n = 0; n < COUNT_OF(networks); n++) {
            if (!links[l].header[networks[n].is_ipv6])
                continue;
            for (size_t t = 0; t < COUNT_OF(transports); t++) {
                struct built_frame frame = build_regular(&links[l], &networks[n], &transports[t]);
                visit(&frame, context);
            }
        }
    }
    for (size_t o = 0; o < COUNT_OF(oddities); o++) {
        struct built_frame frame = build_oddity(&oddities[o]);
        visit(&frame, context);
    }
}
