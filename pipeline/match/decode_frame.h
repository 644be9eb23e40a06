/* Rebuilds a frame's bytes in the ring. A match's `begin` counts from the start of its frame. */
#ifndef PIPELINE_MATCH_DECODE_FRAME_H
#define PIPELINE_MATCH_DECODE_FRAME_H

#include <sys/uio.h>

#include "io/encoded_source.h"
#include "kernels/match/match.h"
#include "pipeline/match/host_ring.h"

enum { MIN_LISTED_SIZE = 3 }; /* of a match in a frame's list */

/* Lists the matches of a frame that is loaded, and puts its literals in their places. Gives NULL,
 * or what is wrong with the frame. */
const char *frame_unpack(const struct host_ring *ring, uint64_t reach,
                         const struct encoded_frame *frame, struct match *matches, uint32_t *count);

/* Copies the matches whose sources end by the position `known`, or lie in the frame and wait for no
 * other. It leaves the rest at the start of `matches`, and returns how many. */
uint32_t frame_copy_matches(const struct host_ring *ring, const struct encoded_frame *frame,
                            struct match *matches, uint32_t count, uint64_t known);

/* `spare` has room for the frame, in case the ring's end cuts it in two. */
bool frame_has_its_content(const struct host_ring *ring, const struct encoded_frame *frame,
                           uint8_t *spare);

#endif
