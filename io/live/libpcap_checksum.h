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

/* Leaves alone all but TCP and UDP that follow an IP header directly. */
void checksum_finish(uint8_t *frame, uint32_t length);

#endif
