/* What an encoder has sent, and which of it may be referred to. Offsets count the cached bytes.
 *
 * Bytes are indexed only once they are acknowledged, so a copy that is in flight or lost never
 * takes the place of one that the decoder holds. */
#ifndef PIPELINE_LINK_LEDGER_H
#define PIPELINE_LINK_LEDGER_H

#include <weir/link.h>

#include "kernels/match/match.h"
#include "kernels/rabin/anchors.h"
#include "pipeline/link/extents.h"
#include "pipeline/link/growing_index.h"
#include "pipeline/match/host_ring.h"

enum { SHORTEST_MATCH = 17 };

struct ledger {
    struct host_ring ring;
    struct growing_index index;
    struct extents held; /* by the decoder */
    uint64_t end, cache, reach;
    anchor_lister *list_anchors;
    struct rabin rabin;

    /* The anchors that were listed last. */
    uint32_t anchor_count;
    uint32_t offsets[MAX_ANCHORS(WEIR_LINK_MAX_PACKET)];
    uint64_t keys[MAX_ANCHORS(WEIR_LINK_MAX_PACKET)];
};

/* Takes zeroed memory, and options without a 0. False, with errno, on failure. */
bool ledger_open(struct ledger *ledger, const weir_match_options *options);
/* Also after a failure to open. */
void ledger_close(struct ledger *ledger);

/* Lists the anchors of padded bytes, and starts to fetch their buckets. Gives their count. */
uint32_t ledger_list(struct ledger *ledger, const uint8_t *bytes, uint32_t size);

/* Finds the matches in the packet that was just listed, which is to be appended next. */
uint32_t ledger_match(const struct ledger *ledger, const uint8_t *packet, uint32_t size,
                      struct match *matches);

void ledger_append(struct ledger *ledger, const uint8_t *packet, uint32_t size);

/* Starts again with a decoder that holds nothing, and has that cache. */
void ledger_reset(struct ledger *ledger, uint64_t decoder_cache);

/* The extents of these two end within the ledger. */
void ledger_acknowledge(struct ledger *ledger, struct extent extent);
/* Stops referring to any earlier copy of these bytes, until another is acknowledged. */
void ledger_distrust(struct ledger *ledger, struct extent extent);

#endif
