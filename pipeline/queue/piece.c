#include "pipeline/queue/piece.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "io/columns.h"
#include "pipeline/packet_check.h"

enum {
    PACKET_WEIGHT = 16, /* added to its bytes, which bounds the packets in a piece */
    BASE_ALIGNMENT = 256,
    ENTRIES_AHEAD = 64,
    BATCHES_IN_PLACE = 4,
};

struct piece_block {
    struct block block;
    struct columns columns;
    uint8_t *buffer;
    size_t capacity;
    uint8_t *own_memory; /* for a packet that is longer than the buffer */
    bool lacks_memory;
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
    return batch_size;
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

/* Gives where the packets now are, or NULL. */
static const uint8_t *gather(struct piece_block *block, const struct piece *piece)
{
    enum { PACKETS_AHEAD = 8 };
    uint8_t *data = block->buffer;
    if (piece->size > block->capacity && !(data = block->own_memory = malloc(piece->size)))
        return NULL;
    for (uint32_t i = 0, at = 0; i < piece->count; at += piece->packets[i++].length) {
        if (i + PACKETS_AHEAD < piece->count)
            __builtin_prefetch(piece->packets[i + PACKETS_AHEAD].data);
        block->columns.offset[i] = at;
        if (piece->packets[i].length > 0)
            memcpy(data + at, piece->packets[i].data, piece->packets[i].length);
    }
    return data;
}

void piece_fill(struct block *base, const struct piece *piece)
{
    struct piece_block *block = (struct piece_block *)base;
    free(block->own_memory);
    block->own_memory = NULL;
    const uint8_t *data = piece->base ? piece->base : gather(block, piece);
    block->lacks_memory = !data;

    const struct columns columns = block->columns;
    const uint32_t count = data ? piece->count : 0;
    const weir_packet *packets = piece->packets;
    const bool is_in_place = piece->base != NULL;
    for (uint32_t i = 0; i < count; i++) {
        if (i + ENTRIES_AHEAD < count)
            __builtin_prefetch(&packets[i + ENTRIES_AHEAD]);
        const weir_packet packet = packets[i];
        if (is_in_place)
            columns.offset[i] = (uint32_t)(packet.data - data);
        columns.time[i] = packet.time;
        columns.length[i] = packet.length;
        columns.wire_length[i] = packet.wire_length;
        columns.interface[i] = packet.interface;
        columns.link_type[i] = packet.link_type;
        columns.direction[i] = packet.direction;
    }
    memset(columns.keep, true, count);
    *base = (struct block){
        .packets = columns_view(&columns, data, 0, count),
        .data_end = piece->size,
        .is_last = piece->is_last,
        .is_cold = is_in_place,
        .verdicts = piece->verdicts,
    };
}

weir_status piece_seal(weir_source *source, struct block *block, weir_error *error)
{
    (void)source;
    if (!((struct piece_block *)block)->lacks_memory)
        return WEIR_OK;
    errno = ENOMEM;
    return weir_fail_errno(error, "cannot hold a long packet");
}
