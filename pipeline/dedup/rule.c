#include "pipeline/dedup/rule.h"

#include "pipeline/dedup/history.h"

enum {
    IMMEDIATE = 1000000, /* nanoseconds */
    /* Past both of these, a match says nothing about the window. */
    LATE_NANOSECONDS = 1000000000,
    LATE_WINDOWS = 20,
    NOT_THE_POINT = WEIR_DIFFERS_DSCP | WEIR_DIFFERS_LENGTH,
};

static uint16_t flag_if(bool differs, weir_difference difference)
{
    return differs ? (uint16_t)difference : 0;
}

static uint16_t differences_between(const struct sighting *a, const struct sighting *b)
{
    return flag_if(a->facet[FACET_INTERFACE] != b->facet[FACET_INTERFACE], WEIR_DIFFERS_INTERFACE) |
           flag_if(a->direction != b->direction, WEIR_DIFFERS_DIRECTION) |
           flag_if(a->facet[FACET_LINK] != b->facet[FACET_LINK], WEIR_DIFFERS_LINK) |
           flag_if(a->facet[FACET_TAGS] != b->facet[FACET_TAGS], WEIR_DIFFERS_TAGS) |
           flag_if(a->facet[FACET_TUNNEL] != b->facet[FACET_TUNNEL], WEIR_DIFFERS_TUNNEL) |
           flag_if(a->ttl != b->ttl, WEIR_DIFFERS_TTL) |
           flag_if(a->traffic_class != b->traffic_class, WEIR_DIFFERS_DSCP) |
           flag_if(a->wire_length != b->wire_length, WEIR_DIFFERS_LENGTH);
}

/* As far as the two packets alone can tell, and whatever the window. */
static weir_kind kind_of(const struct rule *rule, const struct sighting *repeat,
                         uint16_t differences, uint64_t gap)
{
    if (rule->key.whole_frame)
        return WEIR_KIND_SAME_FRAME;
    if (repeat->proof == PROOF_IMPOSSIBLE)
        return WEIR_KIND_AMBIGUOUS;
    if (differences & ~NOT_THE_POINT)
        return WEIR_KIND_OTHER_POINT;
    if (repeat->proof == PROOF_BY_ID)
        return WEIR_KIND_SAME_ID;
    if (repeat->proof == PROOF_IF_IMMEDIATE && gap <= IMMEDIATE)
        return WEIR_KIND_IMMEDIATE;
    return WEIR_KIND_AMBIGUOUS;
}

bool rule_is_near_window(const struct rule *rule, uint64_t gap)
{
    return gap <= LATE_NANOSECONDS || gap <= LATE_WINDOWS * rule->window;
}

bool rule_is_late_copy(const struct rule *rule, const struct sighting *kept,
                       const struct sighting *repeat)
{
    const uint64_t gap = time_apart(repeat->time, kept->time);
    return gap > rule->window && rule_is_near_window(rule, gap) &&
           kind_of(rule, repeat, differences_between(kept, repeat), gap) != WEIR_KIND_AMBIGUOUS;
}

uint64_t rule_reach(uint64_t window)
{
    const uint64_t late = LATE_WINDOWS * window;
    return (late > EVIDENCE_LAPSE ? late : EVIDENCE_LAPSE) + LATE_NANOSECONDS;
}

bool rule_apply(const struct rule *rule, struct evidence *evidence, struct sighting *kept,
                const struct sighting *repeat, uint64_t position, weir_verdict *verdict)
{
    const uint64_t gap = time_apart(repeat->time, kept->time);
    const uint16_t differences = differences_between(kept, repeat);
    weir_kind kind = kind_of(rule, repeat, differences, gap);
    if (gap > rule->window) {
        if (rule_is_late_copy(rule, kept, repeat))
            *verdict =
                (weir_verdict){false, WEIR_KIND_LATE, differences, 0, repeat->time - kept->time};
        return true;
    }

    kept->count += kept->count < UINT32_MAX;
    if ((kind == WEIR_KIND_SAME_ID || kind == WEIR_KIND_IMMEDIATE) &&
        !evidence_record(evidence, repeat, position, kept->count))
        return false;
    if (kind == WEIR_KIND_AMBIGUOUS && evidence_covers(evidence, repeat, position, kept->count))
        kind = WEIR_KIND_LEARNED;
    *verdict = (weir_verdict){
        .is_duplicate = kind != WEIR_KIND_AMBIGUOUS || rule->drops_ambiguous,
        .kind = (uint8_t)kind,
        .differences = differences,
        .gap = repeat->time - kept->time,
    };
    return true;
}
