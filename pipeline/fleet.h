/* An engine's devices. */
#ifndef PIPELINE_FLEET_H
#define PIPELINE_FLEET_H

#include "pipeline/device/device.h"
#include "pipeline/timeline/timeline.h"

/* What it costs a process to start CUDA and to end it. */
#define GPU_START_NANOSECONDS UINT64_C(500000000)

enum { GPU_LINK_RATE = 45 }; /* in GB/s, on PCIe 5 */

static inline bool backend_starts_on_gpus(weir_backend backend)
{
    return backend == WEIR_BACKEND_CUDA || backend == WEIR_BACKEND_HYBRID;
}

struct fleet {
    struct device *cpu;
    double fingerprint_rate; /* roughly, on one of its cores, in GB/s */
    struct device *gpus[WEIR_MAX_GPUS];
    _Atomic uint32_t gpu_count;
    struct timeline *timeline; /* or NULL */

    /* Adds the GPUs. NULL once it has worked, and where there can be none. */
    weir_status (*open_gpus)(struct fleet *fleet, weir_error *error);
    weir_error refusal;       /* why it did not work */
    bool (*has_driver)(void); /* a hint that costs far less */
};

/* Opens them on the first call. One thread at a time calls it. */
static inline weir_status fleet_open_gpus(struct fleet *fleet, weir_error *error)
{
    if (fleet->open_gpus && fleet->refusal.status == WEIR_OK &&
        fleet->open_gpus(fleet, &fleet->refusal) == WEIR_OK)
        fleet->open_gpus = NULL;
    return fleet->refusal.status == WEIR_OK ? WEIR_OK : (*error = fleet->refusal).status;
}

/* Whether it has GPUs, or has yet to look. */
static inline bool fleet_may_have_gpus(const struct fleet *fleet)
{
    return fleet->gpu_count > 0 || (fleet->open_gpus && fleet->refusal.status == WEIR_OK);
}

#endif
