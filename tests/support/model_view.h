/* The model's first half: a packet's key and point, from its description. */
#ifndef TESTS_SUPPORT_MODEL_VIEW_H
#define TESTS_SUPPORT_MODEL_VIEW_H

#include "tests/support/model.h"

/* In the order of weir_difference's bits. Those before DSCP are the point. */
enum aspect { INTERFACE, DIRECTION, LINK, TAGS, TUNNEL, TTL, DSCP, LENGTH, ASPECTS };
enum { POINT_DIFFERENCES = (1 << DSCP) - 1 };

/* Fields in order. Each has a letter, so that a VLAN never equals a label of the same number. */
struct fields {
    size_t size;
    uint8_t bytes[256];
};

/* All that the rule asks of a packet. */
struct view {
    struct bytes key;
    struct fields aspects[ASPECTS];
    struct fields tenant; /* VLAN IDs and VNIs */
    struct fields pair;
    bool is_link_scope, has_id;
    bool is_featureless; /* it has no ID, and was cut before its ports and what follows them */
    bool never_repeats_at_once; /* from its sender, so the third row applies */
};

/* Start from {0}, and free `key.data`. */
void view_packet(struct view *view, const struct rule *rule, const struct rendered *rendered);

#endif
