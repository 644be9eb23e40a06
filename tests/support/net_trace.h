/* Captures to send: UDP frames, each made from its number alone. */
#ifndef TESTS_SUPPORT_NET_TRACE_H
#define TESTS_SUPPORT_NET_TRACE_H

#include "tests/support/check.h"

enum tagging { UNTAGGED, CUSTOMER_TAG, ZERO_TAG, SERVICE_TAG, TWO_TAGS, TAGGINGS };

struct net_frame {
    uint32_t number; /* also gives its flow, one of 64 */
    uint32_t length; /* with the tags; at least 60 */
    enum tagging tagging;
};

enum { LONGEST_NET_FRAME = 9100 };

/* These write the scratch file `name`, with a frame each microsecond. */
struct path net_trace(const char *name, size_t count, struct net_frame (*frame_at)(uint32_t place));
/* Untagged, and numbered from 0. */
struct path net_plain_trace(const char *name, size_t count, uint32_t length);

/* Writes LONGEST_NET_FRAME bytes at most. */
void net_build_frame(struct net_frame frame, uint8_t *bytes);

#endif
