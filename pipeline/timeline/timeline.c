#include "pipeline/timeline/timeline.h"

#include <stdlib.h>

#include "io/clock.h"

struct timeline {
    uint64_t start;
};

struct track {
    uint64_t step_start;
};

struct timeline *timeline_create(void)
{
    return calloc(1, sizeof(struct timeline));
}

void timeline_destroy(struct timeline *timeline)
{
    free(timeline);
}

void timeline_clear(struct timeline *timeline)
{
    timeline->start = nanoseconds_now();
}

struct track *track_open(struct timeline *timeline, const char *device, uint32_t stream,
                         bool is_on_host)
{
    (void)timeline, (void)device, (void)stream, (void)is_on_host;
    return calloc(1, sizeof(struct track));
}

void track_close(struct track *track)
{
    free(track);
}

void track_begin(struct track *track, struct step step)
{
    (void)step;
    track->step_start = nanoseconds_now();
}

uint64_t track_end(struct track *track)
{
    return nanoseconds_now() - track->step_start;
}
