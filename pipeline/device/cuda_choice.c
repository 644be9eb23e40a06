#include "pipeline/device/cuda_choice.h"

#include "pipeline/device/cuda_stream.h"

weir_status cuda_choose(struct gpu_list *list, bool wants_all, weir_error *error)
{
    int count = 0;
    int current = 0;
    if (cuda_check(cudaGetDeviceCount(&count), "cannot use CUDA", error) ||
        cuda_check(cudaGetDevice(&current), "cannot use CUDA", error))
        return error->status;
    for (uint32_t i = 0; i < list->count; i++)
        if (list->numbers[i] >= (uint32_t)count)
            return weir_fail(error, WEIR_ERROR_DEVICE, "there is no GPU %u: CUDA sees %d",
                             list->numbers[i], count);
    if (list->count > 0)
        return WEIR_OK;
    if (!wants_all)
        *list = (struct gpu_list){{(uint32_t)current}, 1};
    for (; wants_all && list->count < (uint32_t)count && list->count < WEIR_MAX_GPUS; list->count++)
        list->numbers[list->count] = list->count;
    return WEIR_OK;
}
