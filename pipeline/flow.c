/* A batch is filled (in parallel), sealed (in order), advanced through the stages (in parallel) and
 * committed (in order). The ordered steps have no thread of their own. Whoever finishes a parallel
 * step takes the next ordered step for every batch that is ready for it, and otherwise moves on, so
 * no thread waits for a slower one while it has a batch to work on.
 *
 * A stage with state is a gate: a batch waits there until each shard has settled it, in order. Any
 * thread takes a shard through all the batches that have come. */
#include "pipeline/flow.h"

#include "pipeline/routing.h"

enum { BACKLOG_SHARE = 8 }; /* of the slots */

static void lock(struct flow *flow)
{
    pthread_mutex_lock(&flow->scheduler.lock);
}

static void unlock(struct flow *flow)
{
    pthread_mutex_unlock(&flow->scheduler.lock);
}

static struct slot **place_of(const struct flow *flow, uint64_t sequence)
{
    return &flow->in_flight[sequence % flow->slot_count];
}

static struct slot *slot_if(const struct flow *flow, uint64_t sequence, enum slot_state state)
{
    if (flow->is_aborted || sequence >= flow->to_fill || sequence >= flow->end)
        return NULL;
    struct slot *slot = *place_of(flow, sequence);
    return slot->state == state ? slot : NULL;
}

/* Results are being lost, which matters more than damage further on in the input. */
static void abort_run(struct flow *flow, const weir_error *error)
{
    if (flow->is_aborted)
        return;
    flow->is_aborted = true;
    flow->error = *error;
    weir_source *source = flow->job->source;
    if (source->ops->interrupt)
        source->ops->interrupt(source);
    scheduler_end(&flow->scheduler);
}

static void commit_in_order(struct flow *flow, struct worker *worker)
{
    struct slot *slot;
    while (!flow->is_committing && (slot = slot_if(flow, flow->to_commit, COMPLETE))) {
        weir_error error;
        flow->is_committing = true;
        unlock(flow);
        const weir_status status = job_commit(slot->batch, worker->track, &error);
        const bool calls_gpus = joining_note(&flow->joining, slot->batch);
        lock(flow);
        flow->is_committing = false;

        if (status != WEIR_OK)
            abort_run(flow, &error);
        routing_note_pace(flow, slot->batch);
        slot->state = FREE;
        worker_wake(slot->owner);
        if (++flow->to_commit == flow->end)
            scheduler_end(&flow->scheduler);
        if (calls_gpus)
            scheduler_recruit_gpus(&flow->scheduler);
    }
    if ((slot = slot_if(flow, flow->to_commit, AWAITING_TURN)))
        routing_send(flow, slot);
}

static void move_gate_on(struct flow *flow, struct gate *gate)
{
    struct slot *slot;
    while ((slot = slot_if(flow, gate->shards.ready, AT_GATE)) && slot->batch->stage == gate->stage)
        gate->shards.ready++;
    for (const uint64_t settled = shards_settled(&gate->shards); gate->passed < settled;) {
        slot = *place_of(flow, gate->passed++);
        if (job_goes_on(slot->batch))
            routing_send(flow, slot);
        else
            slot->state = COMPLETE;
    }
}

/* Beside the CPU's threads the streams keep to their GPUs, unless those may all be reading a pipe.
 */
static bool does_host_work(const struct flow *flow, const struct worker *worker)
{
    return !worker->team || !flow->cpu_works || flow->job->source->is_sequential;
}

static void move_on(struct flow *flow, struct worker *worker)
{
    for (uint32_t i = 0; i < flow->gate_count && !flow->is_aborted; i++)
        move_gate_on(flow, &flow->gates[i]);
    commit_in_order(flow, worker);
    if (worker->team && (flow->gate_count > 0 || flow->for_hosts))
        scheduler_wake_host(&flow->scheduler);
}

static void note_halt(struct flow *flow, struct slot *slot, enum halt halt, const weir_error *error)
{
    struct worker *stream = slot->holder;
    if (stream && (halt >= HALT_COMPLETE || !job_wants_gpu(slot->batch)))
        routing_let_go(flow, slot);
    if (halt == HALT_FOR_SHARDS) {
        slot->state = AT_GATE;
    } else if (halt == HALT_FOR_TURN) {
        slot->state = AWAITING_TURN;
    } else if (halt == HALT_FOR_HOST) {
        routing_send(flow, slot);
    } else if (halt == HALT_COMPLETE) {
        slot->state = COMPLETE;
    } else if (halt == HALT_GPU_FAILED && stream) {
        scheduler_lose_team(&flow->scheduler, stream->team, error);
        stream->device->redone += !flow->is_aborted;
        routing_send(flow, slot);
    } else {
        abort_run(flow, error);
    }
}

static void advance(struct flow *flow, struct worker *worker, struct slot *slot)
{
    weir_batch *batch = slot->batch;
    const bool is_oldest = slot->sequence == flow->to_commit;
    struct device *device = slot->holder ? worker->device : flow->job->fleet->cpu;
    weir_error error;
    slot->state = ADVANCING;
    if (flow->for_hosts)
        scheduler_wake_host(&flow->scheduler);
    unlock(flow);
    batch->device = device;
    batch->stream = worker->stream;
    batch->track = worker->track;
    const enum halt halt = job_advance(batch, is_oldest, &error);
    lock(flow);
    note_halt(flow, slot, halt, &error);
    move_on(flow, worker);
}

static void settle_shard(struct flow *flow, struct worker *worker, struct shards *shards,
                         uint32_t shard)
{
    shards->is_taken[shard] = true;
    if (shards_pick(shards, flow->backlog) < shards->count)
        scheduler_wake_host(&flow->scheduler);

    const uint64_t end = shards->ready;
    uint64_t next = shards->next[shard];
    weir_error error;
    weir_status status = WEIR_OK;
    unlock(flow);
    for (; next < end && status == WEIR_OK; next++)
        status = job_settle((*place_of(flow, next))->batch, shard, worker->track, &error);
    lock(flow);

    if (status != WEIR_OK)
        abort_run(flow, &error);
    shards->next[shard] = end;
    shards->is_taken[shard] = false;
    move_on(flow, worker);
}

/* Settles one shard, if any has that many batches waiting. Later gates have the older batches. */
static bool settle(struct flow *flow, struct worker *worker, uint32_t backlog)
{
    for (uint32_t i = flow->gate_count; i-- > 0;) {
        struct shards *shards = &flow->gates[i].shards;
        const uint32_t shard = shards_pick(shards, backlog);
        if (shard < shards->count) {
            settle_shard(flow, worker, shards, shard);
            return true;
        }
    }
    return false;
}

static struct slot *oldest_slot_of(const struct flow *flow, const struct worker *owner,
                                   enum slot_state state)
{
    struct slot *oldest = NULL;
    struct slot *slots = owner->own;
    for (struct slot *slot = slots; slot < slots + flow->slots_each; slot++)
        if (slot->state == state && (!oldest || slot->sequence < oldest->sequence))
            oldest = slot;
    return oldest;
}

/* The first, so that the others are touched only when they are needed. */
static struct slot *free_slot_of(const struct flow *flow, const struct worker *owner)
{
    struct slot *slots = owner->own;
    for (struct slot *slot = slots; slot < slots + flow->slots_each; slot++)
        if (slot->state == FREE)
            return slot;
    return NULL;
}

static void wake_a_reader(struct flow *flow)
{
    for (uint32_t i = 0; i < flow->scheduler.host_count; i++) {
        struct worker *worker = &flow->scheduler.hosts[i];
        if (worker->is_idle && free_slot_of(flow, worker) && worker_wake(worker))
            return;
    }
}

static void seal_in_order(struct flow *flow, struct worker *worker)
{
    struct slot *slot;
    while (!flow->is_sealing && (slot = slot_if(flow, flow->to_seal, FILLED))) {
        weir_error damage;
        weir_error error;
        flow->is_sealing = true;
        unlock(flow);
        const weir_status status = job_seal(slot->batch, worker->track, &damage, &error);
        lock(flow);
        flow->is_sealing = false;

        if (status != WEIR_OK)
            abort_run(flow, &error);
        flow->to_seal++;
        if (slot->batch->block->is_last)
            flow->end = flow->to_seal;
        if (damage.status != WEIR_OK && !flow->is_aborted)
            flow->error = damage;
        routing_send(flow, slot);
        /* The source is free again, but the thread that just read it may have no free slot. */
        if (flow->job->source->is_sequential)
            wake_a_reader(flow);
    }
}

static bool can_fill(const struct flow *flow)
{
    weir_source *source = flow->job->source;
    return flow->to_fill < flow->end &&
           (!source->is_sequential || flow->to_fill == flow->to_seal) &&
           (!source->ops->has_block || source->ops->has_block(source, flow->to_fill));
}

static void fill(struct flow *flow, struct worker *worker, struct slot *slot)
{
    slot->state = FILLING;
    slot->sequence = flow->to_fill++;
    *place_of(flow, slot->sequence) = slot;
    /* A notice wakes one thread, and each wakes the next. */
    if (flow->job->source->ops->has_block && can_fill(flow))
        wake_a_reader(flow);
    unlock(flow);
    job_fill(slot->batch, slot->sequence, worker->track);
    lock(flow);
    slot->state = FILLED;
    seal_in_order(flow, worker);
}

static bool work_as_reader(struct flow *flow, struct worker *worker)
{
    struct slot *slot = oldest_slot_of(flow, worker, FOR_OWNER);
    struct slot *empty = can_fill(flow) ? free_slot_of(flow, worker) : NULL;
    if (flow->for_hosts && !(empty && flow->reader_hands_off) &&
        (!slot || flow->for_hosts->sequence < slot->sequence))
        slot = routing_dequeue(&flow->for_hosts);
    if (slot) {
        advance(flow, worker, slot);
        return true;
    }
    const bool leaves_shards = empty && flow->reader_hands_off && flow->scheduler.host_count > 1;
    if (!leaves_shards && settle(flow, worker, empty ? flow->backlog : 1))
        return true;
    if (empty && (flow->for_hosts || leaves_shards))
        scheduler_wake_host(&flow->scheduler);
    if (empty)
        fill(flow, worker, empty);
    return empty != NULL;
}

static bool work_as_stream(struct flow *flow, struct worker *worker)
{
    struct slot *held = routing_take_for_stream(flow, worker);
    if (held)
        advance(flow, worker, held);
    else if (flow->for_hosts && does_host_work(flow, worker))
        advance(flow, worker, routing_dequeue(&flow->for_hosts));
    else
        return does_host_work(flow, worker) && settle(flow, worker, 1);
    return true;
}

static bool work(void *context, struct worker *worker)
{
    struct flow *flow = context;
    const struct scheduler *scheduler = &flow->scheduler;
    const bool is_reader =
        worker->stream < scheduler->host_count && worker == &scheduler->hosts[worker->stream];
    return is_reader ? work_as_reader(flow, worker) : work_as_stream(flow, worker);
}

static weir_status prepare(void *context, struct team *team, weir_error *error)
{
    return pool_pin(((struct flow *)context)->pool, team->gpu, error);
}

static void regroup(void *context)
{
    struct flow *flow = context;
    if (!routing_regroup(flow))
        abort_run(flow, &flow->scheduler.fault);
}

static void notice_block(void *context)
{
    lock(context);
    wake_a_reader(context);
    unlock(context);
}

static void watch_source(struct flow *flow, void (*notice)(void *context))
{
    weir_source *source = flow->job->source;
    if (source->ops->watch)
        source->ops->watch(source, notice, flow);
}

static void lay_out(struct flow *flow)
{
    const struct job *job = flow->job;
    for (uint32_t i = 0; i < flow->slot_count; i++) {
        struct worker *owner = &flow->scheduler.hosts[i / flow->slots_each];
        flow->slots[i] = (struct slot){.batch = &flow->pool->batches[i], .owner = owner};
        owner->own = owner->own ? owner->own : &flow->slots[i];
    }
    for (uint32_t i = 0; i < job->stage_count; i++)
        if (job->shards[i] > 0)
            flow->gates[flow->gate_count++] = (struct gate){i, .shards.count = job->shards[i]};
}

static void run_workers(struct flow *flow, uint64_t *first_read)
{
    const struct job *job = flow->job;
    if (job_starts_on_gpus(job))
        scheduler_enlist_gpus(&flow->scheduler, job->needs_one_gpu ? 1 : WEIR_MAX_GPUS);
    *first_read = nanoseconds_now();
    joining_start(&flow->joining, job, flow->scheduler.host_count, flow->pool->memory_size);
    if (job->awaits_gpu) {
        lock(flow);
        scheduler_recruit_gpus(&flow->scheduler);
        unlock(flow);
    }
    watch_source(flow, notice_block);
    weir_error error;
    /* None works until all have started, as its page faults would hold up the others' stacks. */
    lock(flow);
    if (scheduler_start_hosts(&flow->scheduler, 1, &error))
        abort_run(flow, &error);
    unlock(flow);
    scheduler_work(flow->scheduler.hosts);
    watch_source(flow, NULL);
}

weir_status flow_run(const struct job *job, struct pool *pool, uint32_t threads,
                     uint64_t *first_read, weir_error *error)
{
    static const struct agenda agenda = {work, prepare, regroup};
    struct flow flow = {
        .job = job,
        .pool = pool,
        .slots = calloc(pool->count, sizeof(struct slot)),
        .in_flight = calloc(pool->count, sizeof(struct slot *)),
        .slot_count = pool->count,
        .slots_each = pool->count / threads,
        .cpu_works = job->backend != WEIR_BACKEND_CUDA,
        /* Reading is then the limit, and a decompressor's window stays in one core's cache. */
        .reader_hands_off = job->source->is_sequential && threads > 1,
        .end = UINT64_MAX,
        /* A thread that goes to read a pipe may not come back for long. */
        .backlog = job->source->is_sequential ? 1 : 1 + pool->count / BACKLOG_SHARE,
    };
    if (!flow.slots || !flow.in_flight) {
        weir_fail_errno(&flow.error, "cannot start the scheduler");
    } else {
        if (!scheduler_open(&flow.scheduler, job->fleet, threads, &agenda, &flow, &flow.error)) {
            lay_out(&flow);
            run_workers(&flow, first_read);
        }
        scheduler_close(&flow.scheduler);
    }
    free(flow.in_flight);
    free(flow.slots);

    if (flow.error.status != WEIR_OK)
        *error = flow.error;
    return flow.error.status;
}
