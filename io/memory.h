/* Large buffers, taken from the kernel so that freeing them gives the memory back at once. */
#ifndef IO_MEMORY_H
#define IO_MEMORY_H

#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

/* PAGE lays buffers out. The kernel's own pages may be larger, as on some arm64 systems. */
enum { PAGE = 4096, HUGE_PAGE = 2 << 20 };

static inline size_t whole_pages(size_t size)
{
    return (size + PAGE - 1) / PAGE * PAGE;
}

/* Zeroed, and resident only where touched. Gives NULL and sets errno on failure. */
static inline uint8_t *memory_map(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory; // NOLINT(performance-no-int-to-ptr): libc's macro
}

/* It may move. On failure it stays as it was. */
static inline uint8_t *memory_remap(void *memory, size_t size, size_t new_size)
{
    memory = mremap(memory, size, new_size, MREMAP_MAYMOVE);
    return memory == MAP_FAILED ? NULL : memory; // NOLINT(performance-no-int-to-ptr): libc's macro
}

static inline void memory_unmap(void *memory, size_t size)
{
    if (memory)
        munmap(memory, size);
}

/* The same, in huge pages where the kernel has them: they fault less, and suit random access. */
static inline uint8_t *memory_map_huge(size_t size)
{
    if (size < HUGE_PAGE)
        return memory_map(size);
    uint8_t *memory = memory_map(size + HUGE_PAGE);
    if (!memory)
        return NULL;
    const size_t before = HUGE_PAGE - (uintptr_t)memory % HUGE_PAGE;
    munmap(memory, before);
    if (before < HUGE_PAGE)
        munmap(memory + before + roundup(size, (size_t)getpagesize()), HUGE_PAGE - before);
    madvise(memory + before, size, MADV_HUGEPAGE);
    return memory + before;
}

#endif
