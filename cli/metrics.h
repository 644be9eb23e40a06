/* --metrics-file: a run's figures in Prometheus's text format. */
#ifndef CLI_METRICS_H
#define CLI_METRICS_H

#include "cli/account.h"
#include "cli/options.h"

struct metrics {
    const struct options *options;
    const struct meters *meters;
    time_t start;
    bool is_failing;
};

/* Replaces the file in one step. A failure is printed, once until a write has succeeded. */
void write_metrics(struct metrics *metrics, const struct account *account, bool is_running);

#endif
