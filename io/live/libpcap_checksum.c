#include "io/live/libpcap_checksum.h"

#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <netinet/in.h>

enum { LINK_ROOM = 16, RECORD_ALIGNMENT = 8 };
enum { TAG = 4, IPV4_HEADER = 20, IPV6_HEADER = 40 };
enum { IPV4_CHECKSUM_AT = 10, TCP_CHECKSUM_AT = 16, UDP_CHECKSUM_AT = 6 };

static size_t aligned(size_t size)
{
    return (size + TPACKET_ALIGNMENT - 1) / TPACKET_ALIGNMENT * TPACKET_ALIGNMENT;
}

/* The kernel's record comes a fixed distance before the frame, or 4 bytes more where libpcap has
 * not put back a tag. */
static const void *record_before(const uint8_t *frame, size_t record_size)
{
    const size_t to_network_header =
        aligned(aligned(record_size) + sizeof(struct sockaddr_ll) + LINK_ROOM);
    const uint8_t *near = frame + ETH_HLEN - to_network_header;
    return near - (uintptr_t)near % RECORD_ALIGNMENT;
}

/* libpcap does not pass the flag on. The time proves that the record was found. */
bool checksum_is_unfinished(const struct pcap_pkthdr *header, const uint8_t *frame, bool has_blocks)
{
    if (has_blocks) {
        const struct tpacket3_hdr *record = record_before(frame, sizeof *record);
        return record->tp_status & TP_STATUS_CSUMNOTREADY && record->tp_nsec == header->ts.tv_usec;
    }
    const struct tpacket2_hdr *record = record_before(frame, sizeof *record);
    return record->tp_status & TP_STATUS_CSUMNOTREADY && record->tp_nsec == header->ts.tv_usec;
}

/* In ones' complement. */
static uint32_t add_words(uint64_t sum, const uint8_t *bytes, uint32_t size)
{
    for (uint32_t at = 0; at + 1 < size; at += 2)
        sum += word_at(bytes + at);
    if (size % 2)
        sum += (uint32_t)bytes[size - 1] << 8;
    while (sum > UINT16_MAX)
        sum = (sum & UINT16_MAX) + (sum >> 16);
    return (uint32_t)sum;
}

static struct transport find_transport(const uint8_t *frame, uint32_t length)
{
    uint32_t at = ETH_HLEN;
    while (at <= length &&
           (word_at(frame + at - 2) == ETH_P_8021Q || word_at(frame + at - 2) == ETH_P_8021AD))
        at += TAG;
    if (at + IPV4_HEADER > length)
        return (struct transport){0};
    const uint8_t *ip = frame + at;
    if (word_at(ip - 2) == ETH_P_IP && (ip[0] & 15U) * 4 >= IPV4_HEADER)
        return (struct transport){at,    at + (ip[0] & 15U) * 4,   at + word_at(ip + 2),
                                  ip[9], add_words(0, ip + 12, 8), true};
    if (word_at(ip - 2) == ETH_P_IPV6 && at + IPV6_HEADER <= length)
        return (struct transport){
            at,    at + IPV6_HEADER,         at + IPV6_HEADER + word_at(ip + 4),
            ip[6], add_words(0, ip + 8, 32), false};
    return (struct transport){0};
}

static uint32_t field_of(const struct transport *transport)
{
    return transport->begin +
           (transport->protocol == IPPROTO_UDP ? UDP_CHECKSUM_AT : TCP_CHECKSUM_AT);
}

static uint32_t pseudo_header_sum(const struct transport *transport)
{
    return add_words(
        transport->address_sum + transport->protocol + transport->end - transport->begin, NULL, 0);
}

/* An unfinished one holds the pseudo-header's sum. In a tunnel it is the inner one. */
bool checksum_find_unfinished(const uint8_t *frame, uint32_t length, struct transport *transport)
{
    *transport = find_transport(frame, length);
    return (transport->protocol == IPPROTO_UDP || transport->protocol == IPPROTO_TCP) &&
           field_of(transport) + 2 <= transport->end && transport->end <= length &&
           word_at(frame + field_of(transport)) == pseudo_header_sum(transport);
}

void checksum_set(uint8_t *frame, const struct transport *transport)
{
    uint8_t *field = frame + field_of(transport);
    put_word(field, pseudo_header_sum(transport));
    const uint32_t checksum =
        UINT16_MAX - add_words(0, frame + transport->begin, transport->end - transport->begin);
    /* To UDP, zero would mean that it has none. */
    put_word(field, transport->protocol == IPPROTO_UDP && checksum == 0 ? UINT16_MAX : checksum);
}

void checksum_set_ipv4(uint8_t *header, uint32_t size)
{
    put_word(header + IPV4_CHECKSUM_AT, 0);
    put_word(header + IPV4_CHECKSUM_AT, UINT16_MAX - add_words(0, header, size));
}

void checksum_finish(uint8_t *frame, uint32_t length)
{
    struct transport transport;
    if (checksum_find_unfinished(frame, length, &transport))
        checksum_set(frame, &transport);
}
