/* Times the steps of a trip with events, for the timeline, and marks them for NVTX:
 *
 *     cuda_timing_start(timing, track, number);
 *     cuda_timing_begin(timing, stream, UNIT_KERNEL, name, "kernel");
 *     failure = cuda_timing_end(timing, launch(stream));
 *     ...
 *     failure = cuda_timing_collect(timing, wait(stream));
 *
 * Most trips of a run that is not traced make no CUDA call here. A failure to time loses only the
 * times. One thread makes all of a trip's calls, with the stream's GPU current. */
#ifndef PIPELINE_DEVICE_CUDA_TIMING_H
#define PIPELINE_DEVICE_CUDA_TIMING_H

#include "pipeline/device/cuda_failure.h"
#include "pipeline/timeline/placing.h"
#include "pipeline/timeline/trip.h"

/* For one trip at a time. Start from {0}. */
struct cuda_timing {
    struct trip trip;
    bool is_on_trip, is_timing, is_marking, is_recording, may_wait;
    cudaStream_t stream;
    cudaEvent_t events[2 * MAX_TRIP_STEPS]; /* each step's begin and end */
    struct stamp stamps[2 * MAX_TRIP_STEPS];

    cudaEvent_t anchor; /* the first event of the last trip that was timed */
    uint64_t anchor_time;
};

/* `track` may be NULL. It does nothing if that item's trip is under way. */
void cuda_timing_start(struct cuda_timing *timing, struct track *track, uint64_t item);

/* Straight after the start: times this trip whether or not the timeline wants it. Once collected,
 * its steps are in timing->trip, unless step_count is 0. */
void cuda_timing_insist(struct cuda_timing *timing);

/* What is queued on `stream` from now to the end is a step, labelled as by label_of. It ends any
 * step that is open, and goes on with the step before if that has the same label. Allocate and pack
 * first, since a pause of the host's would count as the GPU's work. */
void cuda_timing_begin(struct cuda_timing *timing, cudaStream_t stream, enum gpu_unit unit,
                       const char *name, const char *action);

/* For the step that is open: the host may wait for the GPU in it, as a user's function can. */
void cuda_timing_allow_waits(struct cuda_timing *timing);

/* Ends the step, if one is open. Gives back `outcome`. */
cudaError_t cuda_timing_end(struct cuda_timing *timing, cudaError_t outcome);

/* Forgets the step that is open, if any. */
void cuda_timing_withdraw(struct cuda_timing *timing);

/* Ends the trip, once all its steps have been waited for or it has failed. Gives back `outcome`. */
cudaError_t cuda_timing_collect(struct cuda_timing *timing, cudaError_t outcome);

void cuda_timing_close(struct cuda_timing *timing);

#endif
