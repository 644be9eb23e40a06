/* A sender on this host, behind a veth pair or a tap, leaves its TCP and UDP checksums for a NIC to
 * finish. Sent on as they are, such frames would be dropped at their destination, uncounted here.
 */
#ifndef IO_LIVE_LIBPCAP_CHECKSUM_H
#define IO_LIVE_LIBPCAP_CHECKSUM_H

#include <pcap/pcap.h>
#include <stdbool.h>
#include <stdint.h>

/* Whether the kernel says so of a received Ethernet frame, which is still in libpcap's ring. The
 * bytes alone cannot tell, since a replayed capture may have such checksums, and must keep them. */
bool checksum_is_unfinished(const struct pcap_pkthdr *header, const uint8_t *frame,
                            bool has_blocks);

/* TCP or UDP that follows an IP header directly. All else is left alone. */
struct transport {
    uint32_t ip, begin, end; /* in the frame */
    uint32_t protocol, address_sum;
    bool is_ipv4;
};

bool checksum_find_unfinished(const uint8_t *frame, uint32_t length, struct transport *transport);
void checksum_set(uint8_t *frame, const struct transport *transport);
void checksum_set_ipv4(uint8_t *header, uint32_t size);

/* Sets it if it is unfinished. */
void checksum_finish(uint8_t *frame, uint32_t length);

static inline uint32_t word_at(const uint8_t *bytes)
{
    return (uint32_t)bytes[0] << 8 | bytes[1];
}

static inline void put_word(uint8_t *bytes, uint32_t word)
{
    bytes[0] = (uint8_t)(word >> 8);
    bytes[1] = (uint8_t)word;
}

#endif
