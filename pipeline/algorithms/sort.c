#include "pipeline/algorithms/sort.h"

struct sort_call sort_call_of(const weir_call *call)
{
    return (struct sort_call){
        *(const struct sort_shape *)call->arguments[SORT_SHAPE],
        {call_buffer(call, SORT_KEYS), call_buffer(call, SORT_VALUES)},
        {call_buffer(call, SORT_SPARE_KEYS), call_buffer(call, SORT_SPARE_VALUES)},
    };
}

static weir_status cpu_sort_task(const weir_call *call, weir_error *error)
{
    (void)error;
    const struct sort_call sort = sort_call_of(call);
    cpu_sort_rows(sort.shape, sort.rows, sort.spare);
    return WEIR_OK;
}

static bool is_word_size(size_t size)
{
    return size == sizeof(uint32_t) || size == sizeof(uint64_t);
}

static weir_status check_values(const weir_sort_options *options, weir_error *error)
{
    if (!options->values && options->value_size == 0)
        return WEIR_OK;
    if (!is_word_size(options->value_size))
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "a value has 4 or 8 bytes, not %zu",
                         options->value_size);
    const uintptr_t keys = (uintptr_t)options->keys;
    const uintptr_t values = (uintptr_t)options->values;
    if (keys - values < options->count * options->value_size ||
        values - keys < options->count * options->key_size)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "the keys and the values overlap");
    return check_array("values", options->values, options->count, options->value_size, error);
}

static weir_status check_sort(const weir_sort_options *options, weir_error *error)
{
    if (!is_word_size(options->key_size))
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "a key has 4 or 8 bytes, not %zu",
                         options->key_size);
    if (options->count > WEIR_MAX_SORT_COUNT)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "%zu keys are over the limit of %zu",
                         options->count, WEIR_MAX_SORT_COUNT);
    if (check_array("keys", options->keys, options->count, options->key_size, error))
        return error->status;
    return check_values(options, error);
}

weir_status weir_tasks_sort(weir_tasks *tasks, const weir_sort_options *options, weir_task **handle,
                            weir_error *error)
{
    if (handle)
        *handle = NULL;
    if (check_sort(options, error))
        return error->status;
    const struct sort_shape shape = {(uint32_t)options->count, (uint32_t)options->key_size,
                                     (uint32_t)options->value_size};
    const size_t keys_size = options->count * options->key_size;
    const size_t values_size = options->count * options->value_size;
    const weir_argument arguments[SORT_ARGUMENTS] = {
        [SORT_SHAPE] = {WEIR_SCALAR, &shape, sizeof shape},
        [SORT_KEYS] = {WEIR_IN_OUT, options->keys, keys_size},
        [SORT_VALUES] = {WEIR_IN_OUT, options->values, values_size},
        [SORT_SPARE_KEYS] = {WEIR_SCRATCH, NULL, keys_size},
        [SORT_SPARE_VALUES] = {WEIR_SCRATCH, NULL, values_size},
        [SORT_WORKSPACE] = {WEIR_SCRATCH, NULL, WITH_CUDA(sort_workspace_size(shape.count), 0)},
    };
    const weir_task_options task = {
        .kernel = {"sort", cpu_sort_task, WITH_CUDA(cuda_sort_task, NULL), NULL},
        .arguments = arguments,
        .argument_count = SORT_ARGUMENTS,
        .priority = options->priority,
        .on_end = options->on_end,
        .context = options->context,
    };
    return weir_tasks_submit(tasks, &task, 1, handle, error);
}
