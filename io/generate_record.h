/* The bytes of a synthetic capture. A packet is a short description from which its record can be
 * made at any time, so duplicates and repeats need no store of earlier bytes. */
#ifndef IO_GENERATE_RECORD_H
#define IO_GENERATE_RECORD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <weir/generate.h>

enum {
    TRACE_FILE_HEADER = 24,
    TRACE_RECORD_HEADER = 16,
    TRACE_FRAME_HEADERS = 14 + 20 + 20,
    TRACE_MAX_FLOWS = 16000000, /* each has an address of its own */
    TRACE_MIN_FRAME = 60,
    TRACE_MAX_FRAME = 14 + UINT16_MAX,
    /* Payloads are written in whole words, which can pass the record's end. */
    TRACE_RECORD_ROOM = TRACE_RECORD_HEADER + TRACE_MAX_FRAME + 8,
};

#define TRACE_SECOND UINT64_C(1000000000)

/* An endless stream of bytes that can be read from any position. */
struct trace_content {
    weir_payload_kind kind;
    uint64_t key;
};

struct trace_packet {
    uint64_t time;     /* nanoseconds since 1970 */
    uint64_t position; /* of the payload in the content */
    uint32_t payload_size;
    uint32_t flow;
    uint32_t sequence;
    uint16_t ip_id;
    bool routed; /* seen after a router: other link addresses and a lower TTL */
};

/* Word `index` of the SplitMix64 sequence that starts at `key`. */
static inline uint64_t trace_random(uint64_t key, uint64_t index)
{
    uint64_t word = key + (index + 1) * UINT64_C(0x9e3779b97f4a7c15);
    word = (word ^ word >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    word = (word ^ word >> 27) * UINT64_C(0x94d049bb133111eb);
    return word ^ word >> 31;
}

static inline size_t trace_record_size(const struct trace_packet *packet)
{
    return (size_t)packet->payload_size + TRACE_RECORD_HEADER + TRACE_FRAME_HEADERS;
}

void trace_put_file_header(uint8_t *out);

/* `out` has TRACE_RECORD_ROOM bytes. */
void trace_put_record(uint8_t *out, const struct trace_packet *packet,
                      const struct trace_content *content);

#endif
