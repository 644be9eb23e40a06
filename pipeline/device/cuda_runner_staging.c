#include "pipeline/device/cuda_runner_staging.h"

#include <string.h>
#include <sys/param.h>

static uint8_t *memory_of(const struct staging *staging, const struct staging_slot *slot)
{
    return staging->ring + (size_t)(slot - staging->slots) * SLOT_SIZE;
}

cudaError_t staging_open(struct staging *staging, uint8_t *ring)
{
    staging->ring = ring;
    for (struct staging_slot *slot = staging->slots; slot < staging->slots + STAGING_SLOTS; slot++)
        RETURN_IF_CUDA_FAILS(cudaEventCreateWithFlags(&slot->carried, cudaEventBlockingSync |
                                                                          cudaEventDisableTiming));
    return cudaSuccess;
}

static cudaError_t vacate(const struct staging *staging, struct staging_slot *slot)
{
    if (!slot->is_in_use)
        return cudaSuccess;
    RETURN_IF_CUDA_FAILS(cudaEventSynchronize(slot->carried));
    if (slot->destination)
        memcpy(slot->destination, memory_of(staging, slot), slot->size);
    slot->is_in_use = false;
    return cudaSuccess;
}

static cudaError_t queue_copy(cudaStream_t stream, enum copy_way way, uint8_t *host,
                              uint8_t *remote, size_t size)
{
    return way == TO_DEVICE ? cudaMemcpyAsync(remote, host, size, cudaMemcpyHostToDevice, stream)
                            : cudaMemcpyAsync(host, remote, size, cudaMemcpyDeviceToHost, stream);
}

static cudaError_t stage(struct staging *staging, cudaStream_t stream, enum copy_way way,
                         const struct transfer *transfer)
{
    for (size_t done = 0; done < transfer->size; done += SLOT_SIZE) {
        struct staging_slot *slot = &staging->slots[staging->next++ % STAGING_SLOTS];
        uint8_t *memory = memory_of(staging, slot);
        RETURN_IF_CUDA_FAILS(vacate(staging, slot));
        slot->size = MIN(transfer->size - done, SLOT_SIZE);
        slot->destination = way == TO_HOST ? transfer->host + done : NULL;
        if (way == TO_DEVICE)
            memcpy(memory, transfer->host + done, slot->size);
        RETURN_IF_CUDA_FAILS(queue_copy(stream, way, memory, transfer->remote + done, slot->size));
        RETURN_IF_CUDA_FAILS(cudaEventRecord(slot->carried, stream));
        slot->is_in_use = true;
    }
    return cudaSuccess;
}

cudaError_t staging_copy(struct staging *staging, cudaStream_t stream, enum copy_way way,
                         const struct transfer *transfer)
{
    /* CUDA refuses a range whose ends were pinned by different calls. */
    if (transfer->is_pinned) {
        const cudaError_t failure =
            queue_copy(stream, way, transfer->host, transfer->remote, transfer->size);
        if (cuda_worked(failure) || failure != cudaErrorInvalidValue)
            return failure;
    }
    if (staging->ring)
        return stage(staging, stream, way, transfer);
    /* With no pinned memory to be had, the driver's own slow staging still works. */
    return queue_copy(stream, way, transfer->host, transfer->remote, transfer->size);
}

cudaError_t staging_drain(struct staging *staging, cudaError_t failure)
{
    for (size_t i = 0; i < STAGING_SLOTS; i++) {
        struct staging_slot *slot = &staging->slots[(staging->next + i) % STAGING_SLOTS];
        if (failure == cudaSuccess && slot->destination)
            failure = vacate(staging, slot);
        slot->is_in_use = false;
    }
    return failure;
}

void staging_close(struct staging *staging)
{
    for (size_t i = 0; i < STAGING_SLOTS; i++)
        if (staging->slots[i].carried)
            cudaEventDestroy(staging->slots[i].carried);
}
