#include "pipeline/timeline/sums.h"

#include <string.h>

enum { STEP_KINDS = STEP_DELIVER + 1 };

void sums_clear(struct sums *sums)
{
    memset(sums, 0, offsetof(struct sums, sums));
}

static bool is_sum_of(const struct sum *sum, const struct step *step)
{
    return sum->kind == step->kind && sum->shard == step->shard &&
           strncmp(sum->name, step->name ? step->name : "", LABEL_SIZE - 1) == 0;
}

/* The step's slot, or the empty one where it belongs. */
static uint8_t *slot_of(struct sums *sums, const struct step *step)
{
    uint32_t hash = step->shard * STEP_KINDS + step->kind;
    for (size_t i = 0; step->name && step->name[i] && i < LABEL_SIZE - 1; i++)
        hash = hash * 33 + (uint8_t)step->name[i];
    for (hash = hash * 0x9e3779b1U >> 24;; hash++) {
        uint8_t *slot = &sums->slots[hash % SUM_SLOTS];
        if (*slot == 0 || is_sum_of(&sums->sums[*slot - 1], step))
            return slot;
    }
}

struct sum *sums_find(struct sums *sums, const struct step *step)
{
    if (sums->count > 0 && is_sum_of(&sums->sums[sums->latest], step))
        return &sums->sums[sums->latest];
    const struct step other = {.kind = step->kind, .name = "other"};
    uint8_t *slot = slot_of(sums, step);
    if (*slot == 0 && sums->count >= MAX_SUMS - STEP_KINDS) {
        step = &other;
        slot = slot_of(sums, step);
    }
    if (*slot == 0) {
        struct sum *sum = &sums->sums[sums->count++];
        *sum = (struct sum){.kind = step->kind, .shard = step->shard, .width = step->width};
        if (step->name)
            memcpy(sum->name, step->name, strnlen(step->name, LABEL_SIZE - 1));
        *slot = (uint8_t)sums->count;
    }
    sums->latest = *slot - 1U;
    return &sums->sums[sums->latest];
}

void sums_merge(struct sums *into, const struct sums *from, bool keeps_shards)
{
    for (const struct sum *sum = from->sums; sum < from->sums + from->count; sum++) {
        const struct step step = {
            .kind = sum->kind,
            .name = sum->name,
            .width = sum->width,
            .shard = keeps_shards ? sum->shard : 0,
        };
        sums_find(into, &step)->nanoseconds += sum->nanoseconds;
    }
}

uint64_t sums_total(const struct sums *sums)
{
    uint64_t total = 0;
    for (uint32_t i = 0; i < sums->count; i++)
        total += sums->sums[i].nanoseconds;
    return total;
}

const struct sum *sums_largest(const struct sums *sums)
{
    const struct sum *largest = NULL;
    for (const struct sum *sum = sums->sums; sum < sums->sums + sums->count; sum++)
        if (!largest || sum->nanoseconds > largest->nanoseconds)
            largest = sum;
    return largest;
}

struct label step_label(enum step_kind kind, const char *name)
{
    static const char *const actions[STEP_KINDS] = {
        [STEP_READ] = "read",       [STEP_SEAL] = "seal",     [STEP_RUN] = "run",
        [STEP_SETTLE] = "settle",   [STEP_FINISH] = "finish", [STEP_RENDER] = "render",
        [STEP_DELIVER] = "deliver",
    };
    static const char *const named_actions[STEP_KINDS] = {
        [STEP_READ] = "read",     [STEP_SEAL] = "admit",    [STEP_SETTLE] = "settle",
        [STEP_FINISH] = "finish", [STEP_RENDER] = "render", [STEP_DELIVER] = "commit",
    };
    return label_of(name, name && *name ? named_actions[kind] : actions[kind]);
}
