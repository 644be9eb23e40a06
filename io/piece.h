/* A run of the caller's packets that fits in a batch, and the block that the engine sees of it.
 * Packets that are copied have BLOCK_PADDING around them. Those in place have what the lender has.
 */
#ifndef IO_PIECE_H
#define IO_PIECE_H

#include "io/source.h"

/* What decides how packets are cut into pieces. */
struct cutting {
    size_t batch_size;
    const uint8_t *lent;
    size_t lent_size;
    bool gaps_are_free; /* the device reads only the packets, and not the memory between them */
};

struct piece {
    const weir_packet *packets;
    weir_verdict *verdicts;
    uint32_t count;
    uint32_t size;       /* of the packets together, or of the memory from `base` that holds them */
    const uint8_t *base; /* NULL if they are to be copied */
    bool ends_submission, is_last;
};

/* Takes the next piece from packets[first] on. */
weir_status piece_cut(struct piece *piece, const struct cutting *cutting,
                      const weir_packet *packets, size_t first, size_t end, weir_error *error);

void piece_fill(struct block *base, const struct piece *piece);

/* A block can also be filled bit by bit: with an empty piece, then by these calls, and last by
 * piece_finish. The caller sees to it that the block has room to list the packets. One that runs
 * out of memory fails as by piece_fail. */
enum { MAX_BLOCK_WEIGHT = 1 << 30 };

static inline size_t piece_weight(const struct block *block)
{
    return block->input_bytes + (size_t)block->packets.count * PACKET_WEIGHT;
}

/* Checks and lists them in one pass. It adds none, and gives false, unless all are sound and in
 * lent memory, as those before them are, and the block stays within MAX_BLOCK_WEIGHT. */
bool piece_add_in_place(struct block *base, const struct cutting *cutting,
                        const weir_packet *packets, uint32_t count);

/* For packets that have been checked. Those before them are then copied too. */
void piece_add_copies(struct block *base, const struct cutting *cutting, const weir_packet *packets,
                      uint32_t count);

/* Copies the packets after all, if they lie far apart. */
void piece_finish(struct block *base, const struct cutting *cutting);

/* For packets that may reach a capture file. A queue keeps the caller's, as bursts do. */
void piece_use_file_link_types(struct block *base);

/* The mask that the block's packets show. */
uint8_t *piece_keep(struct block *base);

/* Makes a filled block the last, and its seal fail. An earlier failure stands. */
void piece_fail(struct block *base, const weir_error *error);

/* As in struct source_ops. */
size_t piece_buffer_size(size_t batch_size);
struct block *piece_create_block(void *buffer, size_t batch_size);
void piece_destroy_block(struct block *block);
weir_status piece_seal(weir_source *source, struct block *block, weir_error *error);

#endif
