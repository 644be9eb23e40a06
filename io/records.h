/* Makes pcap and pcapng records in memory, in either byte order, for the writer and the merge. */
#ifndef IO_RECORDS_H
#define IO_RECORDS_H

#include "io/pcapng.h"

/* Bytes that grow as needed. Start from {0}, or from lent memory with its size and capacity. */
struct byte_buffer {
    uint8_t *data;
    size_t size, capacity;
    bool owns_data;
    bool is_swapped; /* the byte order of what is added next */
    bool has_failed; /* memory ran out, so the bytes are worthless */
};

bool byte_buffer_grow(struct byte_buffer *out, size_t more);
void byte_buffer_free(struct byte_buffer *out);

/* Gives the failure, if any, of all that was added. */
weir_status byte_buffer_check(const struct byte_buffer *out, weir_error *error);

/* Adds `size` bytes for the caller to fill. Gives NULL on failure. */
static inline uint8_t *byte_buffer_extend(struct byte_buffer *out, size_t size)
{
    if (size >= out->capacity - out->size && !byte_buffer_grow(out, size))
        return NULL;
    out->size += size;
    return out->data + out->size - size;
}

/* Gives the copy, or NULL on failure. */
static inline uint8_t *byte_buffer_add(struct byte_buffer *out, const void *bytes, size_t size)
{
    uint8_t *copy = byte_buffer_extend(out, size);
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
void encode_pcap_header(struct byte_buffer *out, const struct interface *interface);
void encode_pcap_packet(struct byte_buffer *out, const struct interface *interface,
                        const weir_packets *packets, uint32_t i);
/* `name` may be NULL. */
void encode_interface(struct byte_buffer *out, const struct interface *interface, const char *name);
void encode_enhanced_packet(struct byte_buffer *out, const struct interface *interface, uint32_t id,
                            const weir_packets *packets, uint32_t i);

/* Options may be added until the block is ended. Gives where it begins. */
size_t encode_section_start(struct byte_buffer *out);
void encode_option(struct byte_buffer *out, uint16_t code, const void *value, uint16_t length);
void encode_block_end(struct byte_buffer *out, size_t begin);

/* A copy of a packet block, with a comment after its other options. */
void encode_commented(struct byte_buffer *out, struct pcapng_block block, const char *comment);

/* A copy of a block in the buffer's byte order. Gives false and adds nothing if that needs
 * knowledge that weir lacks. */
bool encode_block(struct byte_buffer *out, struct pcapng_block block);

/* Whether frames of this link type hold numbers in the byte order of their capture. */
bool link_has_byte_order(uint16_t link_type);
/* The same for one frame, since on other links only some do. */
bool frame_has_byte_order(const weir_packets *packets, uint32_t i);

#endif
