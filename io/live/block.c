/* Turns a cut into a block: the packets' columns in order of time, over frames left in the lanes.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "io/columns.h"
#include "io/live/live.h"

enum { COPY_ALIGNMENT = 256, ENTRIES_AHEAD = 16 };

struct live_block {
    struct block block;
    struct live *live;
    struct lane_range ranges[MAX_QUEUES];
    struct data_range extents[2 * MAX_QUEUES];
    struct columns columns;
    uint32_t *packed_offset;
    struct arrival *arrivals;
    uint32_t frames_cut;
};

/* Turns an offset in a lane into those of the block. */
struct placing {
    uint32_t in_arena, in_packed;
    uint32_t first; /* frames before this offset have wrapped */
};

struct block *live_create_block(void *buffer, size_t batch_size)
{
    (void)buffer;
    const size_t capacity = batch_size / PACKET_WEIGHT + MAX_BURST;
    struct live_block *block =
        malloc(sizeof *block +
               capacity * (sizeof(struct arrival) + COLUMNS_BYTES_PER_PACKET + sizeof(uint32_t)) +
               sizeof(uint32_t));
    if (!block)
        return NULL;
    block->arrivals = (struct arrival *)(block + 1);
    block->packed_offset = (uint32_t *)(block->arrivals + capacity);
    block->columns = columns_in(block->packed_offset + capacity + capacity % 2, capacity);
    return &block->block;
}

void live_destroy_block(struct block *block)
{
    free(block);
}

static void add_extent(struct live_block *block, uint32_t begin, uint32_t size)
{
    size = howmany(size, COPY_ALIGNMENT) * COPY_ALIGNMENT;
    block->extents[block->block.extent_count++] = (struct data_range){begin, begin + size};
    block->block.data_end += size;
}

static struct placing place_range(struct live_block *block, const struct lane *lane,
                                  struct lane_range range)
{
    const uint32_t in_arena = (uint32_t)(lane->bytes - block->block.packets.data);
    const uint32_t first = (uint32_t)(range.begin.byte % lane->size);
    const uint32_t begin = first / COPY_ALIGNMENT * COPY_ALIGNMENT;
    const uint32_t end = first + (uint32_t)(range.end.byte - range.begin.byte);
    const struct placing placing = {in_arena, block->block.data_end - begin, first};
    if (range.begin.run == range.end.run)
        return placing;
    add_extent(block, in_arena + begin, MIN(end, lane->size) - begin);
    if (end > lane->size)
        add_extent(block, in_arena, end - lane->size);
    return placing;
}

static void add_run(struct live_block *block, const struct queue *queue, struct placing placing,
                    uint64_t first_entry, struct lane_run run)
{
    const struct lane lane = queue->rings;
    const struct columns columns = block->columns;
    uint32_t *packed_offset = block->packed_offset;
    const uint16_t input = queue->input;
    const uint16_t link_type = queue->inlet->link_type;
    uint32_t at = block->block.packets.count;
    uint32_t frames_cut = 0;
    uint64_t bytes = 0;
    for (uint64_t i = first_entry; i < run.entry_end; i++, at++) {
        __builtin_prefetch(&lane.entries[(i + ENTRIES_AHEAD) & lane.entry_mask]);
        const struct lane_entry entry = lane.entries[i & lane.entry_mask];
        columns.offset[at] = placing.in_arena + entry.offset;
        packed_offset[at] =
            placing.in_packed + entry.offset + (entry.offset < placing.first ? lane.size : 0);
        columns.time[at] = run.time;
        columns.length[at] = entry.length;
        columns.wire_length[at] = entry.wire_length;
        columns.interface[at] = input;
        columns.link_type[at] = link_type;
        columns.keep[at] = entry.keep;
        columns.direction[at] = entry.direction;
        frames_cut += entry.length < entry.wire_length;
        bytes += entry.length;
    }
    block->block.packets.count = at;
    block->block.input_bytes += bytes;
    block->frames_cut += frames_cut;
}

void live_fill(weir_source *source, struct block *base, uint64_t sequence)
{
    struct live *live = (struct live *)source;
    struct live_block *block = (struct live_block *)base;
    const struct cut *cut = &live->cuts[sequence % MAX_CUTS];
    block->live = live;
    block->frames_cut = 0;
    *base = (struct block){
        .packets = columns_view(&block->columns, source->memory, 0, 0),
        .is_last = cut->is_last,
        .is_cold = true,
        .extents = block->extents,
        .packed_offset = block->packed_offset,
        .arrivals = block->arrivals,
    };
    struct placing placings[MAX_QUEUES];
    for (uint32_t i = 0; i < live->queue_count; i++) {
        block->ranges[i] = cut->ranges[i];
        placings[i] = place_range(block, &live->queues[i].rings, cut->ranges[i]);
    }

    struct arrival *arrival = block->arrivals;
    for (uint32_t i; (i = earliest_queue(live, block->ranges)) < live->queue_count;) {
        struct lane_place *place = &block->ranges[i].begin;
        const struct lane_run *run = run_at(&live->queues[i].rings, place->run);
        *arrival++ = (struct arrival){run->arrival, (uint32_t)(run->entry_end - place->entry)};
        add_run(block, &live->queues[i], placings[i], place->entry, *run);
        step_over(place, run);
    }
}

void live_release(struct block *base)
{
    const struct live_block *block = (struct live_block *)base;
    struct live *live = block->live;
    for (uint32_t i = 0; i < live->queue_count; i++) {
        const struct lane_place end = block->ranges[i].end;
        atomic_store_explicit(&live->queues[i].entries_freed, end.entry, memory_order_release);
        atomic_store_explicit(&live->queues[i].bytes_freed, end.byte, memory_order_release);
    }
    if (block->frames_cut > 0)
        live->counts[WEIR_PACKETS_CUT] += block->frames_cut;
}
