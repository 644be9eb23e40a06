/* A CUDA GPU as a device. A build without CUDA has the same functions, which say so. */
#ifndef PIPELINE_DEVICE_CUDA_H
#define PIPELINE_DEVICE_CUDA_H

#include <stdio.h>

#include "pipeline/device/device.h"

enum cuda_step {
    STEP_METADATA_COPY,
    STEP_SORT,
    STEP_PAYLOAD_COPY,
    STEP_KERNEL,
    STEP_RESULT_COPY,
    CUDA_STEPS,
};

struct cuda_options {
    uint32_t number; /* as CUDA counts them */
    uint32_t streams;
    size_t batch_size; /* to allocate for at the start; buffers grow for a larger batch */
    bool *is_full; /* or NULL; set if it fails for lack of memory, or as another process owns it */

    /* For benchmarks and tests. */
    bool leaves_unsorted;
    size_t shared_memory; /* for a block, as on an older GPU; 0 is all there is */
    double *step_seconds; /* CUDA_STEPS sums for each stream, or NULL */
};

static inline void cuda_name(char name[DEVICE_NAME_SIZE], uint32_t number)
{
    snprintf(name, DEVICE_NAME_SIZE, "cuda %u", number);
}

/* It leaves the calling thread's current GPU as it was, as does all that opens, closes or pins. */
weir_status cuda_open(struct device **device, const struct rabin *rabin,
                      const struct cuda_options *options, weir_error *error);

/* Does not start CUDA. */
bool cuda_has_driver(void);

void cuda_list(weir_device_visitor *visit, void *context);

#endif
