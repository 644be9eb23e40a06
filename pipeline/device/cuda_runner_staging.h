/* Copies between a GPU and any host memory. What is not pinned passes through a ring of pinned
 * slots, so that the thread fills or empties one while the link carries the others. */
#ifndef PIPELINE_DEVICE_CUDA_RUNNER_STAGING_H
#define PIPELINE_DEVICE_CUDA_RUNNER_STAGING_H

#include "pipeline/device/cuda_stream.h"
#include "pipeline/tasks/runner.h"

enum { STAGING_SLOTS = 4, SLOT_SIZE = 1 << 20, STAGING_SIZE = STAGING_SLOTS * SLOT_SIZE };

/* For one stream. Start from {0}. */
struct staging {
    uint8_t *ring;
    struct staging_slot {
        cudaEvent_t carried;
        bool is_in_use;
        uint8_t *destination; /* of a download */
        size_t size;
    } slots[STAGING_SLOTS];
    size_t next;
};

/* Queues the copy. It may wait for the stream. */
cudaError_t staging_copy(struct staging *staging, cudaStream_t stream, enum copy_way way,
                         const struct transfer *transfer);

/* Ends the downloads; wait for the stream before the next copy. After a failure, given or met, it
 * only forgets them. */
cudaError_t staging_drain(struct staging *staging, cudaError_t failure);

/* `ring` is STAGING_SIZE bytes of pinned memory, or NULL if there was none to be had. */
cudaError_t staging_open(struct staging *staging, uint8_t *ring);
void staging_close(struct staging *staging);

#endif
