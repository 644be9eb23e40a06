#include "pipeline/scheduler.h"

#include <errno.h>
#include <stdlib.h>

bool worker_wake(struct worker *worker)
{
    if (!worker->is_idle)
        return false;
    worker->is_idle = false;
    pthread_cond_signal(&worker->has_work);
    return true;
}

static bool wake_first(struct worker *workers, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        if (worker_wake(&workers[i]))
            return true;
    return false;
}

bool team_wake_one(struct team *team)
{
    return wake_first(team->workers, team->size);
}

bool scheduler_wake_host(struct scheduler *scheduler)
{
    if (wake_first(scheduler->hosts, scheduler->host_count))
        return true;
    for (uint32_t i = 0; i < scheduler->team_count; i++)
        if (scheduler->teams[i].is_lost && team_wake_one(&scheduler->teams[i]))
            return true;
    return false;
}

static uint32_t idle_streams(const struct team *team)
{
    uint32_t idle = 0;
    for (uint32_t i = 0; !team->is_lost && i < team->size; i++)
        idle += team->workers[i].is_idle && !team->workers[i].is_reserved;
    return idle;
}

bool scheduler_wake_stream(struct scheduler *scheduler)
{
    struct team *idlest = NULL;
    uint32_t most = 0;
    for (uint32_t i = 0; i < scheduler->team_count; i++) {
        const uint32_t idle = idle_streams(&scheduler->teams[i]);
        if (idle > most) {
            most = idle;
            idlest = &scheduler->teams[i];
        }
    }
    for (uint32_t i = 0; idlest && i < idlest->size; i++)
        if (!idlest->workers[i].is_reserved && worker_wake(&idlest->workers[i]))
            return true;
    return false;
}

void scheduler_wake_all(struct scheduler *scheduler)
{
    for (uint32_t i = 0; i < scheduler->host_count; i++)
        worker_wake(&scheduler->hosts[i]);
    for (uint32_t i = 0; i < scheduler->team_count; i++)
        while (team_wake_one(&scheduler->teams[i]))
            continue;
}

void scheduler_end(struct scheduler *scheduler)
{
    scheduler->is_over = true;
    scheduler_wake_all(scheduler);
}

static void note_fault(struct scheduler *scheduler, struct device *gpu, const weir_error *fault)
{
    scheduler->fault = *fault;
    device_note_fault(gpu, fault);
}

void scheduler_lose_team(struct scheduler *scheduler, struct team *team, const weir_error *fault)
{
    if (team->is_lost)
        return;
    team->is_lost = true;
    scheduler->stream_count -= team->size;
    note_fault(scheduler, team->gpu, fault);
    scheduler->agenda->regroup(scheduler->context);
    scheduler_wake_all(scheduler);
}

void scheduler_work(struct worker *worker)
{
    struct scheduler *scheduler = worker->scheduler;
    pthread_mutex_lock(&scheduler->lock);
    while (!scheduler->is_over) {
        if (worker->team && worker->team->is_lost) {
            worker->team = NULL;
            worker->device = scheduler->fleet->cpu;
        }
        if (scheduler->agenda->work(scheduler->context, worker) || scheduler->is_over)
            continue;
        worker->is_idle = true;
        pthread_cond_wait(&worker->has_work, &scheduler->lock);
        worker->is_idle = false;
    }
    pthread_mutex_unlock(&scheduler->lock);
}

static void join_team(struct scheduler *scheduler, struct team *team)
{
    struct device *gpu = team->gpu;
    weir_error fault;
    if (!gpu->ops->adopt_thread || gpu->ops->adopt_thread(gpu, &fault) == WEIR_OK)
        return;
    pthread_mutex_lock(&scheduler->lock);
    if (scheduler->is_over)
        note_fault(scheduler, gpu, &fault);
    else
        scheduler_lose_team(scheduler, team, &fault);
    pthread_mutex_unlock(&scheduler->lock);
}

static void *work_on_thread(void *context)
{
    struct worker *worker = context;
    if (worker->team)
        join_team(worker->scheduler, worker->team);
    scheduler_work(worker);
    return NULL;
}

static weir_status start_workers(struct worker *workers, uint32_t count, weir_error *error)
{
    for (struct worker *worker = workers; worker < workers + count; worker++) {
        errno = pthread_create(&worker->thread, NULL, work_on_thread, worker);
        if (errno != 0)
            return weir_fail_errno(error, "cannot start a thread");
        worker->has_thread = true;
    }
    return WEIR_OK;
}

static void end_workers(struct worker *workers, uint32_t count)
{
    for (uint32_t i = 0; workers && i < count; i++) {
        if (workers[i].has_thread)
            pthread_join(workers[i].thread, NULL);
        if (workers[i].track)
            track_close(workers[i].track);
    }
}

/* NULL, with errno, on failure. */
static struct worker *create_workers(struct scheduler *scheduler, struct team *team, uint32_t count)
{
    struct worker *workers = calloc(count, sizeof *workers);
    for (uint32_t i = 0; workers && i < count; i++) {
        workers[i] = (struct worker){
            .scheduler = scheduler,
            .team = team,
            .device = team ? team->gpu : scheduler->fleet->cpu,
            .stream = i,
            .track = track_open(scheduler->fleet->timeline, scheduler,
                                team ? team->gpu->name : "cpu", i, !team),
            .has_work = PTHREAD_COND_INITIALIZER,
        };
        if (!workers[i].track) {
            end_workers(workers, i);
            free(workers);
            return NULL;
        }
    }
    return workers;
}

/* Only the enlisting thread adds teams, so the next one is its own until it is counted. */
static void enlist(struct scheduler *scheduler, struct device *gpu)
{
    struct team *team = &scheduler->teams[scheduler->team_count];
    *team = (struct team){.gpu = gpu,
                          .size = scheduler->team_size ? scheduler->team_size : gpu->streams};
    team->workers = create_workers(scheduler, team, team->size);
    weir_error error;
    const weir_status status = team->workers
                                   ? scheduler->agenda->prepare(scheduler->context, team, &error)
                                   : weir_fail_errno(&error, "cannot start a GPU's workers");

    pthread_mutex_lock(&scheduler->lock);
    if (status == WEIR_OK) {
        scheduler->team_count++;
        scheduler->stream_count += team->size;
        if (start_workers(team->workers, team->size, &error))
            scheduler_lose_team(scheduler, team, &error);
    } else {
        note_fault(scheduler, gpu, &error);
        end_workers(team->workers, team->size);
        free(team->workers);
    }
    pthread_mutex_unlock(&scheduler->lock);
}

static bool is_over(struct scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->lock);
    const bool has_ended = scheduler->is_over;
    pthread_mutex_unlock(&scheduler->lock);
    return has_ended;
}

void scheduler_enlist_gpus(struct scheduler *scheduler, uint32_t most)
{
    struct fleet *fleet = scheduler->fleet;
    pthread_mutex_lock(&scheduler->lock);
    scheduler->is_recruiting = true;
    pthread_mutex_unlock(&scheduler->lock);

    weir_error error;
    const weir_status status = fleet_open_gpus(fleet, &error);
    for (uint32_t i = 0; i < fleet->gpu_count && i < most && !is_over(scheduler); i++)
        enlist(scheduler, fleet->gpus[i]);

    pthread_mutex_lock(&scheduler->lock);
    if (status != WEIR_OK)
        scheduler->fault = error;
    scheduler->is_recruiting = false;
    scheduler->has_recruited = true;
    scheduler->agenda->regroup(scheduler->context);
    pthread_mutex_unlock(&scheduler->lock);
}

static void *recruit(void *scheduler)
{
    scheduler_enlist_gpus(scheduler, WEIR_MAX_GPUS);
    return NULL;
}

void scheduler_recruit_gpus(struct scheduler *scheduler)
{
    if (scheduler->is_recruiting || scheduler->has_recruited || scheduler->is_over)
        return;
    errno = pthread_create(&scheduler->recruiter, NULL, recruit, scheduler);
    scheduler->has_recruiter = scheduler->is_recruiting = errno == 0;
    if (scheduler->has_recruiter)
        return;
    weir_fail_errno(&scheduler->fault, "cannot start a thread");
    scheduler->has_recruited = true;
    scheduler->agenda->regroup(scheduler->context);
}

weir_status scheduler_open(struct scheduler *scheduler, struct fleet *fleet, uint32_t threads,
                           const struct agenda *agenda, void *context, weir_error *error)
{
    *scheduler = (struct scheduler){
        /* It is held for so short a time that spinning beats sleeping. */
        .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
        .agenda = agenda,
        .context = context,
        .fleet = fleet,
        .fault = {WEIR_ERROR_DEVICE, "there is no GPU"},
    };
    scheduler->hosts = create_workers(scheduler, NULL, threads);
    if (!scheduler->hosts)
        return weir_fail_errno(error, "cannot start the scheduler");
    scheduler->host_count = threads;
    return WEIR_OK;
}

weir_status scheduler_start_hosts(struct scheduler *scheduler, uint32_t first, weir_error *error)
{
    return start_workers(scheduler->hosts + first, scheduler->host_count - first, error);
}

void scheduler_close(struct scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->lock);
    scheduler_end(scheduler);
    pthread_mutex_unlock(&scheduler->lock);
    if (scheduler->has_recruiter)
        pthread_join(scheduler->recruiter, NULL);

    /* Any worker may look at the others until it ends. */
    end_workers(scheduler->hosts, scheduler->host_count);
    for (uint32_t i = 0; i < scheduler->team_count; i++)
        end_workers(scheduler->teams[i].workers, scheduler->teams[i].size);
    for (uint32_t i = 0; i < scheduler->team_count; i++)
        free(scheduler->teams[i].workers);
    free(scheduler->hosts);
}
