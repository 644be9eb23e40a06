/* A block of one of a merge's inputs, with an index that finds cuts without visiting each packet.
 */
#ifndef IO_MERGE_CHUNK_H
#define IO_MERGE_CHUNK_H

#include <sys/queue.h>

#include "io/capture.h"
#include "io/source.h"

/* A packet more than this far ahead of most of its witnesses, which come after it, is taken to have
 * a wrong time. For a file that is within the default window, so that the wait misses no copy. A
 * stream must be waited for. */
#define FILE_MAX_JUMP (NANOSECONDS / 50)
#define STREAM_MAX_JUMP (24 * 3600 * NANOSECONDS)
enum { FILE_WITNESSES = 9, STREAM_WITNESSES = 3 };

static inline bool is_ahead_by_over(int64_t time, int64_t from, uint64_t jump)
{
    return time > from && (uint64_t)time - (uint64_t)from > jump;
}

/* A packet is ordinary if its record follows another packet's or starts the chunk, and its time is
 * beyond doubt. Such packets are merged by their times alone. */
struct packet_group {
    int64_t latest;
    uint32_t unusual; /* a bit for each packet that is not ordinary */
};

enum { LARGE_CHUNK = 256 << 10 };

struct chunk {
    struct block *block;
    STAILQ_ENTRY(chunk) link;
    const struct source_ops *ops;
    struct slab *slab;
    size_t size;
    bool is_filled, is_indexed;
    bool has_only_packets;
    struct packet_group groups[];
};

STAILQ_HEAD(chunk_list, chunk);

/* Adds one or more to the list. False, with errno, on failure. */
bool chunk_create_some(struct chunk_list *chunks, const struct source_ops *ops, size_t size);
/* Accepts NULL. */
void chunk_destroy(struct chunk *chunk);
void chunk_destroy_all(struct chunk_list *chunks);

/* Once its block is sealed. */
void chunk_index(struct chunk *chunk, bool is_pcapng);

/* Of the packets from `first` up to `end`. The searches give `end` if they find none. */
uint32_t chunk_find_unusual(const struct chunk *chunk, uint32_t first, uint32_t end);
uint32_t chunk_find_later(const struct chunk *chunk, uint32_t first, uint32_t end, int64_t time);
int64_t chunk_latest(const struct chunk *chunk, uint32_t first, uint32_t end);

#endif
