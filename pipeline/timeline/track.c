/* A track keeps its own sums until it is closed, so that a step touches nothing shared. */
#include <stdalign.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "io/clock.h"
#include "io/idle.h"
#include "pipeline/timeline/ledger.h"
#include "pipeline/timeline/marks.h"

enum { CACHE_LINE = 64, ROWS_IN_GROUP = 10000 };

struct track {
    alignas(CACHE_LINE) uint64_t (*now)(void);
    struct timeline *timeline;
    struct crew *crew; /* NULL if the timeline is */
    struct page *page; /* NULL unless it is traced */
    bool is_marked;
    struct row thread_row, stream_row;

    struct step step;
    uint64_t step_begin, idle_before;
    uint64_t earlier_parts; /* their nanoseconds, if the step has changed its name */

    uint64_t begin, end, idle; /* as in struct totals */
    uint64_t trip_nanoseconds;
    struct sums sums;
};

static void name_rows(struct track *track, uint32_t worker, uint32_t stream)
{
    const struct crew *crew = track->crew;
    const uint32_t number = crew->number * ROWS_IN_GROUP + 2 * worker;
    track->stream_row = (struct row){.group = crew->number, .number = number};
    track->thread_row = (struct row){.group = crew->number, .number = number + 1};

    char text[LABEL_SIZE];
    snprintf(text, sizeof text, "(job %u)", crew->job + 1);
    struct label name = label_of(crew->device.text, crew->job > 0 ? text : NULL);
    page_name_group(track->page, &track->thread_row, &name);

    snprintf(text, sizeof text, crew->gpu ? "stream %u, host side" : "thread %u", stream);
    name = label_of(crew->device.text, text);
    page_name_row(track->page, &track->thread_row, &name);
    if (!crew->gpu)
        return;
    snprintf(text, sizeof text, "stream %u", stream);
    name = label_of(crew->device.text, text);
    page_name_row(track->page, &track->stream_row, &name);
}

static bool join_crew(struct track *track, const void *owner, const char *device, uint32_t stream,
                      bool is_on_host)
{
    struct timeline *timeline = track->timeline;
    if (timeline->trace.output && !(track->page = page_open(&timeline->trace)))
        return false;
    pthread_mutex_lock(&timeline->lock);
    struct crew *crew = track->crew = timeline_crew(timeline, owner, device, is_on_host);
    if (crew && track->page)
        name_rows(track, crew->open_tracks, stream);
    if (crew) {
        crew->open_tracks++;
        crew->workers = MAX(crew->workers, crew->open_tracks);
    }
    pthread_mutex_unlock(&timeline->lock);
    return crew != NULL;
}

struct track *track_open(struct timeline *timeline, const void *owner, const char *device,
                         uint32_t stream, bool is_on_host)
{
    struct track *track = aligned_alloc(alignof(struct track), sizeof *track);
    if (!track)
        return NULL;
    memset(track, 0, offsetof(struct track, sums));
    sums_clear(&track->sums);
    track->now = timeline ? timeline->now : nanoseconds_now;
    track->timeline = timeline;
    track->is_marked = marks_are_wanted();
    track->begin = UINT64_MAX;
    if (!timeline || join_crew(track, owner, device, stream, is_on_host))
        return track;
    track_close(track);
    return NULL;
}

static void leave_crew(const struct track *track)
{
    struct totals *totals = &track->timeline->totals;
    pthread_mutex_lock(&track->timeline->lock);
    totals->begin = MIN(totals->begin, track->begin);
    totals->end = MAX(totals->end, track->end);
    totals->idle += track->idle;
    sums_merge(&track->crew->sums, &track->sums, true);
    if (track->crew->gpu)
        track->crew->gpu->nanoseconds += track->trip_nanoseconds;
    track->crew->open_tracks--;
    pthread_mutex_unlock(&track->timeline->lock);
}

void track_close(struct track *track)
{
    page_close(track->page);
    if (track->crew)
        leave_crew(track);
    free(track);
}

void track_begin(struct track *track, struct step step)
{
    track->step = step;
    track->earlier_parts = 0;
    if (track->is_marked) {
        const struct label label = step_label(step.kind, step.name);
        mark_begin(&label, step.item);
    }
    track->idle_before = idle_nanoseconds;
    track->step_begin = track->now();
}

uint64_t track_end(struct track *track)
{
    const struct step *step = &track->step;
    track->end = track->now();
    track->begin = MIN(track->begin, track->step_begin);
    const uint64_t nanoseconds = track->end - track->step_begin;
    const uint64_t idle = MIN(nanoseconds, idle_nanoseconds - track->idle_before);
    track->idle += idle;
    sums_find(&track->sums, step)->nanoseconds += nanoseconds - idle;

    if (track->is_marked)
        mark_end();
    if (track->page) {
        const struct label label = step_label(step->kind, step->name);
        page_add_step(track->page, &track->thread_row, &label, step->item, track->step_begin,
                      track->end);
    }
    return track->earlier_parts + nanoseconds;
}

void track_pass_to(struct track *track, const char *name)
{
    struct step rest = track->step;
    rest.name = name;
    const uint64_t so_far = track_end(track);
    track_begin(track, rest);
    track->earlier_parts = so_far;
}

void trip_start(struct trip *trip, struct track *track, uint64_t item)
{
    trip->track = track && track->crew && track->crew->gpu ? track : NULL;
    trip->item = item;
    trip->is_sampled = false;
    trip->step_count = 0;
    if (!trip->track)
        return;
    trip->number = atomic_fetch_add_explicit(&track->crew->gpu->started, 1, memory_order_relaxed);
    trip->is_sampled = track->page || gpu_load_wants(trip->number);
    trip->begin = track->now();
}

void trip_end(const struct trip *trip)
{
    struct track *track = trip->track;
    if (!track)
        return;
    const uint64_t end = track->now();
    track->trip_nanoseconds += end - trip->begin;
    if (!trip->is_sampled)
        return;

    pthread_mutex_lock(&track->timeline->lock);
    gpu_load_add(&track->crew->gpu->load, trip, end, track->page != NULL);
    pthread_mutex_unlock(&track->timeline->lock);
    for (uint32_t i = 0; track->page && i < trip->step_count; i++)
        page_add_step(track->page, &track->stream_row, &trip->steps[i].label, trip->item,
                      trip->steps[i].begin, trip->steps[i].end);
}
