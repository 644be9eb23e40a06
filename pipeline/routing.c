#include "pipeline/routing.h"

#include <sys/param.h>

#include "pipeline/flow.h"

static void enqueue(struct slot **queue, struct slot *slot)
{
    while (*queue && (*queue)->sequence < slot->sequence)
        queue = &(*queue)->next;
    slot->state = QUEUED;
    slot->next = *queue;
    *queue = slot;
}

struct slot *routing_dequeue(struct slot **queue)
{
    struct slot *slot = *queue;
    *queue = slot->next;
    return slot;
}

/* Beside the CPU, the GPUs get a new batch only when they have room for it, so that each device
 * takes as much as it can do. */
static bool goes_to_gpus(const struct flow *flow, const struct slot *slot)
{
    if (flow->streams_at_work == 0 || !job_wants_gpu(slot->batch))
        return false;
    if (!flow->cpu_works || flow->pacing.paces[PACE_OF_CPU].is_resting)
        return true;
    return slot->state == FILLED && flow->gpu_load < HYBRID_STREAM_DEPTH * flow->streams_at_work;
}

void routing_send(struct flow *flow, struct slot *slot)
{
    const bool is_new = slot->state == FILLED;
    if (slot->holder) {
        slot->state = FOR_HOLDER;
        worker_wake(slot->holder);
    } else if (goes_to_gpus(flow, slot)) {
        enqueue(&flow->for_gpus, slot);
        flow->gpu_load++;
        if (is_new)
            scheduler_wake_stream(&flow->scheduler);
        else
            scheduler_wake_all(&flow->scheduler); /* one may have to let go of a later batch */
    } else if (is_new && !flow->reader_hands_off) {
        slot->state = FOR_OWNER;
        worker_wake(slot->owner);
    } else {
        enqueue(&flow->for_hosts, slot);
    }
}

static bool takes_offers(const struct flow *flow, const struct team *team)
{
    return team && !team->is_lost &&
           !flow->pacing.paces[PACE_OF_GPUS + (team - flow->scheduler.teams)].is_resting;
}

static void mark_reserved(const struct flow *flow, struct worker *stream)
{
    stream->is_reserved = stream->own || !takes_offers(flow, stream->team);
}

void routing_let_go(struct flow *flow, struct slot *slot)
{
    slot->holder->own = NULL;
    mark_reserved(flow, slot->holder);
    slot->holder = NULL;
    flow->gpu_load--;
    job_leave_stream(slot->batch);
    if (slot->state == FOR_HOLDER)
        routing_send(flow, slot);
}

struct slot *routing_take_for_stream(struct flow *flow, struct worker *stream)
{
    struct slot *held = stream->own;
    const struct slot *offered = takes_offers(flow, stream->team) ? flow->for_gpus : NULL;
    const bool takes_offer = offered && (!held || offered->sequence < held->sequence);
    if (held && (takes_offer || !stream->team))
        routing_let_go(flow, held);
    if (!takes_offer)
        return stream->own && held->state == FOR_HOLDER ? held : NULL;

    held = stream->own = routing_dequeue(&flow->for_gpus);
    held->holder = stream;
    job_leave_stream(held->batch); /* the CPU may have begun it */
    mark_reserved(flow, stream);
    return held;
}

static void count_streams_at_work(struct flow *flow)
{
    struct scheduler *scheduler = &flow->scheduler;
    flow->streams_at_work = 0;
    for (struct team *team = scheduler->teams; team < scheduler->teams + scheduler->team_count;
         team++) {
        flow->streams_at_work += takes_offers(flow, team) ? team->gpu->streams : 0;
        for (uint32_t i = 0; i < team->gpu->streams; i++)
            mark_reserved(flow, &team->workers[i]);
    }
    for (; flow->streams_at_work == 0 && flow->for_gpus; flow->gpu_load--)
        routing_send(flow, routing_dequeue(&flow->for_gpus));
    scheduler_wake_all(scheduler);
}

void routing_note_pace(struct flow *flow, const weir_batch *batch)
{
    const struct scheduler *scheduler = &flow->scheduler;
    if (flow->pacing.count <= PACE_OF_GPUS || batch_is_empty(batch, flow->job->takes))
        return;
    uint32_t device = PACE_OF_CPU;
    uint64_t nanoseconds = batch->effort.movable;
    for (uint32_t i = 0; i < scheduler->team_count; i++) {
        if (scheduler->teams[i].gpu != batch->gpu)
            continue;
        device = PACE_OF_GPUS + i;
        /* A GPU with streams to spare seems faster than its link could keep up. */
        nanoseconds = MAX(batch->effort.on_gpu,
                          (uint64_t)block_size(batch->block) * batch->gpu->streams / GPU_LINK_RATE);
    }
    if (flow->pacing.paces[device].hands > 0 && pacing_note(&flow->pacing, device, nanoseconds))
        count_streams_at_work(flow);
}

bool routing_regroup(struct flow *flow)
{
    const struct scheduler *scheduler = &flow->scheduler;
    if (scheduler->stream_count == 0 && !scheduler->is_recruiting) {
        if (!job_runs_on_cpu(flow->job))
            return false;
        flow->cpu_works = true;
        flow->reader_hands_off |= flow->job->backend == WEIR_BACKEND_CUDA &&
                                  scheduler->host_count == 1 && scheduler->team_count > 0;
    }
    if (scheduler->stream_count > 0 && flow->job->awaits_gpu)
        flow->cpu_works = false;
    struct pacing *pacing = &flow->pacing;
    *pacing = (struct pacing){flow->slot_count, .count = PACE_OF_GPUS + scheduler->team_count};
    pacing->paces[PACE_OF_CPU].hands = flow->cpu_works ? scheduler->host_count : 0;
    for (uint32_t i = 0; i < scheduler->team_count; i++)
        if (!scheduler->teams[i].is_lost)
            pacing->paces[PACE_OF_GPUS + i].hands = scheduler->teams[i].gpu->streams;
    count_streams_at_work(flow);
    return true;
}
