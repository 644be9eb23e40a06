#include "io/piece.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "io/columns.h"
#include "io/link_type.h"
#include "io/packet_check.h"

enum {
    BASE_ALIGNMENT = 256,
    ENTRIES_AHEAD = 64,
    PACKETS_AHEAD = 8,
    BATCHES_IN_PLACE = 4,
};

struct piece_block {
    struct block block;
    struct columns columns;
    uint8_t *buffer;
    size_t capacity;
    uint8_t *own_memory; /* for a piece that is longer than the buffer */
    size_t own_capacity;
    weir_error fault;

    /* While packets are added in place: the addresses that they span. Until piece_finish their
     * offsets are modulo 2^32, since one may lie before the first. */
    uintptr_t low, high;
};

static bool is_lent(const struct cutting *cutting, uintptr_t low, uintptr_t high)
{
    const uintptr_t lent = (uintptr_t)cutting->lent;
    return low >= lent && low < high && high - lent <= cutting->lent_size;
}

static const uint8_t *base_for(const struct cutting *cutting, uintptr_t low)
{
    return cutting->lent + (low - (uintptr_t)cutting->lent) / BASE_ALIGNMENT * BASE_ALIGNMENT;
}

static void try_in_place(struct piece *piece, const struct cutting *cutting, uintptr_t low,
                         uintptr_t high)
{
    if (!is_lent(cutting, low, high))
        return;
    const uint8_t *base = base_for(cutting, low);
    const size_t span = high - (uintptr_t)base;
    const size_t weight = piece->size + (size_t)piece->count * PACKET_WEIGHT + BASE_ALIGNMENT;
    if (span > (cutting->gaps_are_free ? UINT32_MAX : 2 * weight))
        return;
    piece->base = base;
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

static inline void list_packet(const struct columns *columns, uint32_t at, weir_packet packet,
                               uintptr_t offset)
{
    columns->offset[at] = (uint32_t)offset;
    columns->time[at] = packet.time;
    columns->length[at] = packet.length;
    columns->wire_length[at] = packet.wire_length ? packet.wire_length : packet.length;
    columns->interface[at] = packet.interface;
    columns->link_type[at] = packet.link_type;
    columns->direction[at] = packet.direction;
}

static void count_listed(struct piece_block *block, uint32_t count, uint64_t bytes)
{
    memset(block->columns.keep + block->block.packets.count, true, count);
    block->block.packets.count += count;
    block->block.input_bytes += bytes;
}

/* Lists the piece's packets after the block's. Unless they stay in place, copies them to `to`. */
static void add(struct piece_block *block, const struct piece *piece, uint8_t *to)
{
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
        list_packet(&columns, at, packet,
                    (uintptr_t)(to ? to + bytes : packet.data) - (uintptr_t)data);
        bytes += packet.length;
    }
    count_listed(block, count, bytes);
    block->block.data_end += piece->size;
}

static uint8_t *copies_of(const struct piece_block *block)
{
    return (block->own_memory ? block->own_memory : block->buffer) + BLOCK_PADDING;
}

/* For copies of that size in all, of which the first `used` bytes are there. */
static bool make_room(struct piece_block *block, size_t used, size_t size)
{
    if (size <= (block->own_memory ? block->own_capacity : block->capacity))
        return true;
    const size_t capacity = MAX(size, 2 * used);
    uint8_t *memory = calloc(1, piece_buffer_size(capacity));
    if (!memory) {
        weir_error error;
        weir_fail_errno(&error, "cannot hold a long packet");
        piece_fail(&block->block, &error);
        return false;
    }
    memcpy(memory + BLOCK_PADDING, copies_of(block), used);
    free(block->own_memory);
    block->own_memory = memory;
    block->own_capacity = capacity;
    return true;
}

static void add_copies(struct piece_block *block, const struct piece *piece)
{
    const size_t used = block->block.data_end;
    if (!make_room(block, used, used + piece->size))
        return;
    block->block.packets.data = copies_of(block);
    add(block, piece, copies_of(block) + used);
}

void piece_fill(struct block *base, const struct piece *piece)
{
    struct piece_block *block = (struct piece_block *)base;
    free(block->own_memory);
    block->own_memory = NULL;
    block->fault.status = WEIR_OK;
    *base = (struct block){
        .packets =
            columns_view(&block->columns, piece->base ? piece->base : copies_of(block), 0, 0),
        .is_last = piece->is_last,
        .is_cold = piece->base != NULL,
        .verdicts = piece->verdicts,
    };
    if (piece->base)
        add(block, piece, NULL);
    else
        add_copies(block, piece);
}

bool piece_add_in_place(struct block *base, const struct cutting *cutting,
                        const weir_packet *packets, uint32_t count)
{
    struct piece_block *block = (struct piece_block *)base;
    const uint32_t first = base->packets.count;
    if (count == 0)
        return true;
    const uintptr_t start = (uintptr_t)packets->data;
    if (first > 0 ? !base->is_cold : !is_lent(cutting, start, start + 1))
        return false;

    const struct columns columns = block->columns;
    const uint8_t *data = first > 0 ? base->packets.data : base_for(cutting, start);
    uintptr_t low = first > 0 ? block->low : start;
    uintptr_t high = first > 0 ? block->high : start;
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < count; i++) {
        const weir_packet packet = packets[i];
        if (packet.length > WEIR_MAX_RECORD || packet.direction > WEIR_OUTBOUND)
            return false;
        const uintptr_t address = (uintptr_t)packet.data;
        list_packet(&columns, first + i, packet, address - (uintptr_t)data);
        low = MIN(low, address);
        high = MAX(high, address + packet.length);
        bytes += packet.length;
    }
    if (!is_lent(cutting, low, high) || high - low > 2 * (size_t)MAX_BLOCK_WEIGHT ||
        piece_weight(base) + bytes + (size_t)count * PACKET_WEIGHT > MAX_BLOCK_WEIGHT)
        return false;
    block->low = low;
    block->high = high;
    base->packets.data = data;
    base->is_cold = true;
    count_listed(block, count, bytes);
    return true;
}

static void rebase(struct piece_block *block, const uint8_t *data)
{
    weir_packets *packets = &block->block.packets;
    const uint32_t shift = (uint32_t)(packets->data - data);
    for (uint32_t i = 0; shift != 0 && i < packets->count; i++)
        block->columns.offset[i] += shift;
    packets->data = data;
}

/* Copies the packets that were added in place. */
static bool copy_in(struct piece_block *block, const struct cutting *cutting)
{
    struct block *base = &block->block;
    weir_packets *packets = &base->packets;
    if (!make_room(block, 0, base->input_bytes)) {
        packets->count = 0;
        base->input_bytes = 0;
        base->is_cold = false;
        return false;
    }
    rebase(block, base_for(cutting, block->low));
    uint8_t *copies = copies_of(block);
    for (uint32_t i = 0; i < packets->count; i++) {
        if (i + PACKETS_AHEAD < packets->count)
            __builtin_prefetch(packets->data + packets->offset[i + PACKETS_AHEAD]);
        memcpy(copies + base->data_end, packets->data + packets->offset[i], packets->length[i]);
        block->columns.offset[i] = base->data_end;
        base->data_end += packets->length[i];
    }
    packets->data = copies;
    base->is_cold = false;
    return true;
}

void piece_add_copies(struct block *base, const struct cutting *cutting, const weir_packet *packets,
                      uint32_t count)
{
    struct piece_block *block = (struct piece_block *)base;
    struct piece piece = {packets, .count = count};
    for (uint32_t i = 0; i < count; i++)
        piece.size += packets[i].length;
    if (!base->is_cold || copy_in(block, cutting))
        add_copies(block, &piece);
}

void piece_finish(struct block *base, const struct cutting *cutting)
{
    struct piece_block *block = (struct piece_block *)base;
    if (!base->is_cold)
        return;
    struct piece whole = {.count = base->packets.count, .size = (uint32_t)base->input_bytes};
    try_in_place(&whole, cutting, block->low, block->high);
    if (!whole.base) {
        copy_in(block, cutting);
        return;
    }
    rebase(block, whole.base);
    base->data_end = whole.size;
}

void piece_use_file_link_types(struct block *base)
{
    uint16_t *link_type = ((struct piece_block *)base)->columns.link_type;
    for (uint32_t i = 0, count = base->packets.count; i < count; i++)
        link_type[i] = link_type_of_dlt(link_type[i]);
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
