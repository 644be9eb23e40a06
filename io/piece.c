#include "io/piece.h"

#include <stdlib.h>
#include <string.h>

#include "io/columns.h"
#include "io/link_type.h"
#include "io/packet_check.h"

enum {
    BASE_ALIGNMENT = 256,
    ENTRIES_AHEAD = 64,
    BATCHES_IN_PLACE = 4,
};

struct piece_block {
    struct block block;
    struct columns columns;
    uint8_t *buffer;
    size_t capacity;
    uint8_t *own_memory; /* for a piece that is longer than the buffer */
    weir_error fault;
};

static void try_in_place(struct piece *piece, const struct cutting *cutting, uintptr_t low,
                         uintptr_t high)
{
    const uintptr_t lent = (uintptr_t)cutting->lent;
    if (low < lent || low >= high || high - lent > cutting->lent_size)
        return;
    const size_t begin = (low - lent) / BASE_ALIGNMENT * BASE_ALIGNMENT;
    const size_t span = high - lent - begin;
    const size_t weight = piece->size + (size_t)piece->count * PACKET_WEIGHT + BASE_ALIGNMENT;
    if (span > (cutting->gaps_are_free ? UINT32_MAX : 2 * weight))
        return;
    piece->base = cutting->lent + begin;
    piece->size = (uint32_t)span;
}

static weir_status cut(struct piece *piece, const struct cutting *cutting, size_t most_weight,
                       const weir_packet *packets, size_t first, size_t end, weir_error *error)
{
    uintptr_t low = UINTPTR_MAX;
    uintptr_t high = 0;
    size_t weight = 0;
    size_t i = first;
    for (; i < end && i - first < cutting->batch_size / PACKET_WEIGHT; i++) {
        if (i + ENTRIES_AHEAD < end)
            __builtin_prefetch(&packets[i + ENTRIES_AHEAD]);
        if (check_packet(packets, i, error))
            return error->status;
        const uintptr_t data = (uintptr_t)packets[i].data;
        if (weight + packets[i].length + PACKET_WEIGHT > most_weight && i > first)
            break;
        weight += packets[i].length + PACKET_WEIGHT;
        low = data < low ? data : low;
        high = data + packets[i].length > high ? data + packets[i].length : high;
    }
    *piece = (struct piece){
        .packets = i > first ? packets + first : NULL,
        .count = (uint32_t)(i - first),
        .size = (uint32_t)(weight - (i - first) * PACKET_WEIGHT),
        .ends_submission = i == end,
    };
    try_in_place(piece, cutting, low, high);
    return WEIR_OK;
}

weir_status piece_cut(struct piece *piece, const struct cutting *cutting,
                      const weir_packet *packets, size_t first, size_t end, weir_error *error)
{
    /* Packets that are read once where they lie need not fit in a cache. */
    if (cutting->lent && cutting->gaps_are_free) {
        if (cut(piece, cutting, BATCHES_IN_PLACE * cutting->batch_size, packets, first, end, error))
            return error->status;
        if (piece->base)
            return WEIR_OK;
    }
    return cut(piece, cutting, cutting->batch_size, packets, first, end, error);
}

size_t piece_buffer_size(size_t batch_size)
{
    return BLOCK_PADDING + batch_size + BLOCK_PADDING;
}

struct block *piece_create_block(void *buffer, size_t batch_size)
{
    const size_t max_packets = batch_size / PACKET_WEIGHT;
    struct piece_block *block = malloc(sizeof *block + max_packets * COLUMNS_BYTES_PER_PACKET);
    if (!block)
        return NULL;
    *block = (struct piece_block){
        .columns = columns_in(block + 1, max_packets), .buffer = buffer, .capacity = batch_size};
    return &block->block;
}

void piece_destroy_block(struct block *block)
{
    free(((struct piece_block *)block)->own_memory);
    free(block);
}

/* Lists the piece's packets after the block's. Unless they stay in place, copies them to `to`. */
static void add(struct piece_block *block, const struct piece *piece, uint8_t *to)
{
    enum { PACKETS_AHEAD = 8 };
    const struct columns columns = block->columns;
    const weir_packet *packets = piece->packets;
    const uint8_t *data = block->block.packets.data;
    const uint32_t first = block->block.packets.count;
    const uint32_t count = piece->count;
    uint64_t bytes = 0;
    for (uint32_t i = 0, at = first; i < count; i++, at++) {
        if (i + ENTRIES_AHEAD < count)
            __builtin_prefetch(&packets[i + ENTRIES_AHEAD]);
        if (to && i + PACKETS_AHEAD < count)
            __builtin_prefetch(packets[i + PACKETS_AHEAD].data);
        const weir_packet packet = packets[i];
        if (to && packet.length > 0)
            memcpy(to + bytes, packet.data, packet.length);
        columns.offset[at] = (uint32_t)((to ? to + bytes : packet.data) - data);
        columns.time[at] = packet.time;
        columns.length[at] = packet.length;
        columns.wire_length[at] = packet.wire_length ? packet.wire_length : packet.length;
        columns.interface[at] = packet.interface;
        columns.link_type[at] = link_type_of_dlt(packet.link_type);
        columns.direction[at] = packet.direction;
        bytes += packet.length;
    }
    memset(columns.keep + first, true, count);
    block->block.packets.count += count;
    block->block.data_end += piece->size;
    block->block.input_bytes += bytes;
}

void piece_fill(struct block *base, const struct piece *piece)
{
    struct piece_block *block = (struct piece_block *)base;
    const bool needs_more = !piece->base && piece->size > block->capacity;
    free(block->own_memory);
    block->own_memory = needs_more ? calloc(1, piece_buffer_size(piece->size)) : NULL;
    block->fault.status = WEIR_OK;
    uint8_t *copy = (block->own_memory ? block->own_memory : block->buffer) + BLOCK_PADDING;
    *base = (struct block){
        .packets = columns_view(&block->columns, piece->base ? piece->base : copy, 0, 0),
        .is_last = piece->is_last,
        .is_cold = piece->base != NULL,
        .verdicts = piece->verdicts,
    };
    if (needs_more && !block->own_memory)
        weir_fail_errno(&block->fault, "cannot hold a long packet");
    else
        add(block, piece, piece->base ? NULL : copy);
}

bool piece_append(struct block *base, const struct piece *piece)
{
    struct piece_block *block = (struct piece_block *)base;
    const size_t count = (size_t)base->packets.count + piece->count;
    if (piece->base || base->packets.data != block->buffer + BLOCK_PADDING ||
        count * PACKET_WEIGHT + base->data_end + piece->size > block->capacity)
        return false;
    add(block, piece, block->buffer + BLOCK_PADDING + base->data_end);
    return true;
}

uint8_t *piece_keep(struct block *base)
{
    return ((struct piece_block *)base)->columns.keep;
}

void piece_fail(struct block *base, const weir_error *error)
{
    struct piece_block *block = (struct piece_block *)base;
    if (block->fault.status == WEIR_OK)
        block->fault = *error;
    base->is_last = true;
}

weir_status piece_seal(weir_source *source, struct block *block, weir_error *error)
{
    (void)source;
    const weir_error *fault = &((struct piece_block *)block)->fault;
    return fault->status == WEIR_OK ? WEIR_OK : (*error = *fault).status;
}
