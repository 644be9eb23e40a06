/* All that follows a run while it goes: the line on a terminal, running figures, metrics and
 * faults. */
#ifndef CLI_PROGRESS_H
#define CLI_PROGRESS_H

#include "cli/metrics.h"
#include "cli/ticker.h"

/* Standard error can block, so it does not share a thread with the metrics. */
struct progress {
    const struct meters *meters;
    double start;

    struct ticker printer;
    struct account printed;
    double printed_at;
    bool draws, has_drawn;

    struct ticker exporter;
    struct account exported;
    struct metrics metrics;

    struct ticker watcher;
    uint32_t faults_told; /* a bit for each device */
};

/* Call progress_stop whatever this returns. */
weir_status progress_start(struct progress *progress, const struct options *options,
                           const struct meters *meters, weir_error *error);

/* Erases the line, and writes the metrics a last time. */
void progress_stop(struct progress *progress, const struct account *account);

#endif
