/* What tasks ask of a GPU. */
#ifndef PIPELINE_TASKS_RUNNER_H
#define PIPELINE_TASKS_RUNNER_H

#include <weir/tasks.h>

#include "pipeline/device/device.h"
#include "pipeline/timeline/trip.h"

static inline enum gpu_unit unit_of(enum copy_way way)
{
    return way == TO_DEVICE ? UNIT_UPLOAD : UNIT_DOWNLOAD;
}

struct transfer {
    uint8_t *host, *remote;
    size_t size;
    bool is_pinned;
};

struct transfers {
    struct transfer *items;
    size_t count;
};

/* Uploads, a kernel and downloads, in turn on one stream. Any of them may be missing. A runner has
 * the streams that it was opened with, and one more for guests. One thread at a time uses each. */
struct errand {
    struct transfers copies[2]; /* by way */
    const weir_kernel *kernel;
    weir_call *call; /* the runner sets its stream */

    uint32_t stream;
    struct track *track; /* which is in a step */
    const char *name;
    uint64_t item;

    /* For the runner to set, by nanoseconds_now. A step's time may include some spent behind
     * others. A copy need not be timed, and then its period stays 0. */
    struct period {
        uint64_t begin, end;
    } periods[GPU_UNITS];
    bool is_lost; /* the device failed, and not only the kernel's function */
};

struct runner_ops {
    /* NULL if there is no room. These two are slow, so they are for large slabs. */
    void *(*allocate)(struct runner *runner, size_t size);
    void (*release)(struct runner *runner, void *memory);

    /* Sleeps until the errand has ended. If only the kernel's function fails, the uploads are made
     * and the downloads are not. */
    weir_status (*run)(struct runner *runner, struct errand *errand, weir_error *error);

    void (*close)(struct runner *runner);
};

/* The start of each runner's own structure. */
struct runner {
    const struct runner_ops *ops;
    size_t capacity; /* past this, buffers wait or spill; only a task that is larger exceeds it */
};

#endif
