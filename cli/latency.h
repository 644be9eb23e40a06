/* The latency percentiles that every report shows. */
#ifndef CLI_LATENCY_H
#define CLI_LATENCY_H

static const struct percentile {
    double share;
    const char *name, *key;
} percentiles[] = {
    {0.5, "p50", "p50"},
    {0.99, "p99", "p99"},
    {0.999, "p99.9", "p99_9"},
    {1, "max", "max"},
};
enum { PERCENTILE_COUNT = sizeof percentiles / sizeof percentiles[0] };

#endif
