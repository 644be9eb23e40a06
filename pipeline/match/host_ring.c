#include "pipeline/match/host_ring.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "io/memory.h"
#include "kernels/portable.h"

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

ALWAYS_INLINE void write_with(void *(*copy)(void *, const void *, size_t),
                              const struct host_ring *ring, uint64_t position, const uint8_t *bytes,
                              size_t size)
{
    struct iovec parts[2];
    host_ring_locate(ring, position, size, parts);
    copy(parts[0].iov_base, bytes, parts[0].iov_len);
    if (parts[1].iov_len > 0)
        copy(parts[1].iov_base, bytes + parts[0].iov_len, parts[1].iov_len);
}

void host_ring_write(const struct host_ring *ring, uint64_t position, const uint8_t *bytes,
                     size_t size)
{
    write_with(memcpy, ring, position, bytes, size);
}

/* A plain store would first read each line from memory, and then push a useful one out. */
static void *copy_past_caches(void *destination, const void *source, size_t size)
{
    uint8_t *to = destination;
    const uint8_t *from = source;
    size_t done = 0;
#ifdef __SSE2__
    done = MIN(size, -(uintptr_t)to % sizeof(__m128i));
    memcpy(to, from, done);
    UNROLLED
    for (; done + sizeof(__m128i) <= size; done += sizeof(__m128i))
        _mm_stream_si128((__m128i *)(to + done), _mm_loadu_si128((const __m128i *)(from + done)));
    _mm_sfence(); /* or a lock would not order them */
#endif
    memcpy(to + done, from + done, size - done);
    return to;
}

void host_ring_stream(const struct host_ring *ring, uint64_t position, const uint8_t *bytes,
                      size_t size)
{
    write_with(copy_past_caches, ring, position, bytes, size);
}
