/* The latest bytes of a stream, in host memory that is taken as it is used. */
#ifndef PIPELINE_MATCH_HOST_RING_H
#define PIPELINE_MATCH_HOST_RING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h>
#include <sys/uio.h>

#include <weir/error.h>

/* The byte at a position is at `position % size`. */
struct host_ring {
    uint8_t *bytes;
    uint64_t size;
};

/* False, with errno, on failure. */
bool host_ring_open(struct host_ring *ring, uint64_t size);
/* The message for that, or for an index. */
weir_status cache_lacks_memory(uint64_t cache, weir_error *error);
/* Accepts {0}. */
void host_ring_close(struct host_ring *ring);

/* Call it for each range before writing there. Threads that meet in a new huge page would each
 * clear one, so this brings pages in ahead of them all. */
void host_ring_prepare(const struct host_ring *ring, uint64_t position, size_t size);

/* Where a range of the stream lies. The second part is empty unless it wraps. */
static inline void host_ring_locate(const struct host_ring *ring, uint64_t position, size_t size,
                                    struct iovec parts[2])
{
    const uint64_t place = position % ring->size;
    parts[0] = (struct iovec){ring->bytes + place, MIN(size, ring->size - place)};
    parts[1] = (struct iovec){ring->bytes, size - parts[0].iov_len};
}

void host_ring_write(const struct host_ring *ring, uint64_t position, const uint8_t *bytes,
                     size_t size);
/* The same past the processor's caches, for many bytes that are seldom read soon. */
void host_ring_stream(const struct host_ring *ring, uint64_t position, const uint8_t *bytes,
                      size_t size);

#endif
