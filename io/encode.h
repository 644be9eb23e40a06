/* Makes pcap and pcapng records in memory, in either byte order, for the writer and the merge. */
#ifndef IO_ENCODE_H
#define IO_ENCODE_H

#include "io/pcapng.h"

/* Bytes that grow as needed. Start from {0}, or from lent memory with its size and capacity. */
struct encoder {
    uint8_t *data;
    size_t size, capacity;
    bool owns_data;
    bool is_swapped; /* the byte order of what is added next */
    bool has_failed; /* memory ran out, so the bytes are worthless */
};

bool encoder_grow(struct encoder *out, size_t more);
void encoder_free(struct encoder *out);

/* Gives the failure, if any, of all that was added. */
weir_status encoder_check(const struct encoder *out, weir_error *error);

/* Adds `size` bytes for the caller to fill. Gives NULL on failure. */
static inline uint8_t *encoder_extend(struct encoder *out, size_t size)
{
    if (size >= out->capacity - out->size && !encoder_grow(out, size))
        return NULL;
    out->size += size;
    return out->data + out->size - size;
}

/* Gives the copy, or NULL on failure. */
static inline uint8_t *encode_bytes(struct encoder *out, const void *bytes, size_t size)
{
    uint8_t *copy = encoder_extend(out, size);
    return copy ? memcpy(copy, bytes, size) : NULL;
}

static inline void store_16(uint8_t *bytes, uint16_t value, bool is_swapped)
{
    value = is_swapped ? bswap_16(value) : value;
    memcpy(bytes, &value, sizeof value);
}

static inline void store_32(uint8_t *bytes, uint32_t value, bool is_swapped)
{
    value = is_swapped ? bswap_32(value) : value;
    memcpy(bytes, &value, sizeof value);
}

/* The interface's tick is a microsecond or a nanosecond, as in pcap. */
void encode_pcap_header(struct encoder *out, const struct interface *interface);
void encode_pcap_packet(struct encoder *out, const struct interface *interface,
                        const weir_packets *packets, uint32_t i);
void encode_interface(struct encoder *out, const struct interface *interface);
void encode_enhanced_packet(struct encoder *out, const struct interface *interface, uint32_t id,
                            const weir_packets *packets, uint32_t i);

/* Options may be added until the block is ended. Gives where it begins. */
size_t encode_section_start(struct encoder *out);
void encode_option(struct encoder *out, uint16_t code, const void *value, uint16_t length);
void encode_block_end(struct encoder *out, size_t begin);

/* A copy of a packet block, with a comment after its other options. */
void encode_commented(struct encoder *out, struct pcapng_block block, const char *comment);

/* A copy of a block in the encoder's byte order. Gives false and adds nothing if that needs
 * knowledge that weir lacks. */
bool encode_block(struct encoder *out, struct pcapng_block block);

/* Whether frames of this link type hold numbers in the byte order of their capture. */
bool link_has_byte_order(uint16_t link_type);

#endif
