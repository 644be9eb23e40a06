#include "pipeline/device/cuda_timing.h"

#include <string.h>

#include "io/clock.h"
#include "pipeline/timeline/marks.h"

/* After a failure the trip goes on untimed. One that matters fails the caller's own calls too. */
static bool went_well(struct cuda_timing *timing, cudaError_t outcome)
{
    if (cuda_worked(outcome))
        return true;
    timing->is_timing = timing->is_recording = false;
    timing->trip.is_sampled = false;
    timing->trip.step_count = 0;
    return false;
}

static bool record(struct cuda_timing *timing, uint32_t index)
{
    cudaEvent_t *event = &timing->events[index];
    if (!*event && !went_well(timing, cudaEventCreate(event))) {
        *event = NULL;
        return false;
    }
    timing->stamps[index].recorded = nanoseconds_now();
    return went_well(timing, cudaEventRecord(*event, timing->stream));
}

void cuda_timing_start(struct cuda_timing *timing, struct track *track, uint64_t item)
{
    if (timing->is_on_trip && timing->trip.item == item &&
        (!timing->trip.track || timing->trip.track == track))
        return;
    cuda_timing_end(timing, cudaSuccess);
    trip_start(&timing->trip, track, item);
    timing->is_on_trip = true;
    timing->is_timing = timing->trip.is_sampled;
}

void cuda_timing_insist(struct cuda_timing *timing)
{
    timing->is_timing = true;
}

static void begin_recording(struct cuda_timing *timing, enum gpu_unit unit,
                            const struct label *label)
{
    struct trip *trip = &timing->trip;
    const uint32_t count = trip->step_count;
    if (count > 0 && strcmp(trip->steps[count - 1].label.text, label->text) == 0) {
        timing->is_recording = true;
    } else if (count < MAX_TRIP_STEPS && record(timing, 2 * count)) {
        trip->steps[trip->step_count++] = (struct gpu_step){.label = *label, .unit = unit};
        timing->is_recording = true;
    }
}

void cuda_timing_begin(struct cuda_timing *timing, cudaStream_t stream, enum gpu_unit unit,
                       const char *name, const char *action)
{
    cuda_timing_end(timing, cudaSuccess);
    timing->may_wait = false;
    timing->is_marking = marks_are_wanted();
    if (!timing->is_marking && !timing->is_timing)
        return;
    const struct label label = label_of(name, action);
    timing->stream = stream;
    if (timing->is_marking)
        mark_begin(&label, timing->trip.item);
    if (timing->is_timing)
        begin_recording(timing, unit, &label);
}

void cuda_timing_allow_waits(struct cuda_timing *timing)
{
    timing->may_wait = true;
}

cudaError_t cuda_timing_end(struct cuda_timing *timing, cudaError_t outcome)
{
    struct trip *trip = &timing->trip;
    if (timing->is_recording && record(timing, 2 * trip->step_count - 1) && !timing->may_wait)
        trip->steps[trip->step_count - 1].queued = nanoseconds_now();
    if (timing->is_marking)
        mark_end();
    timing->is_recording = timing->is_marking = false;
    return outcome;
}

void cuda_timing_withdraw(struct cuda_timing *timing)
{
    timing->trip.step_count -= timing->is_recording;
    timing->is_recording = false;
    cuda_timing_end(timing, cudaSuccess);
}

static bool measure(struct cuda_timing *timing, cudaEvent_t from, cudaEvent_t to,
                    uint64_t *nanoseconds)
{
    float milliseconds = 0;
    const cudaError_t outcome = cudaEventElapsedTime(&milliseconds, from, to);
    *nanoseconds = milliseconds > 0 ? (uint64_t)(1e6 * milliseconds) : 0;
    return went_well(timing, outcome);
}

static void place_steps(struct cuda_timing *timing)
{
    struct trip *trip = &timing->trip;
    struct stamp *stamps = timing->stamps;
    cudaEvent_t first = timing->events[0];
    const uint32_t count = 2 * trip->step_count;
    uint64_t since_anchor = 0;
    if (timing->anchor && !measure(timing, timing->anchor, first, &since_anchor))
        return;
    for (uint32_t i = 1; i < count; i++)
        if (!measure(timing, first, timing->events[i], &stamps[i].offset))
            return;

    const uint64_t start = place_trip(
        stamps, count, carry_forward(timing->anchor_time, since_anchor), nanoseconds_now());
    for (size_t i = 0; i < trip->step_count; i++) {
        trip->steps[i].begin = start + stamps[2 * i].offset;
        trip->steps[i].end = start + MAX(stamps[2 * i].offset, stamps[2 * i + 1].offset);
    }
    timing->events[0] = timing->anchor;
    timing->anchor = first;
    timing->anchor_time = start;
}

cudaError_t cuda_timing_collect(struct cuda_timing *timing, cudaError_t outcome)
{
    cuda_timing_end(timing, outcome);
    if (!timing->is_on_trip)
        return outcome;
    if (outcome != cudaSuccess)
        timing->trip.step_count = 0;
    if (timing->trip.step_count > 0)
        place_steps(timing);
    if (outcome == cudaSuccess)
        trip_end(&timing->trip);
    timing->is_on_trip = timing->is_timing = false;
    return outcome;
}

void cuda_timing_close(struct cuda_timing *timing)
{
    for (size_t i = 0; i < 2 * MAX_TRIP_STEPS; i++)
        if (timing->events[i])
            cudaEventDestroy(timing->events[i]);
    if (timing->anchor)
        cudaEventDestroy(timing->anchor);
    *timing = (struct cuda_timing){0};
}
