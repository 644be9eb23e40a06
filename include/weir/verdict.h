/* What deduplication says of a packet. docs/duplicates.md gives the rule. */
#ifndef WEIR_VERDICT_H
#define WEIR_VERDICT_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum weir_kind {
    WEIR_KIND_UNIQUE,      /* no match; also a packet that has no time or was filtered out */
    WEIR_KIND_OTHER_POINT, /* a copy: seen at another point */
    WEIR_KIND_SAME_ID,     /* a copy: at the same point, with a non-zero IPv4 ID */
    WEIR_KIND_IMMEDIATE,   /* a copy: at the same point, sooner than a sender repeats itself */
    WEIR_KIND_LEARNED,     /* a copy: at the same point, as often as proven for its addresses */
    WEIR_KIND_SAME_FRAME,  /* a copy under WEIR_DEDUP_MATCH_FRAME */
    WEIR_KIND_AMBIGUOUS,   /* perhaps the sender's own repeat */
    WEIR_KIND_LATE,        /* kept, but a longer window would have made it a copy */
} weir_kind;

/* What differs between a packet and the one that it matched. All but the last two are the point. */
typedef enum weir_difference {
    WEIR_DIFFERS_INTERFACE = 1 << 0,
    WEIR_DIFFERS_DIRECTION = 1 << 1,
    WEIR_DIFFERS_LINK = 1 << 2,   /* the link's type or addresses */
    WEIR_DIFFERS_TAGS = 1 << 3,   /* VLAN IDs, MPLS labels or the PPPoE session */
    WEIR_DIFFERS_TUNNEL = 1 << 4, /* the ERSPAN exporter or session, or a tunnel's ends or ID */
    WEIR_DIFFERS_TTL = 1 << 5,
    WEIR_DIFFERS_DSCP = 1 << 6,   /* or ECN */
    WEIR_DIFFERS_LENGTH = 1 << 7, /* of the frame on the wire */
} weir_difference;

/* All zero for WEIR_KIND_UNIQUE. */
typedef struct weir_verdict {
    bool is_duplicate;    /* drop the packet */
    uint8_t kind;         /* a weir_kind */
    uint16_t differences; /* weir_difference bits */
    uint32_t distance;    /* the match is this many packets earlier, counting every packet */
    int64_t gap;          /* this packet's time less the match's, in nanoseconds */
} weir_verdict;

/* "other_point", "same_id" and so on, or NULL past the last. */
const char *weir_kind_name(weir_kind kind);

/* "interface", "direction" and so on for one bit, or NULL past the last. */
const char *weir_difference_name(weir_difference difference);

#ifdef __cplusplus
}
#endif
#endif
