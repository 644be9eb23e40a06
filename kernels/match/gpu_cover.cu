/* cover_slice, a warp to each slice, and the trip of its matches to the host. */
#include "kernels/match/gpu.h"

enum { WARP = 32, SLICE_RUNS = SLICE_SIZE / RUN_SIZE };

static __device__ struct match *matches_of(const struct gpu_anchors &anchors, uint32_t slice)
{
    return anchors.matches + (size_t)slice * MAX_MATCHES_IN_SLICE;
}

static __global__ void cover_slices(struct cover cover, struct gpu_anchors anchors)
{
    const uint32_t slice = blockIdx.x;
    const uint32_t first = anchors.run_starts[slice * SLICE_RUNS];
    const uint32_t end = anchors.run_starts[smaller((slice + 1) * SLICE_RUNS, runs_in(cover.size))];
    const uint32_t count = cover_slice(&cover, slice * SLICE_SIZE, anchors.leads + first,
                                       end - first, matches_of(anchors, slice));
    if (IS_FIRST_LANE)
        anchors.match_counts[slice] = count;
}

static __global__ void pack_slices(struct gpu_anchors anchors, struct match *matches, uint32_t room,
                                   uint32_t *counts)
{
    const uint32_t slice = blockIdx.x;
    uint32_t first = 0;
    for (uint32_t earlier = threadIdx.x; earlier < slice; earlier += WARP)
        first += anchors.match_counts[earlier];
    for (int apart = WARP / 2; apart > 0; apart /= 2)
        first += __shfl_xor_sync(UINT32_MAX, first, apart);

    const uint32_t count = anchors.match_counts[slice];
    for (uint32_t i = threadIdx.x; i < count && first + i < room; i += WARP)
        matches[first + i] = matches_of(anchors, slice)[i];
    if (IS_FIRST_LANE)
        counts[slice] = count;
}

cudaError_t gpu_cover(const struct cover *cover, const struct gpu_anchors *anchors,
                      cudaStream_t stream)
{
    cover_slices<<<slices_in(cover->size), WARP, 0, stream>>>(*cover, *anchors);
    return cudaGetLastError();
}

cudaError_t gpu_pack_matches(const struct gpu_anchors *anchors, uint32_t size,
                             struct match *matches, uint32_t room, uint32_t *counts,
                             cudaStream_t stream)
{
    pack_slices<<<slices_in(size), WARP, 0, stream>>>(*anchors, matches, room, counts);
    return cudaGetLastError();
}
