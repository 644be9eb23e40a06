/* Capture files built in memory, with a list of the packets that a reader should find. */
#ifndef TESTS_SUPPORT_CAPTURES_H
#define TESTS_SUPPORT_CAPTURES_H

#include "tests/support/check.h"

#define PCAP_MICROSECONDS UINT32_C(0xa1b2c3d4)
#define PCAP_NANOSECONDS UINT32_C(0xa1b23c4d)
#define PCAP_MODIFIED UINT32_C(0xa1b2cd34)

enum { ETHERNET = 1, RAW_IP = 101, NO_KNOWN_LINK = 147 };
enum { OBSOLETE_PACKET_BLOCK = 2, SIMPLE_PACKET_BLOCK = 3, ENHANCED_PACKET_BLOCK = 6 };

/* It has no padding, so lists of these compare as bytes. */
struct packet_facts {
    int64_t time;
    uint32_t length, wire_length, checksum;
    uint16_t interface, link_type;
};

uint32_t checksum_of(const uint8_t *bytes, size_t size);

/* Start from {0}. */
struct built_capture {
    struct bytes file;
    struct bytes packets;     /* of struct packet_facts */
    struct bytes record_ends; /* of size_t, for each packet */
    size_t last_block;
    uint32_t magic;
    uint16_t link_type;
    bool big_endian;
};

void built_capture_free(struct built_capture *capture);
size_t built_count(const struct built_capture *capture);
size_t built_record_end(const struct built_capture *capture, size_t packet);

void put_pcap_header(struct built_capture *capture, uint32_t magic, bool big_endian,
                     uint16_t link_type);
void put_pcap_packet(struct built_capture *capture, const uint8_t *frame, uint32_t length);
void put_pcap_packet_at(struct built_capture *capture, int64_t time, const uint8_t *frame,
                        uint32_t length);

struct built_interface {
    uint16_t link_type;
    uint32_t snap_length;
    uint8_t time_resolution; /* written unless it is the default, 6 */
    int64_t time_offset;
};

void put_section(struct built_capture *capture, bool big_endian);
void put_interface(struct built_capture *capture, const struct built_interface *interface);
void put_block(struct built_capture *capture, uint32_t type, const uint8_t *body, uint32_t size);
/* `facts` gives the lengths and the interface to write, and the time that `ticks` should read as.
 */
void put_packet_block(struct built_capture *capture, uint32_t type, struct packet_facts facts,
                      uint64_t ticks, const uint8_t *frame);

/* These add to the block that was put last, which must have no end-of-options mark. */
void add_number_option(struct built_capture *capture, uint16_t code, uint16_t size, uint64_t value);
void add_comment(struct built_capture *capture, const char *text);
/* Any one number, in the capture's byte order. */
void add_number(struct built_capture *capture, uint16_t size, uint64_t value);

/* Random bytes with runs of zeros, which are selected at every window. */
void fill_with_zero_runs(uint64_t *seed, uint8_t *bytes, uint32_t size);

#endif
