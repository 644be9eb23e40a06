#include "cli/progress.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/clock.h"
#include "cli/text.h"

#define FIRST_UPDATE_SECONDS 0.5
#define UPDATE_SECONDS 0.2
#define ERASE_LINE "\r\033[K"

struct progress {
    const weir_engine *engine;
    uint64_t input_size;
    double start;
    sem_t stop;
    pthread_t thread;
};

static void draw(const struct progress *progress)
{
    char percent[16] = "";
    if (progress->input_size > 0) {
        double read = (double)weir_engine_counter(progress->engine, WEIR_INPUT_BYTES);
        snprintf(percent, sizeof percent, "%.0f%%, ",
                 fmin(floor(100 * read / (double)progress->input_size), 100));
    }
    uint64_t packets = weir_engine_counter(progress->engine, WEIR_PACKETS_IN);
    uint64_t bytes = weir_engine_counter(progress->engine, WEIR_BYTES_IN);
    fprintf(stderr, ERASE_LINE "%s%s, %s, %s", percent, count_of(packets, "packet").text,
            size_of(bytes).text, rate_of(bytes, seconds_now() - progress->start).text);
}

static bool stops_within(struct progress *progress, double seconds)
{
    double end = seconds_now() + seconds;
    struct timespec deadline = {(time_t)end, (long)((end - floor(end)) * 1e9)};
    while (sem_clockwait(&progress->stop, CLOCK_MONOTONIC, &deadline) != 0)
        if (errno != EINTR)
            return false;
    return true;
}

static void *follow_run(void *context)
{
    struct progress *progress = context;
    if (stops_within(progress, FIRST_UPDATE_SECONDS))
        return NULL;
    do
        draw(progress);
    while (!stops_within(progress, UPDATE_SECONDS));
    fputs(ERASE_LINE, stderr);
    return NULL;
}

struct progress *progress_start(const weir_engine *engine, uint64_t input_size)
{
    struct progress *progress = malloc(sizeof *progress);
    if (!progress)
        return NULL;
    *progress =
        (struct progress){.engine = engine, .input_size = input_size, .start = seconds_now()};
    sem_init(&progress->stop, 0, 0);
    if (pthread_create(&progress->thread, NULL, follow_run, progress) == 0)
        return progress;
    free(progress);
    return NULL;
}

void progress_stop(struct progress *progress)
{
    if (!progress)
        return;
    sem_post(&progress->stop);
    pthread_join(progress->thread, NULL);
    sem_destroy(&progress->stop);
    free(progress);
}
