/* The rule of docs/duplicates.md, written as plainly as it can be. It reads the descriptions that
 * frames were made from, compares bytes, searches in a line and forgets nothing, so it shares no
 * parser, hash or table with the library. */
#ifndef TESTS_SUPPORT_MODEL_H
#define TESTS_SUPPORT_MODEL_H

#include "tests/support/traffic.h"

#define DEFAULT_WINDOW (50 * MILLISECOND)

struct rule {
    int64_t window;
    uint64_t memory; /* 0 for the default; the model takes no notice */
    uint32_t key_bytes;
    bool match_frame, drop_ambiguous, inner, per_vlan, ignore_l4_checksum;
};

struct rule model_random_rule(uint64_t *seed);

/* Gives `count` verdicts, to be freed. `is_filtered` may be NULL. */
weir_verdict *model_verdicts(const struct rule *rule, const struct rendered *packets, size_t count,
                             bool (*is_filtered)(const weir_packet *packet));

#endif
