/* The layout of pcapng blocks, for the code that reads, writes and merges them. */
#ifndef IO_PCAPNG_H
#define IO_PCAPNG_H

#include "io/capture.h"

enum {
    SECTION_HEADER = 0x0a0d0d0a,
    INTERFACE_DESCRIPTION = 1,
    OBSOLETE_PACKET = 2,
    SIMPLE_PACKET = 3,
    NAME_RESOLUTION = 4,
    INTERFACE_STATISTICS = 5,
    ENHANCED_PACKET = 6,
    DECRYPTION_SECRETS = 10,
    CUSTOM_NOT_TO_COPY = 0x40000bad,
    BYTE_ORDER_MAGIC = 0x1a2b3c4d,

    OPTION_END = 0,
    OPTION_COMMENT = 1,
    OPTION_PACKET_FLAGS = 2,
    OPTION_TIME_RESOLUTION = 9,
    OPTION_FCS_LENGTH = 13,
    OPTION_TIME_OFFSET = 14,
    BINARY_RESOLUTION = 0x80,

    /* Sizes without packet data or options, but with the closing length. */
    MIN_BLOCK = 12,
    MIN_SECTION_HEADER = 28,
    MIN_INTERFACE_DESCRIPTION = 20,
    MIN_INTERFACE_STATISTICS = 24,
    MIN_SIMPLE_PACKET = 16,
    MIN_ENHANCED_PACKET = 32,
};

static inline uint32_t padded(uint32_t size)
{
    return (size + 3) / 4 * 4;
}

/* A whole block that the reader has checked. */
struct pcapng_block {
    const uint8_t *bytes;
    uint32_t type, size;
    bool is_swapped;
};

/* `is_swapped` is the byte order so far, which a section header replaces. */
static inline struct pcapng_block pcapng_block_at(const uint8_t *bytes, bool is_swapped)
{
    uint32_t type = load_32(bytes, is_swapped);
    if (type == SECTION_HEADER)
        is_swapped = load_32(bytes + 8, false) != BYTE_ORDER_MAGIC;
    return (struct pcapng_block){bytes, type, load_32(bytes + 4, is_swapped), is_swapped};
}

/* Only simple packet blocks have no time. */
static inline uint32_t pcapng_packet_begin(const weir_packets *packets, uint32_t i)
{
    bool is_simple = packets->time[i] == WEIR_NO_TIME;
    return packets->offset[i] + 4 - (is_simple ? MIN_SIMPLE_PACKET : MIN_ENHANCED_PACKET);
}

/* A packet block's type is a small number, so it shows the byte order. */
static inline struct pcapng_block pcapng_packet_block(const weir_packets *packets, uint32_t i)
{
    const uint8_t *bytes = packets->data + pcapng_packet_begin(packets, i);
    return pcapng_block_at(bytes, load_32(bytes, false) > ENHANCED_PACKET);
}

static inline uint32_t pcapng_packet_end(const weir_packets *packets, uint32_t i)
{
    return pcapng_packet_begin(packets, i) + pcapng_packet_block(packets, i).size;
}

/* Where a packet's record begins and ends, in either format. */
static inline uint32_t capture_record_begin(const struct capture *capture,
                                            const weir_packets *packets, uint32_t i)
{
    return capture_is_pcap(capture) ? packets->offset[i] - capture->record_header_size
                                    : pcapng_packet_begin(packets, i);
}

static inline uint32_t capture_record_end(const struct capture *capture,
                                          const weir_packets *packets, uint32_t i)
{
    return capture_is_pcap(capture) ? packets->offset[i] + packets->length[i]
                                    : pcapng_packet_end(packets, i);
}

/* Of a packet or of statistics. */
static inline uint32_t pcapng_interface_id(struct pcapng_block block)
{
    if (block.type == ENHANCED_PACKET || block.type == INTERFACE_STATISTICS)
        return load_32(block.bytes + 8, block.is_swapped);
    return block.type == OBSOLETE_PACKET ? load_16(block.bytes + 8, block.is_swapped) : 0;
}

/* Of a packet that has a time. */
static inline uint64_t pcapng_ticks(struct pcapng_block block)
{
    return (uint64_t)load_32(block.bytes + 12, block.is_swapped) << 32 |
           load_32(block.bytes + 16, block.is_swapped);
}

/* A pass over a block's options, standing at one of them. */
struct options {
    struct pcapng_block block;
    uint32_t next; /* the offset of what follows this option */
    uint16_t code, length;
    const uint8_t *value;
    bool is_cut; /* it ended at an option that runs past the block */
};

/* Of a section header, an interface description or a packet. */
static inline struct options options_of(struct pcapng_block block)
{
    uint32_t fixed = block.size;
    if (block.type == ENHANCED_PACKET || block.type == OBSOLETE_PACKET)
        fixed = MIN_ENHANCED_PACKET + padded(load_32(block.bytes + 20, block.is_swapped));
    else if (block.type == INTERFACE_DESCRIPTION)
        fixed = MIN_INTERFACE_DESCRIPTION;
    else if (block.type == SECTION_HEADER)
        fixed = MIN_SECTION_HEADER;
    return (struct options){.block = block, .next = fixed - 4};
}

/* False at the end mark, at a cut option or at the closing length, where `next` then stays. */
static inline bool options_step(struct options *options)
{
    const uint32_t left = options->block.size - 4 - options->next;
    if (left == 0)
        return false;
    const uint8_t *option = options->block.bytes + options->next;
    options->code = load_16(option, options->block.is_swapped);
    options->length = load_16(option + 2, options->block.is_swapped);
    options->value = option + 4;
    if (options->code == OPTION_END)
        return false;
    options->is_cut = options->length > left - 4;
    if (options->is_cut)
        return false;
    options->next += 4 + padded(options->length);
    return true;
}

/* Steps to the next option with this code. */
static inline bool options_find(struct options *options, uint16_t code)
{
    while (options_step(options))
        if (options->code == code)
            return true;
    return false;
}

/* A packet's epb_flags or pack_flags, or 0. */
static inline uint32_t pcapng_packet_flags(struct pcapng_block block)
{
    struct options options = options_of(block);
    bool has_flags = options_find(&options, OPTION_PACKET_FLAGS) && options.length == 4;
    return has_flags ? load_32(options.value, block.is_swapped) : 0;
}

/* Takes in a section header or an interface description, and passes over any other block. */
weir_status pcapng_follow(struct capture *capture, struct pcapng_block block, weir_error *error);

/* Moves the ticks on to a time that is whole ticks later. False if they cannot hold it. */
bool pcapng_advance_ticks(const struct interface *interface, uint64_t *ticks, int64_t time);

/* Whether these ticks of the interface make a whole number of nanoseconds. */
bool pcapng_time_is_exact(const struct interface *interface, uint64_t ticks);

#endif
