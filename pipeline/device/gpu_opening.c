#include "pipeline/device/gpu_opening.h"

#include <stdlib.h>

struct stand_in {
    struct device device;
    weir_error reason;
};

static weir_status refuse(struct device *device, weir_error *error)
{
    return (*error = ((struct stand_in *)device)->reason).status;
}

static weir_status refuse_matcher(struct device *device, const struct match_plan *plan,
                                  struct matcher **matcher, weir_error *error)
{
    (void)plan, (void)matcher;
    return refuse(device, error);
}

static weir_status refuse_runner(struct device *device, uint32_t streams, struct runner **runner,
                                 weir_error *error)
{
    (void)streams;
    (void)runner;
    return refuse(device, error);
}

/* A stand-in is asked to pin only when no GPU is open, and then nothing needs it. */
static weir_status pin(struct device *device, void *memory, size_t size, weir_error *error)
{
    (void)device, (void)memory, (void)size, (void)error;
    return WEIR_OK;
}

static void unpin(struct device *device, void *memory)
{
    (void)device, (void)memory;
}

static bool is_pinned(struct device *device, const void *memory)
{
    (void)device, (void)memory;
    return false;
}

static void close_stand_in(struct device *device)
{
    free(device);
}

static weir_status add_stand_in(struct device **gpus, uint32_t *count, uint32_t number,
                                const weir_error *reason, weir_error *error)
{
    static const struct device_ops ops = {
        .adopt_thread = refuse,
        .pin = pin,
        .unpin = unpin,
        .is_pinned = is_pinned,
        .open_matcher = refuse_matcher,
        .open_runner = refuse_runner,
        .close = close_stand_in,
    };
    struct stand_in *stand_in = malloc(sizeof *stand_in);
    if (!stand_in)
        return weir_fail_errno(error, "cannot use CUDA");
    *stand_in = (struct stand_in){{.ops = &ops, .streams = 1}, *reason};
    cuda_name(stand_in->device.name, number);
    gpus[(*count)++] = &stand_in->device;
    return WEIR_OK;
}

static weir_status open_all(struct device **gpus, uint32_t *count,
                            const struct gpu_request *request, weir_error *error)
{
    const struct gpu_list *list = &request->list;
    weir_error failures[WEIR_MAX_GPUS] = {{WEIR_ERROR_DEVICE, "there is no GPU"}};
    bool has_full_gpu = false;
    for (uint32_t i = 0; i < list->count; i++) {
        bool is_full = false;
        const struct cuda_options options = {
            .number = list->numbers[i],
            .streams = request->streams,
            .batch_size = request->batch_size,
            .is_full = &is_full,
        };
        failures[i].status = request->open(&gpus[*count], request->rabin, &options, &failures[i]);
        if (failures[i].status != WEIR_OK && request->are_named && !is_full)
            return (*error = failures[i]).status;
        *count += failures[i].status == WEIR_OK;
        has_full_gpu |= is_full;
    }
    if (*count == 0 && (request->needs_one || !has_full_gpu))
        return (*error = failures[0]).status;

    for (uint32_t i = 0; i < list->count; i++)
        if (failures[i].status && add_stand_in(gpus, count, list->numbers[i], &failures[i], error))
            return error->status;
    return WEIR_OK;
}

weir_status gpus_open(struct fleet *fleet, const struct gpu_request *request, weir_error *error)
{
    uint32_t count = 0;
    if (open_all(fleet->gpus, &count, request, error) == WEIR_OK) {
        fleet->gpu_count = count;
        return WEIR_OK;
    }
    while (count-- > 0)
        fleet->gpus[count]->ops->close(fleet->gpus[count]);
    return error->status;
}
