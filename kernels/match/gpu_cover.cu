/* cover_slice, a warp to each slice. */
#include "kernels/match/gpu.h"

enum { WARP = 32, SLICE_RUNS = SLICE_SIZE / RUN_SIZE };

static __global__ void cover_slices(struct cover cover, struct gpu_anchors anchors,
                                    struct match *matches, uint32_t *counts)
{
    const uint32_t slice = blockIdx.x;
    const uint32_t first = anchors.run_starts[slice * SLICE_RUNS];
    const uint32_t end = anchors.run_starts[smaller((slice + 1) * SLICE_RUNS, runs_in(cover.size))];
    const uint32_t count = cover_slice(&cover, slice * SLICE_SIZE, anchors.leads + first,
                                       end - first, matches + (size_t)slice * MAX_MATCHES_IN_SLICE);
    if (IS_FIRST_LANE)
        counts[slice] = count;
}

cudaError_t gpu_cover(const struct cover *cover, const struct gpu_anchors *anchors,
                      struct match *matches, uint32_t *counts, cudaStream_t stream)
{
    cover_slices<<<slices_in(cover->size), WARP, 0, stream>>>(*cover, *anchors, matches, counts);
    return cudaGetLastError();
}
