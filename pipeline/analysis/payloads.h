/* Lays payloads end to end for the matcher, and has the matches credited to their packets.
 * Batches get their places in order, and are then copied there on many threads at once. */
#ifndef PIPELINE_ANALYSIS_PAYLOADS_H
#define PIPELINE_ANALYSIS_PAYLOADS_H

#include "pipeline/analysis/books.h"
#include "pipeline/analysis/flows.h"
#include "pipeline/analysis/search.h"

struct payloads;

/* Where a batch's next payload goes. */
struct payload_pen {
    struct payloads *payloads;
    uint64_t chunk;
    uint32_t at, stretch; /* in that chunk */
    uint32_t first;       /* what `at` was when the pen came there */
    uint8_t *bytes;       /* the chunk's, or NULL until it is free */
    uint32_t place;       /* of the chunk in the ring, once it has `bytes` */
};

/* No match fits in a shorter one. Side by side, such payloads would only make false ones. */
static inline bool payload_is_searched(uint32_t size)
{
    return size >= MIN_MATCH;
}

/* As search_start. */
weir_status payloads_open(struct payloads **payloads, struct books *books, const struct job *job,
                          const weir_match_options *options, weir_error *error);

/* In order. Takes where each payload of a batch would end, if the first began at 0. */
struct payload_pen payloads_place(struct payloads *payloads, const uint32_t *ends, uint32_t count);

/* Copies the next of them. `resent` lies within it, or is NULL. This may wait for the matcher, and
 * that for earlier batches, so no batch may be begun before all earlier ones have been. */
weir_status payloads_write(struct payload_pen *pen, struct label label, const uint8_t *bytes,
                           uint32_t size, const struct resent *resent, weir_error *error);

/* After a batch's last. */
void payloads_lift_pen(struct payload_pen *pen);

/* Waits until all is credited, and frees `payloads` whatever it returns. */
weir_status payloads_close(struct payloads *payloads, weir_error *error);

#endif
