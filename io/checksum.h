/* XXH3 with 64 bits, on the widest vectors that the processor has. */
#ifndef IO_CHECKSUM_H
#define IO_CHECKSUM_H

#include <stdint.h>

#ifdef __x86_64__
#include <xxh_x86dispatch.h>
#else
#include <xxhash.h>
#endif

static inline uint64_t checksum(const void *bytes, size_t size, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes, size, seed);
}

#endif
