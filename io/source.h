/* What the scheduler asks of a source.
 *
 * Input is cut into numbered blocks. Many threads fill blocks at once; the blocks are then sealed
 * one at a time in order, which is where a source settles whatever depends on the block before. */
#ifndef IO_SOURCE_H
#define IO_SOURCE_H

#include <stdatomic.h>
#include <stdbool.h>

#include <weir/packets.h>
#include <weir/source.h>

/* A source keeps this many bytes readable before and after a block's packets. */
enum { BLOCK_PADDING = 128 };

/* Added to a packet's bytes, which bounds the packets in a batch. */
enum { PACKET_WEIGHT = 16 };

/* What a source gives, and a stage takes. */
enum block_kind {
    BLOCKS_OF_PACKETS,
    BLOCKS_OF_BYTES,  /* no packets, only the range from data_begin to data_end */
    BLOCKS_OF_FRAMES, /* of an encoded stream, in that range */
};

/* Blocks of bytes are cut into these, from their start. */
enum { BYTE_UNIT = 256 << 10 };

static inline size_t units_in(size_t size)
{
    return (size + BYTE_UNIT - 1) / BYTE_UNIT;
}

struct data_range {
    uint32_t begin, end;
};

/* Packets that came together, and when on the monotonic clock. */
struct arrival {
    uint64_t time;
    uint32_t count;
};

/* The part of a source's own block structure that the pipeline reads, once it is sealed. */
struct block {
    weir_packets packets;
    uint32_t data_begin, data_end; /* the range of packets.data that holds every packet */
    uint64_t input_bytes;          /* that the block has used up */
    uint64_t position;             /* the input bytes of all the blocks before it */
    uint32_t notes_left_out;       /* pcapng blocks that a merge could not take along */
    bool is_last;
    bool is_cold;           /* filling did not bring the packets into the cache */
    weir_verdict *verdicts; /* where the source wants them, or NULL */

    /* For packets that lie in several ranges of packets.data; otherwise NULL. A device lays those
     * end to end, and `packed_offset`, data_begin and data_end refer to that. */
    const struct data_range *extents;
    uint32_t extent_count;
    const uint32_t *packed_offset;
    const struct arrival *arrivals; /* in packet order; NULL if they arrive with the fill */
};

static inline const uint8_t *block_bytes(const struct block *block)
{
    return block->packets.data + block->data_begin;
}

static inline uint32_t block_size(const struct block *block)
{
    return block->data_end - block->data_begin;
}

/* The packets' offsets as a device lays the block out. */
static inline const uint32_t *block_uploaded_offsets(const struct block *block)
{
    return block->extents ? block->packed_offset : block->packets.offset;
}

struct source_ops {
    /* The memory that a block wants from the pool, which pins it for the device. */
    size_t (*buffer_size)(size_t batch_size);
    /* Gives NULL and sets errno on failure. */
    struct block *(*create_block)(void *buffer, size_t batch_size);
    void (*destroy_block)(struct block *block);

    /* A failure here waits in the block until the seal, so that it is reported in order. */
    void (*fill)(weir_source *source, struct block *block, uint64_t sequence);
    /* On failure the block holds the packets before the cause, and is the last. */
    weir_status (*seal)(weir_source *source, struct block *block, weir_error *error);
    /* Optional. The block's packets have been delivered. */
    void (*release)(struct block *block);

    /* Optional, from any thread. A fill that waits for input returns. */
    void (*interrupt)(weir_source *source);
    /* Optional, from any thread, once is_stopped is set. With it, the source chooses its last
     * block, and a fill that waits for input returns. Without it, the next block sealed is the
     * last. */
    void (*stop)(weir_source *source);
    void (*close)(weir_source *source);

    /* Optional, for a source that many threads fill, but whose blocks come over time. A block is
     * filled only once this is true. It must take no lock. */
    bool (*has_block)(weir_source *source, uint64_t sequence);
    /* With has_block: `notice` is to be called when there are new blocks, until it is set to NULL.
     */
    void (*watch)(weir_source *source, void (*notice)(void *context), void *context);
};

struct live_input {
    const char *name;
    uint16_t link_type;
};

/* The start of each source's own structure. */
struct weir_source {
    const struct source_ops *ops;
    enum block_kind gives;
    bool is_sequential; /* a block can be filled only when the one before it is sealed */
    uint64_t size;      /* 0 if unknown */
    /* The first 24 bytes of a capture, or NULL. With it, the blocks' ranges from data_begin to
     * data_end are that capture's whole records, in order; only pcap's file header is left out. */
    const uint8_t *capture_header;

    /* Where packets lie that are not in the blocks' buffers, or NULL. The pool pins it. */
    void *memory;
    size_t memory_size;
    size_t mean_record; /* of the packets there, or 0 if unknown */
    size_t batch_size;  /* set as the run starts */
    bool keeps_to_cpu;  /* no GPU may join: it is live, or its blocks were not cut for an upload */

    /* A live source has no capture header, but these, by each packet's interface number. */
    const struct live_input *live_inputs;
    struct inlet *const *inlets;
    size_t live_input_count;
    uint32_t spinning_threads; /* of its own, which lose packets if they must share a core */

    atomic_bool is_stopped;
    bool was_stopped_early;
    bool has_limit;
    bool stops_at_limit;     /* by itself, so any failure that it reports came before */
    uint64_t packets_wanted; /* still to pass the filter, if there is a limit */
    uint64_t packets_sealed, bytes_sealed;
    bool has_run;
};

/* Fails unless the source gives that kind, and has not been run. */
weir_status source_check_unused(const weir_source *source, enum block_kind kind, weir_error *error);

/* The source's own seal, then packet numbers and the limit. */
weir_status source_seal(weir_source *source, struct block *block, weir_error *error);

#endif
