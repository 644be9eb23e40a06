/* The verdict on a packet whose key matches a kept one's. docs/duplicates.md gives the rule. */
#ifndef PIPELINE_DEDUP_RULE_H
#define PIPELINE_DEDUP_RULE_H

#include <weir/verdict.h>

#include "pipeline/dedup/evidence.h"

struct rule {
    struct key_rule key;
    uint64_t window;
    bool drops_ambiguous;
};

/* Whether a match at this gap says anything about the window. */
bool rule_is_near_window(const struct rule *rule, uint64_t gap);
bool rule_is_late_copy(const struct rule *rule, const struct sighting *kept,
                       const struct sighting *repeat);

/* A gap after which no earlier packet can affect a verdict. */
uint64_t rule_reach(uint64_t window);

/* Sets all of the verdict but its distance, and counts the sighting in `kept`.
 * False, with errno, if memory runs out. */
bool rule_apply(const struct rule *rule, struct evidence *evidence, struct sighting *kept,
                const struct sighting *repeat, uint64_t position, weir_verdict *verdict);

#endif
