#include "pipeline/dedup/evidence.h"

#include <stdlib.h>

#include "kernels/dedup/digest.h"
#include "pipeline/dedup/history.h"

enum {
    MIN_SLOTS = 8,
    /* Evidence that was used within this many packets is not thrown out for a stray timestamp. */
    RECENT_PACKETS = 2 * MAX_EPOCH_SIZE,
};

struct proven {
    uint64_t addresses;
    uint64_t position; /* of the latest use */
    int64_t time;
    uint32_t count; /* 0 in a free slot */
};

void evidence_init(struct evidence *evidence, uint64_t memory, uint64_t salt)
{
    *evidence = (struct evidence){.salt = salt, .max_slots = MIN_SLOTS};
    while (2 * sizeof(struct proven) * evidence->max_slots <= memory / GROUPS)
        evidence->max_slots *= 2;
}

void evidence_release(struct evidence *evidence)
{
    for (size_t i = 0; i < GROUPS; i++) {
        free(evidence->groups[i].slots);
        evidence->groups[i] = (struct evidence_group){0};
    }
}

static uint64_t home_of(uint64_t addresses, uint64_t salt)
{
    return stir(stir(addresses + salt) ^ salt) >> 32;
}

/* The pair's slot, or the free one where it would go. */
static struct proven *find(const struct evidence_group *group, uint64_t addresses, uint64_t salt)
{
    for (uint64_t slot = home_of(addresses, salt);; slot++) {
        struct proven *proven = &group->slots[slot & (group->slot_count - 1)];
        if (proven->count == 0 || proven->addresses == addresses)
            return proven;
    }
}

void evidence_prefetch(const struct evidence *evidence, const struct sighting *repeat)
{
    const struct evidence_group *group = &evidence->groups[group_of(repeat)];
    const uint64_t home = home_of(repeat->addresses, evidence->salt);
    if (group->slots)
        __builtin_prefetch(&group->slots[home & (group->slot_count - 1)], 1);
}

static int latest_first(const void *a, const void *b)
{
    return ((const struct proven *)a)->position > ((const struct proven *)b)->position ? -1 : 1;
}

/* Packs what is worth keeping at the start of the slots, and gives its count. */
static uint32_t gather(struct evidence_group *group, uint32_t limit, int64_t now, uint64_t position)
{
    uint32_t count = 0;
    for (uint32_t i = 0; group->slots && i < group->slot_count; i++) {
        const struct proven *proven = &group->slots[i];
        if (proven->count > 0 && (time_apart(now, proven->time) <= EVIDENCE_LAPSE ||
                                  position - proven->position < RECENT_PACKETS))
            group->slots[count++] = *proven;
    }
    if (count <= limit)
        return count;
    qsort(group->slots, count, sizeof *group->slots, latest_first);
    return limit;
}

/* Leaves the group at most a quarter full. After a failure it is empty. */
static bool rebuild(const struct evidence *evidence, struct evidence_group *group, int64_t now,
                    uint64_t position)
{
    struct evidence_group rebuilt = {
        .slot_count = MIN_SLOTS,
        .used = gather(group, evidence->max_slots / 4, now, position),
    };
    while (rebuilt.slot_count < 4 * rebuilt.used)
        rebuilt.slot_count *= 2;
    rebuilt.slots = calloc(rebuilt.slot_count, sizeof *rebuilt.slots);
    for (uint32_t i = 0; rebuilt.slots && i < rebuilt.used; i++)
        *find(&rebuilt, group->slots[i].addresses, evidence->salt) = group->slots[i];
    free(group->slots);
    *group = rebuilt.slots ? rebuilt : (struct evidence_group){0};
    return rebuilt.slots != NULL;
}

bool evidence_record(struct evidence *evidence, const struct sighting *copy, uint64_t position,
                     uint32_t count)
{
    struct evidence_group *group = &evidence->groups[group_of(copy)];
    struct proven *proven = group->slots ? find(group, copy->addresses, evidence->salt) : NULL;
    if (!proven || proven->count == 0) {
        if (2 * group->used >= group->slot_count && !rebuild(evidence, group, copy->time, position))
            return false;
        proven = find(group, copy->addresses, evidence->salt);
        group->used++;
    }
    *proven = (struct proven){copy->addresses, position, copy->time, count};
    return true;
}

bool evidence_covers(struct evidence *evidence, const struct sighting *repeat, uint64_t position,
                     uint32_t count)
{
    const struct evidence_group *group = &evidence->groups[group_of(repeat)];
    if (!group->slots)
        return false;
    struct proven *proven = find(group, repeat->addresses, evidence->salt);
    if (count > proven->count || time_apart(repeat->time, proven->time) > EVIDENCE_LAPSE)
        return false;
    proven->position = position;
    proven->time = repeat->time;
    return true;
}
