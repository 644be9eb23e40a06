/* Fills blocks from several captures, in order of time.
 *
 * A heap holds each input at the time of its next packet. The input on top gives a run: all its
 * packets up to the time of the second. Blocks that are not packets go out right after the record
 * before them, or, at a file's start, right before its first packet. */
#include "io/merge.h"

#include <stdlib.h>

/* A block is closed by the record that fills it. One that needs more than this moves the block to
 * memory of its own. */
enum { SPARE_ROOM = 72 * 1024 };

struct merged_block {
    struct block block;
    uint8_t *buffer;
    size_t batch_size;
    struct byte_buffer out;
    struct columns columns;
    uint32_t count;
    uint64_t wanted; /* packets that may still pass the filter */
};

static size_t buffer_size(size_t batch_size)
{
    return BLOCK_PADDING + batch_size + SPARE_ROOM;
}

static struct block *create_block(void *buffer, size_t batch_size)
{
    size_t max_packets = batch_size / CAPTURE_MIN_PACKET_RECORD + 1;
    struct merged_block *block = malloc(sizeof *block + max_packets * COLUMNS_BYTES_PER_PACKET);
    if (!block)
        return NULL;
    *block = (struct merged_block){
        .buffer = buffer,
        .batch_size = batch_size,
        .columns = columns_in(block + 1, max_packets),
    };
    return &block->block;
}

static void release(struct block *block)
{
    byte_buffer_free(&((struct merged_block *)block)->out);
}

static void destroy_block(struct block *block)
{
    release(block);
    free(block);
}

static size_t room_in(const struct merged_block *block)
{
    const size_t used = block->out.size - BLOCK_PADDING;
    return used < block->batch_size && !block->out.has_failed ? block->batch_size - used : 0;
}

static bool is_before(struct turn a, struct turn b)
{
    return (a.time < b.time) | ((a.time == b.time) & (a.member < b.member));
}

static size_t earlier_child(const struct merge *merge, size_t parent)
{
    const size_t left = 2 * parent + 1;
    return left +
           (left + 1 < merge->heap_size && is_before(merge->heap[left + 1], merge->heap[left]));
}

static void sift_down(struct merge *merge, size_t at)
{
    const struct turn moved = merge->heap[at];
    for (size_t child; (child = earlier_child(merge, at)) < merge->heap_size &&
                       is_before(merge->heap[child], moved);
         at = child)
        merge->heap[at] = merge->heap[child];
    merge->heap[at] = moved;
}

/* The latest time at which the member on top still comes first. */
static int64_t deadline_of(const struct merge *merge)
{
    if (merge->heap_size == 1)
        return INT64_MAX;
    const struct turn second = merge->heap[earlier_child(merge, 0)];
    return second.time - (second.member < merge->heap[0].member && second.time != WEIR_NO_TIME);
}

/* Looking past a stream's first packet may mean a wait, so that needs a reason for doubt. */
static void place_streams(struct merge *merge)
{
    int64_t earliest = INT64_MAX;
    for (struct turn *turn = merge->heap; turn < merge->heap + merge->heap_size; turn++) {
        if (turn->member->input.is_stream) {
            merge_survey(merge, turn->member);
            turn->time = merge_input_next_time(&turn->member->input);
        }
        if (turn->time != WEIR_NO_TIME && turn->time < earliest)
            earliest = turn->time;
    }
    for (struct turn *turn = merge->heap; turn < merge->heap + merge->heap_size; turn++)
        if (turn->member->input.is_stream &&
            jumps_ahead(&turn->member->input, turn->time, earliest))
            turn->time = merge_input_due_time(&turn->member->input);
}

static void start(struct merge *merge, struct byte_buffer *out)
{
    merge->has_started = true;
    place_streams(merge);
    for (size_t i = merge->heap_size / 2; i-- > 0;)
        sift_down(merge, i);
    if (!merge->makes_pcapng)
        return;
    pcapng_merge_add_header(&merge->pcapng, out);
    for (size_t i = 0; i < merge->member_count; i++)
        pcapng_merge_add_interfaces(&merge->pcapng, out, &merge->members[i].pcapng);
}

static void add_failure(weir_error *first, const weir_error *later)
{
    const weir_error before = *first;
    weir_fail(first, before.status, "%s; %s", before.message, later->message);
}

static void retire(struct merge *merge, struct member *member)
{
    const weir_status status = member->input.failure.status;
    const bool is_fatal = ends_the_merge(status);
    if (is_fatal || (status != WEIR_OK && merge->failure.status == WEIR_OK))
        merge->failure = member->input.failure;
    else if (status != WEIR_OK)
        add_failure(&merge->failure, &member->input.failure);
    const struct merge_input *input = &member->input;
    if (merge->source.is_stopped)
        merge->source.was_stopped_early |= !input->has_ended ||
                                           (input->first && input->first->next) ||
                                           (input->is_stream && input->reader->was_stopped_early);
    merge_input_put_away(&member->input);
    merge->heap[0] = merge->heap[--merge->heap_size];
    if (is_fatal)
        merge->heap_size = 0;
    sift_down(merge, 0);
}

static uint32_t record_begin(const struct member *member, const weir_packets *packets, uint32_t i)
{
    return capture_record_begin(&member->pcapng.capture, packets, i);
}

static uint32_t record_end(const struct member *member, const weir_packets *packets, uint32_t i)
{
    return capture_record_end(&member->pcapng.capture, packets, i);
}

static bool is_at_packet(const struct member *member, const weir_packets *packets)
{
    const struct merge_input *input = &member->input;
    return input->packet < packets->count &&
           input->at == record_begin(member, packets, input->packet);
}

static void take_bytes(struct merge *merge, struct merge_input *input, uint32_t end)
{
    merge->reading.bytes_taken += end - input->at;
    input->at = end;
}

/* Lists packets whose frames now lie `shift` bytes further on. */
static void list_packets(struct merged_block *block, const weir_packets *packets, uint32_t first,
                         uint32_t end, uint32_t shift)
{
    /* Copies, so that the stores to the columns cannot seem to change them. */
    const weir_packets from = *packets;
    const struct columns to = block->columns;
    uint32_t at = block->count;
    uint32_t kept = 0;
    for (uint32_t i = first; i < end; i++, at++) {
        to.time[at] = from.time[i];
        to.offset[at] = from.offset[i] + shift;
        to.length[at] = from.length[i];
        to.wire_length[at] = from.wire_length[i];
        to.interface[at] = from.interface[i];
        to.link_type[at] = from.link_type[i];
        to.direction[at] = from.direction[i];
        kept += (to.keep[at] = from.keep[i]) != 0;
    }
    block->count = at;
    block->wanted -= kept;
}

/* The next packet, and those that follow it directly, are due in time and have room. */
static uint32_t end_of_run(const struct merged_block *block, const struct member *member,
                           const weir_packets *packets, int64_t deadline)
{
    const uint32_t first = member->input.packet;
    const uint32_t most =
        block->wanted < packets->count - first ? first + (uint32_t)block->wanted : packets->count;
    const size_t full = member->input.at + room_in(block);
    uint32_t end = first + 1;
    for (; end < most && packets->time[end] <= deadline; end++) {
        const uint32_t begin = record_begin(member, packets, end);
        if (begin >= full || begin != record_end(member, packets, end - 1))
            break;
    }
    return end;
}

static void take_run(struct merge *merge, struct merged_block *block, struct member *member,
                     int64_t deadline)
{
    struct merge_input *input = &member->input;
    struct byte_buffer *out = &block->out;
    const weir_packets *packets = &input->first->block->packets;
    const uint32_t end = end_of_run(block, member, packets, deadline);
    do {
        const uint32_t first = input->packet;
        uint32_t next =
            merge->makes_pcapng
                ? pcapng_merge_unchanged(&merge->pcapng, out, &member->pcapng, packets, first, end)
                : end;
        /* Records that grew have taken room that the run counted on. */
        while (next > first + 1 &&
               record_begin(member, packets, next - 1) - input->at >= room_in(block))
            next--;
        const bool is_copied = next > first;
        next += !is_copied;
        const uint32_t bytes_end = record_end(member, packets, next - 1);
        uint32_t shift = (uint32_t)out->size - input->at;
        if (is_copied)
            byte_buffer_add(out, packets->data + input->at, bytes_end - input->at);
        else
            shift = pcapng_merge_add_packet(&merge->pcapng, out, &member->pcapng, packets, first) -
                    packets->offset[first];
        list_packets(block, packets, first, next, shift);
        take_bytes(merge, input, bytes_end);
        input->packet = next;
    } while (input->packet < end && room_in(block) > 0);
    member->is_placed = false;
}

static void take_other(struct merge *merge, struct merged_block *block, struct member *member)
{
    struct merge_input *input = &member->input;
    const struct pcapng_block other = pcapng_block_at(input->first->block->packets.data + input->at,
                                                      member->pcapng.capture.is_swapped);
    pcapng_merge_add_other(&merge->pcapng, &block->out, &member->pcapng, other);
    take_bytes(merge, input, input->at + other.size);
}

/* Moves the member on top a little further. False if that might wait while the block has records
 * that could go on. */
static bool step(struct merge *merge, struct merged_block *block)
{
    struct member *member = merge->heap[0].member;
    struct merge_input *input = &member->input;
    const bool may_read = !input->is_stream || input->has_ended || block->out.size == BLOCK_PADDING;
    if (!merge_input_has_record(input)) {
        /* After a stop, files end where they are, and pipes with the last that they gave. */
        const bool is_cut_short = merge->source.is_stopped && !input->is_stream;
        if (may_read && (is_cut_short || !merge_input_advance(input)))
            retire(merge, member);
        return may_read;
    }
    const weir_packets *packets = &input->first->block->packets;
    if (!is_at_packet(member, packets)) {
        take_other(merge, block, member);
        return true;
    }
    const int64_t deadline = deadline_of(merge);
    const int64_t time = packets->time[input->packet];
    if (member->is_placed || time <= deadline) {
        take_run(merge, block, member, deadline);
        return true;
    }
    const bool is_doubtful = jumps_ahead(input, time, deadline);
    if (is_doubtful && !may_read)
        return false;
    merge->heap[0].time = is_doubtful ? merge_input_due_time(input) : time;
    member->is_placed = true;
    sift_down(merge, 0);
    return true;
}

static void fill(weir_source *source, struct block *base, uint64_t sequence)
{
    (void)sequence;
    struct merge *merge = (struct merge *)source;
    struct merged_block *block = (struct merged_block *)base;
    release(base);
    block->out = (struct byte_buffer){block->buffer, BLOCK_PADDING, buffer_size(block->batch_size),
                                      .is_swapped = merge->is_swapped};
    block->count = 0;
    block->wanted = source->has_limit ? source->packets_wanted : UINT64_MAX;
    if (!merge->has_started && block->wanted > 0)
        start(merge, &block->out);
    while (merge->heap_size > 0 && block->wanted > 0 && room_in(block) > 0 && step(merge, block))
        continue;
    merge->is_swapped = block->out.is_swapped;
}

static weir_status seal(weir_source *source, struct block *base, weir_error *error)
{
    struct merge *merge = (struct merge *)source;
    struct merged_block *block = (struct merged_block *)base;
    const uint32_t end = (uint32_t)block->out.size;
    byte_buffer_extend(&block->out, BLOCK_PADDING);
    if (byte_buffer_check(&block->out, error)) {
        *base = (struct block){.is_last = true};
        return error->status;
    }
    *base = (struct block){
        .packets = columns_view(&block->columns, block->out.data, 0, block->count),
        .data_begin = BLOCK_PADDING,
        .data_end = end,
        .input_bytes = merge->reading.bytes_taken,
        .notes_left_out = merge->pcapng.notes_left_out,
        .is_last = merge->heap_size == 0 || block->wanted == 0,
    };
    merge->reading.bytes_taken = 0;
    merge->pcapng.notes_left_out = 0;
    if (!base->is_last || merge->failure.status == WEIR_OK)
        return WEIR_OK;
    *error = merge->failure;
    return error->status;
}

static void interrupt(weir_source *source)
{
    const struct merge *merge = (struct merge *)source;
    for (size_t i = 0; i < merge->member_count; i++) {
        const struct merge_input *input = &merge->members[i].input;
        if (input->is_stream)
            input->ops->interrupt(input->reader);
    }
}

const struct source_ops merge_ops = {
    .buffer_size = buffer_size,
    .create_block = create_block,
    .destroy_block = destroy_block,
    .fill = fill,
    .seal = seal,
    .release = release,
    .interrupt = interrupt,
    .stop = interrupt,
    .close = merge_close,
};
