#include "io/live/libpcap_checksum.h"

#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <netinet/in.h>

enum { LINK_ROOM = 16, RECORD_ALIGNMENT = 8 };
enum { TAG = 4, IPV4_HEADER = 20, IPV6_HEADER = 40, TCP_CHECKSUM_AT = 16, UDP_CHECKSUM_AT = 6 };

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

static uint32_t word_at(const uint8_t *bytes)
{
    return (uint32_t)bytes[0] << 8 | bytes[1];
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

struct segment {
    uint32_t begin, end; /* in the frame */
    uint32_t protocol, address_sum;
};

static struct segment find_segment(const uint8_t *frame, uint32_t length)
{
    uint32_t at = ETH_HLEN;
    while (at <= length &&
           (word_at(frame + at - 2) == ETH_P_8021Q || word_at(frame + at - 2) == ETH_P_8021AD))
        at += TAG;
    if (at + IPV4_HEADER > length)
        return (struct segment){0};
    const uint8_t *ip = frame + at;
    if (word_at(ip - 2) == ETH_P_IP)
        return (struct segment){at + (ip[0] & 15U) * 4, at + word_at(ip + 2), ip[9],
                                add_words(0, ip + 12, 8)};
    if (word_at(ip - 2) == ETH_P_IPV6 && at + IPV6_HEADER <= length)
        return (struct segment){at + IPV6_HEADER, at + IPV6_HEADER + word_at(ip + 4), ip[6],
                                add_words(0, ip + 8, 32)};
    return (struct segment){0};
}

void checksum_finish(uint8_t *frame, uint32_t length)
{
    const struct segment segment = find_segment(frame, length);
    const bool is_udp = segment.protocol == IPPROTO_UDP;
    const uint32_t field = segment.begin + (is_udp ? UDP_CHECKSUM_AT : TCP_CHECKSUM_AT);
    if ((!is_udp && segment.protocol != IPPROTO_TCP) || field + 2 > segment.end ||
        segment.end > length)
        return;
    /* An unfinished one holds the pseudo-header's sum. In a tunnel it is the inner one. */
    const uint32_t size = segment.end - segment.begin;
    if (word_at(frame + field) !=
        add_words(segment.address_sum + segment.protocol + size, frame, 0))
        return;
    uint32_t checksum = UINT16_MAX - add_words(0, frame + segment.begin, size);
    if (is_udp && checksum == 0) /* which would mean that it has none */
        checksum = UINT16_MAX;
    frame[field] = (uint8_t)(checksum >> 8);
    frame[field + 1] = (uint8_t)checksum;
}
