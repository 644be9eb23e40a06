/* Runs a stage on one device. No other takes over after a fault, so that it cannot be missed. */
#ifndef TESTS_SUPPORT_LONE_DEVICE_H
#define TESTS_SUPPORT_LONE_DEVICE_H

#include "pipeline/run.h"

static inline weir_status run_on_lone_device(struct device *device, weir_stage stage,
                                             struct job job, weir_error *error)
{
    struct device bystander = {0};
    const bool is_gpu = device->streams > 0;
    struct fleet fleet = {
        .cpu = is_gpu ? &bystander : device, .gpus = {device}, .gpu_count = is_gpu};
    stage.cpu = is_gpu ? NULL : stage.cpu;
    job.fleet = &fleet;
    job.backend = is_gpu ? WEIR_BACKEND_CUDA : WEIR_BACKEND_CPU;
    job.stages = &stage;
    job.stage_count = 1;
    return run_job(job, error);
}

#endif
