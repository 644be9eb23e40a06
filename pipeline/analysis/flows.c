#include "pipeline/analysis/flows.h"

#include <sys/param.h>

#include "io/memory.h"

/* TCP's largest window. Nothing further back can be sent again. */
#define HORIZON (UINT32_C(1) << 30)

enum {
    TRIP = 12, /* segments that pass during a trip to memory */
    AHEAD = 3 * TRIP,
    FEW_FLOWS = 2, /* in a part; so few stay in the cache */
};

static size_t chains_size(const struct flows *flows)
{
    return FLOW_PARTS * sizeof *flows->chains << flows->bits;
}

static size_t table_size(const struct flows *flows)
{
    return FLOW_PARTS * ((sizeof(struct flow) << flows->bits) + sizeof(struct flow));
}

bool flows_open(struct flows *flows, uint32_t bits)
{
    *flows = (struct flows){.bits = bits};
    flows->chains = (uint32_t *)memory_map(chains_size(flows));
    flows->table = (struct flow *)memory_map_huge(table_size(flows));
    if (!flows->chains || !flows->table)
        return false;
    /* A few flows should not pay for a huge page. */
    madvise(flows->table, MIN(HUGE_PAGE, table_size(flows)), MADV_NOHUGEPAGE);
    /* Each part's flow 0 is often prefetched, which is slow in a page that was never written. */
    memset(flows->table, 0, FLOW_PARTS * sizeof(struct flow));
    return true;
}

void flows_close(struct flows *flows)
{
    memory_unmap(flows->chains, chains_size(flows));
    memory_unmap(flows->table, table_size(flows));
}

uint64_t flows_evicted(const struct flows *flows)
{
    uint64_t evicted = 0;
    for (uint32_t i = 0; i < FLOW_PARTS; i++)
        evicted += flows->parts[i].evicted;
    return evicted;
}

static uint32_t *chain_of(const struct flows *flows, uint32_t part, uint64_t key)
{
    return &flows->chains[part << flows->bits | key >> (64 - flows->bits)];
}

/* The parts take turns, so that the memory in use stays together. */
static struct flow *flow_at(const struct flows *flows, uint32_t part, uint32_t number)
{
    return &flows->table[number * FLOW_PARTS + part];
}

/* The link that leads to the key's flow, or that ends its chain. */
static uint32_t *link_to(const struct flows *flows, uint32_t part, uint64_t key)
{
    uint32_t *link = chain_of(flows, part, key);
    while (*link != 0 && flow_at(flows, part, *link)->key != key)
        link = &flow_at(flows, part, *link)->next;
    return link;
}

/* A hand goes round, and spares once each flow that has been used since it last came by. */
static uint32_t evict(struct flows *flows, uint32_t part)
{
    for (struct flow_part *state = &flows->parts[part];;) {
        state->hand = state->hand % state->count + 1;
        struct flow *flow = flow_at(flows, part, state->hand);
        if (!flow->is_recent) {
            state->evicted += !flow->has_ended;
            *link_to(flows, part, flow->key) = flow->next;
            return state->hand;
        }
        flow->is_recent = false;
    }
}

static struct flow *add_flow(struct flows *flows, uint32_t part, uint64_t key)
{
    uint32_t *count = &flows->parts[part].count;
    const uint32_t number = *count < 1U << flows->bits ? ++*count : evict(flows, part);
    struct flow *flow = flow_at(flows, part, number);
    uint32_t *chain = chain_of(flows, part, key);
    __builtin_prefetch(flow + FLOW_PARTS, 1);
    memset(flow, 0, offsetof(struct flow, carried));
    flow->key = key;
    flow->next = *chain;
    *chain = number;
    return flow;
}

static uint32_t top_of(const struct flow *flow)
{
    return flow->carried[flow->count - 1].end;
}

static bool starts_anew(const struct flow *flow, uint8_t flags, uint32_t begin)
{
    if (flow->count == 0)
        return true;
    if (flags & TH_SYN)
        return flow->has_ended || begin != flow->origin;
    /* Outside any window: the ports are in use again, and the SYN was not captured. */
    return !(flags & TH_RST) && begin - (top_of(flow) - HORIZON) > 2 * HORIZON;
}

/* It repeats the last byte. A sender that meant the byte would push it. */
static bool is_keep_alive(const struct flow *flow, const struct segment *segment)
{
    return segment->size == 1 && !(segment->flags & (TH_SYN | TH_FIN | TH_PUSH)) &&
           flow->count > 0 && segment->sequence + 1 == top_of(flow);
}

/* Sequence numbers wrap, so they are compared as offsets from a floor that lies below them all. */
static void merge_range(struct flow *flow, uint32_t begin, uint32_t size, struct resent *resent)
{
    const uint32_t top = 2 * HORIZON;
    const uint32_t floor = (flow->count > 0 ? top_of(flow) : begin) - top;
    const struct sequence_range added = {begin - floor, begin - floor + size};
    struct sequence_range ranges[FLOW_RANGES + 1];
    struct sequence_range joined = added;
    uint32_t below = 0;
    uint32_t count = 1;
    for (uint32_t i = 0; i < flow->count; i++) {
        const struct sequence_range old = {flow->carried[i].begin - floor,
                                           flow->carried[i].end - floor};
        if (old.end < added.begin) {
            ranges[below++] = old;
            count++;
        } else if (old.begin > added.end) {
            ranges[count++] = old;
        } else {
            const struct sequence_range both = {MAX(old.begin, added.begin) - added.begin,
                                                MIN(old.end, added.end) - added.begin};
            if (both.begin < both.end)
                resent->ranges[resent->count++] = both;
            joined =
                (struct sequence_range){MIN(old.begin, joined.begin), MAX(old.end, joined.end)};
        }
    }
    ranges[below] = joined;

    /* Forgetting the lowest range can only miss a retransmission; closing a hole could invent one.
     */
    const uint32_t oldest = MAX(added.end, top) - HORIZON;
    flow->count = 0;
    for (uint32_t i = count > FLOW_RANGES; i < count; i++)
        if (ranges[i].end > oldest)
            flow->carried[flow->count++] = (struct sequence_range){
                MAX(ranges[i].begin, oldest) + floor, ranges[i].end + floor};
}

/* The usual case: the segment follows the highest range, and pushes nothing past the horizon. */
static bool extend_top(struct flow *flow, uint32_t begin, uint32_t size)
{
    if (flow->count == 0 || begin != top_of(flow) ||
        begin + size - flow->carried[0].begin > HORIZON)
        return false;
    flow->carried[flow->count - 1].end += size;
    return true;
}

static void carry(struct flows *flows, const struct segment *segment, struct resent *resent)
{
    /* A reset's payload is only a remark. Flows begin with data, so a SYN flood evicts nothing. */
    const bool has_data = segment->size > 0 && !(segment->flags & TH_RST);
    const uint32_t number = *link_to(flows, segment->part, segment->flow);
    if (number == 0 && !has_data)
        return;
    struct flow *flow = number ? flow_at(flows, segment->part, number)
                               : add_flow(flows, segment->part, segment->flow);

    const uint32_t begin = segment->sequence + !!(segment->flags & TH_SYN);
    if (starts_anew(flow, segment->flags, begin)) {
        flow->count = 0;
        flow->origin = begin;
        flow->has_ended = false;
    }
    flow->has_ended |= !!(segment->flags & (TH_FIN | TH_RST));
    flow->is_recent = number != 0 && !flow->has_ended;
    if (has_data && !is_keep_alive(flow, segment) && !extend_top(flow, begin, segment->size))
        merge_range(flow, begin, segment->size, resent);
}

/* The head of the segment's chain, or else an empty flow. */
static const struct flow *first_in_chain(const struct flows *flows, const struct segment *segment)
{
    return flow_at(flows, segment->part, *chain_of(flows, segment->part, segment->flow));
}

/* Starts on the chain of segment i, and goes on to the first two flows of earlier ones. */
ALWAYS_INLINE void prefetch(const struct flows *flows, const struct segment *segments,
                            uint32_t count, uint32_t i)
{
    if (i < count)
        __builtin_prefetch(chain_of(flows, segments[i].part, segments[i].flow));
    if (i - TRIP < count)
        __builtin_prefetch(first_in_chain(flows, &segments[i - TRIP]), 1);
    if (i - 2 * TRIP < count) {
        const struct segment *segment = &segments[i - 2 * TRIP];
        const struct flow *first = first_in_chain(flows, segment);
        const uint32_t second = first->key == segment->flow ? 0 : first->next;
        __builtin_prefetch(flow_at(flows, segment->part, second), 1);
    }
}

void flows_carry(struct flows *flows, const struct segment *segments, uint32_t count,
                 bool *is_resent, struct resent *resent)
{
    const bool has_many = count > 0 && flows->parts[segments->part].count > FEW_FLOWS;
    for (uint32_t i = 0; has_many && i < AHEAD; i++)
        prefetch(flows, segments, count, i);
    for (uint32_t i = 0; i < count; i++) {
        if (has_many)
            prefetch(flows, segments, count, i + AHEAD);
        __builtin_prefetch(&segments[MIN(i + 2 * AHEAD, count)]);
        struct resent found;
        found.count = 0;
        carry(flows, &segments[i], &found);
        if (found.count > 0) {
            is_resent[i] = true;
            resent[i] = found;
        }
    }
}
