/* Chooses among the GPUs that CUDA sees. */
#ifndef PIPELINE_DEVICE_CUDA_CHOICE_H
#define PIPELINE_DEVICE_CUDA_CHOICE_H

#include "pipeline/device/gpu_choice.h"

/* Checks the GPUs in `list`. If it is empty, fills it with one GPU, or with all. */
weir_status cuda_choose(struct gpu_list *list, bool wants_all, weir_error *error);

/* Whether its compute capability is below 7.5. */
bool cuda_is_too_old(uint32_t number);

/* The other processes that use the GPU; 0 if the driver will not say. */
uint32_t cuda_other_users(uint32_t number);

#endif
