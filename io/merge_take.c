/* Moves records from a merge's inputs to a plan: one at a time, or many for the price of a search.
 *
 * Among ordinary packets the merge always takes the earliest of the inputs' next ones. So it comes
 * to a state in which each input stands at its first packet that is later than a given time, even
 * if the times are not sorted. A weave goes straight to such a cut. */
#include <sys/param.h>

#include "io/merge_order.h"

/* A pcap record grows by this much at most in pcapng. */
enum { MAX_GROWTH = MIN_ENHANCED_PACKET - CAPTURE_MIN_PACKET_RECORD + 3 };

static void pass_records(struct merge_plan *plan, struct merge_input *input, uint32_t end)
{
    plan->input_bytes += end - input->at;
    input->at = end;
    if (end < input->data_end)
        return;
    if (input->chunk != plan->whole)
        STAILQ_INSERT_TAIL(&plan->spent, input->chunk, link);
    input->chunk = NULL;
}

static void pass_packets(struct merge_order *order, struct merge_plan *plan,
                         struct merge_input *input, uint32_t end)
{
    for (uint32_t i = input->packet; order->source->has_limit && i < end; i++)
        order->wanted -= input->packets.keep[i] != 0;
    input->packet = end;
    input->is_placed = false;
    pass_records(plan, input, record_end(input, end - 1));
}

static size_t size_up_to(const struct merge_input *input, uint32_t end, struct recast recast)
{
    const size_t growth = recast.way == FROM_PCAP ? MAX_GROWTH : 0;
    return record_end(input, end - 1) - input->at + (end - input->packet) * growth;
}

/* An input's part in a weave. */
struct share {
    struct merge_input *input;
    uint32_t end;
    struct recast recast;
};

static void add_strand(struct merge_order *order, struct merge_plan *plan, struct share share,
                       uint32_t width)
{
    struct merge_input *input = share.input;
    const struct strand strand = {
        .packets = &input->chunk->block->packets,
        .capture = &input->pcapng.capture,
        .first = input->packet,
        .end = share.end,
        .recast = share.recast,
        .made_end = (uint32_t)plan->made.size,
        .width = width,
    };
    byte_buffer_add(&plan->strands, &strand, sizeof strand);
    if (share.recast.way != ALREADY_ADDED)
        plan->strand_bytes += size_up_to(input, share.end, share.recast);
    pass_packets(order, plan, input, share.end);
}

void merge_take_other(struct merge_order *order, struct merge_plan *plan)
{
    struct merge_input *input = order->heap.turns->input;
    const struct pcapng_block other =
        pcapng_block_at(input->packets.data + input->at, input->pcapng.capture.is_swapped);
    pcapng_merge_add_other(&order->pcapng, &plan->made, &input->pcapng, other);
    pass_records(plan, input, input->at + other.size);
}

void merge_take_packet(struct merge_order *order, struct merge_plan *plan)
{
    struct merge_input *input = order->heap.turns->input;
    struct share share = {input, input->packet + 1, {.way = AS_IT_IS}};
    if (order->makes_pcapng)
        share.recast = pcapng_merge_admit(&order->pcapng, &plan->made, &input->pcapng,
                                          &input->packets, input->packet);
    add_strand(order, plan, share, 1);
}

static bool admits_all(const struct merge_order *order, const struct merge_plan *plan,
                       const struct merge_input *input, struct recast *recast)
{
    *recast = (struct recast){.way = AS_IT_IS};
    return !order->makes_pcapng ||
           pcapng_merge_admits_all(&order->pcapng, &plan->made, &input->pcapng, recast);
}

bool merge_take_chunk(struct merge_order *order, struct merge_plan *plan, int64_t deadline)
{
    struct merge_input *input = order->heap.turns->input;
    struct chunk *chunk = input->chunk;
    const uint32_t count = input->packets.count;
    struct recast recast;
    /* Larger batches are for a GPU, which needs them in the pool's pinned memory. */
    if (input->packet > 0 || chunk->size != plan->batch_size || !chunk->has_only_packets ||
        count > order->wanted || chunk_find_later(chunk, 0, count, deadline) < count ||
        !admits_all(order, plan, input, &recast) || recast.way != AS_IT_IS ||
        block_size(chunk->block) < plan->batch_size / 2)
        return false;
    if (plan_size(plan) == 0) {
        plan->whole = chunk;
        pass_packets(order, plan, input, count);
    }
    return true;
}

/* Sets the most that an input can give, as one of `width` that share the room. False for none. */
static bool measure_share(const struct merge_order *order, const struct merge_plan *plan,
                          struct share *share, size_t width)
{
    const struct merge_input *input = share->input;
    if (!input->chunk || !input->is_due || input->packet == input->packets.count ||
        chunk_find_unusual(input->chunk, input->packet, input->packet + 1) == input->packet ||
        !admits_all(order, plan, input, &share->recast))
        return false;
    const struct block *block = input->chunk->block;
    const size_t room = (plan->batch_size - plan_size(plan)) / width;
    size_t count = MIN(room * block->packets.count / block_size(block), order->wanted / width);
    count = MIN(count, block->packets.count - input->packet);
    share->end = chunk_find_unusual(input->chunk, input->packet, input->packet + (uint32_t)count);
    while (share->end > input->packet && size_up_to(input, share->end, share->recast) > room)
        share->end -= howmany(share->end - input->packet, 8);
    return share->end > input->packet;
}

/* Takes inputs off the heap for as long as they come before the cut. That lies right after the last
 * packet of the share that runs out first, or at the turn of an input that cannot take part. */
static uint32_t gather_shares(struct merge_order *order, const struct merge_plan *plan, size_t most,
                              struct share *shares, struct turn *cut)
{
    struct heap *heap = &order->heap;
    uint32_t width = 0;
    while (heap->size > 0 && is_before(*heap->turns, *cut)) {
        struct share share = {.input = heap->turns->input};
        if (width == most || !measure_share(order, plan, &share, most) ||
            (width > 0 && heap->turns->time != share.input->packets.time[share.input->packet])) {
            *cut = *heap->turns;
            break;
        }
        const struct turn last = {chunk_latest(share.input->chunk, share.input->packet, share.end),
                                  share.input};
        if (is_before(last, *cut))
            *cut = last;
        heap_pop(heap);
        uint32_t at = width++;
        for (; at > 0 && shares[at - 1].input > share.input; at--)
            shares[at] = shares[at - 1];
        shares[at] = share;
    }
    return width;
}

bool merge_take_weave(struct merge_order *order, struct merge_plan *plan)
{
    /* Among many inputs each would give too little, so only one that is on a run goes ahead. */
    const struct merge_input *top = order->heap.turns->input;
    const size_t due = order->due_count;
    if (due > MAX_WEAVE && top->is_placed)
        return false;
    struct share shares[MAX_WEAVE];
    struct turn cut = {INT64_MAX, order->inputs + order->input_count};
    const uint32_t width = gather_shares(order, plan, due > MAX_WEAVE ? 1 : due, shares, &cut);
    for (struct share *share = shares; share < shares + width; share++) {
        struct merge_input *input = share->input;
        if (input == cut.input) {
            /* It stays on top, for what follows its share. */
            add_strand(order, plan, *share, width);
            heap_push(&order->heap, cut);
            continue;
        }
        share->end =
            chunk_find_later(input->chunk, input->packet, share->end, last_time_before(cut, input));
        add_strand(order, plan, *share, width);
        input->is_placed = true;
        heap_push(&order->heap, (struct turn){input->packets.time[input->packet], input});
    }
    return width > 0;
}
