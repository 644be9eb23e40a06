/* How fast the hardware moves a job's bytes, in bytes a second. */
#ifndef BENCH_BREADTH_LIMITS_H
#define BENCH_BREADTH_LIMITS_H

#include <stdint.h>

/* Every core copies a share of the cached file into its own cache, and does nothing with it. */
double file_reading_rate(const char *path, uint64_t size);

/* A pinned copy to the GPU, or 0 without one. A child measures it, so that this process stays
 * small. */
double link_rate(void);

#endif
