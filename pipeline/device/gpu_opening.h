/* Opens the GPUs that were chosen, and decides which failures an engine can live with. */
#ifndef PIPELINE_DEVICE_GPU_OPENING_H
#define PIPELINE_DEVICE_GPU_OPENING_H

#include "pipeline/device/cuda.h"
#include "pipeline/device/gpu_choice.h"
#include "pipeline/fleet.h"

struct gpu_request {
    struct gpu_list list;
    bool are_named; /* so each must open, unless it is only full */
    bool needs_one; /* the CPU will not do, even if they are only full */

    weir_status (*open)(struct device **device, const struct rabin *rabin,
                        const struct cuda_options *options, weir_error *error);
    const struct rabin *rabin;
    uint32_t streams;
    size_t batch_size;
};

/* Gives the fleet those that open, and after them a stand-in for each of the others. A stand-in
 * fails as soon as it is set to work, so each run goes on and reports it as for any lost GPU. */
weir_status gpus_open(struct fleet *fleet, const struct gpu_request *request, weir_error *error);

#endif
