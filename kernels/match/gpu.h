/* The launchers that find a block's matches on the GPU, in the order of their use. Pointers are to
 * device memory, except where they are said to be the host's, from cudaMallocHost. */
#ifndef KERNELS_MATCH_GPU_H
#define KERNELS_MATCH_GPU_H

#include "kernels/match/cover.h"
#include "kernels/match/index.h"
#include "kernels/match/unit_check.h"
#include "kernels/rabin/gpu.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    RUN_GROUPS = 8, /* that one thread selects from */
    RUN_SIZE = RUN_GROUPS * ANCHOR_GROUP,
    GPU_BLOCK_PADDING = 2 * RUN_SIZE,
};

PORTABLE uint32_t runs_in(uint32_t size)
{
    return (size + RUN_SIZE - 1) / RUN_SIZE;
}

/* A block's anchors and matches, in a workspace. */
struct gpu_anchors {
    uint32_t *groups;     /* a bit for each anchor */
    uint32_t *run_counts; /* one more than there are runs, as is the next */
    uint32_t *run_starts;
    struct lead *leads;
    uint64_t *keys, *sorted_keys;
    uint32_t *ranks, *sorted_ranks; /* of each key's lead */
    struct match *matches;          /* each slice's, from `slice * MAX_MATCHES_IN_SLICE` on */
    uint32_t *match_counts;
    void *spare;
    size_t spare_size;
    size_t size; /* of the whole workspace */
};

/* With a NULL workspace, only `size` is of use. */
cudaError_t gpu_anchors_lay_out(struct gpu_anchors *anchors, void *workspace, uint32_t batch_size,
                                struct index_shape shape);

/* `bytes` are aligned to 32, with GPU_BLOCK_PADDING after them. `count` is the host's. */
cudaError_t gpu_anchors_list(const struct gpu_anchors *anchors, const struct gpu_rabin *rabin,
                             struct index_shape shape, const uint8_t *bytes, uint32_t size,
                             uint32_t *count, cudaStream_t stream);

/* Brings equal keys together, each in the order of the block. */
cudaError_t gpu_anchors_sort(const struct gpu_anchors *anchors, struct index_shape shape,
                             uint32_t count, cudaStream_t stream);

/* Stores the check of each of so many whole units. `checks` are the host's. */
cudaError_t gpu_check_units(const struct check_secret *secret, const uint8_t *bytes, uint32_t units,
                            uint64_t *checks, cudaStream_t stream);

struct gpu_index {
    struct index_bucket *buckets;
    struct index_shape shape;
    uint32_t bits;
};

/* Fills `buckets`, which are twice as many as the index has. */
cudaError_t gpu_index_double(const struct gpu_index *index, struct index_bucket *buckets,
                             cudaStream_t stream);

/* Gives each lead its distance, and records the anchors. Blocks take this step in order. */
cudaError_t gpu_index_exchange(const struct gpu_index *index, const struct gpu_anchors *anchors,
                               uint32_t count, const struct cover *cover, cudaStream_t stream);

/* Leaves the matches in the workspace. */
cudaError_t gpu_cover(const struct cover *cover, const struct gpu_anchors *anchors,
                      cudaStream_t stream);

/* Stores each slice's count, and their matches end to end, as far as there is room. Both arrays are
 * the host's. */
cudaError_t gpu_pack_matches(const struct gpu_anchors *anchors, uint32_t size,
                             struct match *matches, uint32_t room, uint32_t *counts,
                             cudaStream_t stream);

#ifdef __cplusplus
}
#endif
#endif
