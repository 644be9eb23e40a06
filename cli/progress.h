/* A line on stderr that follows a long run. */
#ifndef CLI_PROGRESS_H
#define CLI_PROGRESS_H

#include <stdint.h>

#include <weir/engine.h>

struct progress;

/* `input_size` is 0 if unknown. Returns NULL on failure, which leaves the run without the line. */
struct progress *progress_start(const weir_engine *engine, uint64_t input_size);

/* Erases the line, without waiting for the next update. Accepts NULL. */
void progress_stop(struct progress *progress);

#endif
