#include "pipeline/match/host_ring.h"

#include <string.h>

#include "io/memory.h"

enum { AHEAD = 8 * HUGE_PAGE };

bool host_ring_open(struct host_ring *ring, uint64_t size)
{
    *ring = (struct host_ring){memory_map_huge(size), size};
    return ring->bytes != NULL;
}

void host_ring_close(struct host_ring *ring)
{
    memory_unmap(ring->bytes, ring->size);
}

void host_ring_prepare(const struct host_ring *ring, uint64_t position, size_t size)
{
    /* A short stream should not pay for pages that it never reaches. */
    if (position < AHEAD)
        return;
    const uint64_t first = (position + AHEAD + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
    /* This is only advice, so it may fail. */
    for (uint64_t page = first; page < position + AHEAD + size && page + HUGE_PAGE <= ring->size;
         page += HUGE_PAGE)
        madvise(ring->bytes + page, HUGE_PAGE, MADV_POPULATE_WRITE);
}

void host_ring_write(const struct host_ring *ring, uint64_t position, const uint8_t *bytes,
                     size_t size)
{
    const uint64_t place = position % ring->size;
    const size_t first = size < ring->size - place ? size : (size_t)(ring->size - place);
    memcpy(ring->bytes + place, bytes, first);
    memcpy(ring->bytes, bytes + first, size - first);
}
