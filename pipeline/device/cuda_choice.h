/* Which GPUs to open. */
#ifndef PIPELINE_DEVICE_CUDA_CHOICE_H
#define PIPELINE_DEVICE_CUDA_CHOICE_H

#include <weir/engine.h>

struct gpu_list {
    uint32_t numbers[WEIR_MAX_GPUS];
    uint32_t count;
};

/* Checks the GPUs in `list`. If it is empty, fills it with one GPU, or with all. */
weir_status cuda_choose(struct gpu_list *list, bool wants_all, weir_error *error);

#endif
