/* XXH3 with 64 bits, on the widest vectors that the processor has. */
#ifndef IO_CHECKSUM_H
#define IO_CHECKSUM_H

#include <stdint.h>

#ifdef __x86_64__
#include <xxh_x86dispatch.h>
#else
#include <xxhash.h>
#endif

#ifdef __x86_64__
/* Debian's libxxhash leaves the wide registers' upper parts in use, and the SSE instructions that
 * follow then wait for one another. That made the index three times slower. */
__attribute__((target("avx"))) static inline void clear_wide_registers(void)
{
    __builtin_ia32_vzeroupper();
}
#endif

static inline uint64_t checksum(const void *bytes, size_t size, uint64_t seed)
{
    const uint64_t sum = XXH3_64bits_withSeed(bytes, size, seed);
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx"))
        clear_wide_registers();
#endif
    return sum;
}

#endif
