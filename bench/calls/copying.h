/* memcpy, which each path is put beside. */
#ifndef BENCH_CALLS_COPYING_H
#define BENCH_CALLS_COPYING_H

#include <stddef.h>
#include <stdint.h>

/* Bytes a second, on so many threads, into memory that has been touched. */
double copying_rate(const uint8_t *bytes, size_t size, uint32_t threads);

#endif
