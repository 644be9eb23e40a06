/* A CUDA GPU as a runner of tasks. */
#ifndef PIPELINE_DEVICE_CUDA_RUNNER_H
#define PIPELINE_DEVICE_CUDA_RUNNER_H

#include "pipeline/tasks/runner.h"

weir_status cuda_runner_open(struct runner **runner, int ordinal, uint32_t streams,
                             weir_error *error);

#endif
