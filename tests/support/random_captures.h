/* Seeded captures in every format that the reader knows. */
#ifndef TESTS_SUPPORT_RANDOM_CAPTURES_H
#define TESTS_SUPPORT_RANDOM_CAPTURES_H

#include "tests/support/captures.h"

/* Microsecond, nanosecond and modified pcap, then pcapng; each little-endian, then big-endian. */
enum { CAPTURE_DIALECTS = 8, FIRST_PCAPNG_DIALECT = 6 };

/* Starts an Ethernet capture. Any number stands for a dialect. */
void start_capture(struct built_capture *capture, uint32_t dialect);
void add_packet(struct built_capture *capture, const uint8_t *frame, uint32_t length);

/* At a time that the capture holds exactly; in pcapng, that is on a first interface of Ethernet
 * and microseconds. */
void add_packet_at(struct built_capture *capture, int64_t time, const uint8_t *frame,
                   uint32_t length);

/* Equal frames, 5 us apart. */
struct built_capture spaced_capture(uint32_t dialect, int64_t first_time, int64_t count);

/* In pcapng it has sections, interfaces, each kind of packet block, and blocks to pass over. */
struct built_capture random_capture(uint64_t *seed, uint32_t dialect, uint32_t count);

/* Writes the scratch file "capture". */
struct path save_capture(const struct built_capture *capture);

#endif
