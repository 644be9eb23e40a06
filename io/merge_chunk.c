#include "io/merge_chunk.h"

#include <stdlib.h>
#include <sys/param.h>

#include "io/memory.h"
#include "io/pcapng.h"

enum { GROUP = 32, MAJORITY = FILE_WITNESSES / 2 + 1 };

/* The buffers of a few chunks, which together are worth huge pages. */
struct slab {
    uint8_t *memory;
    size_t size;
    atomic_size_t users;
};

static void free_slab(struct slab *slab)
{
    memory_unmap(slab->memory, slab->size);
    free(slab);
}

static struct chunk *create_in(struct slab *slab, size_t at, const struct source_ops *ops,
                               size_t size)
{
    const size_t groups = size / CAPTURE_MIN_PACKET_RECORD / GROUP + 2;
    struct chunk *chunk = malloc(sizeof *chunk + groups * sizeof *chunk->groups);
    struct block *block = chunk ? ops->create_block(slab->memory + at, size) : NULL;
    if (!block) {
        free(chunk);
        return NULL;
    }
    *chunk = (struct chunk){.block = block, .ops = ops, .slab = slab, .size = size};
    return chunk;
}

bool chunk_create_some(struct chunk_list *chunks, const struct source_ops *ops, size_t size)
{
    struct slab *slab = malloc(sizeof *slab);
    if (!slab)
        return false;
    /* Small chunks are for saving memory, and most of a buffer's room is never touched. */
    const size_t step = whole_pages(ops->buffer_size(size));
    const size_t slab_size = size == LARGE_CHUNK ? 2 * (size_t)HUGE_PAGE : step;
    *slab = (struct slab){.memory = memory_map_huge(slab_size), .size = slab_size};
    size_t count = 0;
    for (struct chunk *chunk; slab->memory && count < slab_size / step &&
                              (chunk = create_in(slab, count * step, ops, size));
         count++)
        STAILQ_INSERT_TAIL(chunks, chunk, link);
    slab->users = count;
    if (count == 0)
        free_slab(slab);
    return count > 0;
}

void chunk_destroy(struct chunk *chunk)
{
    if (!chunk)
        return;
    chunk->ops->destroy_block(chunk->block);
    if (--chunk->slab->users == 0)
        free_slab(chunk->slab);
    free(chunk);
}

void chunk_destroy_all(struct chunk_list *chunks)
{
    for (struct chunk *chunk; (chunk = STAILQ_FIRST(chunks));) {
        STAILQ_REMOVE_HEAD(chunks, link);
        chunk_destroy(chunk);
    }
}

static void mark_unusual(struct chunk *chunk, uint32_t packet)
{
    chunk->groups[packet / GROUP].unusual |= UINT32_C(1) << packet % GROUP;
}

/* The packets that would need this one's word for a majority. */
static void doubt_those_before(struct chunk *chunk, uint32_t witness)
{
    for (uint32_t i = witness - MIN(witness, MAJORITY); i < witness; i++)
        mark_unusual(chunk, i);
}

static void index_times(struct chunk *chunk)
{
    const int64_t *times = chunk->block->packets.time;
    const uint32_t count = chunk->block->packets.count;
    int64_t peak = WEIR_NO_TIME; /* since the last doubt */
    for (uint32_t i = 0; i < count;) {
        struct packet_group *group = &chunk->groups[i / GROUP];
        int64_t latest = WEIR_NO_TIME;
        group->unusual = 0;
        for (const uint32_t end = MIN(i + GROUP, count); i < end; i++) {
            const int64_t time = times[i];
            latest = MAX(latest, time);
            peak = MAX(peak, time);
            if (time == WEIR_NO_TIME || (uint64_t)peak - (uint64_t)time > FILE_MAX_JUMP) {
                doubt_those_before(chunk, i);
                mark_unusual(chunk, i);
                peak = time;
            }
        }
        group->latest = latest;
    }
    doubt_those_before(chunk, count);
}

static void index_other_blocks(struct chunk *chunk)
{
    const weir_packets packets = chunk->block->packets;
    uint32_t at = chunk->block->data_begin;
    for (uint32_t i = 0; i < packets.count; i++) {
        if (pcapng_packet_begin(&packets, i) != at) {
            mark_unusual(chunk, i);
            chunk->has_only_packets = false;
        }
        at = pcapng_packet_end(&packets, i);
    }
    chunk->has_only_packets &= at == chunk->block->data_end;
}

void chunk_index(struct chunk *chunk, bool is_pcapng)
{
    index_times(chunk);
    chunk->has_only_packets = true;
    if (is_pcapng)
        index_other_blocks(chunk);
}

uint32_t chunk_find_unusual(const struct chunk *chunk, uint32_t first, uint32_t end)
{
    for (uint32_t i = first; i < end; i += GROUP - i % GROUP) {
        const uint32_t unusual = chunk->groups[i / GROUP].unusual >> i % GROUP;
        if (unusual != 0)
            return MIN(i + (uint32_t)__builtin_ctz(unusual), end);
    }
    return end;
}

uint32_t chunk_find_later(const struct chunk *chunk, uint32_t first, uint32_t end, int64_t time)
{
    const int64_t *times = chunk->block->packets.time;
    for (uint32_t i = first; i < end;) {
        if (chunk->groups[i / GROUP].latest <= time)
            i += GROUP - i % GROUP;
        else if (times[i] <= time)
            i++;
        else
            return i;
    }
    return end;
}

int64_t chunk_latest(const struct chunk *chunk, uint32_t first, uint32_t end)
{
    const int64_t *times = chunk->block->packets.time;
    int64_t latest = WEIR_NO_TIME;
    /* Backwards, since the last packet is nearly always the latest, and then groups are skipped. */
    for (uint32_t i = end; i > first;) {
        i--;
        if (chunk->groups[i / GROUP].latest <= latest)
            i -= i % GROUP;
        else
            latest = MAX(latest, times[i]);
    }
    return latest;
}
