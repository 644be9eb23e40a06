/* Stands in for the CUDA device where the build had no nvcc. */
#include "pipeline/device/cuda.h"
#include "pipeline/device/cuda_choice.h"

static const char reason[] = "weir was built without CUDA; build it where nvcc is installed";

weir_status cuda_open(struct device **device, const struct rabin *rabin,
                      const struct cuda_options *options, weir_error *error)
{
    (void)device, (void)rabin, (void)options;
    return weir_fail(error, WEIR_ERROR_DEVICE, "cannot use CUDA: %s", reason);
}

weir_status cuda_choose(struct gpu_list *list, bool wants_all, weir_error *error)
{
    (void)list, (void)wants_all;
    return cuda_open(NULL, NULL, NULL, error);
}

bool cuda_has_driver(void)
{
    return false;
}

void cuda_list(weir_device_visitor *visit, void *context)
{
    visit(context, &(weir_device_info){"cuda", false, reason});
}
