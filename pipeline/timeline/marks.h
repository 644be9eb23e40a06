/* NVTX ranges, in the domain "weir". */
#ifndef PIPELINE_TIMELINE_MARKS_H
#define PIPELINE_TIMELINE_MARKS_H

#include <stdbool.h>
#include <stdint.h>

#include "pipeline/timeline/label.h"

/* Whether a tool is listening. None is in a build without CUDA. Only then call the others. */
bool marks_are_wanted(void);

/* Ranges nest, on each thread. */
void mark_begin(const struct label *label, uint64_t item);
void mark_end(void);

#endif
