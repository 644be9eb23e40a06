/* Which GPUs to open, and what the driver knows of who uses them. Nothing here needs CUDA's
 * headers, or makes a context. */
#ifndef PIPELINE_DEVICE_GPU_CHOICE_H
#define PIPELINE_DEVICE_GPU_CHOICE_H

#include <weir/engine.h>

struct gpu_list {
    uint32_t numbers[WEIR_MAX_GPUS];
    uint32_t count;
};

/* The best first. */
enum gpu_state { GPU_FREE, GPU_BUSY, GPU_TOO_OLD };

/* The first GPU in the best state that any has, or all those in it. */
struct gpu_list gpu_choose(const enum gpu_state *states, uint32_t count, bool wants_all);

/* The thread's current context, or NULL for none. The runtime cannot restore none: cudaSetDevice(0)
 * would open that GPU. */
struct gpu_context *gpu_save_context(void);
void gpu_restore_context(struct gpu_context *context);

/* Whether a GPU is current in this thread, as after cudaSetDevice. It never starts CUDA. */
bool gpu_current(uint32_t *number);

/* Whether this process has a context on the GPU. */
bool gpu_is_open(uint32_t number);

/* The processes with a context on the GPU at that PCI address, this one included. False if the
 * driver will not say. */
bool gpu_count_users(const char *pci_address, uint32_t *users);

#endif
