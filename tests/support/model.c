#include "tests/support/model.h"

#include <stdlib.h>
#include <string.h>

#include "tests/support/model_view.h"

static bool same_fields(const struct fields *a, const struct fields *b)
{
    return a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}

static uint16_t differences(const struct view *a, const struct view *b)
{
    uint16_t bits = 0;
    for (unsigned aspect = 0; aspect < ASPECTS; aspect++)
        if (!same_fields(&a->aspects[aspect], &b->aspects[aspect]))
            bits |= (uint16_t)(1 << aspect);
    return bits;
}

static bool same_key(const struct view *a, const struct view *b)
{
    return a->key.size == b->key.size && memcmp(a->key.data, b->key.data, a->key.size) == 0 &&
           same_fields(&a->tenant, &b->tenant) &&
           !(a->is_link_scope && (differences(a, b) & POINT_DIFFERENCES));
}

struct entry {
    struct view view;
    int64_t time;
    uint32_t sightings; /* 0 unless it was kept */
    uint32_t proven_as; /* which sighting it was, if it is a proven copy */
    int64_t last_used;  /* as evidence */
};

static struct entry *last_kept(struct entry *first, const struct entry *packet)
{
    for (ptrdiff_t i = packet - first; i-- > 0;)
        if (first[i].sightings > 0 && same_key(&first[i].view, &packet->view))
            return &first[i];
    return NULL;
}

static struct entry *last_proven(struct entry *first, const struct entry *packet)
{
    for (ptrdiff_t i = packet - first; i-- > 0;)
        if (first[i].proven_as > 0 && same_fields(&first[i].view.pair, &packet->view.pair) &&
            same_fields(&first[i].view.tenant, &packet->view.tenant))
            return &first[i];
    return NULL;
}

static bool is_within(int64_t a, int64_t b, int64_t limit)
{
    return (a < b ? (uint64_t)b - (uint64_t)a : (uint64_t)a - (uint64_t)b) <= (uint64_t)limit;
}

static bool is_seen_elsewhere(const struct entry *packet, const struct entry *kept)
{
    return !packet->view.is_featureless &&
           (differences(&packet->view, &kept->view) & POINT_DIFFERENCES);
}

static bool is_proven(const struct entry *packet, const struct entry *kept)
{
    return packet->view.has_id ||
           (packet->view.never_repeats_at_once && !packet->view.is_featureless &&
            is_within(packet->time, kept->time, MILLISECOND));
}

static weir_kind kind_in_window(const struct rule *rule, struct entry *first, struct entry *packet,
                                const struct entry *kept)
{
    if (rule->match_frame)
        return WEIR_KIND_SAME_FRAME;
    if (is_seen_elsewhere(packet, kept))
        return WEIR_KIND_OTHER_POINT;
    if (is_proven(packet, kept)) {
        packet->proven_as = kept->sightings;
        packet->last_used = packet->time;
        return packet->view.has_id ? WEIR_KIND_SAME_ID : WEIR_KIND_IMMEDIATE;
    }
    struct entry *evidence = last_proven(first, packet);
    if (!evidence || !is_within(packet->time, evidence->last_used, 60 * SECOND) ||
        kept->sightings > evidence->proven_as)
        return WEIR_KIND_AMBIGUOUS;
    evidence->last_used = packet->time;
    return WEIR_KIND_LEARNED;
}

static bool is_late(const struct rule *rule, const struct entry *packet, const struct entry *kept)
{
    const bool would_be_copy =
        rule->match_frame || is_proven(packet, kept) || is_seen_elsewhere(packet, kept);
    return would_be_copy && (is_within(packet->time, kept->time, SECOND) ||
                             is_within(packet->time, kept->time, 20 * rule->window));
}

static weir_verdict judge_entry(const struct rule *rule, struct entry *first, struct entry *packet)
{
    weir_verdict verdict = {0};
    struct entry *kept = last_kept(first, packet);
    if (!kept)
        return verdict;
    if (is_within(packet->time, kept->time, rule->window)) {
        kept->sightings++;
        verdict.kind = (uint8_t)kind_in_window(rule, first, packet, kept);
        verdict.is_duplicate = verdict.kind != WEIR_KIND_AMBIGUOUS || rule->drop_ambiguous;
    } else if (is_late(rule, packet, kept)) {
        verdict.kind = WEIR_KIND_LATE;
    } else {
        return verdict;
    }
    verdict.differences = differences(&packet->view, &kept->view);
    verdict.distance = (uint32_t)(packet - kept);
    verdict.gap = packet->time - kept->time;
    return verdict;
}

weir_verdict *model_verdicts(const struct rule *rule, const struct rendered *packets, size_t count,
                             bool (*is_filtered)(const weir_packet *packet))
{
    weir_verdict *verdicts = calloc(count, sizeof *verdicts);
    struct entry *entries = calloc(count, sizeof *entries);
    for (size_t i = 0; i < count; i++) {
        const weir_packet *packet = &packets[i].packet;
        if (packet->time == WEIR_NO_TIME || (is_filtered && is_filtered(packet)))
            continue;
        entries[i].time = packet->time;
        view_packet(&entries[i].view, rule, &packets[i]);
        verdicts[i] = judge_entry(rule, entries, &entries[i]);
        entries[i].sightings = !verdicts[i].is_duplicate;
    }
    for (size_t i = 0; i < count; i++)
        free(entries[i].view.key.data);
    free(entries);
    return verdicts;
}

struct rule model_random_rule(uint64_t *seed)
{
    static const int64_t windows[] = {0,          5 * MICROSECOND, MILLISECOND,
                                      2 * SECOND, 90 * SECOND,     YEAR};
    struct rule rule = {.window = DEFAULT_WINDOW};
    if (random_between(seed, 0, 1))
        rule.window = windows[random_between(seed, 0, COUNT_OF(windows) - 1)];
    rule.drop_ambiguous = random_between(seed, 0, 3) == 0;
    rule.per_vlan = random_between(seed, 0, 3) == 0;
    rule.match_frame = random_between(seed, 0, 9) == 0;
    if (rule.match_frame)
        return rule;
    rule.inner = random_between(seed, 0, 1);
    rule.ignore_l4_checksum = random_between(seed, 0, 3) == 0;
    rule.key_bytes = random_between(seed, 0, 3) == 0 ? random_between(seed, 20, 90) : 0;
    return rule;
}
