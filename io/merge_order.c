/* A heap holds each input at the time of its next packet. The input on top gives all its packets up
 * to the time of the second. Blocks that are not packets go out right after the record before them,
 * or, at a file's start, right before its first packet. */
#include "io/merge_order.h"

#include <stdlib.h>
#include <sys/param.h>

enum outcome { GOES_ON, IS_COMPLETE, NEEDS_CHUNK };

/* Looking past a stream's first packet may mean a wait, so that needs a reason for doubt. */
static void place_streams(struct merge_order *order)
{
    struct turn *const end = order->heap.turns + order->heap.size;
    int64_t earliest = INT64_MAX;
    for (struct turn *turn = order->heap.turns; turn < end; turn++) {
        if (turn->input->file.is_stream) {
            merge_input_survey(turn->input, &order->pcapng);
            turn->time = merge_input_next_time(turn->input);
        }
        if (turn->time != WEIR_NO_TIME)
            earliest = MIN(earliest, turn->time);
    }
    for (struct turn *turn = order->heap.turns; turn < end; turn++)
        if (turn->input->file.is_stream && jumps_ahead(turn->input, turn->time, earliest))
            turn->time = merge_input_due_time(turn->input);
}

static int compare_turns(const void *left, const void *right)
{
    const struct turn *a = left;
    const struct turn *b = right;
    return is_before(*b, *a) - is_before(*a, *b);
}

static void start(struct merge_order *order, struct merge_plan *plan)
{
    order->has_started = true;
    order->wanted = order->source->has_limit ? order->source->packets_wanted : UINT64_MAX;
    if (order->wanted == 0)
        return;
    place_streams(order);
    struct turn *turns = order->heap.turns;
    qsort(turns, order->heap.size, sizeof *turns, compare_turns); /* which makes a heap too */
    for (size_t i = 1; i < order->heap.size; i++)
        turns[i - 1].input->file.next_due = &turns[i].input->file;
    if (!order->makes_pcapng)
        return;
    pcapng_merge_add_header(&order->pcapng, &plan->made);
    for (size_t i = 0; i < order->input_count; i++)
        pcapng_merge_add_interfaces(&order->pcapng, &plan->made, &order->inputs[i].pcapng);
}

/* Damage ends one input, and any other failure ends them all. */
static void note_failure(struct merge_order *order, const weir_error *failure)
{
    const weir_error before = order->failure;
    const bool is_fatal =
        failure->status != WEIR_ERROR_DAMAGED && failure->status != WEIR_ERROR_FORMAT;
    if (is_fatal || before.status == WEIR_OK)
        order->failure = *failure;
    else
        weir_fail(&order->failure, before.status, "%s; %s", before.message, failure->message);
    if (is_fatal)
        order->heap.size = 0;
}

static void retire(struct merge_order *order, struct merge_file *file)
{
    heap_pop(&order->heap);
    order->due_count--;
    /* Damage beyond a stop is no concern of this run, though reading ahead may have met it. */
    if (merge_file_leave(file))
        order->source->was_stopped_early |= order->source->is_stopped;
    else if (file->failure.status != WEIR_OK)
        note_failure(order, &file->failure);
}

/* A stream is not waited for while the plan has records that could go on. */
static bool must_not_wait(const struct merge_input *input, const struct merge_plan *plan)
{
    return input->file.is_stream && !input->file.has_ended && plan_size(plan) > 0;
}

static enum outcome enter_chunk(struct merge_order *order, const struct merge_plan *plan,
                                struct merge_input *input)
{
    if (must_not_wait(input, plan))
        return IS_COMPLETE;
    /* After a stop, files end where they are, and pipes with the last that they gave. */
    const bool is_cut_short = order->source->is_stopped && !input->file.is_stream;
    if (!is_cut_short && !merge_input_enter(input))
        return NEEDS_CHUNK;
    if (!input->chunk)
        retire(order, &input->file);
    return GOES_ON;
}

static enum outcome take_packets(struct merge_order *order, struct merge_plan *plan,
                                 int64_t deadline)
{
    if (merge_take_chunk(order, plan, deadline))
        return IS_COMPLETE;
    if (!merge_take_weave(order, plan))
        merge_take_packet(order, plan);
    return GOES_ON;
}

/* The next input has long been out of the cache, if there are many. */
static inline __attribute__((always_inline)) void prefetch_second(const struct heap *heap)
{
    const struct merge_input *input = heap->turns[earlier_child(heap, 0)].input;
    if (!input->chunk)
        return;
    __builtin_prefetch(input->chunk);
    __builtin_prefetch(input->packets.time + input->packet);
    __builtin_prefetch(input->packets.offset + input->packet);
    __builtin_prefetch(input->packets.length + input->packet);
}

/* Moves the input on top a little further. */
static enum outcome step(struct merge_order *order, struct merge_plan *plan)
{
    struct merge_input *input = order->heap.turns->input;
    if (!input->is_due) {
        input->is_due = true;
        order->due_count++;
        merge_file_make_due(&input->file);
        plan->input_bytes += capture_is_pcap(&input->pcapng.capture) ? CAPTURE_HEADER_SIZE : 0;
    }
    if (!input->chunk)
        return enter_chunk(order, plan, input);
    if (!is_at_packet(input)) {
        merge_take_other(order, plan);
        return GOES_ON;
    }
    if (order->due_count > MAX_WEAVE)
        prefetch_second(&order->heap);
    const int64_t deadline = heap_deadline(&order->heap);
    const int64_t time = input->packets.time[input->packet];
    if (time <= deadline)
        return take_packets(order, plan, deadline);
    if (input->is_placed) {
        merge_take_packet(order, plan);
        return GOES_ON;
    }
    const bool is_doubtful = jumps_ahead(input, time, deadline);
    if (is_doubtful && must_not_wait(input, plan))
        return IS_COMPLETE;
    input->is_placed = true;
    heap_replace_top(&order->heap,
                     (struct turn){is_doubtful ? merge_input_due_time(input) : time, input});
    return GOES_ON;
}

static bool is_over(struct merge_order *order, const struct merge_plan *plan)
{
    if (plan->made.has_failed || plan->strands.has_failed)
        order->heap.size = 0;
    return order->heap.size == 0 || order->wanted == 0;
}

/* Ever shorter weaves would cost more than the last of the room is worth. Records that are left out
 * count too, as the plan holds their chunks. */
static bool is_full(const struct merge_plan *plan)
{
    return MAX(plan_size(plan), plan->input_bytes) >= plan->batch_size - plan->batch_size / 8;
}

struct merge_file *merge_order_plan(struct merge_order *order, struct merge_plan *plan)
{
    plan->made.is_swapped = order->is_swapped;
    if (!order->has_started)
        start(order, plan);
    enum outcome outcome = GOES_ON;
    while (outcome == GOES_ON && !is_over(order, plan) && !is_full(plan))
        outcome = step(order, plan);
    order->is_swapped = plan->made.is_swapped;
    plan->notes_left_out += order->pcapng.notes_left_out;
    order->pcapng.notes_left_out = 0;
    plan->is_last = is_over(order, plan);
    return outcome == NEEDS_CHUNK ? &order->heap.turns->input->file : NULL;
}
