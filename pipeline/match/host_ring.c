#include "pipeline/match/host_ring.h"

#include <math.h>
#include <string.h>

#include "io/memory.h"

enum { AHEAD = 8 * HUGE_PAGE };

bool host_ring_open(struct host_ring *ring, uint64_t size)
{
    *ring = (struct host_ring){memory_map_huge(size), size};
    return ring->bytes != NULL;
}

weir_status cache_lacks_memory(uint64_t cache, weir_error *error)
{
    return weir_fail_errno(error, "cannot hold a cache of %.0f MiB",
                           ceil((double)cache / (1 << 20)));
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
    struct iovec parts[2];
    host_ring_locate(ring, position, size, parts);
    memcpy(parts[0].iov_base, bytes, parts[0].iov_len);
    memcpy(parts[1].iov_base, bytes + parts[0].iov_len, parts[1].iov_len);
}
