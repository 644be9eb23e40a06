/* A batch takes four steps: fill (in parallel), seal (in order), run (in parallel) and commit (in
 * order). The ordered steps have no thread of their own. Whoever finishes a parallel step takes
 * the next ordered step for every batch that is ready for it, and otherwise moves on, so no thread
 * waits for a slower one while it has a batch to work on.
 *
 * A stage with state adds a step before the commit: each shard of the state settles the batches in
 * order. Any thread takes a shard through all the batches that have run. The stage may then
 * finish each batch in parallel, on any thread.
 *
 * Batches are sealed, started and committed oldest first. The oldest can therefore always go on,
 * which lets a batch with too many results wait for its turn and deliver them part by part. */
#include "pipeline/scheduler.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "pipeline/shards.h"

enum { BACKLOG_SHARE = 8 }; /* of the slots */

enum slot_state { FREE, FILLING, FILLED, SEALED, RUNNING, DONE, FINISHED };

struct slot {
    struct batch *batch;
    struct worker *owner;
    enum slot_state state;
    uint64_t sequence;
};

/* An ingest thread, or the thread of a stream that does not run in place. */
struct worker {
    struct scheduler *scheduler;
    uint32_t index; /* among its kind */
    pthread_t thread;
    pthread_cond_t has_work;
    bool is_idle;
    struct slot *slots; /* an ingest thread's own, so that their memory stays in its cache */
};

/* `lock` guards all that changes here, in the slots and in the workers. */
struct scheduler {
    const struct job *job;
    pthread_mutex_t lock;
    pthread_cond_t has_sealed, has_committed;

    struct worker *workers;
    uint32_t ingest_count, worker_count, slots_each;
    struct slot *slots;
    struct slot **in_flight; /* by sequence, modulo the count of slots */
    uint32_t slot_count;

    /* The next sequence for each step, and one past the last once that is known. */
    uint64_t to_fill, to_seal, to_run, to_finish, to_commit, end;
    struct shards shards;
    uint32_t backlog; /* the batches that make it worth taking a shard while there is other work */
    bool is_sealing, is_committing, is_aborted;
    weir_error error;
};

static struct slot **place_of(const struct scheduler *scheduler, uint64_t sequence)
{
    return &scheduler->in_flight[sequence % scheduler->slot_count];
}

static struct slot *slot_if(const struct scheduler *scheduler, uint64_t sequence,
                            enum slot_state state)
{
    if (scheduler->is_aborted || sequence >= scheduler->to_fill || sequence >= scheduler->end)
        return NULL;
    struct slot *slot = *place_of(scheduler, sequence);
    return slot->state == state ? slot : NULL;
}

static bool is_over(const struct scheduler *scheduler)
{
    return scheduler->is_aborted || scheduler->to_commit == scheduler->end;
}

static void wake(struct worker *worker)
{
    if (worker->is_idle)
        pthread_cond_signal(&worker->has_work);
    worker->is_idle = false;
}

static void wake_all(struct scheduler *scheduler)
{
    for (uint32_t i = 0; i < scheduler->ingest_count; i++)
        wake(&scheduler->workers[i]);
    pthread_cond_broadcast(&scheduler->has_sealed);
    pthread_cond_broadcast(&scheduler->has_committed);
}

/* Results are being lost, which matters more than damage further on in the input. */
static void abort_run(struct scheduler *scheduler, const weir_error *error)
{
    if (scheduler->is_aborted)
        return;
    scheduler->is_aborted = true;
    scheduler->error = *error;
    weir_source *source = scheduler->job->source;
    if (source->ops->interrupt)
        source->ops->interrupt(source);
    wake_all(scheduler);
}

static void commit_in_order(struct scheduler *scheduler)
{
    const enum slot_state last_state = scheduler->job->stage->finish ? FINISHED : DONE;
    struct slot *slot;
    while (!scheduler->is_committing && scheduler->to_commit < shards_settled(&scheduler->shards) &&
           (slot = slot_if(scheduler, scheduler->to_commit, last_state))) {
        weir_error error;
        scheduler->is_committing = true;
        pthread_mutex_unlock(&scheduler->lock);
        weir_status status = job_commit(scheduler->job, slot->batch, &error);
        pthread_mutex_lock(&scheduler->lock);
        scheduler->is_committing = false;

        if (status != WEIR_OK)
            abort_run(scheduler, &error);
        slot->state = FREE;
        scheduler->to_commit++;
        wake(slot->owner);
        pthread_cond_broadcast(&scheduler->has_committed);
    }
    if (is_over(scheduler))
        wake_all(scheduler);
}

/* Called without the lock. False if the run was aborted. */
static bool wait_for_turn(struct scheduler *scheduler, const struct slot *slot)
{
    pthread_mutex_lock(&scheduler->lock);
    while (scheduler->job->sink && scheduler->to_commit != slot->sequence && !scheduler->is_aborted)
        pthread_cond_wait(&scheduler->has_committed, &scheduler->lock);
    bool has_turn = !scheduler->is_aborted;
    pthread_mutex_unlock(&scheduler->lock);
    return has_turn;
}

/* Called without the lock. Leaves the last part in the batch, for the commit. */
static weir_status run_parts(struct scheduler *scheduler, uint32_t stream, const struct slot *slot,
                             weir_error *error)
{
    struct batch *batch = slot->batch;
    for (batch->part = 0;; batch->part++) {
        weir_status status = job_run_part(scheduler->job, stream, batch, error);
        if (status != WEIR_OK || !batch->has_more || !wait_for_turn(scheduler, slot))
            return status;
        status = job_deliver_part(scheduler->job, batch, error);
        if (status != WEIR_OK)
            return status;
    }
}

static void run(struct worker *worker, struct slot *slot)
{
    struct scheduler *scheduler = worker->scheduler;
    weir_error error;
    slot->state = RUNNING;
    pthread_mutex_unlock(&scheduler->lock);
    weir_status status = run_parts(scheduler, worker->index, slot, &error);
    pthread_mutex_lock(&scheduler->lock);

    if (status != WEIR_OK)
        abort_run(scheduler, &error);
    slot->state = DONE;
    while (slot_if(scheduler, scheduler->shards.ready, DONE))
        scheduler->shards.ready++;
    commit_in_order(scheduler);
}

static void wake_any(struct scheduler *scheduler)
{
    for (uint32_t i = 0; i < scheduler->ingest_count; i++) {
        if (scheduler->workers[i].is_idle) {
            wake(&scheduler->workers[i]);
            return;
        }
    }
}

/* Settles one shard, if any has that many batches waiting. */
static bool settle(struct scheduler *scheduler, uint32_t backlog)
{
    struct shards *shards = &scheduler->shards;
    const uint32_t shard = shards_pick(shards, backlog);
    if (shard == shards->count)
        return false;
    shards->is_taken[shard] = true;
    if (shards_pick(shards, scheduler->backlog) < shards->count)
        wake_any(scheduler);

    const uint64_t end = shards->ready;
    uint64_t next = shards->next[shard];
    weir_error error;
    weir_status status = WEIR_OK;
    pthread_mutex_unlock(&scheduler->lock);
    for (; next < end && status == WEIR_OK; next++)
        status = job_settle(scheduler->job, shard, (*place_of(scheduler, next))->batch, &error);
    pthread_mutex_lock(&scheduler->lock);

    if (status != WEIR_OK)
        abort_run(scheduler, &error);
    shards->next[shard] = end;
    shards->is_taken[shard] = false;
    commit_in_order(scheduler);
    return true;
}

static bool can_finish(const struct scheduler *scheduler)
{
    return scheduler->job->stage->finish &&
           scheduler->to_finish < shards_settled(&scheduler->shards);
}

static void finish(struct scheduler *scheduler)
{
    struct slot *slot = *place_of(scheduler, scheduler->to_finish++);
    if (can_finish(scheduler))
        wake_any(scheduler);
    pthread_mutex_unlock(&scheduler->lock);
    job_finish(scheduler->job, slot->batch);
    pthread_mutex_lock(&scheduler->lock);
    slot->state = FINISHED;
    commit_in_order(scheduler);
}

static struct slot *free_slot_of(const struct worker *worker)
{
    for (uint32_t i = 0; i < worker->scheduler->slots_each; i++)
        if (worker->slots[i].state == FREE)
            return &worker->slots[i];
    return NULL;
}

static void wake_a_reader(struct scheduler *scheduler)
{
    for (uint32_t i = 0; i < scheduler->ingest_count; i++) {
        struct worker *worker = &scheduler->workers[i];
        if (worker->is_idle && free_slot_of(worker)) {
            wake(worker);
            return;
        }
    }
}

static void seal_in_order(struct scheduler *scheduler)
{
    const struct job *job = scheduler->job;
    struct slot *slot;
    while (!scheduler->is_sealing && (slot = slot_if(scheduler, scheduler->to_seal, FILLED))) {
        weir_error error;
        scheduler->is_sealing = true;
        pthread_mutex_unlock(&scheduler->lock);
        weir_status status = source_seal(job->source, slot->batch->block, &error);
        weir_error refusal;
        weir_status admitted = job_admit(job, slot->batch, &refusal);
        pthread_mutex_lock(&scheduler->lock);
        scheduler->is_sealing = false;

        if (admitted != WEIR_OK)
            abort_run(scheduler, &refusal);
        slot->state = SEALED;
        scheduler->to_seal++;
        if (slot->batch->block->is_last)
            scheduler->end = scheduler->to_seal;
        if (status != WEIR_OK && !scheduler->is_aborted)
            scheduler->error = error;

        if (job->device->runs_in_place)
            wake(slot->owner);
        else
            pthread_cond_signal(&scheduler->has_sealed);
        /* The source is free again, and the thread that just read it has a batch to run. */
        if (job->source->is_sequential)
            wake_a_reader(scheduler);
    }
}

static bool can_fill(const struct scheduler *scheduler)
{
    weir_source *source = scheduler->job->source;
    return scheduler->to_fill < scheduler->end &&
           (!source->is_sequential || scheduler->to_fill == scheduler->to_seal) &&
           (!source->ops->has_block || source->ops->has_block(source, scheduler->to_fill));
}

static void fill(struct scheduler *scheduler, struct slot *slot)
{
    weir_source *source = scheduler->job->source;
    slot->state = FILLING;
    slot->sequence = scheduler->to_fill++;
    *place_of(scheduler, slot->sequence) = slot;
    /* A notice wakes one thread, and each wakes the next. */
    if (source->ops->has_block && can_fill(scheduler))
        wake_a_reader(scheduler);
    pthread_mutex_unlock(&scheduler->lock);
    job_fill(scheduler->job, slot->batch, slot->sequence);
    pthread_mutex_lock(&scheduler->lock);
    slot->state = FILLED;
    seal_in_order(scheduler);
}

static struct slot *oldest_sealed_slot_of(const struct worker *worker)
{
    struct slot *oldest = NULL;
    for (uint32_t i = 0; i < worker->scheduler->slots_each; i++) {
        struct slot *slot = &worker->slots[i];
        if (slot->state == SEALED && (!oldest || slot->sequence < oldest->sequence))
            oldest = slot;
    }
    return oldest;
}

static void *ingest(void *argument)
{
    struct worker *worker = argument;
    struct scheduler *scheduler = worker->scheduler;
    pthread_mutex_lock(&scheduler->lock);
    while (!is_over(scheduler)) {
        struct slot *sealed =
            scheduler->job->device->runs_in_place ? oldest_sealed_slot_of(worker) : NULL;
        struct slot *empty = can_fill(scheduler) ? free_slot_of(worker) : NULL;
        if (sealed) {
            run(worker, sealed);
        } else if (can_finish(scheduler)) {
            finish(scheduler);
        } else if (settle(scheduler, empty ? scheduler->backlog : 1)) {
            continue;
        } else if (empty) {
            fill(scheduler, empty);
        } else {
            worker->is_idle = true;
            pthread_cond_wait(&worker->has_work, &scheduler->lock);
            worker->is_idle = false;
        }
    }
    pthread_mutex_unlock(&scheduler->lock);
    return NULL;
}

static void *drive_stream(void *argument)
{
    struct worker *worker = argument;
    struct scheduler *scheduler = worker->scheduler;
    pthread_mutex_lock(&scheduler->lock);
    while (!is_over(scheduler)) {
        struct slot *slot = slot_if(scheduler, scheduler->to_run, SEALED);
        if (slot) {
            scheduler->to_run++;
            run(worker, slot);
            if (scheduler->shards.count > 0 || can_finish(scheduler))
                wake_any(scheduler);
        } else if (can_finish(scheduler)) {
            finish(scheduler);
        } else if (!settle(scheduler, 1)) {
            pthread_cond_wait(&scheduler->has_sealed, &scheduler->lock);
        }
    }
    pthread_mutex_unlock(&scheduler->lock);
    return NULL;
}

static void notice_block(void *context)
{
    struct scheduler *scheduler = context;
    pthread_mutex_lock(&scheduler->lock);
    wake_a_reader(scheduler);
    pthread_mutex_unlock(&scheduler->lock);
}

static void watch_source(struct scheduler *scheduler, void (*notice)(void *context))
{
    weir_source *source = scheduler->job->source;
    if (source->ops->watch)
        source->ops->watch(source, notice, scheduler);
}

static void run_workers(struct scheduler *scheduler)
{
    uint32_t started = 1;
    for (; started < scheduler->worker_count; started++) {
        struct worker *worker = &scheduler->workers[started];
        int failure =
            pthread_create(&worker->thread, NULL, worker->slots ? ingest : drive_stream, worker);
        if (failure == 0)
            continue;
        weir_error error;
        errno = failure;
        weir_fail_errno(&error, "cannot start a thread");
        pthread_mutex_lock(&scheduler->lock);
        abort_run(scheduler, &error);
        pthread_mutex_unlock(&scheduler->lock);
        break;
    }
    ingest(&scheduler->workers[0]);
    for (uint32_t i = 1; i < started; i++)
        pthread_join(scheduler->workers[i].thread, NULL);
}

static void assign_slots(struct scheduler *scheduler, struct batch *batches)
{
    for (uint32_t i = 0; i < scheduler->worker_count; i++) {
        bool is_ingest = i < scheduler->ingest_count;
        scheduler->workers[i] = (struct worker){
            .scheduler = scheduler,
            .index = is_ingest ? i : i - scheduler->ingest_count,
            .has_work = PTHREAD_COND_INITIALIZER,
            .slots = is_ingest ? &scheduler->slots[(size_t)i * scheduler->slots_each] : NULL,
        };
    }
    for (uint32_t i = 0; i < scheduler->slot_count; i++)
        scheduler->slots[i] = (struct slot){
            .batch = &batches[i],
            .owner = &scheduler->workers[i / scheduler->slots_each],
        };
}

weir_status scheduler_run(const struct job *job, struct batch *batches, uint32_t threads,
                          uint32_t batches_each, weir_error *error)
{
    struct scheduler scheduler = {
        .job = job,
        /* It is held for so short a time that spinning beats sleeping. */
        .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
        .has_sealed = PTHREAD_COND_INITIALIZER,
        .has_committed = PTHREAD_COND_INITIALIZER,
        .ingest_count = threads,
        .worker_count = threads + (job->device->runs_in_place ? 0 : job->device->streams),
        .slots_each = batches_each,
        .slot_count = threads * batches_each,
        .end = UINT64_MAX,
        .shards.count = job->shards,
        /* A thread that goes to read a pipe may not come back for long. */
        .backlog = job->source->is_sequential ? 1 : 1 + threads * batches_each / BACKLOG_SHARE,
    };
    scheduler.workers = calloc(scheduler.worker_count, sizeof(struct worker));
    scheduler.slots = calloc(scheduler.slot_count, sizeof(struct slot));
    scheduler.in_flight = calloc(scheduler.slot_count, sizeof(struct slot *));
    if (scheduler.workers && scheduler.slots && scheduler.in_flight) {
        assign_slots(&scheduler, batches);
        watch_source(&scheduler, notice_block);
        run_workers(&scheduler);
        watch_source(&scheduler, NULL);
    } else {
        weir_fail_errno(&scheduler.error, "cannot start the scheduler");
    }
    free(scheduler.in_flight);
    free(scheduler.slots);
    free(scheduler.workers);

    if (scheduler.error.status != WEIR_OK)
        *error = scheduler.error;
    return scheduler.error.status;
}
