/* Looks a shard's packets up among the kept ones, in order. */
#include "pipeline/dedup/dedup.h"

enum { LOOKAHEAD = 24, MAX_SUSPECTS = 32, ONE_SAMPLE_IN = 256 };

static void raise_figure(struct shard *shard, enum figure figure, uint64_t value)
{
    atomic_store_explicit(&shard->figures[figure], value, memory_order_relaxed);
}

static uint64_t figure_of(const struct shard *shard, enum figure figure)
{
    return atomic_load_explicit(&shard->figures[figure], memory_order_relaxed);
}

static void count_one(struct shard *shard, enum figure figure)
{
    raise_figure(shard, figure, figure_of(shard, figure) + 1);
}

static void count_verdict(struct shard *shard, const weir_verdict *verdict, uint64_t window)
{
    count_one(shard, FIGURE_KINDS + verdict->kind);
    if (!verdict->is_duplicate)
        return;
    const uint64_t gap = time_apart(verdict->gap, 0);
    uint32_t gap_class = 0;
    for (uint64_t end = 1000; gap > end && gap_class + 1 < WEIR_GAP_CLASSES; end *= 10)
        gap_class++;
    count_one(shard, FIGURE_GAPS + gap_class);
    if (gap > window / 2)
        count_one(shard, FIGURE_NEAR_WINDOW_END);
    if (gap > figure_of(shard, FIGURE_LONGEST_GAP))
        raise_figure(shard, FIGURE_LONGEST_GAP, gap);
}

static uint32_t *entries_of_epoch(const weir_dedup *dedup, struct shard *shard, uint64_t epoch)
{
    return &shard->epoch_entries[epoch % dedup->history.max_epochs];
}

/* The slot of a kept packet with that tag and, unless it is NULL, that digest; or NULL. */
ALWAYS_INLINE uint32_t *find_kept(const struct history *history, const struct index *index,
                                  uint32_t tag, const uint64_t *digest)
{
    struct bucket *const home = index_home(index, tag);
    struct bucket *bucket = home;
    do {
        for (uint32_t slots = bucket_matches(bucket, tag); slots != 0; slots &= slots - 1) {
            uint32_t *offset = &bucket->offset[__builtin_ctz(slots)];
            if (*offset >= index->floor &&
                (!digest || memcmp(history_at(history, index->base + *offset)->digest, digest,
                                   2 * sizeof *digest) == 0))
                return offset;
        }
    } while (bucket->overflow >= index->floor && (bucket = index_next(index, bucket)) != home);
    return NULL;
}

/* If the repeat stays, the packet that it matched leaves the index. */
static bool judge_repeat(weir_dedup *dedup, struct shard *shard, uint32_t *slot, uint64_t position,
                         weir_verdict *verdict)
{
    const uint64_t kept_position = shard->index.base + *slot;
    struct sighting *kept = history_at(&dedup->history, kept_position);
    struct sighting *repeat = history_at(&dedup->history, position);
    if (!rule_apply(&dedup->rule, &dedup->evidence, kept, repeat, position, verdict))
        return false;
    if (verdict->kind != WEIR_KIND_UNIQUE) {
        verdict->distance = (uint32_t)(position - kept_position);
        count_verdict(shard, verdict, dedup->rule.window);
    }
    if (verdict->is_duplicate) {
        repeat->count = 0;
        return true;
    }
    kept->count = 0;
    *slot = 0;
    shard->entries--;
    --*entries_of_epoch(dedup, shard, kept_position >> dedup->history.epoch_bits);
    return true;
}

static bool enter_epoch(weir_dedup *dedup, struct shard *shard, uint64_t epoch, uint32_t arrivals)
{
    const struct history *history = &dedup->history;
    for (; shard->floor < history_epoch(history, epoch)->floor; shard->floor++) {
        uint32_t *forgotten = entries_of_epoch(dedup, shard, shard->floor);
        shard->entries -= *forgotten;
        *forgotten = 0;
    }
    return index_prepare(&shard->index, shard->floor << history->epoch_bits,
                         (epoch + 1) << history->epoch_bits, shard->entries, arrivals,
                         history_epoch(history, epoch)->growth);
}

static void count_entries(weir_dedup *dedup, struct shard *shard, uint64_t epoch, uint32_t added)
{
    shard->entries += added;
    *entries_of_epoch(dedup, shard, epoch) += added;
}

static bool is_sampled(uint32_t tag)
{
    return tag % ONE_SAMPLE_IN == 0;
}

/* For a packet that matched nothing in the history. It changes only the figures. */
static void sample(const struct rule *rule, struct shard *shard, const struct sighting *sighting)
{
    struct sighting *held = &shard->samples[tag_of(sighting) / ONE_SAMPLE_IN % SHARD_SAMPLES];
    if (held->count == 0 || !rule_is_near_window(rule, time_apart(held->time, sighting->time))) {
        *held = *sighting;
        count_one(shard, FIGURE_SAMPLED);
    } else if (memcmp(held->digest, sighting->digest, sizeof held->digest) == 0) {
        if (rule_is_late_copy(rule, held, sighting))
            count_one(shard, FIGURE_SAMPLED_LATE);
        held->count = 0;
    }
}

static bool judge_suspects(weir_dedup *dedup, struct shard *shard, struct docket suspects)
{
    const struct history *history = &dedup->history;
    for (uint32_t i = 0; i < suspects.count; i++)
        evidence_prefetch(&dedup->evidence,
                          history_at(history, suspects.first + suspects.candidates[i].packet));
    for (uint32_t i = 0; i < suspects.count; i++) {
        const struct candidate suspect = suspects.candidates[i];
        const uint64_t position = suspects.first + suspect.packet;
        weir_verdict *verdict = &suspects.verdicts[suspect.packet];
        uint32_t *slot =
            find_kept(history, &shard->index, suspect.tag, history_at(history, position)->digest);
        if (slot && !judge_repeat(dedup, shard, slot, position, verdict))
            return false;
        if (!slot && is_sampled(suspect.tag))
            sample(&dedup->rule, shard, history_at(history, position));
        if (slot && verdict->is_duplicate)
            continue;
        index_insert(&shard->index, suspect.tag, (uint32_t)(position - shard->index.base));
        count_entries(dedup, shard, position >> history->epoch_bits, 1);
    }
    return true;
}

/* The candidates are all in `epoch`. One with a new tag is unique. The others, and samples,
 * are suspects, and
 * wait while their sightings are fetched. That changes no verdict: packets with one tag stay in
 * order, and only suspects touch the evidence. */
static bool judge_in_epoch(weir_dedup *dedup, struct shard *shard, uint64_t epoch,
                           const struct docket docket)
{
    if (!enter_epoch(dedup, shard, epoch, docket.count))
        return false;
    const struct history *history = &dedup->history;
    struct index index = shard->index;
    for (uint32_t i = 0; i < LOOKAHEAD && i < docket.count; i++)
        __builtin_prefetch(index_home(&index, docket.candidates[i].tag), 1);

    for (uint32_t i = 0; i < docket.count;) {
        struct candidate waiting[MAX_SUSPECTS];
        struct docket suspects = {docket.first, docket.end, waiting, 0, docket.verdicts};
        const uint32_t first = i;
        for (; i < docket.count && suspects.count < MAX_SUSPECTS; i++) {
            if (i + LOOKAHEAD < docket.count)
                __builtin_prefetch(index_home(&index, docket.candidates[i + LOOKAHEAD].tag), 1);
            const struct candidate candidate = docket.candidates[i];
            const uint64_t position = docket.first + candidate.packet;
            const uint32_t *slot = find_kept(history, &index, candidate.tag, NULL);
            if (!slot && !is_sampled(candidate.tag)) {
                index_insert(&index, candidate.tag, (uint32_t)(position - index.base));
                continue;
            }
            if (slot)
                __builtin_prefetch(history_at(history, index.base + *slot), 1);
            __builtin_prefetch(history_at(history, position), 1);
            __builtin_prefetch(&docket.verdicts[candidate.packet], 1);
            waiting[suspects.count++] = candidate;
        }
        count_entries(dedup, shard, epoch, i - first - suspects.count);
        if (!judge_suspects(dedup, shard, suspects))
            return false;
    }
    return true;
}

weir_status dedup_judge(weir_dedup *dedup, struct shard *shard, struct docket docket,
                        weir_error *error)
{
    for (uint64_t position = docket.first; position < docket.end;) {
        const uint64_t epoch = position >> dedup->history.epoch_bits;
        position += history_run(&dedup->history, position, docket.end - position);
        struct docket part = docket;
        if (position < docket.end)
            for (part.count = 0; part.count < docket.count &&
                                 docket.first + docket.candidates[part.count].packet < position;)
                part.count++;
        if (!judge_in_epoch(dedup, shard, epoch, part))
            return dedup_lacks_memory(error);
        docket.candidates += part.count;
        docket.count -= part.count;
    }
    return WEIR_OK;
}
