#include "pipeline/device/cuda_choice.h"

#include <sys/param.h>

#include "pipeline/device/cuda_stream.h"

enum { MOST_GPUS_SEEN = 256 };

/* NVML numbers GPUs in its own way, and in a container its process IDs may be the host's. */
uint32_t cuda_other_users(uint32_t number)
{
    char address[32];
    uint32_t users = 0;
    if (!cuda_worked(cudaDeviceGetPCIBusId(address, sizeof address, (int)number)) ||
        !gpu_count_users(address, &users))
        return 0;
    return users > 0 && gpu_is_open(number) ? users - 1 : users;
}

bool cuda_is_too_old(uint32_t number)
{
    int major = 0;
    int minor = 0;
    cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, (int)number);
    cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, (int)number);
    return 10 * major + minor < 75;
}

static struct gpu_list choose_among(uint32_t count, bool wants_all)
{
    uint32_t current = 0;
    const bool has_current = gpu_current(&current);
    if (count == 1 || (has_current && !wants_all))
        return (struct gpu_list){{current}, 1};
    enum gpu_state states[MOST_GPUS_SEEN];
    for (uint32_t i = 0; i < count; i++) {
        const bool is_chosen = has_current && i == current;
        if (cuda_is_too_old(i))
            states[i] = GPU_TOO_OLD;
        else
            states[i] = !is_chosen && cuda_other_users(i) > 0 ? GPU_BUSY : GPU_FREE;
    }
    return gpu_choose(states, count, wants_all);
}

weir_status cuda_choose(struct gpu_list *list, bool wants_all, weir_error *error)
{
    int count = 0;
    if (cuda_check(cudaGetDeviceCount(&count), "cannot use CUDA", error))
        return error->status;
    for (uint32_t i = 0; i < list->count; i++)
        if (list->numbers[i] >= (uint32_t)count)
            return weir_fail(error, WEIR_ERROR_DEVICE, "there is no GPU %u: CUDA sees %d",
                             list->numbers[i], count);
    if (list->count == 0)
        *list = choose_among(MIN((uint32_t)count, MOST_GPUS_SEEN), wants_all);
    return WEIR_OK;
}
