#include "io/generate_record.h"

#include <endian.h>
#include <netinet/in.h>
#include <string.h>

enum { ETHERNET_SIZE = 14, IP_SIZE = 20, TCP_SIZE = 20 };

/* Analysers take the echo service's payload as opaque, and try none of their guesses on it. */
enum { SERVER_PORT = 7, FIRST_CLIENT_PORT = 49152 };

static void put_be16(uint8_t *out, uint32_t value)
{
    uint16_t ordered = htobe16((uint16_t)value);
    memcpy(out, &ordered, sizeof ordered);
}

static void put_be32(uint8_t *out, uint32_t value)
{
    uint32_t ordered = htobe32(value);
    memcpy(out, &ordered, sizeof ordered);
}

static void put_le32(uint8_t *out, uint32_t value)
{
    uint32_t ordered = htole32(value);
    memcpy(out, &ordered, sizeof ordered);
}

/* Touches up to 7 bytes on either side of the range. */
static void put_random(uint8_t *out, size_t size, uint64_t key, uint64_t position)
{
    uint64_t index = position / 8;
    for (uint8_t *at = out - position % 8; at < out + size; at += 8) {
        uint64_t word = htole64(trace_random(key, index++));
        memcpy(at, &word, sizeof word);
    }
}

static void turn_into_text(uint8_t *bytes, size_t size)
{
    static const uint8_t letters[] =
        "          eeeeeettttaaaaooooiiinnnsssrrrhhhddllcumwfgypbvkjxqz.\n";
    _Static_assert(sizeof letters == 64 + 1, "one letter for each value of six bits");
#pragma GCC unroll 8
    for (size_t at = 0; at < size; at++)
        bytes[at] = letters[bytes[at] % 64];
}

static void put_payload(uint8_t *out, const struct trace_packet *packet,
                        const struct trace_content *content)
{
    if (content->kind == WEIR_PAYLOAD_ZERO) {
        memset(out, 0, packet->payload_size);
        return;
    }
    put_random(out, packet->payload_size, content->key, packet->position);
    if (content->kind == WEIR_PAYLOAD_TEXT)
        turn_into_text(out, packet->payload_size);
}

/* A ones' complement sum comes out the same in either byte order, so this adds native words. */
static uint64_t sum_words(const uint8_t *bytes, size_t size)
{
    typedef uint64_t word_pair __attribute__((vector_size(16)));
    word_pair sums = {0};
    size_t at = 0;
    for (; at + sizeof sums <= size; at += sizeof sums) {
        word_pair words;
        memcpy(&words, bytes + at, sizeof words);
        sums += (words >> 32) + (words & UINT32_MAX);
    }
    uint64_t sum = sums[0] + sums[1];
    for (; at + 4 <= size; at += 4) {
        uint32_t word;
        memcpy(&word, bytes + at, sizeof word);
        sum += word;
    }
    for (; at < size; at++)
        sum += htobe16((uint16_t)(at % 2 ? bytes[at] : bytes[at] << 8));
    return sum;
}

static void put_checksum(uint8_t *out, uint64_t sum)
{
    sum = (sum >> 32) + (uint32_t)sum;
    for (int fold = 0; fold < 3; fold++)
        sum = (sum >> 16) + (uint16_t)sum;
    uint16_t checksum = (uint16_t)~sum;
    memcpy(out, &checksum, sizeof checksum);
}

static void put_ethernet(uint8_t *out, const struct trace_packet *packet)
{
    static const uint8_t before_router[ETHERNET_SIZE] = {2, 0, 0, 0, 0, 2, 2, 0, 0, 0, 0, 1, 8, 0};
    static const uint8_t after_router[ETHERNET_SIZE] = {2, 0, 0, 0, 0, 4, 2, 0, 0, 0, 0, 3, 8, 0};
    memcpy(out, packet->routed ? after_router : before_router, ETHERNET_SIZE);
}

/* Each flow has a client of its own in 10.0.0.0/8. Servers are in the benchmarking range. */
static void put_ip(uint8_t *out, const struct trace_packet *packet)
{
    put_be16(out, 0x4500);
    put_be16(out + 2, IP_SIZE + TCP_SIZE + packet->payload_size);
    put_be16(out + 4, packet->ip_id);
    put_be16(out + 6, 0x4000); /* don't fragment */
    out[8] = packet->routed ? 63 : 64;
    out[9] = IPPROTO_TCP;
    put_be16(out + 10, 0);
    put_be32(out + 12, 0x0a000001 + packet->flow);
    put_be32(out + 16, 0xc6120001 + packet->flow % 251);
    put_checksum(out + 10, sum_words(out, IP_SIZE));
}

/* The IP header and the payload are already in place around `out`. */
static void put_tcp(uint8_t *out, const struct trace_packet *packet)
{
    put_be16(out, FIRST_CLIENT_PORT + packet->flow % 16381);
    put_be16(out + 2, SERVER_PORT);
    put_be32(out + 4, packet->sequence);
    put_be32(out + 8, 1);
    put_be16(out + 12, 0x5018); /* five words; PSH and ACK */
    put_be16(out + 14, UINT16_MAX);
    put_be32(out + 16, 0);

    enum { ADDRESSES_SIZE = 8 };
    uint32_t size = TCP_SIZE + packet->payload_size;
    uint64_t protocol_and_size = (uint64_t)htobe16(IPPROTO_TCP) + htobe16((uint16_t)size);
    put_checksum(out + 16,
                 protocol_and_size + sum_words(out - ADDRESSES_SIZE, ADDRESSES_SIZE + size));
}

void trace_put_file_header(uint8_t *out)
{
    put_le32(out, 0xa1b23c4d);      /* nanosecond pcap */
    put_le32(out + 4, 2 | 4 << 16); /* version 2.4 */
    memset(out + 8, 0, 8);
    put_le32(out + 16, 262144); /* tcpdump's snap length */
    put_le32(out + 20, 1);      /* Ethernet */
}

void trace_put_record(uint8_t *out, const struct trace_packet *packet,
                      const struct trace_content *content)
{
    uint8_t *frame = out + TRACE_RECORD_HEADER;
    /* The payload goes first, since it may spill into the headers. */
    put_payload(frame + TRACE_FRAME_HEADERS, packet, content);
    put_ethernet(frame, packet);
    put_ip(frame + ETHERNET_SIZE, packet);
    put_tcp(frame + ETHERNET_SIZE + IP_SIZE, packet);

    put_le32(out, (uint32_t)(packet->time / TRACE_SECOND));
    put_le32(out + 4, (uint32_t)(packet->time % TRACE_SECOND));
    put_le32(out + 8, TRACE_FRAME_HEADERS + packet->payload_size);
    put_le32(out + 12, TRACE_FRAME_HEADERS + packet->payload_size);
}
