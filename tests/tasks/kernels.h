/* Real kernels for the tests of tasks, and the few CUDA calls that those need. */
#ifndef TESTS_TASKS_KERNELS_H
#define TESTS_TASKS_KERNELS_H

#include <weir/tasks.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The `cuda` function of a random graph's tasks. */
weir_status stir_on_gpu(const weir_call *call, weir_error *error);

/* Takes `from`, `to` and their size, a uint64_t. Each byte of `to` becomes that of `from`, plus 1.
 */
weir_kernel increment_kernel(void);

/* Takes nothing, and ends every use of the GPU by this process. */
weir_kernel trap_kernel(void);

bool pin_range(void *memory, size_t size);
void unpin_range(void *memory);

#ifdef __cplusplus
}
#endif
#endif
