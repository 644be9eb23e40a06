#include "pipeline/device/gpu_choice.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <sys/param.h>

struct gpu_list gpu_choose(const enum gpu_state *states, uint32_t count, bool wants_all)
{
    enum gpu_state best = GPU_TOO_OLD;
    for (uint32_t i = 0; i < count; i++)
        best = MIN(best, states[i]);
    const uint32_t most = wants_all ? WEIR_MAX_GPUS : 1;
    struct gpu_list list = {0};
    for (uint32_t i = 0; i < count && list.count < most; i++)
        if (states[i] == best)
            list.numbers[list.count++] = i;
    return list;
}

/* `function` is the address of a pointer to one, which ISO C will not convert from dlsym's. */
static bool as_function(void *address, void *function)
{
    memcpy(function, (const void *)&address, sizeof address);
    return address != NULL;
}

static bool find(void *library, const char *name, void *function)
{
    return as_function(library ? dlsym(library, name) : NULL, function);
}

struct driver_call {
    const char *name;
    void *_Atomic address; /* once it is found */
};

/* Whoever loaded the driver keeps it loaded. Its calls, and NVML's, give 0 for success. */
static bool find_in_driver(struct driver_call *call, void *function)
{
    void *address = call->address;
    void *driver = address ? NULL : dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (driver) {
        call->address = address = dlsym(driver, call->name);
        dlclose(driver);
    }
    return as_function(address, function);
}

struct gpu_context *gpu_save_context(void)
{
    static struct driver_call call = {.name = "cuCtxGetCurrent"};
    int (*get_current)(struct gpu_context * *context);
    struct gpu_context *context = NULL;
    return find_in_driver(&call, (void *)&get_current) && get_current(&context) == 0 ? context
                                                                                     : NULL;
}

void gpu_restore_context(struct gpu_context *context)
{
    static struct driver_call call = {.name = "cuCtxSetCurrent"};
    int (*set_current)(struct gpu_context * context);
    if (context != gpu_save_context() && find_in_driver(&call, (void *)&set_current))
        set_current(context);
}

bool gpu_current(uint32_t *number)
{
    static struct driver_call call = {.name = "cuCtxGetDevice"};
    int (*get_device)(int *device);
    int device = 0;
    /* Asking with no context is an error, which NVIDIA's checker reports. */
    if (!gpu_save_context() || !find_in_driver(&call, (void *)&get_device) ||
        get_device(&device) != 0)
        return false;
    *number = (uint32_t)device;
    return true;
}

bool gpu_is_open(uint32_t number)
{
    static struct driver_call call = {.name = "cuDevicePrimaryCtxGetState"};
    int (*get_state)(int device, unsigned *flags, int *is_active);
    unsigned flags = 0;
    int is_active = 0;
    return find_in_driver(&call, (void *)&get_state) &&
           get_state((int)number, &flags, &is_active) == 0 && is_active;
}

/* NVML comes with the driver, but its header does not. This is nvmlProcessInfo_v2_t. */
struct nvml_process {
    unsigned pid;
    unsigned long long memory;
    unsigned gpu_instance, compute_instance;
};

enum { NVML_INSUFFICIENT_SIZE = 7, MOST_USERS = 64 };

static struct {
    int (*find_gpu)(const char *pci_address, void **gpu);
    int (*list_users)(void *gpu, unsigned *count, struct nvml_process *users);
    bool is_ready;
} nvml;

/* It is slow to start, so it stays for the life of the process, as the CUDA runtime does. */
static void start_nvml(void)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
    int (*start)(void);
    nvml.is_ready =
        find(library, "nvmlDeviceGetHandleByPciBusId_v2", (void *)&nvml.find_gpu) &&
        find(library, "nvmlDeviceGetComputeRunningProcesses_v3", (void *)&nvml.list_users) &&
        find(library, "nvmlInit_v2", (void *)&start) && start() == 0;
}

bool gpu_count_users(const char *pci_address, uint32_t *users)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_nvml);
    void *gpu = NULL;
    if (!nvml.is_ready || nvml.find_gpu(pci_address, &gpu) != 0)
        return false;
    struct nvml_process list[MOST_USERS];
    unsigned count = MOST_USERS;
    const int status = nvml.list_users(gpu, &count, list);
    *users = count;
    return status == 0 || status == NVML_INSUFFICIENT_SIZE;
}
