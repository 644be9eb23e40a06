#include "io/merge_plan.h"

enum { STRANDS_AHEAD = 4 };

struct destination {
    struct byte_buffer *out;
    struct columns columns;
    uint32_t count;
};

static inline void list_packet(struct destination *to, const weir_packets *from, uint32_t i,
                               uint32_t offset)
{
    const uint32_t at = to->count++;
    to->columns.time[at] = from->time[i];
    to->columns.offset[at] = offset;
    to->columns.length[at] = from->length[i];
    to->columns.wire_length[at] = from->wire_length[i];
    to->columns.interface[at] = from->interface[i];
    to->columns.link_type[at] = from->link_type[i];
    to->columns.direction[at] = from->direction[i];
    to->columns.keep[at] = from->keep[i];
}

/* Adds a strand's packets up to `end`. */
static inline void add_packets(struct destination *to, struct strand *strand, uint32_t end)
{
    const weir_packets *from = strand->packets;
    const uint32_t first = strand->first;
    strand->first = end;
    if (strand->recast.way != AS_IT_IS) {
        for (uint32_t i = first; i < end; i++)
            list_packet(to, from, i,
                        pcapng_merge_recast(to->out, strand->recast, strand->capture, from, i));
        return;
    }
    const uint32_t begin = capture_record_begin(strand->capture, from, first);
    const uint32_t shift = (uint32_t)to->out->size - begin;
    byte_buffer_add(to->out, from->data + begin,
                    capture_record_end(strand->capture, from, end - 1) - begin);
    for (uint32_t i = first; i < end; i++)
        list_packet(to, from, i, from->offset[i] + shift);
}

/* With no branch on the times, which no processor could predict. */
static uint32_t earliest_of(const int64_t *times, uint32_t count)
{
    uint32_t earliest = 0;
    int64_t least = times[0];
    for (uint32_t i = 1; i < count; i++) {
        const bool is_less = times[i] < least;
        earliest = is_less ? i : earliest;
        least = is_less ? times[i] : least;
    }
    return earliest;
}

static void add_weave(struct destination *to, const struct strand *planned)
{
    struct strand strands[MAX_WEAVE];
    int64_t next_times[MAX_WEAVE];
    uint32_t width = planned->width;
    strands[0] = planned[0];
    for (uint32_t i = 0; width > 1 && i < width; i++) {
        strands[i] = planned[i];
        next_times[i] = planned[i].packets->time[planned[i].first];
    }
    while (width > 1) {
        const uint32_t earliest = earliest_of(next_times, width);
        struct strand *strand = &strands[earliest];
        add_packets(to, strand, strand->first + 1);
        if (strand->first < strand->end) {
            next_times[earliest] = strand->packets->time[strand->first];
            continue;
        }
        width--;
        for (uint32_t i = earliest; i < width; i++) {
            strands[i] = strands[i + 1];
            next_times[i] = next_times[i + 1];
        }
    }
    add_packets(to, strands, strands->end);
}

/* Where many inputs take turns, each strand is a packet or two in a chunk that no cache holds.
 * It is inlined, since GCC drops a call that only prefetches. */
static inline __attribute__((always_inline)) void prefetch_after(const struct strand *strand)
{
    __builtin_prefetch(strand[STRANDS_AHEAD].packets);
    __builtin_prefetch(&strand[STRANDS_AHEAD].packets->direction);
    const weir_packets *later = strand[2].packets;
    const uint32_t i = strand[2].first;
    const void *cells[] = {later->time + i,        later->offset + i,    later->length + i,
                           later->wire_length + i, later->interface + i, later->link_type + i,
                           later->direction + i,   later->keep + i};
    for (size_t column = 0; column < sizeof cells / sizeof *cells; column++)
        __builtin_prefetch(cells[column]);
    const weir_packets *next = strand[1].packets;
    __builtin_prefetch(next->data + next->offset[strand[1].first]);
}

static void add_made(struct byte_buffer *out, const struct merge_plan *plan, size_t *done,
                     size_t end)
{
    if (end > *done)
        byte_buffer_add(out, plan->made.data + *done, end - *done);
    *done = end;
}

uint32_t merge_plan_carry_out(const struct merge_plan *plan, struct byte_buffer *out,
                              const struct columns *columns)
{
    struct destination to = {out, *columns, 0};
    const struct strand *strands = (const struct strand *)plan->strands.data;
    const size_t count = plan->strands.size / sizeof *strands;
    size_t made = 0;
    out->has_failed |= plan->made.has_failed || plan->strands.has_failed;
    for (size_t i = 0; i < count && !out->has_failed; i += strands[i].width) {
        if (i + STRANDS_AHEAD < count)
            prefetch_after(&strands[i]);
        add_made(out, plan, &made, strands[i].made_end);
        add_weave(&to, &strands[i]);
    }
    add_made(out, plan, &made, plan->made.size);
    return to.count;
}
