/* Anchors are listed in parallel, exchanged with the index in order within each shard, and grown
 * into matches in parallel again. So the matches do not depend on the count of threads. */
#include "pipeline/match/cpu_matcher.h"

#include <stdlib.h>
#include <sys/param.h>

#include "io/memory.h"
#include "pipeline/batch.h"
#include "pipeline/match/host_ring.h"

enum {
    PROBES_AHEAD = 64,
    LEADS_AHEAD = 64,
    LINE = 64,
    MARGIN = 3 * LINE,
    MAX_LEAD_GAP = 16 * LINE
};

#define NO_KEY UINT64_MAX

_Static_assert(WEIR_MAX_SHARDS <= 1 << INDEX_MIN_BITS, "each shard has a bucket");
_Static_assert((int)BLOCK_PADDING >= (int)RABIN_PADDING, "kernels read around the bytes");

/* The keys with the same top bits. Its table grows in place, within its share of the memory. */
struct index_shard {
    struct index_bucket *buckets;
    uint32_t bits; /* of the whole index, as far as this shard has grown */
};

struct cpu_matcher {
    struct matcher matcher;
    const struct match_plan *plan;
    anchor_lister *list_anchors;
    struct host_ring ring; /* empty if the plan has the input */
    struct index_bucket *buckets;
    struct index_shard shards[WEIR_MAX_SHARDS];
    uint64_t unbroken_begin, unbroken_end; /* the latest blocks; the first shard keeps these */
    uint8_t *segments[];
};

struct scratch {
    uint64_t history; /* as in struct cover */
    uint32_t count;
    uint32_t shard_begin[WEIR_MAX_SHARDS + 1];
    /* The leads by shard, which follow those below, or are those if they need no sorting.
     * Until the index answers, their distances are keys. */
    struct lead *probes;
    struct lead leads[];
};

static void list_keys(const struct cpu_matcher *cpu, struct match_list *list)
{
    const struct block *block = list->block;
    struct scratch *scratch = list->scratch;
    const struct index_shape shape = cpu->plan->shape;
    struct lead *lead = scratch->leads;
    host_ring_prepare(&cpu->ring, block->position, block_size(block));
    for (uint32_t begin = 0; begin < block_size(block); begin += SLICE_SIZE) {
        uint32_t offsets[MAX_ANCHORS(SLICE_SIZE)];
        uint64_t fingerprints[MAX_ANCHORS(SLICE_SIZE)];
        const uint8_t *bytes = block_bytes(block) + begin;
        const uint32_t size = MIN(SLICE_SIZE, block_size(block) - begin);
        const uint32_t count =
            cpu->list_anchors(&cpu->plan->rabin, bytes, size, offsets, fingerprints);
        for (uint32_t i = 0; i < count; i++)
            *lead++ = (struct lead){index_key(shape, fingerprints[i]), begin + offsets[i], 0};
        if (!cpu->plan->input)
            host_ring_stream(&cpu->ring, block->position + begin, bytes, size);
        /* Now that the filter has waited for memory, and before the unit leaves the core's cache.
         */
        if ((begin + size) % BYTE_UNIT == 0 || begin + size == block_size(block))
            match_list_check_unit(list, begin / BYTE_UNIT);
    }
    scratch->count = (uint32_t)(lead - scratch->leads);
}

/* A short pattern gives one key over and over. The index needs to see only the ends of such a row,
 * or one shard would do all the work. */
static bool needs_probe(const struct lead *lead, const struct lead *end, uint64_t key_before)
{
    return lead->distance != key_before || lead + 1 == end || lead[1].distance != key_before;
}

static void size_shards(const struct match_plan *plan, struct scratch *scratch,
                        uint32_t next[WEIR_MAX_SHARDS])
{
    const struct index_shape shape = plan->shape;
    const uint32_t shard_bits = plan->shard_bits;
    const struct lead *end = scratch->leads + scratch->count;
    uint64_t key = NO_KEY;
    for (const struct lead *lead = scratch->leads; lead < end; key = lead++->distance)
        if (needs_probe(lead, end, key))
            next[index_bucket_of(shape, shard_bits, lead->distance)]++;
    for (uint32_t shard = 0; shard < WEIR_MAX_SHARDS; shard++) {
        scratch->shard_begin[shard + 1] = scratch->shard_begin[shard] + next[shard];
        next[shard] = scratch->shard_begin[shard];
    }
}

/* Also answers each lead that has the key of the one before it. */
static void sort_by_shard(const struct match_plan *plan, struct scratch *scratch)
{
    const struct index_shape shape = plan->shape;
    const uint32_t shard_bits = plan->shard_bits;
    const uint32_t count = scratch->count;
    uint32_t next[WEIR_MAX_SHARDS] = {0};
    size_shards(plan, scratch, next);

    /* The lead after the last takes the answers that are not wanted. */
    struct lead *leads = scratch->leads;
    struct lead *probes = scratch->probes = leads + count + 1;
    uint64_t key_before = NO_KEY;
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t key = leads[i].distance;
        if (needs_probe(&leads[i], leads + count, key_before))
            probes[next[index_bucket_of(shape, shard_bits, key)]++] =
                (struct lead){key, leads[i].offset, key == key_before ? count : i};
        if (key == key_before)
            leads[i].distance = leads[i].offset - leads[i - 1].offset;
        key_before = key;
    }
}

static weir_status run(struct matcher *matcher, const weir_batch *batch, struct match_list *list,
                       weir_error *error)
{
    (void)batch, (void)error;
    const struct cpu_matcher *cpu = (struct cpu_matcher *)matcher;
    list_keys(cpu, list);
    struct scratch *scratch = list->scratch;
    scratch->shard_begin[0] = 0;
    const uint32_t usual_count = block_size(list->block) >> cpu->plan->rabin.settings.select_bits;
    if (cpu->plan->shard_bits > 0 || scratch->count > 2 * usual_count) {
        sort_by_shard(cpu->plan, scratch);
    } else {
        scratch->probes = scratch->leads;
        scratch->shard_begin[1] = scratch->count;
    }
    return WEIR_OK;
}

static void grow_shard(const struct match_plan *plan, struct index_shard *shard, uint32_t bits)
{
    for (; shard->bits < bits; shard->bits++)
        for (uint64_t i = UINT64_C(1) << (shard->bits - plan->shard_bits); i-- > 0;)
            index_split(plan->shape, shard->bits + 1, &shard->buckets[i], &shard->buckets[2 * i]);
}

/* Blocks that another device matched are not in this cache. */
static uint64_t history_before(struct cpu_matcher *cpu, const struct block *block)
{
    if (block->position != cpu->unbroken_end)
        cpu->unbroken_begin = block->position;
    cpu->unbroken_end = block->position + block_size(block);
    return block->position - cpu->unbroken_begin;
}

static void settle(struct matcher *matcher, uint32_t shard_number, struct match_list *list)
{
    struct cpu_matcher *cpu = (struct cpu_matcher *)matcher;
    struct index_shard *shard = &cpu->shards[shard_number];
    const uint64_t position = list->block->position;
    grow_shard(cpu->plan, shard, plan_index_bits(cpu->plan, position + block_size(list->block)));

    struct scratch *scratch = list->scratch;
    if (shard_number == 0)
        scratch->history = history_before(cpu, list->block);
    struct lead *probes = scratch->probes + scratch->shard_begin[shard_number];
    const uint32_t count =
        scratch->shard_begin[shard_number + 1] - scratch->shard_begin[shard_number];
    const struct index_shape shape = cpu->plan->shape;
    const uint32_t bits = shard->bits;
    const uint64_t mask = (UINT64_C(1) << (bits - cpu->plan->shard_bits)) - 1;
    struct index_bucket *buckets = shard->buckets;
    for (uint32_t i = 0; i < count + PROBES_AHEAD; i++) {
        if (i < count)
            __builtin_prefetch(&buckets[index_bucket_of(shape, bits, probes[i].distance) & mask],
                               1);
        if (i < PROBES_AHEAD)
            continue;
        struct lead *probe = &probes[i - PROBES_AHEAD];
        probe->distance =
            index_exchange(&buckets[index_bucket_of(shape, bits, probe->distance) & mask],
                           probe->distance, position + probe->offset);
    }
}

static void answer_leads(struct scratch *scratch)
{
    const struct lead *probes = scratch->probes;
    for (uint32_t i = 0, count = scratch->shard_begin[WEIR_MAX_SHARDS]; i < count; i++)
        scratch->leads[probes[i].rank].distance = probes[i].distance;
}

/* Fetches the likely source of one match: the leads from `first` on that have its distance, and a
 * margin. Gives the lead after them. */
static const struct lead *prefetch_source(const struct cover *cover, const struct lead *first,
                                          const struct lead *end)
{
    const struct lead *last = first;
    while (last + 1 < end && last[1].distance == first->distance &&
           last[1].offset - last->offset < MAX_LEAD_GAP)
        last++;
    if (first->distance > first->offset && is_within_reach(cover, first->offset, first->distance)) {
        const uint8_t *source =
            cached_at(cover, source_place(cover, first->offset, first->distance));
        const ptrdiff_t span = last->offset - first->offset + ANCHOR_WINDOW;
        for (ptrdiff_t at = -MARGIN; at < span + MARGIN + LINE; at += LINE)
            __builtin_prefetch(source + at, 0, 2);
    }
    return last + 1;
}

static void finish(struct matcher *matcher, struct match_list *list)
{
    const struct cpu_matcher *cpu = (struct cpu_matcher *)matcher;
    struct scratch *scratch = list->scratch;
    struct cover cover =
        plan_cover(cpu->plan, list->block, block_bytes(list->block), cpu->segments);
    cover.history = scratch->history;
    if (scratch->probes != scratch->leads)
        answer_leads(scratch);
    const struct lead *end = scratch->leads + scratch->count;
    const struct lead *ahead = scratch->leads;
    const struct lead *lead = scratch->leads;
    for (uint32_t begin = 0; begin < cover.size; begin += SLICE_SIZE) {
        const struct lead *first = lead;
        while (lead < end && lead->offset < begin + SLICE_SIZE)
            lead++;
        while (ahead < end && ahead - lead < LEADS_AHEAD)
            ahead = prefetch_source(&cover, ahead, end);
        struct match *matches = list->matches + list->count;
        match_list_add(list, matches,
                       cover_slice(&cover, begin, first, (uint32_t)(lead - first), matches));
    }
}

static void close_matcher(struct matcher *matcher)
{
    struct cpu_matcher *cpu = (struct cpu_matcher *)matcher;
    host_ring_close(&cpu->ring);
    memory_unmap(cpu->buckets, index_size(cpu->plan->shape.max_bits));
    free(cpu);
}

weir_status cpu_matcher_open(struct matcher **matcher, const struct match_plan *plan,
                             anchor_lister *list_anchors, weir_error *error)
{
    static const struct matcher_ops ops = {run, settle, finish, close_matcher};
    const uint32_t segments = segments_in(plan->ring_size);
    struct cpu_matcher *cpu = calloc(1, sizeof *cpu + segments * sizeof *cpu->segments);
    if (!cpu)
        return weir_fail_errno(error, "cannot start looking for repeats");
    cpu->matcher.ops = &ops;
    cpu->matcher.scratch_size =
        sizeof(struct scratch) + (MAX_ANCHORS(plan->batch_size) + 1) * sizeof(struct lead[2]);
    cpu->plan = plan;
    cpu->list_anchors = list_anchors;
    if (!(plan->input || host_ring_open(&cpu->ring, plan->ring_size)) ||
        !(cpu->buckets =
              (struct index_bucket *)memory_map_huge(index_size(plan->shape.max_bits)))) {
        cache_lacks_memory(plan->reach, error);
        close_matcher(&cpu->matcher);
        return error->status;
    }

    for (size_t i = 0; i < segments; i++)
        cpu->segments[i] =
            (plan->input ? (uint8_t *)plan->input : cpu->ring.bytes) + i * SEGMENT_SIZE;
    for (size_t i = 0; i < 1U << plan->shard_bits; i++)
        cpu->shards[i] = (struct index_shard){
            cpu->buckets + (i << (plan->shape.max_bits - plan->shard_bits)),
            plan_index_bits(plan, 0),
        };
    *matcher = &cpu->matcher;
    return WEIR_OK;
}
