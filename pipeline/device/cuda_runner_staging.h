/* Copies between a GPU and any host memory. What is not pinned passes through a ring of pinned
 * slots, so that the thread fills or empties one while the link carries the others. */
#ifndef PIPELINE_DEVICE_CUDA_RUNNER_STAGING_H
#define PIPELINE_DEVICE_CUDA_RUNNER_STAGING_H

#include "pipeline/device/cuda_stream.h"
#include "pipeline/tasks/runner.h"

enum { STAGING_SLOTS = 4 };

/* For one stream. Start from {0}. */
struct staging {
    struct cuda_buffer ring;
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

void staging_close(struct staging *staging);

#endif
