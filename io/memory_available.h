/* How much memory a run may count on. */
#ifndef IO_MEMORY_AVAILABLE_H
#define IO_MEMORY_AVAILABLE_H

#include <stdint.h>

/* The bytes that the kernel has free or can free, within a container's limit. Nearly UINT64_MAX if
 * the system does not say. */
uint64_t memory_available(void);

#endif
