/* What the ready-made tasks share. */
#ifndef PIPELINE_ALGORITHMS_CALL_H
#define PIPELINE_ALGORITHMS_CALL_H

#include <weir/algorithms.h>

#ifdef WEIR_WITH_CUDA
#define WITH_CUDA(code, otherwise) (code)
#else
#define WITH_CUDA(code, otherwise) (otherwise)
#endif

static inline void *call_buffer(const weir_call *call, size_t argument)
{
    return *(void **)call->arguments[argument];
}

static inline weir_status check_array(const char *name, const void *array, size_t count,
                                      size_t alignment, weir_error *error)
{
    if (!array && count > 0)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "`%s` is NULL", name);
    if ((uintptr_t)array % alignment != 0)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "`%s` is not aligned to %zu bytes", name,
                         alignment);
    return WEIR_OK;
}

#endif
