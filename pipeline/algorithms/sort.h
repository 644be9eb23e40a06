/* A sort task, as its kernels see it. */
#ifndef PIPELINE_ALGORITHMS_SORT_H
#define PIPELINE_ALGORITHMS_SORT_H

#include "kernels/sort/sort.h"
#include "pipeline/algorithms/call.h"

enum {
    SORT_SHAPE,
    SORT_KEYS,
    SORT_VALUES,
    SORT_SPARE_KEYS,
    SORT_SPARE_VALUES,
    SORT_WORKSPACE,
    SORT_ARGUMENTS,
};

struct sort_call {
    struct sort_shape shape;
    struct sort_rows rows, spare;
};

struct sort_call sort_call_of(const weir_call *call);

weir_status cuda_sort_task(const weir_call *call, weir_error *error);

#endif
