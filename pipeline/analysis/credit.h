/* Cuts a chunk's matches at the borders of its payloads, and counts the pieces for their packets.
 */
#ifndef PIPELINE_ANALYSIS_CREDIT_H
#define PIPELINE_ANALYSIS_CREDIT_H

#include "pipeline/analysis/figures.h"
#include "pipeline/match/matcher.h"

enum resending { SENT_FIRST, RESENT_WHOLLY, RESENT_IN_PART };

/* The part of one payload that lies in one chunk. */
struct stretch {
    struct label label;
    uint32_t end; /* in the chunk; it begins where the one before it ends */
    bool starts_packet, ends_packet;
    uint8_t resending;
};

/* What a chunk's bytes are. */
struct legend {
    struct stretch *stretches;
    uint8_t *resent; /* 1 or 0 for each byte, but set only in stretches that were resent in part */
};

/* A packet, as far as it has been credited. */
struct crediting {
    struct piece piece; /* the matcher cuts a match at its own borders, so this may yet grow */
    uint64_t piece_end; /* in the stream */
    uint32_t first_cache;
};

/* A chunk's last stretch, and the first match that does not end before it. */
struct chunk_end {
    uint32_t stretch, match;
};

/* The packets that lie wholly in the chunk. On many threads at once, each with its own figures. */
struct chunk_end credit_inner_packets(struct figures *figures, struct legend legend,
                                      const struct match_list *list);

/* The others, in the order of the chunks. `crediting` goes from each to the next. */
void credit_border_packets(struct figures *figures, struct legend legend,
                           const struct match_list *list, struct chunk_end end,
                           struct crediting *crediting);

#endif
