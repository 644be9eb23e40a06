/* What a timeline and its tracks know of each other. */
#ifndef PIPELINE_TIMELINE_LEDGER_H
#define PIPELINE_TIMELINE_LEDGER_H

#include "pipeline/timeline/totals.h"
#include "pipeline/timeline/trace.h"

struct timeline {
    uint64_t (*now)(void);
    uint32_t cores; /* 0 for this machine's */
    struct trace trace;

    pthread_mutex_t lock; /* guards the totals */
    struct totals totals;
};

/* With the lock. The owner's crew on that device, which is added if need be. NULL, with errno, on
 * failure. */
struct crew *timeline_crew(struct timeline *timeline, const void *owner, const char *device,
                           bool is_on_host);

#endif
