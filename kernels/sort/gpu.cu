#include "kernels/sort/gpu.h"

#include <cub/device/device_radix_sort.cuh>

#include "kernels/rabin/gpu.h"

template <typename word>
static cudaError_t move_home(cub::DoubleBuffer<word> &words, uint32_t count, cudaStream_t stream)
{
    if (words.selector == 0)
        return cudaSuccess;
    return cudaMemcpyAsync(words.Alternate(), words.Current(), count * sizeof(word),
                           cudaMemcpyDeviceToDevice, stream);
}

template <typename key, typename value>
static cudaError_t sort_pairs(uint32_t count, cub::DoubleBuffer<key> &keys, void *values,
                              void *spare_values, void *workspace, cudaStream_t stream)
{
    cub::DoubleBuffer<value> both((value *)values, (value *)spare_values);
    size_t size = sort_workspace_size(count);
    RETURN_IF_CUDA_FAILS(cub::DeviceRadixSort::SortPairs(workspace, size, keys, both, count, 0,
                                                         8 * sizeof(key), stream));
    return move_home(both, count, stream);
}

template <typename key>
static cudaError_t sort_by(struct sort_shape shape, struct sort_rows rows, struct sort_rows spare,
                           void *workspace, cudaStream_t stream)
{
    cub::DoubleBuffer<key> keys((key *)rows.keys, (key *)spare.keys);
    if (shape.value_size == 0) {
        size_t size = sort_workspace_size(shape.count);
        RETURN_IF_CUDA_FAILS(cub::DeviceRadixSort::SortKeys(workspace, size, keys, shape.count, 0,
                                                            8 * sizeof(key), stream));
    } else {
        const auto sort =
            shape.value_size == 4 ? sort_pairs<key, uint32_t> : sort_pairs<key, uint64_t>;
        RETURN_IF_CUDA_FAILS(sort(shape.count, keys, rows.values, spare.values, workspace, stream));
    }
    return move_home(keys, shape.count, stream);
}

cudaError_t gpu_sort_rows(struct sort_shape shape, struct sort_rows rows, struct sort_rows spare,
                          void *workspace, cudaStream_t stream)
{
    if (shape.count < 2)
        return cudaSuccess;
    const auto sort = shape.key_size == 4 ? sort_by<uint32_t> : sort_by<uint64_t>;
    return sort(shape, rows, spare, workspace, stream);
}
